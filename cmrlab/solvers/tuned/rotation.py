"""Coordinates for the samples, in which X = P diag(s) Qᵀ makes a ridge regression diagonal."""

import numpy as np

from cmrlab.model.design import Design
from cmrlab.model.inputs import Array
from cmrlab.model.linear_algebra import product
from cmrlab.model.norms import column_norms, column_products, unit_columns


class Unrotated:
    """The samples as they are, which every loss can take."""

    def __init__(self, X: Design, Y: Array) -> None:
        self.P, s, self.Q = X.svd
        self.s, self.Y = s[:, None], Y
        self._along = product(self.P.T, Y)
        self._off = Y - product(self.P, self._along)  # Y⊥, which X cannot reach
        self._off -= product(self.P, self.P.T @ self._off)

    def forward(self, A: Array) -> Array:
        """The coordinates of an n×m matrix."""
        return A

    def back(self, A: Array) -> Array:
        """The n×m matrix that has these coordinates."""
        return A

    def along(self, R: Array) -> Array:
        """Pᵀ(Y − R)."""
        return self._along - product(self.P.T, R)

    def to_residual(self, R: Array, along: Array, change: Array) -> Array:
        """What R lacks to be a residual Y − XB whose part along P is R's own plus `change`.

        Forming Y − XB itself would lose the digits that a large ρ needs.
        """
        return self._off + product(self.P, self._along - along + change) - R


class Rotation(Unrotated):
    """Only rank + 1 samples, for a loss that sees nothing of a column but its length.

    Let e_k be the direction of the part of Y_k that X cannot reach. Every residual of response k
    lies in the span of P and e_k. In that basis the design is diag(s) Qᵀ, with one last singular
    value of 0 for e_k.
    """

    def __init__(self, X: Design, Y: Array) -> None:
        P, s, Q = X.svd
        self.P = P
        self.s = np.append(s, 0.0)[:, None]
        self.Q = np.column_stack([Q, np.zeros(len(Q))])
        # Where X fits Y_k the first pass leaves only rounding, and the second finds that out.
        e = unit_columns(Y - product(P, P.T @ Y))
        e -= product(P, P.T @ e)
        self.e = unit_columns(e) * (column_norms(e) > 0.5)
        self.Y = self.forward(Y)

    def forward(self, A: Array) -> Array:
        return np.asfortranarray(np.vstack([self.P.T @ A, column_products(self.e, A)]))

    def back(self, A: Array) -> Array:
        return product(self.P, A[:-1]) + self.e * A[-1]

    def along(self, R: Array) -> Array:
        return self.Y - R

    def to_residual(self, R: Array, along: Array, change: Array) -> Array:
        return change
