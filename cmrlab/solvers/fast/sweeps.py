"""Coordinate descent over the rows of B: plain, and inside the method of multipliers.

‖R_k‖ is the least ‖R_k‖²/(2σ_k) + σ_k/2, so a sweep for fixed σ is one for the squared loss, which
these solvers therefore serve as well. The rows come in random order: on equally correlated features
a fixed order needs far more sweeps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.design import DenseDesign
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms, divide, row_norms
from cmrlab.model.points import DualPoint, PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_method import (
    LONGEST_KERNEL,
    LONGEST_WAIT,
    FastMethod,
    Progress,
    clipped,
    exponent,
)
from cmrlab.solvers.method import State

# A step makes twice as many sweeps as the last, since each has to gather its momentum anew.
FIRST_SWEEPS, MOST_SWEEPS, MOST_DIGITS = 64, 512, 2  # the last in digits' worth of patience
ORDERS = 32
# Prices: a multiplication in a compiled loop; a row's update; each of its entries, and with powers.
LOOP, ROW, ENTRY, POWERS = 3, 600, 100, 2000
LEAST_SIGMA = 1e-7, 1e-100  # of ‖Y_k‖, and outright: a sweep divides by σ_k
VANISHED = 1e-6  # of ‖Y_k‖: plain sweeps cannot get out of this corner of the loss
LEAST_MOVE = 1e-15  # below this, a move is rounding
NEARLY_ACTIVE, FULL = 0.9, 0.75  # the pressure from which a row is swept; their least share
ROUND, MOST_CHANGE = 10, 5  # sweeps between two changes of μ, and the largest factor
FREE_ROUNDS = 20  # after so many, the changes die away


@dataclass(frozen=True, kw_only=True)
class Sweeps(FastMethod):
    """Alternate σ_k = ‖R_k‖ with a sweep, on the Gram matrix.

    It stalls on nearly dependent features, and where a residual vanishes.
    """

    name = "coordinate descent"

    patience: int = 256

    @staticmethod
    def price(problem: Problem, active: int) -> float:
        """Of one sweep."""
        return problem.d * (_price_of_row(problem) + LOOP * problem.m * active)

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        point, progress = start, Progress(start, self.patience)
        target = self.goal.aim or self.goal.tol  # the gap is looked at once no move is larger
        sweeper, vanished = GramSweeper(problem), VANISHED * problem.data.start.norms
        most = clipped(LONGEST_WAIT / 10 / self.price(problem, problem.d), 1, MOST_SWEEPS)
        count = min(FIRST_SWEEPS, most, MOST_DIGITS * self.patience)
        while not progress.has_stalled and target > LEAST_MOVE:
            # Starting from the true residual each time keeps rounding from building up.
            B, R = np.array(point.B, order="C"), point.primal.residual
            C = np.ascontiguousarray(problem.design.transpose_times(R).T)
            move = sweeper.sweep(B, C, column_norms(R) ** 2, problem.lam, target, count)
            primal = PrimalPoint(problem, B)
            point = Certificate(primal, DualPoint(problem, problem.f.subgradient(primal.residual)))
            yield point
            if problem.f.fixed_sigma is None and (column_norms(primal.residual) < vanished).any():
                return
            if move <= target:  # the gap is larger than the moves suggested
                target = move / 10
            else:
                progress.note(point, count)
                count = min(2 * count, most, MOST_DIGITS * self.patience)


class GramSweeper:
    """The Gram matrix and the loss, laid out for a kernel."""

    def __init__(self, problem: Problem) -> None:
        from cmrlab.solvers.fast.sweep_kernels import by_gram

        X: Any = problem.design
        self.kernel, self.gram, self.p = by_gram, X.gram, exponent(problem)
        self.is_calibrated = problem.f.fixed_sigma is None
        if self.is_calibrated:
            self.least_sigma = LEAST_SIGMA[0] * problem.data.start.norms + LEAST_SIGMA[1]
        else:
            self.least_sigma = problem.f.fixed_sigma * np.ones(problem.m)

    def sweep(self, B: Array, C: Array, r2: Array, lam: float, target: float, count: int) -> float:
        """Up to `count` sweeps on B, in place, given RᵀX and each ‖R_k‖². Returns the last move."""
        r2 = r2 if self.is_calibrated else r2 - np.inf  # so that σ stays at its least
        settings = self.least_sigma, lam, self.p, target, _orders(len(B)), count
        return self.kernel(self.gram, C, B, r2, *settings)


@dataclass(frozen=True, kw_only=True)
class MultiplierSweeps(FastMethod):
    """The method of multipliers for R = Y − XB, with a single sweep for each of its B-steps.

    Minimising over R leaves the smoothed loss f_μ of M = Y − XB + μU, whose gradient is the next U.
    With a large μ there is no corner for the sweeps to stall in, and yet no bias. Each response has
    its own μ. Convergence with one sweep is observed, not proved.
    """

    name = "multiplier sweeps"

    patience: int = 256

    @staticmethod
    def price(problem: Problem, active: int) -> float:
        """Of one sweep."""
        work = 2 * LOOP * problem.m * problem.design.n_stored / problem.d
        return min(problem.d, 2 * active + problem.n) * (_price_of_row(problem) + work)

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        from cmrlab.solvers.fast.sweep_kernels import FULL_EVERY

        f, lengths, rng = problem.f, problem.design.column_norms, np.random.default_rng(0)
        point, progress, U = start, Progress(start, self.patience), start.U
        rows, values = start.primal.support
        reach = lengths[rows] ** 2 * row_norms(values, 2) / problem.lam
        first_mu = max(2 * np.median(reach) if len(rows) else 0, problem.data.natural_step / 10)
        mu: Any = np.full(problem.m, first_mu)
        sweeper, rounds = None, 0
        while not progress.has_stalled:
            pressure = point.dual.pressure.copy()
            pressure[point.primal.support[0]] = np.inf
            if sweeper is None or not sweeper.suits(pressure):
                sweeper = _Sweeper(problem, np.flatnonzero(pressure > NEARLY_ACTIVE))
            B_old, U_old = point.primal.at(sweeper.rows), U
            B, M = B_old.copy(), point.primal.residual + mu * U
            for sweep in range(sweeper.count):
                given = f.fixed_sigma
                sigma = np.maximum(column_norms(M), mu) if given is None else given + mu
                visits_all = sweep % FULL_EVERY == 0 or not rounds  # at first, rows keep entering
                visited = np.arange(len(B)) if visits_all else np.flatnonzero(B.any(axis=1))
                M = sweeper.sweep(M, B, 1 / sigma, rng.permutation(visited))
                U, before = f.smoothed_gradient(M, mu), U
                M += mu * (U - before)
            primal = PrimalPoint(sweeper.part, B).moved_to(problem, B, sweeper.rows)
            point = Certificate(primal, DualPoint(problem, U))
            yield point
            progress.note(point, sweeper.count)

            # Move μ towards the ratio of the moves of the two sides: at first halfway, in
            # logarithm, and later ever less, or the changes might never let it settle.
            moves = column_norms(lengths[sweeper.rows, None] * (B - B_old))
            ratio = divide(moves, column_norms(U - U_old))
            factor = np.where(ratio > 0, ratio / mu, 1).clip(MOST_CHANGE**-2, MOST_CHANGE**2)
            mu, rounds = mu * factor ** (0.5 / (1 + (rounds / FREE_ROUNDS) ** 2)), rounds + 1


class _Sweeper:
    """Some columns of X, laid out for a kernel."""

    def __init__(self, problem: Problem, rows: Indices) -> None:
        self.rows, self.part = rows, problem.restricted(rows)
        self.X, self.settings = self.part.design, (problem.lam, exponent(problem))
        self.a = self.X.column_norms**2
        self.count = clipped(ROUND * LONGEST_KERNEL / (self.X.n_stored * problem.m + 1), 1, ROUND)

    @cached_property
    def _transposed(self) -> Array:
        return np.ascontiguousarray(self.X.matrix.T)

    @cached_property
    def _places(self) -> list[Indices]:
        """Of a sparse X's entries. SciPy's come in two widths, and a kernel takes one."""
        return [np.asarray(A, np.intp) for A in (self.X.matrix.indptr, self.X.matrix.indices)]

    def suits(self, pressure: Array) -> bool:
        """Whether it has every row that breaks its constraint, and few that are far from that."""
        own = pressure[self.rows]
        is_whole = np.count_nonzero(own > 1) == np.count_nonzero(pressure > 1)
        return bool(is_whole and np.count_nonzero(own > NEARLY_ACTIVE) >= FULL * len(own))

    def sweep(self, M: Array, B: Array, weight: Array, order: Indices) -> Array:
        """Changes B, and returns the new M."""
        from cmrlab.solvers.fast.sweep_kernels import by_dense_columns, by_sparse_columns

        X: Any = self.X
        if isinstance(X, DenseDesign):
            MT = np.ascontiguousarray(M.T)
            by_dense_columns(self._transposed, MT, B, self.a, weight, *self.settings, order)
            return MT.T
        S, M = (*self._places, X.matrix.data, X.t, X.u), np.ascontiguousarray(M)
        by_sparse_columns(S, M, B, self.a, weight, *self.settings, order)
        return M


def _price_of_row(problem: Problem) -> float:
    return ROW + problem.m * (ENTRY if exponent(problem) in (1, 2, math.inf) else POWERS)


@lru_cache(maxsize=64)
def _orders(d: int) -> Indices:
    return np.random.default_rng(0).permuted(np.tile(np.arange(d), (ORDERS, 1)), axis=1)
