"""Triangular factors of positive definite matrices, one at a time or a stack of them."""

from contextlib import suppress

import numpy as np

from cmrlab.model.inputs import Array

JITTERS = 0, 1e-14, 1e-12, 1e-10, 1e-7  # relative increases of the diagonal, tried in turn
SMALL = 40  # up to this side NumPy is quick enough, and saves the time that SciPy takes to import
BAND = 64  # rows, which is enough for products to run at full speed


def cholesky(A: Array) -> Array:
    """L with LLᵀ = A. Where rounding has made A singular, its diagonal is raised a little."""
    for jitter in JITTERS:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(A * (1 + jitter * np.eye(A.shape[-1])) if jitter else A)
    raise np.linalg.LinAlgError("The matrix is not positive definite.")


def triangular_root(S: Array) -> Array:
    """L with LLᵀ = SSᵀ, by QR. It is slower than Cholesky, but does not square the condition."""
    return np.asarray(np.linalg.qr(S.swapaxes(-1, -2), mode="r")).swapaxes(-1, -2)


def inverse(L: Array) -> Array:
    """W = L⁻¹ for a lower triangular L, so that WᵀW = A⁻¹."""
    if L.shape[-1] <= SMALL:
        return np.linalg.inv(L)
    if L.ndim > 2:
        return np.array([inverse(one) for one in L])
    from scipy.linalg.lapack import dtrtri

    transposed, singular_at = dtrtri(L.T)  # LAPACK reads by columns, so this needs no copy
    if singular_at:
        raise np.linalg.LinAlgError("The matrix is singular.")
    return transposed.T


def solve(L: Array, b: Array) -> Array:
    """A⁻¹b, for a few solves with a large A."""
    from scipy.linalg import cho_solve

    return cho_solve((L.T, False), b, check_finite=False)


def lower_times(W: Array, X: Array) -> Array:
    """WX for a stack of lower triangular W, in bands of rows that skip most of the zeros."""
    n = W.shape[-1]
    product = np.empty((*W.shape[:-1], X.shape[1]), W.dtype)
    for i in range(0, n, BAND):
        np.matmul(W[:, i : i + BAND, : i + BAND], X[: i + BAND], out=product[:, i : i + BAND])
    return product
