"""The sum of the singular values, which serves as a loss and as a penalty."""

import cvxpy as cp
import numpy as np

from .cones import Cones
from .inputs import Matrix
from .norms import EPS, column_lengths
from .term import Form, Number, Scale, Shape, Term

_MIN_ROWS = 4  # for a smaller block, CVXPY's time per cone outweighs the backend's


class Nuclear(Term):
    """The sum of the singular values."""

    def form(self, A: cp.Expression, unit: Scale, worth: float) -> Form:
        # ‖A‖_* is the least (tr S + tr A S⁻¹ Aᵀ)/2 over S ≻ 0, its variational form. The second
        # trace is a sum over blocks of rows, so many small cones that share S replace one of side n
        # + m.
        A = A if A.shape[0] >= A.shape[1] else A.T
        n, m = A.shape
        S, rows = cp.Variable((m, m), symmetric=True), _rows_per_block(n, m)
        traces, cones = [cp.trace(S)], []
        for start in range(0, n, rows):
            block = A[start : start + rows]
            T = cp.Variable((block.shape[0],) * 2, symmetric=True)
            traces.append(cp.trace(T))
            cones.append(cp.bmat([[S, block.T], [block, T]]) >> 0)
        return unit / worth / 2 * cp.sum(cp.hstack(traces)), cones

    def cones(self, shape: Shape) -> Cones:
        m, n = sorted(shape)
        return Cones(semidefinite=m + _rows_per_block(n, m))

    def value(self, A: Matrix, error: Matrix) -> Number:
        return _singular_values(A, error).sum()

    def gauge(self, W: Matrix, error: Matrix) -> Scale:
        return _singular_values(W, error).max()


def _rows_per_block(n: int, m: int) -> int:
    """k = m/2 minimises the cost of the eigendecompositions, (n/k)·(m + k)³."""
    return min(n, max(m // 2, _MIN_ROWS))


def _singular_values(A: Matrix, error: Matrix) -> Matrix:
    """Upper bounds on the singular values, by Weyl's inequality, with LAPACK's own error too."""
    doubles = A.astype(float)
    if not np.isfinite(doubles).all():
        return np.array([np.inf])
    values = np.linalg.svd(doubles, compute_uv=False)
    return values + 4 * sum(A.shape) * EPS * values[0] + column_lengths(error).sum()
