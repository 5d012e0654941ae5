"""What a command hands back."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from cmrlab.display import Displayed, Table
from cmrlab.model.problem import Problem


class Exit(IntEnum):
    GOOD = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERRUPTED = 130


@dataclass(frozen=True, repr=False)
class Outcome(Displayed):
    exit: Exit
    shown: Sequence[str | Table]  # for people
    data: dict[str, Any]  # for --json

    def blocks(self) -> Iterator[str | Table]:
        return iter(self.shown)


def describe(problem: Problem) -> dict[str, Any]:
    """The problem's sizes and settings as JSON, which has no number for infinity."""
    p = "inf" if problem.p == math.inf else problem.p
    return {"n": problem.n, "d": problem.d, "m": problem.m, "lam": problem.lam, "p": p}
