"""The solver "auto": solve on a few promising rows of B, then check on all of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cmrlab.model import hidden_responses
from cmrlab.model.certificate import Certificate
from cmrlab.model.data import Data
from cmrlab.model.inputs import Indices
from cmrlab.model.points import DualPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.driver import improve
from cmrlab.solvers.fast import switching
from cmrlab.solvers.fast.sweeps import MultiplierSweeps
from cmrlab.solvers.method import USUAL_GOAL, Goal, Method, State

LEAST_GROWTH = 1 / 8  # of the set at each step, so that it soon holds every row
MOST_OF_X = 0.6  # past this share, take the whole X, which keeps its factorisations along a path
# Rows to spare may save a further step. There are as many as keep their Gram matrix, and their
# sweeps, well below the cost of one product XᵀU.
LEAST_SPARE, GRAM_SHARE, SWEEP_SHARE = 10, 1 / 625, 1 / 64
CHEAP_SET = 1 / 20  # of X: on a set whose size squared is less, sweeps aim at the full accuracy
MOST_INNER_STEPS = 20_000
INCOMPLETE_GAIN = 100  # a set that lacks rows need only make the gap this many times smaller
FURTHER = 1000  # than a hidden response needs
COMFORTABLE, REACHABLE = 100, 8  # gaps, as multiples of the relative rounding error of F


@dataclass(frozen=True)
class WorkingSets(Method):
    """A zero row is optimal if its pressure is at most 1, so most rows can be left out.

    One step solves the problem on the non-zero rows and those that press hardest. A single product
    XᵀU then gives both the certificate for the whole problem and the next set. If the penalty does
    not separate by rows or groups, the set is everything.
    """

    goal: Goal = USUAL_GOAL  # of the whole run, which the runs on each set have to keep to

    budget: ClassVar[int] = 200

    def prepared(self, problem: Problem, goal: Goal) -> tuple[Method, Goal]:
        return WorkingSets(goal), goal

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        point, size, complete = start, 0, True
        stalled: set[str] = set()  # since a set was last solved
        if problem.data.without_outliers and hidden_responses.limit(start.primal, self.goal.tol):
            yield (point := self._without_outliers(problem, problem.data.without_outliers))
        while True:
            tol = _tolerance(point, self.goal.tol)
            at_least = size + int(LEAST_GROWTH * size) + 1
            if switching.wants_every_row(point.primal, bool(stalled) and not complete):
                at_least = problem.d
            rows, complete = _choose_rows(problem, point, at_least)
            if size < len(rows) == problem.d:  # they do far better on the whole than on a part
                stalled.discard(MultiplierSweeps.name)
            part, size = problem.restricted(rows), len(rows)
            inner_start = Certificate(
                point.primal.moved_to(part, point.primal.at(rows), None),
                point.dual.restricted(part, rows),
            )
            offers = switching.methods(problem, part, inner_start, tol < self.goal.tol)
            if not (offer := next((x for x in offers if x[0] not in stalled), None)):
                return
            name, method = offer

            # Accuracy may be wasted on a set that lacks rows. But if it turns out to lack none, a
            # few more sweeps would have saved a step.
            inner_tol = tol / 2 if complete else max(tol / 2, min(point.gap, 1) / INCOMPLETE_GAIN)
            is_cheap = size**2 < CHEAP_SET * problem.design.n_stored
            goal = self.goal._replace(tol=inner_tol, aim=tol / 2 if is_cheap else None)
            best, converged = improve(part, method, inner_start, goal, MOST_INNER_STEPS)
            # ADMM and APG only pause, so that the set is renewed. They go on while the gap halves.
            if converged:
                stalled.clear()
            elif name not in switching.LAST_RESORTS or best.gap > point.gap / 2:
                stalled.add(name)

            kept, values = best.primal.support
            primal = best.primal.moved_to(problem, values, rows[kept])
            dual = best.dual if part is problem else DualPoint(problem, best.dual.U)
            note = f"{name} on {size} rows" + ("" if converged else ", stalled")
            yield (point := Certificate(primal, dual, note))

    def _without_outliers(self, problem: Problem, data: Data) -> Certificate:
        """Huge outliers cost digits, and cutting them back seldom moves the optimum."""
        tame = Problem.on(data, problem.lam)
        best, _ = improve(tame, self, Certificate.at_start(tame), self.goal, self.budget)
        return replace(Certificate.within_run(problem, best.B, best.U), note="outliers cut back")


def _tolerance(point: Certificate, tol: float) -> float:
    """tol or, where a response is hidden by the rest, a gap that leaves it several more digits."""
    if not (limit := hidden_responses.limit(point.primal, tol)):
        return tol
    needed, floor = limit.gap / point.objective, point.primal.problem.data.last_digits
    return min(tol, max(needed / FURTHER, min(needed, COMFORTABLE * floor), REACHABLE * floor))


def _choose_rows(problem: Problem, point: Certificate, at_least: int) -> tuple[Indices, bool]:
    """The next working set, and whether it holds every row that breaks its constraint."""
    d = problem.d
    if not problem.g.separable or switching.is_small(problem) or at_least >= d:
        return np.arange(d), True
    pressure = point.dual.pressure.copy()
    pressure[point.primal.support[0]] = pressure[problem.model.free] = np.inf
    n_kept = int(np.count_nonzero(pressure == np.inf))
    violators = int(np.count_nonzero(pressure > 1)) - n_kept
    affordable = min(GRAM_SHARE * problem.design.n_stored, SWEEP_SHARE * d * problem.m)
    size = max(n_kept + min(violators, n_kept) + LEAST_SPARE + int(math.sqrt(affordable)), at_least)
    if size > MOST_OF_X * d:
        return np.arange(d), True
    rows = np.sort(np.argpartition(pressure, d - size)[d - size :])
    return problem.g.whole_blocks(rows), size >= n_kept + violators
