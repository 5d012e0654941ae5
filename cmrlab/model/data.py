"""Everything about a problem that does not depend on lam. Every lam of a path shares one."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import inputs
from cmrlab.model.design import Design, as_dense_design
from cmrlab.model.free import Basis, Free, exact_basis
from cmrlab.model.inputs import EPS, WIDE, WIDE_EPS, Array, Indices, Mask
from cmrlab.model.labels import Names
from cmrlab.model.model import Model
from cmrlab.model.norms import SAFE, column_norms, divide
from cmrlab.model.outliers import winsorised
from cmrlab.model.plain import Plain
from cmrlab.model.terms.term import Term


class Start(NamedTuple):
    """Where solvers begin: zero, but for the free rows, which are fitted by least squares.

    As X₀ᵀU = 0, the dual objective may use `residual` for Y, and then large means do not cancel.
    """

    free_rows: Array
    residual: Array
    norms: Array  # of the columns of the residual
    errors: Array  # from rounding, in each of them


class Data(inputs.ReadOnlyArrays):
    """X, Y and the model, with the products and factorisations that have been formed from them."""

    def __init__(self, design: Design, Y: Array, model: Model, free: Free | None = None) -> None:
        self.design, self.Y, self.model, self.names = design, Y, model, Names()
        self._changes = sum(term.changes for term in model.own_terms)
        self.f: Term = model.f
        self.g: Term = model.g
        (self.n, self.d), self.m = design.shape, Y.shape[1]
        self.free = free or _free(design, model)
        # The relative error of a norm or a sum of norms, in which nothing cancels. NumPy adds long
        # vectors in pairs, so the sum over rows costs no more than 32 roundings.
        self.last_digits = (self.n + self.m + min(self.d, 32) + 4) * EPS / 2
        self.last_digits += self.f.relative_error + self.g.relative_error

    @classmethod
    def of(
        cls, X: Any, Y: ArrayLike, p: float = 2, basis: Basis = exact_basis, **model: Any
    ) -> Self:
        """From what a user passes. Y is copied, with zeros where it is not observed.

        `basis` picks the free columns of a response on whose rows they are dependent.
        """
        inputs.require_rows_in_step(X=X, Y=Y, observed=model.get("observed"))
        names, design = Names.of(X, Y), as_design(X)
        if model.get("observed") is not None and np.ma.isMaskedArray(Y):
            Y = np.ma.filled(np.ma.asarray(Y, float), np.nan)
        Y = inputs.as_matrix("Y", Y)
        if len(Y) != design.shape[0]:
            hint = " Did you mean Y.T?" if Y.shape[1] == design.shape[0] else ""
            raise ValueError(
                f"X and Y need one row per sample, but X is {design.shape} "
                f"and Y is {Y.shape}.{hint}"
            )
        shape = *design.shape, Y.shape[1]
        checked = Model.of(shape, p, **model, features=names.features, responses=names.responses)
        # By columns, along which every loss works.
        Y = np.array(Y if checked.observed is None else np.where(checked.observed, Y, 0), order="F")
        inputs.require_finite("Y", Y, " If it is missing, say so with observed=.")
        data = cls(design, inputs.read_only(Y), checked, _free(design, checked, basis))
        inputs.require_workable_columns("Y", data.response_sizes)
        data.names = names
        return data

    def follow_own_terms(self) -> bool:
        """Whether a user's term has changed. If so it is checked again, and nothing is kept."""
        for term in self.model.own_terms:
            term.check_if_changed()
        changes, self._changes = self._changes, sum(term.changes for term in self.model.own_terms)
        if changes != self._changes:
            for name, member in vars(Data).items():
                if isinstance(member, cached_property):
                    vars(self).pop(name, None)
        return changes != self._changes

    def restricted(self, rows: Indices) -> "Data":
        part = Data(self.design.columns(rows), self.Y, self.model.restricted(rows), self.free)
        part.start = self.start  # it depends on Y and the free columns alone
        return part

    @cached_property
    def plain(self) -> tuple["Data", Plain]:
        """The same problem with no weights or free columns, and the way there and back."""
        plain = Plain(self.design, self.model, self.free, self.start.free_rows)
        return Data(plain.design, self.start.residual, plain.model), plain

    def into_dual_domain(self, U: Array) -> Array:
        U = self.f.clip(U)
        return U if self.free is None else self._seen(self.free.project(U))

    def _seen(self, A: Array) -> Array:
        return A if self.model.observed is None else np.where(self.model.observed, A, 0)

    @cached_property
    def response_sizes(self) -> Array:
        return np.abs(self.Y).max(axis=0)

    @cached_property
    def start(self) -> Start:
        B: Array
        B, R, errors = np.zeros((0, self.m)), self.Y, np.zeros(self.m)
        if self.free is not None:
            X_0, B = self.free.X_0, self.free.fit(self.Y)
            R = self._seen((self.Y - X_0 @ B.astype(WIDE)).astype(float))
            errors = len(B) * WIDE_EPS * (column_norms(X_0) @ np.abs(B)) + EPS * column_norms(R)
        return Start(B, R, column_norms(R) + SAFE[0] * R.any(axis=0), errors)

    @property
    def fitted_at_start(self) -> Mask:
        """For each response, whether the free columns leave nothing of it but rounding."""
        return self.start.norms <= self.n * EPS * self.response_sizes

    @cached_property
    def without_outliers(self) -> "Data | None":
        """The same with Y winsorised, if the loss is robust and Y has outliers."""
        if self.model.loss.isotropic:
            return None
        Y = winsorised(self.f, self.Y, self.model.observed, has_location=self.free is not None)
        if np.array_equal(Y, self.Y):
            return None
        tame = Data(self.design, inputs.read_only(np.asfortranarray(Y)), self.model, self.free)
        tame.without_outliers = None
        return tame

    @cached_property
    def changeable_parts(self) -> Array:
        """For each response, about how much of the objective its coefficients can change.

        That is its loss at the start, with outliers cut back. It is given as infinite where the
        free columns leave nothing to change.
        """
        tame = self.without_outliers or self
        f, R = self.f, tame.start.residual
        lengths = np.where(tame.fitted_at_start, np.inf, column_norms(R))
        if f.by_columns:
            parts = f.column_values(R)
        elif 0 < (shortest := lengths.min()) < np.inf:  # a convex loss grows at least in proportion
            parts = f.value(R * (np.arange(self.m) == lengths.argmin())) * (lengths / shortest)
        else:
            parts = lengths
        return np.where((lengths < np.inf) & (parts > 0), parts, np.inf)

    @cached_property
    def guess_at_start(self) -> Array:
        R = self.start.residual
        if self.free is not None:
            R = R * ~self.fitted_at_start
        return self.into_dual_domain(self.f.subgradient(R))

    @cached_property
    def natural_step(self) -> float:
        """The size of a residual over that of a dual point: a t at which f's prox bites."""
        ratio = divide(self.start.norms.sum(), column_norms(self.guess_at_start).sum())
        return float(ratio) or 1.0

    @cached_property
    def correlations_at_start(self) -> Array:
        return inputs.read_only(self.design.transpose_times(self.guess_at_start))

    @cached_property
    def strengths_at_start(self) -> Array:
        """For each row, the lam below which the start breaks that row's optimality condition."""
        return self.g.strengths(self.correlations_at_start)

    @cached_property
    def penalty_sensitivity(self) -> Array:
        """How far each strength can move if each column of U moves by a length of 1."""
        return self.g.sensitivity(self.design.stored_norms, self.m)

    @cached_property
    def loss_sensitivity(self) -> float:
        """How far the gauge of the loss can move if each entry of U moves by 1."""
        ones = np.ones(self.Y.shape)
        return max(self.f.gauge(ones), self.f.gauge(-ones))


def _free(design: Design, model: Model, basis: Basis = exact_basis) -> Free | None:
    if not len(model.free):
        return None
    return Free(design.columns(model.free).dense(), model.observed, model.free, basis)


def as_design(X: Any) -> Design:
    """Check X and wrap it. A float64 array is read once and not copied."""
    if isinstance(X, Design):
        return X
    if inputs.is_sparse(X):
        from cmrlab.model.sparse_design import as_sparse_design  # SciPy is slow to import

        return as_sparse_design(X)
    return as_dense_design(X)
