"""A lam that needs no tuning: the least at which unrelated data rarely select anything."""

from collections.abc import Callable

import numpy as np

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import norm_inf_q, unit_columns
from cmrlab.regression.standardized import Standardized

# If Y is unrelated to X, its own lambda_max is one more draw like these 199. It then exceeds the
# 190th smallest with probability 10/200.
N_PERMUTATIONS, RANK = 199, 190


def permutation_lam(data: Standardized, Y: Array, permutation: Callable[[int], Indices]) -> float:
    """The 95% quantile of lambda_max over permutations of the rows of Y.

    Whole rows move, which keeps the correlation between responses. The textbook choice draws
    independent noise instead, and selects false features when the responses are correlated.
    Weights stay with the rows of X.
    """
    problem, equal_weights = data.problem, np.ptp(data.weights) == 0
    U = unit_columns(problem.Y)
    draws = []
    for _ in range(N_PERMUTATIONS):
        order = permutation(problem.n)
        shuffled = U[order] if equal_weights else unit_columns(data.centred(Y[order])[0])
        draws.append(norm_inf_q(problem.design.transpose_times(shuffled), problem.q))
    # The quantile is 0 where X or Y is constant, or nearly every permutation is orthogonal to X.
    return sorted(draws)[RANK - 1] or problem.lambda_max or 1.0
