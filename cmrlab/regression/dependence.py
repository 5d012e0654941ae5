"""Autocorrelation between neighbouring rows, which the choice of lam takes to be independent."""

import numpy as np
import pandas as pd

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms, column_products, divide
from cmrlab.regression.sample import Sample
from cmrlab.regression.standardized import Standardized

MIN_AUTOCORRELATION = 0.25  # a weaker correlation between neighbours does little harm
CRITICAL_Z2 = 8  # a squared z-score that independent rows pass once in 400 fits
# Sorting by a response makes its residuals correlate by about 1 − R², and the fitted values by R².
# The product is then about a quarter at most.
BEYOND_SORTING = 0.5
MANY_FEATURES = 0.1  # with this many features per row, a fit can absorb its residuals' dependence
SPURIOUS_AUTOCORRELATION = 0.7  # a response and features with this much move together by chance
NEGLIGIBLE = 1e-4  # a residual below this share of its response is the solver's error, not noise
MIN_SORTED = 10  # fewer values of a response may well be in order by chance

HARM = "so features may be selected by chance and a held-out score may be far too high"


def dependence(data: Standardized, B: Array, R: Array, sample: Sample) -> str | None:
    """A sentence on any dependence between groups that the fit B and its unshrunk R show."""
    problem = data.problem
    R = R * (column_norms(R) > NEGLIGIBLE * column_norms(problem.Y))
    residuals, responses = (_autocorrelations(A, sample.groups) for A in (R, problem.Y))
    if max(residuals.max(), responses.max()) < MIN_AUTOCORRELATION:
        return None
    selected = np.setdiff1d(np.flatnonzero(B.any(axis=1)), problem.model.free)
    features = _mean_autocorrelation(data, selected)
    is_dependent = residuals >= MIN_AUTOCORRELATION
    if _is_sorted(sample.Y):
        is_dependent &= residuals * features > BEYOND_SORTING
    if is_dependent.any():
        largest = residuals[is_dependent].max()
        return f"The residuals of neighbouring rows are correlated ({largest:.2f}), {HARM}"
    is_spurious = min(responses.max(), features) > SPURIOUS_AUTOCORRELATION
    if is_spurious and len(selected) >= MANY_FEATURES * problem.n:
        return f"Neighbouring rows are alike in the responses and in the features, {HARM}"
    return None


def _autocorrelations(A: Array, groups: Indices | None) -> Array:
    """Each column's lag-1 autocorrelation, or 0 if it is not significant."""
    pairs = np.ones(len(A) - 1, bool) if groups is None else np.diff(groups) != 0
    means = A.mean(axis=0)  # without an intercept it has a mean
    if groups is not None and pairs.sum() >= len(np.unique(groups)):
        # Groups that take turns are neighbours again and again, so their own levels must go.
        means = pd.DataFrame(A).groupby(groups).transform("mean").to_numpy()
    A = (A - means) * (A != 0)  # 0 is for missing
    products = (A[1:] * A[:-1])[pairs]
    total = products.sum(axis=0)
    z = divide(total, column_norms(products)) if len(products) else total
    squares = column_products(A, A) * pairs.sum() / max(len(pairs), 1)
    return divide(total, squares) * (z**2 > CRITICAL_Z2 + 2 * np.log(A.shape[1]))


def _mean_autocorrelation(data: Standardized, selected: Indices) -> float:
    """The selected features' mean lag-1 autocorrelation, estimated from a few random sums."""
    design = data.problem.design
    mixtures = np.zeros((data.problem.d, 8))
    mixtures[selected] = np.random.default_rng(0).normal(size=(len(selected), 8))
    A = design.times(divide(mixtures, design.column_norms[:, None]))
    A = A - A.mean(axis=0)
    return float(np.vdot(A[1:], A[:-1]) / (np.vdot(A, A) or 1))


def _is_sorted(Y: Array) -> bool:
    steps = (np.diff(y[~np.isnan(y)]) for y in Y.T if np.isfinite(y).sum() >= MIN_SORTED)
    return any((step > 0).any() != (step < 0).any() for step in steps)
