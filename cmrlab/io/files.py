"""What every reader of a file shares: the limits on its size, and errors that name it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

MAX_ARRAY_BYTES = 4 * 2**30  # in memory, for the arrays that are taken from one file
FLOAT_BYTES = 8
WORKING_BYTES = 2**30  # kept free beside large arrays: BLAS and FLINT hang or abort without it
# Where Linux states a container's memory, in versions 2 and 1 of its control groups.
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class TooLarge(ValueError):
    """The input is past a stated limit, or needs more memory than this machine has."""


def require_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it holds {size:,} bytes, past the limit of {limit:,}")


def require_memory(source: object, size: int) -> None:
    need = f"{source} is too large: it needs {size:,} bytes of memory as float64"
    if size > MAX_ARRAY_BYTES:
        raise ValueError(f"{need}, past the limit of {MAX_ARRAY_BYTES:,}.")
    if not has_memory_for(size):
        raise ValueError(f"{need}, past the limit that this machine's memory sets.")


def has_memory_for(size: int) -> bool:
    """Whether this process may take so many bytes, and still have some to work in."""
    size += min(size, WORKING_BYTES)
    try:
        np.empty(min(size, sys.maxsize), np.uint8)  # this is free, as no page is touched
    except MemoryError:
        return False
    # A container grants any request, and kills the process when the pages are used. A child
    # process would not help, since the arrays end up in this one.
    limits = (path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists())
    return all(size < int(limit) for limit in limits if limit != "max")


@contextmanager
def errors_about(source: object) -> Iterator[None]:
    """Say which file an error of bad input is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot read {source}: {cause_of(error)}.") from None


def cause_of(error: Exception) -> str:
    """Return the error's message, or a likely cause if it has none."""
    unsaid = "there is not enough memory" if isinstance(error, MemoryError) else "it is cut short"
    return str(error).rstrip(".") or unsaid
