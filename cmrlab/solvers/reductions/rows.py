"""The problem on a working set: only some rows of B may be non-zero."""

from functools import cached_property

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.points import DualPoint, PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.protocol import Pair
from cmrlab.solvers.reductions.reduction import Reduction


class SomeRows(Reduction):
    """This is equivalent to the original if its optimum meets the other rows' KKT conditions.

    The rows must be in ascending order, and include the free ones and the support of any point that
    is restricted. A residual is then the same in both problems, which saves products with X.
    """

    def __init__(self, original: Problem, rows: Indices) -> None:
        self.original, self.rows = original, rows

    @cached_property
    def reduced(self) -> Problem:
        return self.original.restricted(self.rows)

    def restrict(self, B: Array, U: Array) -> Pair:
        return B[self.rows], U

    def lift(self, B: Array, U: Array) -> Pair:
        return self._padded(B), U

    def restrict_certificate(self, point: Certificate) -> Certificate:
        if (part := self.reduced) is self.original:
            return point
        B, support = point.B[self.rows], np.searchsorted(self.rows, point.primal.support)
        primal = point.primal.with_rows(part, B, support)
        return Certificate(primal, point.dual.with_rows(part, self.rows))

    def lift_certificate(self, point: Certificate) -> Certificate:
        if self.reduced is self.original:
            return point
        return Certificate(self.lift_primal(point.primal), DualPoint.of(self.original, point.U))

    def lift_primal(self, primal: PrimalPoint) -> PrimalPoint:
        return primal.with_rows(self.original, self._padded(primal.B), self.rows[primal.support])

    def _padded(self, B: Array) -> Array:
        whole = np.zeros((self.original.d, B.shape[1]))
        whole[self.rows] = B
        return whole
