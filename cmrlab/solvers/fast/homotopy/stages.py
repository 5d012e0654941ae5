"""For p = 1 each response is a lasso of its own, whose path can be followed exactly.

Divide X by λ. The minimiser of ½‖y − Xb‖² + μ‖b‖₁ is piecewise linear in μ: on a support A with
signs s its residual is r + μu, where r is that of least squares and u = X_A(X_AᵀX_A)⁻¹s. It solves
the calibrated problem once that residual has length μ, which is at μ = ‖r‖/√(1 − ‖u‖²), and the
squared one at μ = σ. Either way, the residual over μ is the optimal U.

The homotopy is that of Osborne, Presnell and Turlach (2000), also known as LARS with the lasso
modification (Efron, Hastie, Johnstone and Tibshirani, 2004).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.design import MAX_DENSE_ENTRIES
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_solver import MAX_KERNEL_COST, PYTHON_OVERHEAD, FastSolver
from cmrlab.solvers.fast.normalised import Normalised

KINKS_PER_SAMPLE = 1 / 8  # a stage passes this many kinks of the path for each sample
MIN_KINKS = 16  # in one stage
CANDIDATES = 8  # the columns that a stage considers, for each of its kinks
MAX_KINKS_PER_SAMPLE = 50  # a path has about two; more means that ties have made it cycle
ROUNDING = 1e-11  # a KKT ratio may exceed 1 by this much


@dataclass(frozen=True, kw_only=True)
class Homotopy(FastSolver):
    @staticmethod
    def cost_of_digit(problem: Problem, active: int) -> float:
        """The cost of a tenfold fall of the gap, taken as an eighth of the whole path's.

        It is infinite if the factors would be too large.
        """
        rank, size = min(problem.n, problem.d), min(problem.n, problem.d, 2 * active + 10)
        if 4 * rank * rank > MAX_DENSE_ENTRIES:
            return math.inf
        return problem.m * (PYTHON_OVERHEAD / 10 + 3 * rank * size * size) + problem.n * rank * rank

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        normalised = Normalised(problem)
        B, U = np.zeros((problem.d, problem.m)), np.zeros(normalised.Y.shape)
        for k in range(problem.m):
            sigma = 0.0 if normalised.sigma is None else float(normalised.sigma[k])
            for b, u in _stages(normalised, normalised.Y[:, k].copy(), sigma):
                B[:, k], U[:, k] = b, u
                if self.goal.is_overdue:
                    yield normalised.certificate(B, U)
                    return
        yield normalised.certificate(B, U)


def _stages(normalised: Normalised, y: Array, sigma: float) -> Iterator[tuple[Array, Array]]:
    """Yield b and U after each stage, which considers only the columns nearest to entering.

    If another column violates its KKT condition at the stage's end, the stage is run again with it.
    """
    from cmrlab.solvers.fast.homotopy.kernel import follow

    d, n = normalised.problem.d, len(y)
    rank = min(d, n)
    kinks = int(max(min(KINKS_PER_SAMPLE * n, MAX_KERNEL_COST / (10 * n * n)), MIN_KINKS))
    QT, T = np.zeros((rank, n)), np.zeros((rank, rank))
    signs, support = np.zeros(rank), np.arange(0)
    ratios = abs(normalised.correlations(y[:, None])[:, 0])
    mu, chosen = float(ratios.max()), np.zeros(d, bool)
    for _ in range(1 + MAX_KINKS_PER_SAMPLE * n // kinks):
        count = min(len(support) + CANDIDATES * kinks, d)
        chosen[support] = chosen[np.argpartition(ratios, d - count)[d - count :]] = True
        columns, places = np.flatnonzero(chosen), np.zeros(rank, np.intp)
        places[: len(support)] = np.searchsorted(columns, support)
        state = QT.copy(), T.copy(), places, signs.copy()
        XT = np.ascontiguousarray(normalised.columns(columns).T)
        size, lower, done, values, U = follow(XT, y, sigma, *state, len(support), mu, kinks)
        reached = abs(normalised.correlations(U[:, None])[:, 0])
        if (missed := (reached > 1 + ROUNDING) & ~chosen).any():
            chosen[np.argsort(-reached * missed)[: min(CANDIDATES * kinks, missed.sum())]] = True
            continue
        (QT, T, _, signs), support = state, columns[places[:size]]
        mu, ratios, chosen, b = lower, reached, np.zeros(d, bool), np.zeros(d)
        b[support] = values[:size]
        yield b, U
        if done:
            return
