"""A fast method for a problem with weights or free columns, by way of its plain form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cmrlab.model.certificate import Certificate
from cmrlab.model.design import MAX_DENSE_ENTRIES
from cmrlab.model.problem import Problem
from cmrlab.solvers.driver import improve
from cmrlab.solvers.fast.fast_method import FastMethod
from cmrlab.solvers.method import USUAL_GOAL, Goal, Method, State


@dataclass(frozen=True)
class InPlainForm(Method):
    """Its one step is a whole run there. The driver then certifies the answer here."""

    method: FastMethod
    start: Certificate  # in the plain form
    goal: Goal = USUAL_GOAL

    @staticmethod
    def takes(problem: Problem) -> bool:
        model, fits = problem.model, problem.n * problem.d <= MAX_DENSE_ENTRIES
        has_rows = model.penalty.unweighted.plain_rows and len(model.penalised) > 0
        return fits and has_rows and problem.f.isotropic and problem.f.built_in

    @staticmethod
    def forward(point: Certificate) -> Certificate:
        problem = point.primal.problem
        data, plain = problem.data.plain
        there = Problem.on(data, problem.lam)
        return Certificate.within_run(there, plain.forward(point.B), point.dual.guess)

    def prepared(self, problem: Problem, goal: Goal) -> tuple[Method, Goal]:
        """Half of tol is left for the rounding on the way back."""
        return replace(self, goal=goal._replace(tol=goal.tol / 2)), goal

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        there, (_, plain) = self.start.primal.problem, problem.data.plain
        best, _ = improve(there, self.method, self.start, self.goal, self.method.budget)
        yield plain.back(best.B), best.dual.guess
