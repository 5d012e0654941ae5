"""What the methods of "auto" have in common."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from cmrlab.model.certificate import Certificate
from cmrlab.model.problem import Problem
from cmrlab.solvers.method import USUAL_GOAL, Goal, Method

# Costs are counted in multiplications by BLAS, of which one core makes about 2e10 in a second.
LONGEST_WAIT = 3e10  # between two looks at the clock, which is also when Ctrl-C is seen
LONGEST_KERNEL = 2e8  # in one call of compiled code, where each takes several times as long
PYTHON_STEP = 1e7  # what a step of a few hundred NumPy calls costs, however small its arrays


@dataclass(frozen=True, kw_only=True)
class FastMethod(Method):
    """For the calibrated or the squared loss, with a plain norm on each row."""

    name: ClassVar[str]

    goal: Goal = USUAL_GOAL

    @classmethod
    def takes(cls, problem: Problem) -> bool:
        return problem.f.isotropic and problem.f.built_in and problem.g.plain_rows

    def prepared(self, problem: Problem, goal: Goal) -> tuple[Method, Goal]:
        if not self.takes(problem):
            raise ValueError(f"{type(self).__name__} cannot take {problem.model}.")
        return replace(self, goal=goal), goal


class Progress:
    """A run has stalled if it needs more than `patience` steps for each digit of its gap."""

    def __init__(self, start: Certificate, patience: int) -> None:
        self.gap, self.patience, self.steps = start.gap, patience, 0

    def note(self, point: Certificate, steps: int) -> None:
        self.steps += steps
        if point.gap <= self.gap * 0.1 ** max(self.steps / self.patience, 1):
            self.gap, self.steps = point.gap, 0

    @property
    def has_stalled(self) -> bool:
        return self.steps >= self.patience


def exponent(problem: Problem) -> float:
    """With one response, every p is the lasso's."""
    return problem.p if problem.m > 1 else 1.0


def has_round_rows(problem: Problem) -> bool:
    """Whether the penalty has no corner within a row."""
    return 1 < exponent(problem) < math.inf


def clipped(value: Any, least: int, most: int) -> int:
    return int(min(max(value, least), most))
