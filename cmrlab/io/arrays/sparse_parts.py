"""A sparse matrix as four plain arrays, by compressed columns, which is how an .npz holds it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

PARTS = "data", "indices", "indptr", "shape"


def part_names(name: str) -> list[str]:
    return [f"{name}_{part}" for part in PARTS]


def to_entries(name: str, matrix: Any) -> dict[str, Any]:
    """Return the entries that store a matrix: itself if it is dense, and else its parts."""
    if not hasattr(matrix, "indptr"):
        return {name: matrix}
    return {f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in PARTS}


def from_entries(name: str, arrays: Mapping[str, Any]) -> Any:
    """Build the sparse matrix, after checking that its indices are in range.

    Compiled code trusts them. SciPy's own check rounds fractions, and passes any column pointers
    that end in 0.
    """
    from scipy.sparse import csc_array

    data, indices, indptr, shape = (arrays[part] for part in part_names(name))
    n, d = as_shape(name, shape)
    if data.ndim != 1 or data.dtype.kind not in "biufc":
        fault = f"{name}_data must be a vector of numbers"
    elif not _are_integers(indices, len(data)):
        fault = f"{name}_indices must be {len(data):,} integers, one for each entry"
    elif not _are_integers(indptr, d + 1):
        fault = f"{name}_indptr must be {d + 1:,} integers, one more than there are columns"
    elif indptr[0] != 0 or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        fault = f"its column pointers must rise from 0 to {len(data):,}, the number of entries"
    elif len(indices) and not 0 <= int(indices.min()) <= int(indices.max()) < n:
        fault = f"its row indices must be from 0 to {n - 1:,}"
    else:
        return csc_array((data, indices, indptr), shape=(n, d))
    raise ValueError(f"{name} is not in compressed columns: {fault}.")


def as_shape(name: str, shape: Any) -> tuple[int, int]:
    if not _are_integers(shape, 2) or (shape.astype(np.int64) < 0).any():
        raise ValueError(f"{name}_shape must be two integers: the numbers of rows and columns.")
    return int(shape[0]), int(shape[1])


def _are_integers(array: Any, count: int) -> bool:
    return array.shape == (count,) and array.dtype.kind in "iu"
