"""The predictor–corrector method of Mehrotra (1992). It takes 15 to 35 steps, whatever X is.

With X divided by λ, the optimum has  XB + R = Y  and  G = XᵀU,  where each row of G lies in the
unit q-ball, with the multiplier B_j·, and each column of U in the unit 2-ball, with the multiplier
R_k. The cones give dB and dR in terms of dG and dU, which leaves one linear system.

Short steps are lengthened by the centrality correctors of Gondzio (1996). A path's `gap` is its
complementarity gap: the sum of the products of the slacks and their multipliers.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.design import MAX_DENSE_ENTRIES
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.linear_algebra import product
from cmrlab.model.norms import column_norms, row_norms
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_solver import MAX_STEP_COST, PYTHON_OVERHEAD, FastSolver
from cmrlab.solvers.fast.interior_point.cones import (
    Cones,
    Direction,
    Quadratic,
    SecondOrderCones,
    centred,
)
from cmrlab.solvers.fast.interior_point.normal_equations import (
    Linearised,
    NormalEquations,
    TooExpensive,
)
from cmrlab.solvers.fast.interior_point.refit import refit
from cmrlab.solvers.fast.normalised import Normalised
from cmrlab.solvers.goal import Goal

MAX_STEPS = 80
MIN_STEP = 1e-6  # a shorter step ends the run
MIN_GAP = 1e-14  # so does a smaller relative gap
MAX_IDLE_STEPS = 5  # once the gap is within tol, the steps that may fail to halve the certified one
ENTRY_COST = 5000  # the cost of the cones, for each entry of B
FIRST_GAP = 1.0  # the loss's part of the first gap, relative to the objective at B = 0
LOSS_SHARE = 0.3  # the loss's part over the rows' part; a smaller one would cut every step short
TO_BOUNDARY = 0.99  # the fraction of the way to the boundary that a step may go

MAX_CENTRING = 0.1  # the largest centring parameter; the correctors make up for a short predictor
RESIDUAL_SHARE = 0.3  # the target gap stays above this share of the dual residual
MIN_TARGET = 0.01  # it also stays above this share of tol, as a lower one only costs accuracy
ACCURACY = 1e-2  # the residual that the Newton equations may keep, as a share of the gap
MAX_REFINEMENTS = 3  # passes of iterative refinement to reach that

GOOD_STEP = 0.9  # a shorter step gets Gondzio's correctors, which save one step in four
STEP_INCREASE = 0.5  # each corrector tries for a step that is longer by this much
MAX_CORRECTORS = 3

VANISHING_RATE = -0.5  # a row counts as zero if the predictor's dt/t is below this
LARGE_MULTIPLIER = 10  # a row stays if t exceeds this times √gap times the mean, as duplicates do
REFIT_FROM = 10  # within this multiple of tol, the non-zero rows are refitted

WIDE = 3  # with more features than this per sample, the method keeps a working set of rows
COSTLY = 1e8  # it does so only if a step on all the rows would cost this much
SPARE_ROWS = 10  # the first set has this many rows more than there are samples
GROWTH = 0.5  # the largest share by which the set grows in one step
MAX_DROPS = 2  # a row that has been dropped this often stays in the set

# The directions of the rows and of the losses, and the longest step that stays in the cones.
Step = tuple[Direction, Direction, float]


@dataclass(frozen=True, kw_only=True)
class InteriorPoint(FastSolver):
    @staticmethod
    def cost_of_digit(problem: Problem, active: int) -> float:
        """The cost of a tenfold fall of the gap, in three steps; infinite if X is too large."""
        m, r = problem.m, min(problem.n, problem.d)
        w = min(problem.d, max(2 * active, WIDE * r))
        if m * r * r > MAX_DENSE_ENTRIES or r * w * (r + w) > MAX_STEP_COST:
            return math.inf
        return 3 * (3 * PYTHON_OVERHEAD + m * (r * (r + w) ** 2 + ENTRY_COST * w))

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        normalised, d = Normalised(problem), problem.d
        n, rows, drops = len(normalised.Y), np.arange(d), np.full(d, MAX_DROPS)
        if d > WIDE * n and problem.m * n * d * d > COSTLY:
            drops[:] = 0
            first_rows = np.argsort(-start.dual.kkt_ratios)[: n + SPARE_ROWS]
            path = _CentralPath(normalised, first_rows, self.goal)
            yield from path.follow(drops)
            rows, drops[:] = path.rows, MAX_DROPS  # that failed, so restart and drop no row
        yield from _CentralPath(normalised, rows, self.goal).follow(drops)


class _CentralPath:
    def __init__(self, normalised: Normalised, rows: Indices, goal: Goal) -> None:
        self.normalised, self.rows, self.goal = normalised, rows, goal
        (n, m), sigma = normalised.Y.shape, normalised.sigma
        self.q = normalised.problem.q if m > 1 else math.inf
        self.scale = float(column_norms(normalised.Y).mean())
        self.Y, zero = normalised.Y / self.scale, np.zeros((len(rows), m), order="F")
        self.degree = centred(self.q, zero[:1], 1).degree
        self.weight = max(1, LOSS_SHARE * self.degree * min(normalised.problem.d, 3 * n) / m)
        self.losses: Cones = SecondOrderCones.centred(np.zeros((m, n)), mu := FIRST_GAP)
        if sigma is not None:
            self.losses = Quadratic(np.zeros((m, n)), sigma / self.scale)
            mu *= float(np.sum(self.Y**2 / sigma)) * self.scale / m
        self.penalties = centred(self.q, zero, mu / self.weight)
        self.needs_qr = False  # set once iterative refinement has failed

    @property
    def count(self) -> float:
        """The weighted number of complementarity products, which is the gap over μ."""
        return self.degree * len(self.rows) + self.weight * self.losses.degree * len(self.losses.g)

    @property
    def value(self) -> float:
        return self.penalties.value + self.losses.value

    @property
    def gap(self) -> float:
        return self.penalties.complementarity() + self.losses.complementarity()

    def follow(self, drops: Array) -> Iterator[Certificate]:
        least_gap, idle_steps = math.inf, 0
        with suppress(np.linalg.LinAlgError, TooExpensive):
            for _ in range(MAX_STEPS):
                X = self.normalised.columns(self.rows)
                gap, tol = self.gap, self.goal.tol * self.value
                rows, losses = (Linearised(*x.linearised()) for x in (self.penalties, self.losses))
                equations = NormalEquations(X, rows, losses, self.goal, self.needs_qr)

                # The affine-scaling predictor has μ = 0. Its progress sets the corrector's μ.
                affine_rhs = self.penalties.rhs(0, None), self.losses.rhs(0, None)
                row_step, loss_step, alpha = self._step(equations, *affine_rhs)
                if not (alpha := min(alpha, 1)) > 0:
                    return
                point = self._answer(equations, row_step, loss_step, alpha)
                if not math.isfinite(point.objective + point.lower_bound):
                    return
                yield point
                if point.gap < least_gap / 2:
                    least_gap, idle_steps = point.gap, 0
                elif gap < tol and (idle_steps := idle_steps + 1) > MAX_IDLE_STEPS:
                    return
                left = self.penalties.complementarity(row_step, alpha)
                left += self.losses.complementarity(loss_step, alpha)
                residual = RESIDUAL_SHARE * min(self.penalties.dual_residual, gap)
                target = min((left / gap) ** 3, MAX_CENTRING) * gap
                target = max(target, residual, min(MIN_TARGET * tol, gap / 4))
                mu = target / self.count

                row_step, loss_step, alpha = self._corrector(equations, mu, row_step, loss_step)
                alpha = min(TO_BOUNDARY * alpha, 1)
                self.penalties = self.penalties.stepped(row_step, alpha)
                self.losses = self.losses.stepped(loss_step, alpha)
                if not (alpha > MIN_STEP and self.gap > MIN_GAP * self.value):
                    return
                if len(self.rows) < len(drops) or drops.min() < MAX_DROPS:
                    self._exchange_rows(drops)

    def _corrector(
        self, equations: NormalEquations, mu: float, row_step: Direction, loss_step: Direction
    ) -> Step:
        """Mehrotra's corrector towards mu, given the predictor, and then Gondzio's."""
        loss_rhs = self.losses.rhs(mu * self.weight, loss_step)
        step = self._step(equations, self.penalties.rhs(mu, row_step), loss_rhs)
        for _ in range(MAX_CORRECTORS):
            row_step, loss_step, alpha = step
            if alpha > GOOD_STEP:
                break
            longer = min(alpha + STEP_INCREASE, 1)
            if (row_rhs := self.penalties.corrected_rhs(mu, row_step, longer)) is None:
                break
            if not (trial := self._step(equations, row_rhs, loss_rhs))[2] > alpha:
                break
            step = trial
        return step

    def _step(self, equations: NormalEquations, row_rhs: Array, loss_rhs: Array) -> Step:
        """The Newton direction for these right-hand sides c, and the longest step along it."""
        X, rows, losses = equations.X, self.penalties, self.losses
        dG = product(X.T, losses.g.T) - rows.g  # the iterates need not have G = XᵀU
        dU, accuracy = np.zeros_like(self.Y), ACCURACY * min(self.gap, self.value)
        # dB magnifies the rounding in XᵀdU. Iterative refinement removes that, as it adds to dG.
        for _ in range(MAX_REFINEMENTS):
            B = rows.b + row_rhs + equations.rows(dG)
            R = losses.b + loss_rhs + equations.losses(dU.T)
            if np.linalg.norm(misfit := self.Y - product(X, B) - R.T) <= accuracy:
                break
            more = equations.solve(misfit, accuracy)
            dU, dG = dU + more, dG + product(X.T, more)
        else:
            self.needs_qr = True
        row_step, loss_step = rows.direction(dG), losses.direction(dU.T)
        return row_step, loss_step, min(rows.max_step(row_step), losses.max_step(loss_step))

    def _answer(
        self, equations: NormalEquations, row_step: Direction, loss_step: Direction, alpha: float
    ) -> Certificate:
        """The predicted point with its vanishing rows set to zero, and near the end refitted."""
        t, share, tol = self.penalties.t, self.gap / self.value, self.goal.tol
        is_large = t > LARGE_MULTIPLIER * math.sqrt(share) * t.mean()
        stays = (row_step[2] > VANISHING_RATE * t) | is_large
        values = stays * (self.penalties.b + alpha * row_step[1])
        U, R = (self.losses.g + alpha * loss_step[0]).T, (self.losses.b + alpha * loss_step[1]).T
        if share < REFIT_FROM * tol:
            # Newton's own weights would magnify rounding between near-duplicate columns, but their
            # square roots do not.
            D, v = equations.rows
            values = refit(equations.X, values, stays * np.sqrt(D + v**2), self.Y - R)
        B = np.zeros((self.normalised.problem.d, values.shape[1]))
        B[self.rows] = self.scale * values
        return self.normalised.certificate(B, U)

    def _exchange_rows(self, drops: Array) -> None:
        """Drop rows whose slack far exceeds U's distance from the optimum, and add violators."""
        G = self.normalised.correlations(self.losses.g.T)
        share, mu = self.gap / self.value, self.gap / self.count
        ratios, t = row_norms(G, self.q), self.penalties.t.max(axis=1)
        dual_distance = 1.5 * math.sqrt(share * max(share, 2.5 * ratios.std()))
        inactive = 1 - ratios[self.rows] > np.maximum(t / t.mean(), dual_distance)
        inactive &= drops[self.rows] < MAX_DROPS
        drops[self.rows[inactive]] += 1

        ratios[self.rows] = 0
        n_new = min(int(GROWTH * len(self.rows)) + 1, np.count_nonzero(ratios > 1))
        new = np.argsort(-ratios)[:n_new]
        excess = ratios[new, None] - 1
        inside = 1 - np.clip(np.maximum(excess, share), 1e-12, 0.5)
        g = G[new].clip(-inside, inside) if self.q == math.inf else G[new] * inside / (1 + excess)
        self.rows = np.r_[self.rows[~inactive], new]
        self.penalties = self.penalties.kept(~inactive).joined(centred(self.q, g, mu))
