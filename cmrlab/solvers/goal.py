"""The accuracy that a run must certify, and the time that it has."""

import math
from time import perf_counter
from typing import NamedTuple

from cmrlab.model import inputs

DEFAULT_TOL = 1e-8


class Goal(NamedTuple):
    tol: float = DEFAULT_TOL  # the relative duality gap to certify
    deadline: float = math.inf  # a reading of time.perf_counter
    absolute_tol: float = math.inf  # the absolute duality gap to certify
    aim: float | None = None  # a relative gap below tol that is worth having, where it costs little

    @property
    def is_overdue(self) -> bool:
        return perf_counter() >= self.deadline


DEFAULT_GOAL = Goal()


def deadline_after(max_time: float | None) -> float:
    if max_time is None:
        return math.inf
    return perf_counter() + inputs.as_positive("max_time", max_time)


def time_left(deadline: float) -> float | None:
    """As a max_time, which must be positive."""
    return None if deadline == math.inf else max(deadline - perf_counter(), 1e-300)
