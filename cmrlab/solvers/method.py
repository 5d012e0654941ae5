"""What the driver asks of a solver, and what it may hand to one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from time import perf_counter
from typing import ClassVar, NamedTuple, Protocol, TypeAlias

from cmrlab.model import inputs
from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem

State: TypeAlias = tuple[Array, Array | None] | Certificate


class Goal(NamedTuple):
    """When a run is over, unless it uses up its iterations first."""

    tol: float  # the relative gap to certify
    deadline: float = math.inf  # a reading of time.perf_counter
    absolute_tol: float = math.inf  # a bound on objective − lower_bound
    aim: float | None = None  # a gap below tol that is worth having, where it costs little
    is_default: bool = False  # nobody asked for this tol, so a solver's own accuracy replaces it

    @property
    def is_overdue(self) -> bool:
        return perf_counter() >= self.deadline


USUAL_GOAL = Goal(tol=1e-8, is_default=True)


def deadline_after(max_time: float | None) -> float:
    if max_time is None:
        return math.inf
    return perf_counter() + inputs.as_positive("max_time", max_time)


def time_left(deadline: float) -> float | None:
    """As a max_time, which must be positive."""
    return None if deadline == math.inf else max(deadline - perf_counter(), 1e-300)


class Solver(Protocol):
    """Settings and one generator. It holds the mathematics and knows nothing of stopping."""

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        """Yield (B, U) after each step from start.B and start.U.

        U is a guess that need not be feasible; None stands for the gradient of the loss. A method
        that needs XB and XᵀU anyway yields a Certificate, and reads the products from it.
        """


class Method(ABC):
    """A `Solver` as the driver takes it."""

    budget: ClassVar[int] = 100_000  # the default for max_iter

    @abstractmethod
    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]: ...

    def prepared(self, problem: Problem, goal: Goal) -> tuple["Method", Goal]:
        """The method and the goal for this run. One that cannot take the model raises here."""
        return self, goal

    def settings(self, problem: Problem) -> dict[str, float]:
        """The values that decide its speed on this problem, for a race to report."""
        return {}
