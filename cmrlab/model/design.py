"""The design matrix X, behind the few operations that solvers need."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms

# The most that is ever made dense from a sparse X: 160 MB, and an SVD needs a few times that.
MAX_DENSE_ENTRIES = 20_000_000


class Design(ABC):
    """X with its products, column norms and factorisations. One object serves every lam."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape: tuple[int, int] = matrix.shape

    @abstractmethod
    def times(self, B: Array) -> Array:
        """X B."""

    @abstractmethod
    def transpose_times(self, U: Array) -> Array:
        """Xᵀ U."""

    @abstractmethod
    def columns(self, indices: Indices) -> "Design":
        """Some columns of X."""

    @abstractmethod
    def dense(self) -> Array:
        """X as an array."""

    @property
    @abstractmethod
    def n_stored(self) -> int:
        """How many entries a product has to read."""

    @cached_property
    @abstractmethod
    def column_norms(self) -> Array: ...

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
        P, s, Qt = np.linalg.svd(self.dense(), full_matrices=False)
        rank = max(1, int(np.count_nonzero(s > np.finfo(float).eps * s[0])))
        return np.ascontiguousarray(P[:, :rank]), s[:rank], np.ascontiguousarray(Qt[:rank].T)


class DenseDesign(Design):
    """An array in either order, in memory or mapped from a file."""

    def times(self, B: Array) -> Array:
        return self.matrix @ B

    def transpose_times(self, U: Array) -> Array:
        return (U.T @ self.matrix).T  # BLAS is quicker with the small factor first

    def columns(self, indices: Indices) -> "DenseDesign":
        return DenseDesign(self.matrix[:, indices])

    def dense(self) -> Array:
        return self.matrix

    @property
    def n_stored(self) -> int:
        return self.matrix.size

    @cached_property
    def column_norms(self) -> Array:
        return column_norms(self.matrix)

    @cached_property
    def gamma(self) -> float:
        return float(self.svd[1][0] ** 2) or 1.0

    @cached_property
    def gram(self) -> Array:
        """XᵀX."""
        return self.matrix.T @ self.matrix


def as_design(X: Any) -> Design:
    """Check X and wrap it. A float64 array is read once and not copied."""
    if isinstance(X, Design):
        return X
    if inputs.is_sparse(X):
        from cmrlab.model.sparse_design import as_sparse_design  # SciPy is slow to import

        return as_sparse_design(X)
    X = inputs.as_matrix("X", X)
    lines = X if X.strides[0] >= X.strides[1] else X.T  # read in the order of memory
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.sqrt(np.vecdot(lines, lines).sum())  # one fast pass shows any bad entry
    if not inputs.SMALLEST * X.size <= size <= inputs.LARGEST:
        inputs.require_finite("X", X)
        inputs.require_workable_size("X", max(X.max(), -X.min()))
    return DenseDesign(X)
