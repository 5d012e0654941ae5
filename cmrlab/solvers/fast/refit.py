"""An interior point has no zeros. Once some rows are set to zero, the rest make up for them."""

from collections.abc import Iterator

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.linear_algebra import inverse_factor
from cmrlab.solvers.fast.normal_equations import NormalEquations

PASSES = 2
RIDGE = 1e-11  # of the trace: a direction of X that is weaker is left alone


def refits(
    equations: NormalEquations, B: Array, stays: Mask, fit: Array, accuracy: float
) -> Iterator[Array]:
    """Two ways to bring XB back to `fit`, by moving only what `stays`.

    Newton's own equations find the move that costs least. But between near twins they magnify
    rounding, and there a tamer weight for each entry does better.
    """
    X, (D, v), moved = equations.X, equations.rows, B
    for _ in range(PASSES):
        moved = moved + stays * equations.rows(X.T @ equations.solve(fit - X @ moved, accuracy))
    yield moved
    responses = zip((stays * np.sqrt(D + v**2)).T, (fit - X @ B).T, strict=True)
    yield B + np.column_stack([least_change(X, *response) for response in responses])


def least_change(X: Array, weights: Array, misfit: Array) -> Array:
    """The b of least Σ b²/weights with Xb = misfit."""
    K = (X * weights) @ X.T
    W = inverse_factor(K + (RIDGE * np.trace(K) or 1.0) * np.eye(len(K)))
    return weights * (X.T @ (W.T @ (W @ misfit)))
