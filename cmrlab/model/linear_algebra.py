"""Factorisations that NumPy lacks, or does not always deliver."""

from contextlib import suppress

import numpy as np

from cmrlab.model.inputs import Array

LIFTS = 0, 1e-14, 1e-12, 1e-10, 1e-7
SMALLEST_BLOCK = 24
BAND, PANEL = 64, 192  # columns: enough for products to run at full speed


def product(A: Array, B: Array) -> Array:
    """AB, laid out by columns. NumPy is slow on short rows, and on arrays of mixed layout."""
    return (B.T @ A.T).T


def svd(A: Array) -> tuple[Array, Array, Array]:
    """The thin SVD. NumPy's quick method fails on rare matrices, which QR iteration can take."""
    try:
        return np.linalg.svd(A, full_matrices=False)
    except np.linalg.LinAlgError:
        import scipy.linalg  # slow to import

        return scipy.linalg.svd(A, full_matrices=False, lapack_driver="gesvd")


def inverse_factor(A: Array) -> Array:
    """The triangular W with WᵀW = A⁻¹, for one positive definite A or a stack of them.

    Where rounding has made A singular, its diagonal is raised by as little as will do.
    """
    for share in LIFTS:
        with suppress(np.linalg.LinAlgError):
            lifted = A * (1 + share * np.eye(A.shape[-1])) if share else A
            _invert_lower(W := np.linalg.cholesky(lifted))
            return W
    raise np.linalg.LinAlgError("The matrix is not positive definite.")


def inverse_factor_from_root(S: Array) -> Array:
    """The same for A = SSᵀ, by QR. It is slower, but keeps the digits that forming A would lose."""
    _invert_lower(W := triangular_root(S))
    return W


def triangular_root(S: Array) -> Array:
    """A lower triangular L with LLᵀ = SSᵀ."""
    return np.asarray(np.linalg.qr(S.swapaxes(-1, -2), mode="r")).swapaxes(-1, -2)


def lower_times(W: Array, X: Array) -> Array:
    """WX for a stack of lower triangular W, in bands of rows that skip most of the zeros."""
    n = W.shape[-1]
    product = np.empty((*W.shape[:-1], X.shape[1]), W.dtype)
    for i in range(0, n, BAND):
        np.matmul(W[:, i : i + BAND, : i + BAND], X[: i + BAND], out=product[:, i : i + BAND])
    return product


class Cholesky:
    """A = LLᵀ, for a few solves with a large A. It costs a third of `inverse_factor`.

    L takes the place of A's lower triangle, one panel of columns at a time.
    """

    def __init__(self, A: Array) -> None:
        self.L = L = A
        self.blocks: list[tuple[int, int, Array]] = []  # on the diagonal: from, to, the inverse
        for i in range(0, len(A), PANEL):
            j = min(i + PANEL, len(A))
            panel = A[i:, i:j] - L[i:, :i] @ L[i:j, :i].T
            W = inverse_factor(panel[: j - i])
            L[j:, i:j] = panel[j - i :] @ W.T
            self.blocks.append((i, j, W))

    def solve(self, b: Array) -> Array:
        x = b.copy()
        for i, j, W in self.blocks:
            x[i:j] = W @ (x[i:j] - self.L[i:j, :i] @ x[:i])
        for i, j, W in reversed(self.blocks):
            x[i:j] = x[i:j] @ W
            x[:i] -= x[i:j] @ self.L[i:j, :i]
        return x


def _invert_lower(L: Array) -> None:
    """In place, and by halves, so that nearly all of the work is in products."""
    if (size := L.shape[-1]) <= SMALLEST_BLOCK:
        L[:] = np.linalg.inv(L)
        return
    h = size // 2
    upper, corner, lower = L[..., :h, :h], L[..., h:, :h], L[..., h:, h:]
    _invert_lower(upper)
    _invert_lower(lower)
    np.negative(lower @ (corner @ upper), out=corner)
