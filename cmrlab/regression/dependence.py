"""Signs that neighbouring rows are not independent, as the choice of lam takes them to be."""

import numpy as np
import pandas as pd

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms, column_products, divide
from cmrlab.regression.sample import Sample
from cmrlab.regression.standardized import Standardized

PLAIN = 0.25  # a weaker correlation between neighbours does little harm
CHANCE = 8  # a squared z-score that independent rows pass once in 400 fits
# Sorting by a response makes its residuals correlate by about 1 − R², and the fitted values by R².
# The product is then about a quarter at most.
BEYOND_SORTING = 0.5
CROWDED = 0.1  # with this many features per row, a fit can absorb the dependence of its residuals
SMOOTH = 0.7  # of a response and of its features, which then move together by chance
NEGLIGIBLE = 1e-4  # of a response: such residuals are the solver's, and say nothing of noise
FEWEST_SORTED = 10  # values of a response. Fewer may well be in order by chance

HARM = "so features may be selected by chance and a held-out score may be far too high"


def dependence(data: Standardized, B: Array, R: Array, sample: Sample) -> str | None:
    """What the fit B, with unshrunk residuals R, shows of dependence beyond that within groups."""
    problem = data.problem
    R = R * (column_norms(R) > NEGLIGIBLE * column_norms(problem.Y))
    residuals, responses = _neighbours(R, sample.groups), _neighbours(problem.Y, sample.groups)
    if max(residuals.max(), responses.max()) < PLAIN:
        return None
    selected = np.setdiff1d(np.flatnonzero(B.any(axis=1)), problem.model.free)
    features = _of_features(data, selected)
    is_plain = residuals >= PLAIN
    if _is_sorted(sample.Y):
        is_plain &= residuals * features > BEYOND_SORTING
    if is_plain.any():
        return (
            f"The residuals of neighbouring rows are correlated ({residuals[is_plain].max():.2f}), "
            + HARM
        )
    if len(selected) >= CROWDED * problem.n and min(responses.max(), features) > SMOOTH:
        return f"Neighbouring rows are alike in the responses and in the features, {HARM}"
    return None


def _neighbours(A: Array, groups: Indices | None) -> Array:
    """Each column's correlation from one row to the next, or 0 if that could be chance."""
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
    return divide(total, squares) * (z**2 > CHANCE + 2 * np.log(A.shape[1]))


def _of_features(data: Standardized, selected: Indices) -> float:
    """The same on average over the selected features, from a few random sums of them."""
    design = data.problem.design
    mixtures = np.zeros((data.problem.d, 8))
    mixtures[selected] = np.random.default_rng(0).normal(size=(len(selected), 8))
    A = design.times(divide(mixtures, design.column_norms[:, None]))
    A = A - A.mean(axis=0)
    return float(np.vdot(A[1:], A[:-1]) / (np.vdot(A, A) or 1))


def _is_sorted(Y: Array) -> bool:
    steps = (np.diff(y[~np.isnan(y)]) for y in Y.T if np.isfinite(y).sum() >= FEWEST_SORTED)
    return any((step > 0).any() != (step < 0).any() for step in steps)
