"""Block coordinate descent over the rows of B, on the Gram matrix.

An epoch is one pass over the rows. ‖R_k‖ is the minimum over σ_k of ‖R_k‖²/(2σ_k) + σ_k/2, so an
epoch for fixed σ is one for the squared loss, which this solver therefore serves as well. This is
the concomitant form of the square-root lasso (Ndiaye, Fercoq, Gramfort, Leclère and Salmon, 2017),
with the covariance updates of Friedman, Hastie and Tibshirani (2010). The rows come in random
order, since on equally correlated features a fixed order needs far more epochs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms
from cmrlab.model.points import DualPoint, PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_solver import MAX_STEP_COST, FastSolver, Progress, clipped
from cmrlab.solvers.fast.group_lasso import group_lasso

FIRST_EPOCHS = 64  # each later step makes twice as many, since a step restarts the momentum
MAX_EPOCHS = 512  # in one step
MAX_BUDGETS = 2  # a step makes no more epochs than this multiple of the budget
ORDERS = 32  # random orders of the rows, which are used in turn
LOOP_COST = 3  # the cost of a multiplication in a compiled loop
ROW_COST = 600  # the fixed cost of updating a row
ENTRY_COST = 100  # the cost of each of its entries, for p = 1, 2 or ∞
POWER_COST = 2000  # the cost of each entry for any other p
MIN_SIGMA = 1e-7  # an update divides by σ_k, so that is kept above this share of ‖Y_k‖
TINY_SIGMA = 1e-100  # the same for a response that is zero
VANISHED = 1e-6  # a residual below this share of ‖Y_k‖ is at the kink, where the method stalls
MIN_MOVE = 1e-15  # a smaller move is rounding


@dataclass(frozen=True, kw_only=True)
class CoordinateDescent(FastSolver):
    """Alternate σ_k = ‖R_k‖ with an epoch, which updates each row once.

    It stalls on nearly dependent features, and where a residual vanishes.
    """

    budget: int = 256  # the epochs allowed for a tenfold fall of the duality gap

    @staticmethod
    def cost_of_epoch(problem: Problem, n_active: int) -> float:
        return problem.d * (cost_of_row(problem) + LOOP_COST * problem.m * n_active)

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        point, progress = start, Progress(start, self.budget)
        target = self.goal.aim or self.goal.tol  # epochs go on until no move is larger
        gram, vanished = GramEpochs(problem), VANISHED * problem.start.norms
        affordable = MAX_STEP_COST / 10 / self.cost_of_epoch(problem, problem.d)
        max_count = min(clipped(affordable, 1, MAX_EPOCHS), MAX_BUDGETS * self.budget)
        count = min(FIRST_EPOCHS, max_count)
        while not progress.has_stalled and target > MIN_MOVE:
            # Starting from the true residual each time keeps rounding from building up.
            B, R = np.array(point.B, order="C"), point.primal.residual
            C = np.ascontiguousarray(problem.design.transpose_times(R).T)
            move = gram.run(B, C, column_norms(R) ** 2, problem.lam, target, count)
            primal = PrimalPoint.of(problem, B)
            dual = DualPoint.of(problem, problem.f.subgradient(primal.residual))
            yield (point := Certificate(primal, dual))
            if gram.is_calibrated and (column_norms(primal.residual) < vanished).any():
                return
            if move <= target:  # the gap is larger than the moves suggested
                target = move / 10
            else:
                progress.record(point, count)
                count = min(2 * count, max_count)


class GramEpochs:
    """The Gram matrix and the loss, laid out for the kernel."""

    def __init__(self, problem: Problem) -> None:
        from cmrlab.solvers.fast.coordinate_descent.kernels import gram_epochs  # loads numba

        sigma, self.p = group_lasso(problem)
        self.kernel, self.gram, self.is_calibrated = gram_epochs, problem.design.gram, sigma is None
        least = MIN_SIGMA * problem.start.norms + TINY_SIGMA
        self.least_sigma = least if sigma is None else sigma

    def run(self, B: Array, C: Array, r2: Array, lam: float, target: float, count: int) -> float:
        """Up to `count` epochs on B, in place, given RᵀX and each ‖R_k‖². Returns the last move."""
        r2 = r2 if self.is_calibrated else r2 - np.inf  # so that σ stays at its least
        settings = self.least_sigma, lam, self.p, target, _orders(len(B)), count
        return self.kernel(self.gram, C, B, r2, *settings)


def cost_of_row(problem: Problem) -> float:
    has_closed_form = group_lasso(problem).p in (1, 2, math.inf)
    return ROW_COST + problem.m * (ENTRY_COST if has_closed_form else POWER_COST)


@lru_cache(maxsize=64)
def _orders(d: int) -> Indices:
    return np.random.default_rng(0).permuted(np.tile(np.arange(d), (ORDERS, 1)), axis=1)
