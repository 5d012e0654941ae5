"""What a command hands back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from cmrlab.display import Displayed, Table
from cmrlab.model.problem import Problem

NOT_FINITE = {"Infinity": "inf", "-Infinity": "-inf", "NaN": None}  # JSON has no such numbers


class Exit(IntEnum):
    GOOD = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERNAL_ERROR = 70
    INTERRUPTED = 130


@dataclass(frozen=True, repr=False)
class Reply(Displayed):
    exit: Exit
    shown: Sequence[str | Table]  # for people
    data: dict[str, Any]  # for --json

    def blocks(self) -> Iterator[str | Table]:
        return iter(self.shown)

    def as_json(self) -> str:
        finite = json.loads(json.dumps(self.data), parse_constant=NOT_FINITE.get)
        return json.dumps(finite, allow_nan=False)


def describe(problem: Problem) -> dict[str, Any]:
    model = problem.model
    loss, penalty = _describe_term(model.loss), _describe_term(model.penalty)
    n_missing = 0 if model.observed is None else int(np.count_nonzero(~model.observed))
    named = {"loss": loss, "penalty": penalty, "free": model.free.tolist(), "n_missing": n_missing}
    sizes = {"n": problem.n, "d": problem.d, "m": problem.m}
    return sizes | {"lam": problem.lam, "p": penalty.get("p"), "model": named}


def _describe_term(term: Any) -> dict[str, Any]:
    settings = {name: np.asarray(value).tolist() for name, value in term.settings.items()}
    return {"name": type(term).__name__} | settings
