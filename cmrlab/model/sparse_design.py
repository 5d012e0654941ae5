"""A design matrix that SciPy stores by its non-zero entries."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from cmrlab.model import inputs
from cmrlab.model.design import MAX_DENSE_ENTRIES, Design, checksum, with_tiny_columns
from cmrlab.model.inputs import Array, Indices


class SparseDesign(Design):
    """X = S − u·tᵀ with t = Sᵀu, where S is held as compressed columns without repeated entries.

    Given a unit vector u, this centres the columns of S along it without filling them in.
    """

    def __init__(
        self, matrix: Any, stored_norms: Array, checksum: int | None = None, u: Array | None = None
    ) -> None:
        super().__init__(matrix, stored_norms, checksum)
        self.u = np.zeros(self.shape[0]) if u is None else u
        self.t = np.zeros(self.shape[1]) if u is None else matrix.T @ u
        self.extra_terms = self.shape[0] + 3 if self.u.any() else 0

    def blocks(self) -> Iterator[Any]:
        return _blocks(self.matrix)

    def centred(self, u: Array | None) -> "SparseDesign":
        return SparseDesign(self.matrix, self.stored_norms, self._checksum, u)

    def times(self, B: Array) -> Array:
        return self._centred(self.matrix @ B)

    def transpose_times(self, U: Array) -> Array:
        return self.matrix.T @ self._centred(U)

    def columns(self, indices: Indices) -> "SparseDesign":
        return SparseDesign(self.matrix[:, indices], self.stored_norms[indices], u=self.u)

    def dense(self) -> Array:
        if self.shape[0] * self.shape[1] > MAX_DENSE_ENTRIES:
            raise ValueError(
                f"This method needs X as a dense array, and a sparse X of shape {self.shape} is "
                f'past the limit of {MAX_DENSE_ENTRIES:,} entries. "auto" and "apg" keep it sparse.'
            )
        return self._centred(self.matrix.toarray())

    @cached_property
    def column_norms(self) -> Array:
        squares = self.stored_norms**2
        centred = squares - self.t**2
        return np.sqrt(centred * (centred > 1e-12 * squares))  # any less is cancellation

    @cached_property
    def gram(self) -> Array:
        gram = (self.matrix.T @ self.matrix).toarray(order="C") - np.outer(self.t, self.t)
        np.fill_diagonal(gram, self.column_norms**2)
        return gram

    @cached_property
    def gamma(self) -> float:
        """That of S, which centring can only lower, so that 1/γ stays a safe step."""
        frobenius = float(np.linalg.norm(self.matrix.data))
        if min(self.shape) == 1 or not frobenius:
            return frobenius**2 or 1.0
        first_guess = np.random.default_rng(0).normal(size=min(self.shape))
        top = svds(self.matrix / frobenius, k=1, v0=first_guess, return_singular_vectors=False)
        return float(top[0] * frobenius) ** 2

    def _centred(self, A: Array) -> Array:
        return A - np.outer(self.u, self.u @ A)


def as_sparse_design(X: Any) -> SparseDesign:
    inputs.require_real("X", X.dtype)
    inputs.require_matrix_shape("X", X.shape)
    matrix = sparse.csc_array(X.reshape(-1, 1) if X.ndim == 1 else X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # summing works in place, on arrays that may be the caller's
        matrix.sum_duplicates()  # in X's own type, as toarray() does: True + True is True
    matrix = matrix.astype(np.float64, copy=False)
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        raise inputs.not_finite("X", entries.row[first], entries.col[first], entries.data[first])
    with np.errstate(over="ignore"):
        norms = with_tiny_columns(np.sqrt(_column_sums(matrix, matrix.data**2)), matrix)
    if not inputs.SMALLEST * matrix.shape[0] <= norms.max() <= inputs.LARGEST:
        inputs.require_workable_columns("X", abs(matrix).max(axis=0).toarray().ravel())
    return SparseDesign(matrix, norms, checksum(_blocks(matrix)))


def _blocks(matrix: Any) -> Iterator[Any]:
    return map(np.ascontiguousarray, (matrix.data, matrix.indices, matrix.indptr))


def _column_sums(matrix: Any, values: Array) -> Array:
    """Of a matrix that has these values in the same places."""
    return sparse.csc_array((values, matrix.indices, matrix.indptr), matrix.shape).sum(axis=0)
