"""The design matrix X, behind the few operations that solvers need."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import inputs
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms


class Design:
    """X with its products, column norms and factorisations. One object serves every lam."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.shape: tuple[int, int] = matrix.shape

    def times(self, B: Array) -> Array:
        """X B."""
        return self.matrix @ B

    def transpose_times(self, U: Array) -> Array:
        """Xᵀ U."""
        return self.matrix.T @ U

    def columns(self, indices: Indices) -> Array:
        """Some columns of X, as a dense matrix."""
        return self.matrix[:, indices]

    @cached_property
    def column_norms(self) -> Array:
        return column_norms(self.matrix)

    @cached_property
    def svd(self) -> tuple[Array, Array, Array]:
        """P, s, Q with X = P diag(s) Qᵀ, cut to the numerical rank."""
        P, s, Qt = np.linalg.svd(self.matrix, full_matrices=False)
        rank = max(1, np.count_nonzero(s > np.finfo(float).eps * s[0]))
        return np.ascontiguousarray(P[:, :rank]), s[:rank], np.ascontiguousarray(Qt[:rank].T)

    @cached_property
    def gamma(self) -> float:
        """γ = ‖X‖₂². A gradient step of 1/γ is always safe; for X = 0 any is, and γ is 1."""
        return float(self.svd[1][0] ** 2) or 1.0

    @cached_property
    def longest_step(self) -> float:
        """1/max ‖X_j‖₂², which is safe along any one feature: where backtracking begins."""
        return 1 / (float(self.column_norms.max()) ** 2 or 1.0)


def as_design(X: "ArrayLike | Design") -> Design:
    if isinstance(X, Design):
        return X
    design = Design(inputs.as_matrix("X", X))
    # The column norms are needed anyway, and they show any bad entry without a second pass.
    with np.errstate(over="ignore", invalid="ignore"):
        largest = design.column_norms.max()
    if not inputs.SMALLEST * design.shape[0] <= largest <= inputs.LARGEST:
        inputs.require_finite("X", design.matrix)
        inputs.require_workable_size("X", max(design.matrix.max(), -design.matrix.min()))
    return design
