"""From a user's weighted data to a plain Problem, and from its solution back."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from cmrlab.model.data import as_design
from cmrlab.model.design import Design
from cmrlab.model.inputs import EPS, Array, Indices
from cmrlab.model.norms import column_norms, divide, unit_columns
from cmrlab.model.problem import Problem
from cmrlab.model.sparse_design import as_sparse_design
from cmrlab.model.terms.term import Term
from cmrlab.regression.sample import Sample, column_means, filled

LAST_DIGITS = 4  # a column that varies by no more roundings than this is constant
DEPENDENT = 1e-6  # a free column this near to the span of the others adds nothing to them


class Settings(NamedTuple):
    """What an estimator fits at any one lam."""

    penalty: Term
    free: Indices
    fit_intercept: bool
    scales_X: bool
    scales_Y: bool
    refit: bool
    fill: bool


class Standardized:
    """The estimators' problem, rid of its b, w, s and t:

        minimise  Σ_k ‖√w·(Y_k − b_k − X B_k)‖₂/t_k + lam·g(s_j·B_jk/t_k)

    A weight w_i acts as w_i copies of row i, so multiplying rows by √w_i removes the weights. s_j
    and t_k are the root mean squares of the centred columns, or 1, and dividing removes them.

    The best intercept b centres the residuals, so centring X and Y removes it. Free columns go the
    same way, by projection, which leaves a problem that the fast methods take. They stay where
    projection would fill a sparse X. With missing responses they stay too, and the intercept joins
    them as a last column, since each response then has rows of its own.
    """

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.settings, self.weights = settings, sample.weights
        self.fills = column_means(sample.X, sample.weights) if settings.fill else None
        sample = self.completed(sample)
        self.root = np.sqrt(sample.weights)[:, None]
        observed = sample.observed
        is_complete, is_sparse = bool(observed.all()), sparse.issparse(sample.X)
        self.has_ones = settings.fit_intercept and not is_complete
        Y = self._responses(sample)
        X = self._sparse_features(sample) if is_sparse else self._dense_features(sample)

        # The residuals have no part along these orthonormal columns.
        is_centred = settings.fit_intercept and is_complete
        self.removed = unit_columns(self.root) if is_centred else self.root[:, :0]
        self.columns = np.arange(X.shape[1])  # of X, that the problem has
        self.projected = free = self.columns[:0]
        if len(settings.free):
            free = self._independent(X, settings.free)
            penalised = np.delete(self.columns, settings.free)
            if is_complete and not is_sparse and len(penalised):
                self.columns, self.projected, free = penalised, free, free[:0]
                X, Y = self._project(X[:, self.projected], X[:, penalised], Y)
            elif len(free) or len(penalised):
                self.columns = np.union1d(penalised, free)
                X, free = X[:, self.columns], np.searchsorted(self.columns, free)

        penalty = settings.penalty
        if self.has_ones:  # a free column's label or weight is never read, so any will do
            X = sparse.hstack([X, self.root]) if is_sparse else np.c_[X, self.root]
            penalty = penalty.restricted(np.r_[self.columns, 0])
            free = np.r_[free, len(self.columns)]
        elif len(settings.free):
            penalty = penalty.restricted(self.columns)
        mask = None if is_complete else observed
        self.problem = Problem(self._design(X), Y, 1.0, penalty=penalty, free=free, observed=mask)

    @property
    def lambda_max(self) -> float:
        """The start is the least-squares fit of the free columns, which for this loss is exact."""
        return float(self.problem.data.strengths_at_start.max())

    def completed(self, sample: Sample) -> Sample:
        """Any rows, with their missing features filled from the rows of this problem."""
        return sample if self.fills is None else replace(sample, X=filled(sample.X, self.fills))

    def off_free(self, matrices: list[Array]) -> Array:
        """What the intercept and the free columns leave of each n×m matrix, side by side."""
        observed, free = self.problem.model.observed, self.problem.data.free
        if observed is not None:  # each response has a projection of its own
            seen = [U * observed for U in matrices]
            return np.hstack(seen if free is None else [free.project(U) for U in seen])
        U = np.hstack(matrices)
        U -= self.removed @ (self.removed.T @ U)
        return U if free is None else free.project(U)

    def by_feature(self, B: Array) -> Array:
        """The problem's B, or a stack of them, with a row for each column of X."""
        full = np.zeros((*B.shape[:-2], len(self.X_factor), B.shape[-1]))
        full[..., self.columns, :] = B[..., : len(self.columns), :]
        if len(self.projected):
            full[..., self.projected, :] = self._Y_on_free - self._X_on_free @ B
        return full

    def coefficients(self, B: Array) -> tuple[Array, Array]:
        """The same in the user's units, and the intercept."""
        slopes = self.by_feature(B) * (self.X_factor[:, None] * self.Y_scale)
        intercept = self.Y_mean - self.X_mean @ slopes
        return slopes, intercept + B[..., -1, :] * self.Y_scale if self.has_ones else intercept

    def _responses(self, sample: Sample) -> Array:
        Y, self.Y_mean, spread = centred_responses(sample, self.settings.fit_intercept)
        self.Y_scale = np.where((spread > 0) & self.settings.scales_Y, spread, 1.0)
        self.Y_spread = spread / self.Y_scale
        return Y * ((spread > 0) / self.Y_scale)

    def _dense_features(self, sample: Sample) -> Array:
        self.X_mean = self._mean(sample.X)
        X = sample.X - self.X_mean
        X -= self._mean(X)  # what rounding left of a large mean
        X *= self.root
        X *= self._factor(column_norms(X), sample.X_precision)
        return X

    def _sparse_features(self, sample: Sample) -> Any:
        """Not yet centred, which the design does implicitly, or else the column of ones."""
        X = sparse.csc_array(sample.X)
        mean = self._mean(X)
        # A column that is mostly filled may have a mean far above its spread, and centring it
        # implicitly would lose digits. Centring it outright at most doubles its entries.
        shift = mean * (np.diff(X.indptr) > X.shape[0] / 2)
        X = X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array([shift])
        X = sparse.csc_array(X.multiply(self.root))
        direction = unit_columns(self.root)[:, 0] if self.settings.fit_intercept else None
        self.X_mean = mean
        factor = self._factor(
            as_sparse_design(X).centred(direction).column_norms, sample.X_precision
        )
        self.X_mean = shift if self.has_ones else mean
        return sparse.csc_array(X.multiply(factor))

    def _design(self, X: Any) -> Design:
        if sparse.issparse(X) and self.removed.size:
            return as_sparse_design(X).centred(self.removed[:, 0])
        return as_design(X)

    def _mean(self, X: Any) -> Array:
        if not self.settings.fit_intercept:
            return np.zeros(X.shape[1])
        return self.weights @ X / self.weights.sum()

    def _factor(self, norms: Array, precision: Array) -> Array:
        spread = _beyond_rounding(norms / np.sqrt(self.weights.sum()), self.X_mean, precision)
        self.X_factor = divide(np.ones(1), spread) if self.settings.scales_X else 1.0 * (spread > 0)
        self.X_spread = spread * self.X_factor
        return self.X_factor

    def _independent(self, X: Any, free: Indices) -> Indices:
        """Free columns that span them all. A constant, or a category's last level, is left out."""
        X_0 = X[:, free].toarray() if sparse.issparse(X) else X[:, free]
        if self.settings.fit_intercept:
            X_0 = X_0 - self.root * self._mean(X_0 / self.root)
        R, order = linalg.qr(unit_columns(X_0), mode="r", pivoting=True)
        return np.sort(free[order[: np.count_nonzero(abs(R.diagonal()) > DEPENDENT)]])

    def _project(self, X_0: Array, X: Array, Y: Array) -> tuple[Array, Array]:
        Q, R = np.linalg.qr(X_0)
        self.removed = np.c_[self.removed, Q]
        QX, QY = Q.T @ X, Q.T @ Y
        self._X_on_free, self._Y_on_free = np.linalg.solve(R, QX), np.linalg.solve(R, QY)
        X_left, Y_left = X - Q @ QX, Y - Q @ QY
        for A, left in (X, X_left), (Y, Y_left):  # what is left of a column in their span is noise
            left *= column_norms(left) > LAST_DIGITS * len(A) * EPS * column_norms(A)
        return X_left, Y_left


def centred_responses(sample: Sample, fit_intercept: bool) -> tuple[Array, Array, Array]:
    """Y centred and weighted, with zeros where it is missing; its means; and its spreads."""
    weights = sample.weights[:, None] * sample.observed
    Y, totals = filled(sample.Y, 0), weights.sum(axis=0)
    mean = np.zeros(len(totals))
    for _ in range(2 if fit_intercept else 0):  # again for what rounding left of a large mean
        shift = np.einsum("ik,ik->k", weights, Y) / totals
        Y, mean = Y - shift, mean + shift
    Y *= np.sqrt(weights)
    return Y, mean, _beyond_rounding(column_norms(Y) / np.sqrt(totals), mean, sample.Y_precision)


def _beyond_rounding(spread: Array, mean: Array, precision: Array) -> Array:
    """The spread of each column, or 0 if it is constant but for its last digit or two."""
    return spread * (spread > LAST_DIGITS * precision * abs(mean))
