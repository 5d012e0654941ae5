"""A design matrix that SciPy stores by its non-zero entries."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from cmrlab.model import inputs
from cmrlab.model.design import MAX_DENSE_ENTRIES, Design
from cmrlab.model.inputs import Array, Indices


class SparseDesign(Design):
    """X = S − u·tᵀ with t = Sᵀu, where S is held as compressed columns without repeated entries.

    Given a unit vector u, this centres the columns of S along it without filling them in.
    """

    def __init__(self, matrix: Any, u: Array | None = None) -> None:
        super().__init__(matrix)
        self.u = np.zeros(self.shape[0]) if u is None else u
        self.t = np.zeros(self.shape[1]) if u is None else matrix.T @ u

    def times(self, B: Array) -> Array:
        return self._centred(self.matrix @ B)

    def transpose_times(self, U: Array) -> Array:
        return self.matrix.T @ self._centred(U)

    def columns(self, indices: Indices) -> "SparseDesign":
        return SparseDesign(self.matrix[:, indices], self.u)

    def dense(self) -> Array:
        if self.shape[0] * self.shape[1] > MAX_DENSE_ENTRIES:
            raise ValueError(
                f"This method needs X as a dense array, and a sparse X of shape {self.shape} is "
                f'past the limit of {MAX_DENSE_ENTRIES:,} entries. "auto" and "apg" keep it sparse.'
            )
        return self._centred(self.matrix.toarray())

    @property
    def n_stored(self) -> int:
        return self.matrix.nnz

    @cached_property
    def column_norms(self) -> Array:
        squares = self.matrix.power(2).sum(axis=0)
        centred = squares - self.t**2
        return np.sqrt(centred * (centred > 1e-12 * squares))  # any less is cancellation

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
    matrix = sparse.csc_array(X.reshape(-1, 1) if X.ndim == 1 else X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # summing works in place, on arrays that may be the caller's
        matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        raise inputs.not_finite("X", entries.row[first], entries.col[first], entries.data[first])
    inputs.require_workable_size("X", np.abs(matrix.data).max(initial=0))
    return SparseDesign(matrix)
