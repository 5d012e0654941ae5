"""A model: a loss, a penalty, the columns that the penalty does not see, and what was observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cmrlab.model import inputs, labels
from cmrlab.model.inputs import Indices, Mask
from cmrlab.model.labels import Names
from cmrlab.model.terms import checks
from cmrlab.model.terms.built_in import BuiltIn
from cmrlab.model.terms.guarded import Guarded
from cmrlab.model.terms.losses import Calibrated, Huber, Squared
from cmrlab.model.terms.nuclear import Nuclear
from cmrlab.model.terms.partial import BesideFree, Masked
from cmrlab.model.terms.penalties import ElasticNet, Groups, Rows, SparseGroup
from cmrlab.model.terms.term import Term

LOSSES = {kind.__name__: kind for kind in (Calibrated, Squared, Huber, Nuclear)}
PENALTIES = {kind.__name__: kind for kind in (Rows, Groups, SparseGroup, ElasticNet, Nuclear)}


@dataclass(frozen=True, eq=False)
class Model(inputs.ReadOnlyArrays):
    """The arguments of `Problem` that say what is minimised, once they have been checked."""

    loss: Term
    penalty: Term
    free: Indices  # rising
    observed: Mask | None  # None if everything is
    d: int
    own_terms: tuple[checks.CheckedTerm, ...] = ()  # the user's, which may change at any time

    @classmethod
    def of(
        cls,
        shape: tuple[int, int, int],
        p: float,
        loss: Any = None,
        penalty: Any = None,
        free: Any = (),
        observed: Any = None,
        features: Sequence[str] | None = None,
        responses: Sequence[str] | None = None,
    ) -> Self:
        """Arguments that come with labels are put in the order of `features` and `responses`."""
        n, d, m = shape
        names = Names(None, *(None if x is None else tuple(x) for x in (features, responses)))
        loss, penalty = (
            term.aligned(names) if isinstance(term, BuiltIn) else term
            for term in as_terms(p, loss, penalty)
        )
        if labels.is_labelled(free) and free.dtype == bool:
            free = labels.arranged("free", free, names, "features")
        observed = labels.by_response("observed", observed, names)
        if observed is not None and not loss.takes_mask:
            raise ValueError(
                f"{loss} cannot take `observed`: the proof needs a loss that ignores the signs of "
                "entries, or is a sum over entries. Such a loss says so with takes_mask = True."
            )
        model = cls(loss, penalty, _as_free(free, d), _as_observed(observed, (n, m)), d)
        for term in loss, penalty:
            term.require_shape(d, m)
        own_terms = []
        if not loss.built_in:
            own_terms.append(checks.CheckedTerm(loss, (n, m), model.observed, is_loss=True))
        if not penalty.built_in and len(model.penalised):
            own_terms.append(checks.CheckedTerm(penalty, (len(model.penalised), m)))
        return replace(model, own_terms=tuple(own_terms))

    @cached_property
    def penalised(self) -> Indices:
        return np.delete(np.arange(self.d), self.free)

    @cached_property
    def f(self) -> Term:
        """The loss as a function of the whole residual."""
        loss = _guarded(self.loss)
        return loss if self.observed is None else Masked(loss, self.observed)

    @cached_property
    def g(self) -> Term:
        """The penalty as a function of the whole of B."""
        if not len(self.free):
            return _guarded(self.penalty)
        rows = self.penalised
        if not len(rows):
            return BesideFree(Rows(), rows)
        return BesideFree(_guarded(self.penalty.restricted(rows)), rows)

    @property
    def is_cmr(self) -> bool:
        return isinstance(self.f, Calibrated) and self.g.plain_rows

    @property
    def built_in(self) -> bool:
        return self.loss.built_in and self.penalty.built_in

    def restricted(self, rows: Indices) -> "Model":
        """For some columns of X, which must be whole blocks and include the free ones."""
        free = np.searchsorted(rows, self.free)
        return Model(self.loss, self.penalty.restricted(rows), free, self.observed, len(rows))

    def least_squares(self) -> "Model":
        """The same penalty under ½‖R‖²_F, with every entry observed."""
        return Model(Squared(), self.penalty, self.free, None, self.d)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that give a `Problem` this model."""
        return {name: getattr(self, name) for name in ("loss", "penalty", "free", "observed")}

    def __repr__(self) -> str:
        if self.is_cmr:
            return f"p={self.penalty.p:g}"
        parts = [f"loss={self.loss}", f"penalty={self.penalty}"]
        if len(self.free):
            parts.append(f"free={np.array2string(self.free, separator=', ', threshold=6)}")
        if self.observed is not None:
            parts.append(f"observed={self.observed.sum()} of {self.observed.size}")
        return ", ".join(parts)


def _guarded(term: Term) -> Term:
    return term if term.built_in else Guarded(term)


def as_terms(p: Any, loss: Any, penalty: Any) -> tuple[Term, Term]:
    """The loss and the penalty that these arguments name."""
    if isinstance(p, Term):
        raise TypeError(f"p must be a number. Did you mean penalty={p} or loss={p}?")
    p, loss = inputs.as_exponent(p), _as_term("loss", Calibrated() if loss is None else loss)
    penalty = _as_term("penalty", Rows(p) if penalty is None else penalty)
    if p not in (2, penalty.p):
        raise ValueError("p is short for penalty=Rows(p), so give p or penalty, not both.")
    return loss, penalty


def _as_term(role: str, term: Any) -> Term:
    term = term.term if isinstance(term, Guarded) else term  # as `problem.g` has it
    module, kinds = ("losses", LOSSES) if role == "loss" else ("penalties", PENALTIES)
    if isinstance(term, type) and issubclass(term, Term):
        raise TypeError(f"{role} must be an instance. Did you mean {term.__name__}()?")
    if not isinstance(term, Term) or (term.built_in and type(term) not in kinds.values()):
        raise TypeError(
            f"{role} must come from cmrlab.{module} ({', '.join(kinds)}), or subclass cmrlab.Norm "
            f"or cmrlab.Term; got {term!r}."
        )
    return term


def _as_free(free: Any, d: int) -> Indices:
    columns = np.atleast_1d([] if free is None else list(free) if np.iterable(free) else free)
    if columns.dtype == bool and columns.shape == (d,):
        columns = np.flatnonzero(columns)
    if not columns.size:
        return np.arange(0)
    if columns.ndim != 1 or columns.dtype.kind not in "iu":
        raise TypeError(f"free must list columns of X by number, such as [0]; got {free!r}.")
    if columns.min() < -d or columns.max() >= d:
        raise ValueError(f"free must list columns from 0 to {d - 1}, but it is {columns.tolist()}.")
    if len(distinct := np.unique(columns.astype(np.intp) % d)) < len(columns):
        raise ValueError(f"free must list each column once, by number; got {columns.tolist()}.")
    return inputs.read_only(distinct)


def _as_observed(observed: Any, shape: tuple[int, int]) -> Mask | None:
    if observed is None:
        return None
    mask = np.array(observed, order="F")  # as Y is
    if mask.dtype != bool:
        raise TypeError(f"observed must hold True and False, but its values are {mask.dtype}.")
    if (mask := mask[:, None] if mask.ndim == 1 else mask).shape != shape:
        raise ValueError(f"observed must have Y's shape {shape}, but it has {np.shape(observed)}.")
    return None if mask.all() else inputs.read_only(mask)
