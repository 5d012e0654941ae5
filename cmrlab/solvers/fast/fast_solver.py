"""What the methods of "auto" have in common: a goal, a unit of cost, and a test of progress."""

from dataclasses import dataclass
from typing import Any

from cmrlab.model.certificate import Certificate
from cmrlab.solvers.goal import DEFAULT_GOAL, Goal

# Costs are counted in multiplications by BLAS, of which one core makes about 2e10 in a second.
MAX_STEP_COST = 3e10  # `max_time` and Ctrl-C take effect only between steps
MAX_KERNEL_COST = 2e8  # in one call of compiled code, whose multiplications are slower than BLAS's
PYTHON_OVERHEAD = 1e7  # the cost of a step of a few hundred NumPy calls, however small its arrays


@dataclass(frozen=True, kw_only=True)
class FastSolver:
    """A solver that knows the goal of its run, so that it can size its steps and keep to time."""

    goal: Goal = DEFAULT_GOAL


class Progress:
    """A run has stalled once a tenfold fall of its duality gap takes more than `budget` steps."""

    def __init__(self, start: Certificate, budget: int) -> None:
        self.gap, self.budget, self.steps = start.gap, budget, 0

    def record(self, point: Certificate, steps: int) -> None:
        self.steps += steps
        if point.gap <= self.gap * 0.1 ** max(self.steps / self.budget, 1):
            self.gap, self.steps = point.gap, 0

    @property
    def has_stalled(self) -> bool:
        return self.steps >= self.budget


def clipped(value: Any, least: int, most: int) -> int:
    return int(min(max(value, least), most))
