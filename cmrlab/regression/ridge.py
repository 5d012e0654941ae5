"""A ridge regression on all the features, which sees a signal that no few of them show.

Such a signal is spread over many features, or lies in the differences between neighbours, as in
spectra. Each response's ridge parameter is chosen by generalised cross-validation (Golub, Heath and
Wahba, 1979), which costs next to nothing after one eigendecomposition.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from cmrlab.model import inputs
from cmrlab.model.inputs import Array, Indices, Mask
from cmrlab.model.linear_algebra import svd
from cmrlab.model.norms import column_norms, column_products, divide, unit_columns
from cmrlab.regression.sample import patterns
from cmrlab.regression.series import has_unit_root
from cmrlab.regression.standardized import Standardized

MAX_ROWS = 150  # the cost is the cube of the rows, and using fewer only predicts worse
MIN_ROWS = 75  # responses with different rows share that cost, but each fit gets this many
RIDGES = np.geomspace(1e-10, 10, 34)  # as shares of the largest eigenvalue
MIN_DEGREES = 5  # the degrees of freedom that a fit must leave, for its error to mean anything
CLEARLY = 0.75  # a mean square is clearly less than another below this share of it
MIN_FOLDS = 10  # it takes this many rows or groups for a small held-out error to show a signal
TIME_BLOCKS = 5  # a series is cut into this many blocks, each held out in turn
ROUNDING = 1e-12  # the relative error of a matrix's eigenvalues


class _Fit(NamedTuple):
    """For the responses that are observed on these rows, the hat matrix is QQᵀ + P·diag(h)·Pᵀ."""

    rows: Indices
    responses: Indices
    Q: Array  # spans the intercept and the free columns
    P: Array
    h: Array  # a row for each response


class Ridge:
    """A ridge regression on each response's observed rows, or on an even sample of them."""

    def __init__(self, data: Standardized, groups: Indices | None, ordered: bool) -> None:
        self.data, self.ordered, problem = data, ordered, data.problem
        # Rows with the same number are held out together.
        self._folds = np.arange(problem.n) if groups is None else groups
        self.has_enough_folds = len(np.unique(self._folds)) >= MIN_FOLDS
        if ordered and groups is None:
            self._folds = self._folds * TIME_BLOCKS // problem.n
        self._fits: list[_Fit] = []
        self._seen = np.zeros(problem.Y.shape, bool)
        self._estimates = np.full(problem.m, np.inf)  # each response's GCV sum of squares
        alike = patterns(data.observed)
        most = max(int(MAX_ROWS / len(alike) ** (1 / 3)), MIN_ROWS)
        for rows, responses in alike:
            places = np.linspace(0, len(rows), min(len(rows), most), endpoint=False, dtype=int)
            self._fit(rows[places], responses)

    def _fit(self, rows: Indices, responses: Indices) -> None:
        problem = self.data.problem
        Q = linalg.orth(unit_columns(self.data.free_span[rows]), ROUNDING)
        Y = problem.Y[np.ix_(rows, responses)]
        Y = Y - Q @ (Q.T @ Y)
        X = problem.X[rows] * divide(np.ones(problem.d), problem.design.column_norms)
        P, eigenvalues = _spectrum(X, Q)
        h = eigenvalues / (eigenvalues + RIDGES[:, None])
        left = len(rows) - Q.shape[1] - h.sum(axis=1)
        if not (is_usable := left >= MIN_DEGREES).any():
            return
        h, Z = h[is_usable], P.T @ Y
        outside = Y - P @ Z
        squares = (1 - h) ** 2 @ Z**2 + column_products(outside, outside)
        estimates = squares * (len(rows) / left[is_usable, None]) ** 2
        self._estimates[responses] = estimates.min(axis=0)
        self._seen[np.ix_(rows, responses)] = True
        self._fits.append(_Fit(rows, responses, Q, P, h[estimates.argmin(axis=0)]))

    def may_beat(self, R: Array) -> Mask:
        """For each response, whether the ridge seems to predict clearly better than errors of R."""
        return self._estimates < CLEARLY * column_products(R * self._seen, R)

    def error_ratios(self, R: Array) -> Array:
        """Each response's held-out error over that of R, or 1 where the ridge does no better.

        Generalised cross-validation can be far too hopeful, as when rows are alike. So these
        errors are those of the folds.
        """
        ratios, is_promising = np.ones(R.shape[1]), self.may_beat(R)
        for fit in self._fits:
            for k, h in zip(fit.responses, fit.h, strict=True):
                if is_promising[k]:
                    ratios[k] = self._ratio(self._held_out_errors(fit, h, k), R[fit.rows, k])
        return np.minimum(ratios, 1)

    def _held_out_errors(self, fit: _Fit, h: Array, response: int) -> Array:
        """Each fold's errors, from its residuals and its block of I − H for the hat matrix H."""
        identity, folds = np.eye(len(fit.rows)), self._folds[fit.rows]
        to_residuals = identity - fit.Q @ fit.Q.T - (fit.P * h) @ fit.P.T
        # A block is singular if a free column is zero outside its fold.
        blocks = to_residuals * (folds[:, None] == folds) + ROUNDING * identity
        return np.linalg.solve(blocks, to_residuals @ self.data.problem.Y[fit.rows, response])

    def _ratio(self, errors: Array, others: Array) -> float:
        pairs = [np.c_[errors, others]]
        if self.ordered:  # unrelated series may drift together, but their differences do not agree
            pairs.append(np.diff(pairs[0], axis=0))
            while has_unit_root(pairs[-1][:, 1:]).all():
                pairs.append(np.diff(pairs[-1], axis=0))
        return max(float(mine / (theirs or np.inf)) for mine, theirs in map(column_norms, pairs))


def _spectrum(X: Any, Q: Array) -> tuple[Array, Array]:
    """The eigenvectors of XXᵀ off the span of Q, and its eigenvalues over the largest."""
    if X.shape[1] < X.shape[0]:
        X = X.toarray() if inputs.is_sparse(X) else X
        P, s, _ = svd(X - Q @ (Q.T @ X))
        values, size = s**2, np.vdot(X, X)
    else:
        K = (X @ X.T).toarray() if inputs.is_sparse(X) else X @ X.T
        size, K = K.trace(), K - Q @ (Q.T @ K)
        values, P = np.linalg.eigh(K - K @ Q @ Q.T)
    is_kept = values > ROUNDING * size
    return P[:, is_kept], values[is_kept] / values.max()
