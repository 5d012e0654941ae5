"""Put the rows and columns of an answer in the data's order, by their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cmrlab.io import names
from cmrlab.io.dataset import was_read

NUMBERED = re.compile(r"(\D*)([0-9]{1,9})\]?")  # 0, V1, x2, or [,3] as R prints it


class Axis(NamedTuple):
    """The features or the responses of the data."""

    noun: str
    names: Sequence[str]
    is_named: bool = True  # False if the file gave no names, so that they are x1, x2, ...


@dataclass(frozen=True)
class Answer:
    source: str
    B: Any
    features: Sequence[str]  # the labels of its rows, which may be none
    responses: Sequence[str]  # the labels of its columns
    remarks: Sequence[str] = ()
    U: Any = None

    @property
    def origin(self) -> str:
        return was_read(self.source, self.remarks)


def aligned(answer: Answer, features: Axis, responses: Axis) -> Answer:
    B, U, remarks = answer.B, answer.U, list(answer.remarks)
    if answer.features and (rows := _order_of(answer.features, features)) != sorted(rows):
        B = B[rows]
        remarks.append("features put in the data's order by their labels")
    if answer.responses and (columns := _order_of(answer.responses, responses)) != sorted(columns):
        B, U = B[:, columns], None if U is None else U[:, columns]
        remarks.append("responses put in the data's order by their labels")
    return replace(answer, B=B, U=U, remarks=remarks)


def by_name(labels: Sequence[str], axis: Axis) -> list[int] | None:
    """Find each of the data's names among the labels. Return None unless all match."""
    if list(labels) == list(axis.names):
        return list(range(len(labels)))
    for key in names.tidy, names.key, _as_r_writes_it:
        places = {key(label): i for i, label in enumerate(labels)}
        wanted = list(map(key, axis.names))
        if len(labels) == len(wanted) == len(places) and places.keys() == set(wanted):
            return [places[name] for name in wanted]
    return None


def _order_of(labels: Sequence[str], axis: Axis) -> list[int]:
    """Find the label of each feature or response, or refuse labels that do not show it."""
    if (order := by_name(labels, axis)) is not None:
        return order
    known = set(map(names.key, axis.names))
    shared = [label for label in labels if names.key(label) in known]
    names_a_column = axis.is_named and not all(map(str.isdecimal, shared))
    if not names_a_column and (order := _by_number(labels)) is not None:
        return order
    if not shared and (not axis.is_named or len(labels) == 1):
        return list(range(len(labels)))
    repeated = [label for label, count in Counter(labels).items() if count > 1]
    if unknown := [label for label in labels if names.key(label) not in known]:
        fault = f"include {names.listed(unknown)}"
    else:
        fault = f"repeat {names.listed(repeated or labels)}"
    raise ValueError(
        f"its labels {fault}, but the data's {axis.noun} are {names.listed(axis.names)}. "
        "Use each of those names once, or remove the labels to have it taken in the file's order"
    )


def _by_number(labels: Sequence[str]) -> list[int] | None:
    """Order labels that only count from 0 or 1, as pandas and R write in place of names."""
    matches = [match for label in labels if (match := NUMBERED.fullmatch(label))]
    numbers = [int(match[2]) for match in matches]
    counts = sorted(numbers) in (list(range(first, first + len(labels))) for first in (0, 1))
    if not counts or len({match[1] for match in matches}) > 1:
        return None
    return sorted(range(len(labels)), key=numbers.__getitem__)


def _as_r_writes_it(name: str) -> str:
    """R's read.csv turns 'net yield' into 'net.yield', and '900' into 'X900'."""
    return re.sub(r"\W", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")
