"""A loss that depends only on the residuals' norms needs no more than rank + 1 samples."""

from functools import cached_property

import numpy as np

from cmrlab.model.design import DenseDesign
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, column_products, unit_columns
from cmrlab.model.problem import Problem
from cmrlab.solvers.protocol import Pair
from cmrlab.solvers.reductions.reduction import Reduction


class FewerSamples(Reduction):
    """Let X = P·diag(s)·Qᵀ, and let e_k be the direction of the part of Y_k that X cannot reach.

    Every residual of response k lies in the span of P and e_k. In that orthonormal basis the design
    is diag(s)·Qᵀ, with one last row of zeros for e_k.
    """

    def __init__(self, original: Problem) -> None:
        self.original, self.P, Y = original, original.design.svd.P, original.Y
        # Where X fits Y_k the first pass leaves only rounding, and the second finds that out.
        e = unit_columns(Y - self.P.times(self.P.transpose_times(Y)))
        e -= self.P.times(self.P.transpose_times(e))
        self.e = unit_columns(e) * (column_norms(e) > 0.5)
        self.Y = self.rotate(Y)

    @cached_property
    def reduced(self) -> Problem:
        problem, (_, s, Q) = self.original, self.original.design.svd
        X = np.vstack([s[:, None] * Q.dense().T, np.zeros(problem.d)])
        design = DenseDesign(X, problem.column_norms)
        return Problem.from_checked(design, self.Y, problem.model, problem.lam)

    def restrict(self, B: Array, U: Array) -> Pair:
        return B, self.rotate(U)

    def lift(self, B: Array, U: Array) -> Pair:
        return B, self.rotate_back(U)

    def rotate(self, A: Array) -> Array:
        return np.asfortranarray(np.vstack([self.P.transpose_times(A), column_products(self.e, A)]))

    def rotate_back(self, A: Array) -> Array:
        return self.P.times(A[:-1]) + self.e * A[-1]
