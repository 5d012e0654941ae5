"""A reduction is an equivalent problem, with a way to carry a point there and to lift it back.

A solver may work on the reduced problem, but its answer is certified on the original. So a fault in
a reduction can leave a duality gap open, and can never make a bound false.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem
from cmrlab.solvers.driver import run_inner
from cmrlab.solvers.goal import Goal
from cmrlab.solvers.protocol import Pair, Solver

MAX_STEPS = 100_000  # the iteration budget of a run on a reduced problem


class Reduction:
    """The identity reduction, and the base of the others."""

    def __init__(self, original: Problem) -> None:
        self.original = original

    @property
    def reduced(self) -> Problem:
        return self.original

    def restrict(self, B: Array, U: Array) -> Pair:
        """Map a point of the original problem to one of the reduced problem."""
        return B, U

    def lift(self, B: Array, U: Array) -> Pair:
        """Map a point of the reduced problem to one of the original, with the same bounds."""
        return B, U

    def restrict_certificate(self, point: Certificate) -> Certificate:
        return Certificate.within_run(self.reduced, *self.restrict(point.B, point.dual.guess))

    def lift_certificate(self, point: Certificate) -> Certificate:
        return Certificate.within_run(self.original, *self.lift(point.B, point.dual.guess))


@dataclass(frozen=True)
class OnReduced:
    """A solver whose one step is a whole run of another on a reduced problem."""

    solver: Solver
    reduction: Reduction
    start: Certificate  # in the reduced problem
    goal: Goal

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        there = self.start.primal.problem
        best, _ = run_inner(there, self.solver, self.start, self.goal, MAX_STEPS)
        yield self.reduction.lift_certificate(best)
