"""The mean R² of responses that need not all have enough values to be scored."""

import math

import numpy as np
from sklearn.metrics import r2_score

from cmrlab.model.inputs import Array, Indices, Mask
from cmrlab.regression.sample import patterns

# R² divides by a sample variance. From fewer values than this, that ratio has no finite variance.
MIN_VALUES = 6


def in_the_mean(counts: Indices, varies: Mask) -> Mask:
    """Which responses to average.

    One with few values would decide the mean by chance, so it is left out where another response
    has more than twice as many.
    """
    return varies & (counts >= min(MIN_VALUES, counts[varies].max(initial=0) / 2))


def mean_r2(Y: Array, predictions: Array, weights: Array) -> float:
    """Each response is scored on its own rows. If none varies, scikit-learn's conventions hold."""
    seen = ~np.isnan(Y) & (weights > 0)[:, None]
    varies = Y.max(axis=0, where=seen, initial=-np.inf) > Y.min(axis=0, where=seen, initial=np.inf)
    scored = in_the_mean(seen.sum(axis=0), varies) if varies.any() else seen.any(axis=0)
    Y, predictions, each = Y[:, scored], predictions[:, scored], np.zeros(scored.sum())
    for rows, responses in patterns(seen[:, scored]):
        block = np.ix_(rows, responses)
        each[responses] = r2_score(
            Y[block], predictions[block], sample_weight=weights[rows], multioutput="raw_values"
        )
    return float(each.mean()) if len(each) else math.nan
