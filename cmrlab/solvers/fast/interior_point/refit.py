"""An interior point has no zeros. Once some rows are set to zero, the others are refitted."""

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.solvers.fast.cholesky import cholesky, inverse

RIDGE = 1e-15  # relative to the trace; more would leave differences of near-duplicates unfitted


def refit(X: Array, B: Array, weights: Array, fit: Array) -> Array:
    """B with XB brought back to `fit`. An entry whose weight is 0 stays as it is."""
    responses = zip(weights.T, (fit - X @ B).T, strict=True)
    return B + np.column_stack([_least_change(X, *response) for response in responses])


def _least_change(X: Array, weights: Array, misfit: Array) -> Array:
    """The b of least Σ b²/weights with Xb = misfit."""
    K = (X * weights) @ X.T
    W = inverse(cholesky(K + (RIDGE * np.trace(K) or 1.0) * np.eye(len(K))))
    return weights * (X.T @ (W.T @ (W @ misfit)))
