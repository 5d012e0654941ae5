"""The design matrix X, behind the few operations that solvers need."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from xxhash import xxh3_64

from cmrlab.model import inputs
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.linear_algebra import product, svd
from cmrlab.model.norms import SAFE

# The most that is ever made dense from a sparse X: 160 MB, and an SVD needs a few times that.
MAX_DENSE_ENTRIES = 20_000_000
BLOCK_ENTRIES = 2**19  # of X, read at a time: they stay in the cache from one use to the next


class Design(inputs.ReadOnlyArrays, ABC):
    """X with its products, column norms and factorisations. One object serves every lam."""

    extra_terms = 0  # that a product sums, besides those of X itself

    def __init__(self, matrix: Any, stored_norms: Array, checksum: int | None = None) -> None:
        """`matrix` may be the caller's own memory, and then comes with its checksum."""
        self.matrix, self.stored_norms, self._checksum = matrix, stored_norms, checksum
        self.shape: tuple[int, int] = matrix.shape
        # Noted now, since pickling may lay the matrix out anew.
        self._by_rows = not isinstance(matrix, np.ndarray) or _is_by_rows(matrix)

    def require_unchanged(self) -> None:
        """Norms, products and factorisations are kept, and would prove nothing of another X."""
        if self._checksum is not None and self._checksum != checksum(self.blocks()):
            raise ValueError(
                "X has been changed since this Problem was made from it. A Problem shares X's "
                "memory, so make a new Problem, or make it from X.copy()."
            )

    def blocks(self) -> Iterator[Any]:
        """Contiguous arrays that hold all of the matrix, in the order of its checksum."""
        return _blocks(self.matrix, self._by_rows)

    @abstractmethod
    def times(self, B: Array) -> Array:
        """X B."""

    @abstractmethod
    def transpose_times(self, U: Array) -> Array:
        """Xᵀ U."""

    def columns(self, indices: Indices) -> "Design":
        """Some columns of X."""
        return DenseDesign(self.dense().T[indices].T, self.stored_norms[indices])

    @abstractmethod
    def dense(self) -> Array:
        """X as an array."""

    @property
    def n_stored(self) -> int:
        """How many entries a product has to read."""
        return self.matrix.size

    @property
    def column_norms(self) -> Array:
        return self.stored_norms

    @cached_property
    @abstractmethod
    def gamma(self) -> float:
        """γ = ‖X‖₂². A gradient step of 1/γ is always safe; for X = 0 any is, and γ is 1."""

    @cached_property
    def longest_step(self) -> float:
        """1/max ‖X_j‖₂², which is safe along any one feature: where backtracking begins."""
        return 1 / (float(self.column_norms.max()) ** 2 or 1.0)

    @cached_property
    def svd(self) -> tuple[Array, Array, Array]:
        """P, s, Q with X = P diag(s) Qᵀ, cut to the numerical rank."""
        return self.svd_of(lambda X: X)

    def svd_of(self, change: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
        """The same for a matrix that is made from X. Every factorisation comes through here."""
        P, s, Qt = svd(change(self.dense()))
        rank = max(1, int(np.count_nonzero(s > np.finfo(float).eps * s[0])))
        return np.ascontiguousarray(P[:, :rank]), s[:rank], np.ascontiguousarray(Qt[:rank].T)


class DenseDesign(Design):
    """An array in either order, in memory or mapped from a file."""

    def times(self, B: Array) -> Array:
        return product(self.matrix, B)

    def transpose_times(self, U: Array) -> Array:
        return product(self.matrix.T, U)

    def dense(self) -> Array:
        return self.matrix

    @cached_property
    def gamma(self) -> float:
        return float(self.svd[1][0] ** 2) or 1.0

    @cached_property
    def gram(self) -> Array:
        """XᵀX."""
        return self.matrix.T @ self.matrix


def as_dense_design(X: Any) -> DenseDesign:
    """Check X and wrap it. A float64 array is read once and not copied."""
    X = inputs.as_matrix("X", X)
    # One pass, in the order of memory, gives the checksum and norms that show any bad entry.
    digest, squares, done = xxh3_64(), np.zeros(X.shape[1]), 0
    with np.errstate(over="ignore", invalid="ignore"):
        for block in _blocks(X, _is_by_rows(X)):
            digest.update(block.data)
            if _is_by_rows(X):
                squares += np.einsum("ij,ij->j", block, block)
            else:
                squares[done : done + len(block)] = np.vecdot(block, block)
            done += len(block)
    norms = with_tiny_columns(np.sqrt(squares), X)
    if not inputs.SMALLEST * len(X) <= norms.max() <= inputs.LARGEST:
        inputs.require_finite("X", X)
        inputs.require_workable_columns("X", np.maximum(X.max(axis=0), -X.min(axis=0)))
    return DenseDesign(X, norms, digest.intdigest())


def with_tiny_columns(norms: Array, matrix: Any) -> Array:
    """Where a column's squares may have underflowed, its 1-norm stands in as an upper bound."""
    if norms.min() < SAFE[0]:
        tiny = np.flatnonzero(norms < SAFE[0])
        norms[tiny] = abs(matrix[:, tiny]).sum(axis=0)
    return norms


def checksum(blocks: Iterator[Any]) -> int:
    digest = xxh3_64()
    for block in blocks:
        digest.update(block.data)
    return digest.intdigest()


def _blocks(X: Array, by_rows: bool) -> Iterator[Array]:
    lines = X if by_rows else X.T
    step = max(BLOCK_ENTRIES // lines.shape[1], 1)
    return (np.ascontiguousarray(lines[i : i + step]) for i in range(0, len(lines), step))


def _is_by_rows(X: Array) -> bool:
    return abs(X.strides[0]) >= abs(X.strides[1])
