"""What is asked of a data file, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Selection:
    """The options that choose what is read from a file, as the user typed them."""

    targets: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()  # the values that stand for a missing cell


@dataclass(frozen=True)
class Dataset:
    X: Any
    Y: Any
    origin: str  # what was read, in words
    features: Sequence[str] = ()
    responses: Sequence[str] = ()
    lam: Any = None
    p: Any = None
    has_feature_names: bool = True  # False if the file has none, so that they are x1, x2, ...
    has_response_names: bool = True


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summary(source: str, X: Any, Y: Any, remarks: Sequence[str]) -> str:
    sizes = map(counted, (*X.shape, Y.shape[1]), ("row", "feature", "response"))
    return was_read(f"{source}: {', '.join(sizes)}", remarks)


def was_read(what: str, remarks: Sequence[str]) -> str:
    return f"Read {with_remarks(what, remarks)}."


def with_remarks(what: str, remarks: Sequence[str]) -> str:
    return f"{what} ({'; '.join(remarks)})" if remarks else what
