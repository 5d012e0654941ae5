"""Mehrotra's predictor-corrector method, for every p. It takes some 15 to 35 steps, whatever X is.

With X divided by λ, the optimum has  XB + R = Y  and  G = XᵀU,  where each row of G lies in the
unit q-ball, with the multiplier B_j·, and each column of U in the unit 2-ball, with the multiplier
R_k. The cones give dB and dR in terms of dG and dU, which leaves one linear system.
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
from cmrlab.solvers.fast.fast_solver import LONGEST_STEP, PYTHON_STEP, FastSolver
from cmrlab.solvers.fast.interior_point.cones import Cones, Flat, Move, Round, centred
from cmrlab.solvers.fast.interior_point.normal_equations import (
    Linearised,
    NormalEquations,
    OutOfReach,
)
from cmrlab.solvers.fast.interior_point.refit import refit
from cmrlab.solvers.fast.normalised import Normalised
from cmrlab.solvers.goal import Goal

MOST_STEPS, LEAST_STEP, LEAST_GAP = 80, 1e-6, 1e-14
MOST_IDLE_STEPS = 5  # once the path is within tol, steps that do not halve the certified gap
ENTRY = 5000  # the cost of the cones, for each entry of B
KEEP_PACE = 0.3  # the products must not run ahead of what else is wrong in the cones
TO_BOUNDARY = 0.99
HIGHEST_AIM = 0.1  # of the gap, however short the predictor was: the correctors make up for it
ACCURACY, PASSES = 1e-2, 3  # of the gap: what a step's equations may leave unsolved; tries at that
# A step below LONG is corrected towards one that is longer by BOLDER. That saves one step in four.
LONG, BOLDER, MOST_CORRECTORS = 0.9, 0.5, 3
FIRST_GAP = 1.0  # of the objective at B = 0, for the losses; the rows have their share beside it
LOSS_SHARE = 0.3  # of the rows' part of the gap: a loss that is held to less cuts every step short
NO_FURTHER = 0.01  # of tol: aiming below it at once would lose digits for nothing
FADING = -0.5  # a multiplier that the predictor cuts by more than this share is heading for zero
LARGE = 10  # times √gap, of the mean: one that still has this size is a twin's, and must stay
REFIT_FROM = 10  # times tol

# A wide X is worked on a changing set of rows, if one step on all of them would cost this much.
WIDE, COSTLY = 3, 1e8
SPARE_ROWS, GROWTH, MOST_DROPS = 10, 0.5, 2

Step = tuple[Move, Move, float]  # of the rows, of the losses, and the multiple that stays inside


@dataclass(frozen=True, kw_only=True)
class InteriorPoint(FastSolver):
    @staticmethod
    def cost_of_digit(problem: Problem, active: int) -> float:
        """Of three steps; infinite if its matrices would be too large."""
        m, r = problem.m, min(problem.n, problem.d)
        w = min(problem.d, max(2 * active, WIDE * r))
        if m * r * r > MAX_DENSE_ENTRIES or r * w * (r + w) > LONGEST_STEP:
            return math.inf
        return 3 * (3 * PYTHON_STEP + m * (r * (r + w) ** 2 + ENTRY * w))

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        samples, d = Normalised(problem), problem.d
        n, rows, drops = len(samples.Y), np.arange(d), np.full(d, MOST_DROPS)
        if d > WIDE * n and problem.m * n * d * d > COSTLY:
            drops[:] = 0
            first_rows = np.argsort(-start.dual.kkt_ratios)[: n + SPARE_ROWS]
            path = _CentralPath(samples, first_rows, self.goal)
            yield from path.follow(drops)
            rows, drops[:] = path.rows, MOST_DROPS  # it lost its way, so begin again and drop none
        yield from _CentralPath(samples, rows, self.goal).follow(drops)


class _CentralPath:
    def __init__(self, samples: Normalised, rows: Indices, goal: Goal) -> None:
        self.samples, self.rows, self.goal = samples, rows, goal
        (n, m), sigma = samples.Y.shape, samples.sigma
        self.q = samples.problem.q if m > 1 else math.inf
        self.unit = float(column_norms(samples.Y).mean())
        self.Y, zero = samples.Y / self.unit, np.zeros((len(rows), m), order="F")
        self.degree = centred(self.q, zero[:1], 1).degree
        self.weight = max(1, LOSS_SHARE * self.degree * min(samples.problem.d, 3 * n) / m)
        self.losses: Cones = Round.centred(np.zeros((m, n)), mu := FIRST_GAP)
        if sigma is not None:
            self.losses = Flat(np.zeros((m, n)), sigma / self.unit)
            mu *= float(np.sum(self.Y**2 / sigma)) * self.unit / m
        self.penalties = centred(self.q, zero, mu / self.weight)
        self.needs_qr = False  # once the equations have been hard to solve

    @property
    def count(self) -> float:
        """Of the products of a slack and a multiplier, each by its weight."""
        return self.degree * len(self.rows) + self.weight * self.losses.degree * len(self.losses.g)

    @property
    def value(self) -> float:
        return self.penalties.value + self.losses.value

    @property
    def gap(self) -> float:
        return self.penalties.products() + self.losses.products()

    def follow(self, drops: Array) -> Iterator[Certificate]:
        least_gap, idle_steps = math.inf, 0
        with suppress(np.linalg.LinAlgError, OutOfReach):
            for _ in range(MOST_STEPS):
                X, gap, tol = self.samples.columns(self.rows), self.gap, self.goal.tol * self.value
                rows, losses = (Linearised(*x.linearised()) for x in (self.penalties, self.losses))
                equations = NormalEquations(X, rows, losses, self.goal, self.needs_qr)

                # The predictor aims at a gap of 0. How near it gets says how far to aim.
                aims = self.penalties.aim(0, None), self.losses.aim(0, None)
                row_move, loss_move, alpha = self._step(equations, *aims)
                if not (alpha := min(alpha, 1)) > 0:
                    return
                point = self._answer(equations, row_move, loss_move, alpha)
                if not math.isfinite(point.objective + point.lower_bound):
                    return
                yield point
                if point.gap < least_gap / 2:
                    least_gap, idle_steps = point.gap, 0
                elif gap < tol and (idle_steps := idle_steps + 1) > MOST_IDLE_STEPS:
                    return
                left = self.penalties.products(row_move, alpha)
                left += self.losses.products(loss_move, alpha)
                behind = KEEP_PACE * min(self.penalties.unsettled, gap)
                aim = min((left / gap) ** 3, HIGHEST_AIM) * gap
                aim = max(aim, behind, min(NO_FURTHER * tol, gap / 4))
                mu = aim / self.count

                row_move, loss_move, alpha = self._corrector(equations, mu, row_move, loss_move)
                alpha = min(TO_BOUNDARY * alpha, 1)
                self.penalties = self.penalties.stepped(row_move, alpha)
                self.losses = self.losses.stepped(loss_move, alpha)
                if not (alpha > LEAST_STEP and self.gap > LEAST_GAP * self.value):
                    return
                if len(self.rows) < len(drops) or drops.min() < MOST_DROPS:
                    self._exchange_rows(drops)

    def _corrector(
        self, equations: NormalEquations, mu: float, row_move: Move, loss_move: Move
    ) -> Step:
        """The step to the path's point for mu, given the predictor's moves."""
        loss_aim = self.losses.aim(mu * self.weight, loss_move)
        step = self._step(equations, self.penalties.aim(mu, row_move), loss_aim)
        for _ in range(MOST_CORRECTORS):
            row_move, loss_move, alpha = step
            if alpha > LONG:
                break
            if (row_aim := self.penalties.corrected(mu, row_move, min(alpha + BOLDER, 1))) is None:
                break
            if not (trial := self._step(equations, row_aim, loss_aim))[2] > alpha:
                break
            step = trial
        return step

    def _step(self, equations: NormalEquations, row_aim: Array, loss_aim: Array) -> Step:
        """Newton's step for the cones' last aims."""
        X, rows, losses = equations.X, self.penalties, self.losses
        dG = product(X.T, losses.g.T) - rows.g  # G follows XᵀU only in the end
        dU, accuracy = np.zeros_like(self.Y), ACCURACY * min(self.gap, self.value)
        # dB magnifies the rounding in XᵀdU. A further pass mends that, as it only adds to dG.
        for _ in range(PASSES):
            B = rows.b + row_aim + equations.rows(dG)
            R = losses.b + loss_aim + equations.losses(dU.T)
            if np.linalg.norm(misfit := self.Y - product(X, B) - R.T) <= accuracy:
                break
            more = equations.solve(misfit, accuracy)
            dU, dG = dU + more, dG + product(X.T, more)
        else:
            self.needs_qr = True
        row_move, loss_move = rows.move(dG), losses.move(dU.T)
        return row_move, loss_move, min(rows.longest(row_move), losses.longest(loss_move))

    def _answer(
        self, equations: NormalEquations, row_move: Move, loss_move: Move, alpha: float
    ) -> Certificate:
        """The predicted point, with exact zeros. Near the end, the rest makes up for those."""
        t, share, tol = self.penalties.t, self.gap / self.value, self.goal.tol
        stays = (row_move[2] > FADING * t) | (t > LARGE * math.sqrt(share) * t.mean())
        values = stays * (self.penalties.b + alpha * row_move[1])
        U, R = (self.losses.g + alpha * loss_move[0]).T, (self.losses.b + alpha * loss_move[1]).T
        if share < REFIT_FROM * tol:
            # Newton's own weights would magnify rounding between near twins. Their roots do not.
            D, v = equations.rows
            values = refit(equations.X, values, stays * np.sqrt(D + v**2), self.Y - R)
        B = np.zeros((self.samples.problem.d, values.shape[1]))
        B[self.rows] = self.unit * values
        return self.samples.certificate(B, U)

    def _exchange_rows(self, drops: Array) -> None:
        """Drop rows whose slack is far more than U has left to move, and take in violators."""
        G, share, mu = (
            self.samples.correlations(self.losses.g.T),
            self.gap / self.value,
            self.gap / self.count,
        )
        ratios, t = row_norms(G, self.q), self.penalties.t.max(axis=1)
        to_move = 1.5 * math.sqrt(share * max(share, 2.5 * ratios.std()))
        idle = 1 - ratios[self.rows] > np.maximum(t / t.mean(), to_move)
        idle &= drops[self.rows] < MOST_DROPS
        drops[self.rows[idle]] += 1

        ratios[self.rows] = 0
        room = min(int(GROWTH * len(self.rows)) + 1, np.count_nonzero(ratios > 1))
        new = np.argsort(-ratios)[:room]
        excess = ratios[new, None] - 1
        inside = 1 - np.clip(np.maximum(excess, share), 1e-12, 0.5)
        g = G[new].clip(-inside, inside) if self.q == math.inf else G[new] * inside / (1 + excess)
        self.rows = np.r_[self.rows[~idle], new]
        self.penalties = self.penalties.kept(~idle).joined(centred(self.q, g, mu))
