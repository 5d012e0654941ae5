"""The norms of the problem. The loss works on columns and the penalty on rows."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from cmrlab.model.inputs import Array

Norms = TypeVar("Norms", float, Array)

SAFE = 1e-130, 1e130  # a norm of this size has lost nothing in the squares of its entries


@np.errstate(over="ignore", invalid="ignore")
def without_overflow(norms: Callable[..., Norms], A: Array, *arguments: Any) -> Norms:
    """Compute norms(A, ...), again at unit scale if squares may have overflowed or underflowed."""
    found = norms(A, *arguments)
    largest = found if isinstance(found, float) else np.maximum.reduce(found, initial=0)
    if SAFE[0] < largest < SAFE[1]:
        return found
    scale = float(np.abs(A).max(initial=0))
    return scale * norms(A / scale, *arguments) if 0 < scale < math.inf else found


def conjugate(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    if p == 1:
        return math.inf
    return 1.0 if p == math.inf else p / (p - 1)


def column_norms(A: Array) -> Array:
    """‖A_k‖₂ for each column k."""
    return np.sqrt(column_products(A, A))


def column_products(A: Array, B: Array) -> Array:
    """⟨A_k, B_k⟩ for each column k. BLAS is the quicker on a few long columns."""
    return np.vecdot(A.T, B.T) if len(A) >= A.shape[1] else np.einsum("ik,ik->k", A, B)


def inner_product(A: Array, B: Array) -> float:
    """⟨A, B⟩, the sum of the products of the entries."""
    return float(column_products(A, B).sum())


def row_norms(A: Array, p: float) -> Array:
    """‖A_j·‖_p for each row j."""
    if p == 2:
        return column_norms(A.T)
    size = np.abs(A)
    if p == 1:
        return size.sum(axis=1)
    largest = size.max(axis=1)
    if p == math.inf:
        return largest
    # Powers of numbers in [0, 1], one of them 1, can neither overflow nor all underflow.
    return largest * (divide(size, largest[:, None]) ** p).sum(axis=1) ** (1 / p)


def norm_21(R: Array) -> float:
    """‖R‖₂,₁, the sum of the columns' 2-norms: the loss."""
    return float(column_norms(R).sum())


def norm_2inf(U: Array) -> float:
    """‖U‖₂,∞, the largest 2-norm of a column: the dual norm of the loss."""
    return float(column_norms(U).max(initial=0))


def norm_1p(B: Array, p: float) -> float:
    """‖B‖₁,ₚ, the sum of the rows' p-norms: the penalty."""
    return float(row_norms(B, p).sum())


def norm_inf_q(G: Array, q: float) -> float:
    """‖G‖∞,q, the largest q-norm of a row: the dual norm of the penalty."""
    return float(row_norms(G, q).max())


def unit_columns(R: Array) -> Array:
    """R with each column scaled to norm 1, zero columns staying zero: a subgradient of ‖R‖₂,₁."""
    return divide(R, column_norms(R))


def divide(numerator: Array, norms: Array) -> Array:
    """numerator / norms, and 0 where a norm is 0."""
    return numerator / np.where(norms > 0, norms, np.inf)
