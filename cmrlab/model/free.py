"""Free columns X₀, which the penalty does not see. An intercept is a free column of ones.

A dual point must have X₀ᵀU = 0 exactly, which no scaling can bring about, so U is projected.
Each response sees X₀ on its own observed rows.
"""

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.linear_algebra import product
from cmrlab.model.norms import column_norms, divide

# What rounding leaves of X₀ᵀU costs the bound about 1e-16 times the condition number.
MAX_CONDITION = 1e7


class Free:
    """X₀ with unit columns, as P_k·diag(s_k)·Q_kᵀ for each response k, or once for all of them."""

    def __init__(self, X_0: Array, observed: Mask | None) -> None:
        self.X_0, (n, count) = X_0, X_0.shape
        samples = np.array([n]) if observed is None else observed.sum(axis=0)
        if samples.min() < count:
            raise ValueError(
                f"Response {samples.argmin()} has {samples.min()} observed entries, too few to fit "
                f"the free columns, which number {count}."
            )
        seen = X_0[None] if observed is None else observed.T[:, :, None] * X_0
        self.norms = np.sqrt(np.einsum("kij,kij->kj", seen, seen))
        self.P, self.s, self.Qt = np.linalg.svd(divide(seen, self.norms[:, None]), False)
        dependent = self.s[:, -1] * MAX_CONDITION <= self.s[:, 0]
        if dependent.any():
            where = "" if observed is None else f" where response {dependent.argmax()} is observed"
            raise ValueError(
                f"The free columns are zero or linearly dependent{where}, or within 1 in "
                f"{MAX_CONDITION:.0e} of that, and no bound would hold. Drop one, or centre them."
            )

    def project(self, U: Array) -> Array:
        """U less its part in the span of X₀. The second pass removes what rounding left."""
        for _ in range(2):
            U = U - _each(_each(U, self.P), self.P.swapaxes(1, 2))
        return U

    def fit(self, Y: Array) -> Array:
        """The least-squares coefficients of X₀."""
        B = np.zeros((self.X_0.shape[1], Y.shape[1]))
        for _ in range(2):
            coordinates = _each(Y - self.X_0 @ B, self.P) / self.s.T
            B = B + _each(coordinates, self.Qt) / self.norms.T
        return B

    def distance(self, correlations: Array, errors: Array) -> float:
        """How far a column of U can be from its exact projection, given X₀ᵀU and its errors."""
        largest = (np.abs(correlations) + errors[:, None]) / self.norms.T
        return 1.01 * float((column_norms(largest) / self.s[:, -1]).max())  # s is rounded too


def _each(A: Array, M: Array) -> Array:
    """Column k is M_kᵀA_k."""
    return product(M[0].T, A) if len(M) == 1 else (A.T[:, None] @ M)[:, 0].T
