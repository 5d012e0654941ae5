"""From the X that a user passes to a Design, with a checksum that shows any later change."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from cmrlab.model import inputs
from cmrlab.model.design import DenseDesign, Design, SparseDesign
from cmrlab.model.inputs import Array
from cmrlab.model.norms import SAFE

BLOCK_ENTRIES = 2**19  # entries of X that are read at a time, so that they stay in the cache


class Checksum(NamedTuple):
    """Detects a change of X, which may be the caller's own memory and would void the bounds."""

    matrix: Any
    by_rows: bool  # noted at the start, since pickling may lay the matrix out anew
    value: int

    def require_unchanged(self) -> None:
        if self.value != _digest(_blocks(self.matrix, self.by_rows)):
            raise ValueError(
                "X has been changed since this Problem was made from it. A Problem shares X's "
                "memory, so make a new Problem, or make it from X.copy()."
            )


def as_design(X: Any) -> tuple[Design, Checksum | None]:
    """Check X and wrap it. A float64 array is read once and not copied."""
    if isinstance(X, Design):
        return X, None
    return _as_sparse(X) if inputs.is_sparse(X) else _as_dense(X)


def _as_dense(X: Any) -> tuple[Design, Checksum]:
    X = inputs.as_matrix("X", X)
    by_rows = abs(X.strides[0]) >= abs(X.strides[1])
    # One pass, in the order of memory, gives the checksum and norms that show any bad entry.
    digest, squares, done = xxh3_64(), np.zeros(X.shape[1]), 0
    with np.errstate(over="ignore", invalid="ignore"):
        for block in _blocks(X, by_rows):
            digest.update(block.data)
            if by_rows:
                squares += np.einsum("ij,ij->j", block, block)
            else:
                squares[done : done + len(block)] = np.vecdot(block, block)
            done += len(block)
    norms = _with_tiny_columns(np.sqrt(squares), X)
    if not inputs.SMALLEST * len(X) <= norms.max() <= inputs.LARGEST:
        inputs.require_finite("X", X)
        inputs.require_workable_columns("X", np.maximum(X.max(axis=0), -X.min(axis=0)))
    return DenseDesign(X, norms), Checksum(X, by_rows, digest.intdigest())


def _as_sparse(X: Any) -> tuple[Design, Checksum]:
    from scipy import sparse  # SciPy is slow to import

    inputs.require_real("X", X.dtype)
    inputs.require_matrix_shape("X", X.shape)
    X = sparse.csc_array(X.reshape(-1, 1) if X.ndim == 1 else X)
    if not X.has_canonical_format:
        X = X.copy()  # summing works in place, on arrays that may be the caller's
        X.sum_duplicates()  # in X's own type, as toarray() does: True + True is True
    X = X.astype(np.float64, copy=False)
    if not np.isfinite(X.data).all():
        entries = X.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        raise inputs.not_finite("X", entries.row[first], entries.col[first], entries.data[first])
    with np.errstate(over="ignore"):
        squares = sparse.csc_array((X.data**2, X.indices, X.indptr), X.shape).sum(axis=0)
        norms = _with_tiny_columns(np.sqrt(squares), X)
    if not inputs.SMALLEST * X.shape[0] <= norms.max() <= inputs.LARGEST:
        inputs.require_workable_columns("X", abs(X).max(axis=0).toarray().ravel())
    return SparseDesign(X, norms), Checksum(X, False, _digest(_blocks(X, False)))


def _with_tiny_columns(norms: Array, X: Any) -> Array:
    """Where a column's squares may have underflowed, its 1-norm stands in as an upper bound."""
    if norms.min() < SAFE[0]:
        tiny = np.flatnonzero(norms < SAFE[0])
        norms[tiny] = abs(X[:, tiny]).sum(axis=0)
    return norms


def _blocks(X: Any, by_rows: bool) -> Iterator[Array]:
    """Contiguous arrays that hold all of X."""
    if inputs.is_sparse(X):
        return map(np.ascontiguousarray, (X.data, X.indices, X.indptr))
    lines = X if by_rows else X.T
    step = max(BLOCK_ENTRIES // lines.shape[1], 1)
    return (np.ascontiguousarray(lines[i : i + step]) for i in range(0, len(lines), step))


def _digest(blocks: Iterator[Array]) -> int:
    digest = xxh3_64()
    for block in blocks:
        digest.update(block.data)
    return digest.intdigest()
