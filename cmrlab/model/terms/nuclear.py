"""The nuclear norm, which serves as a loss and as a penalty."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmrlab.model.inputs import EPS, Array, Mask
from cmrlab.model.linear_algebra import svd
from cmrlab.model.terms.built_in import BuiltIn, cvxpy
from cmrlab.model.terms.loss import Loss
from cmrlab.model.terms.term import Norm


@dataclass(frozen=True, eq=False, repr=False)
class Nuclear(BuiltIn, Loss, Norm):
    """The sum of the singular values.

    As a penalty it makes B low in rank. As a loss it calibrates for correlated noise.
    """

    def value(self, A: Array) -> float:
        return float(_singular_values(A).sum())

    def prox(self, A: Array, t: float) -> Array:
        """Singular value thresholding (Cai, Candès and Shen, 2010)."""
        P, s, Qt = _svd(A)
        rank = np.count_nonzero(~(s <= t))
        return P[:, :rank] * (s[:rank] - t) @ Qt[:rank]

    def gauge(self, W: Array) -> float:
        return float(_singular_values(W).max())

    def expression(self, A: Any) -> Any:
        return cvxpy().normNuc(A)

    def into_dual_domain(self, U: Array) -> Array:
        P, s, Qt = _svd(U)
        return P * np.minimum(s, 1) @ Qt

    def subgradient(self, A: Array) -> Array:
        P, s, Qt = _svd(A)
        return P * (s > max(A.shape) * EPS * s[0]) @ Qt

    def smoothing_constant(self, observed: Mask) -> float:
        return float(min(observed.shape))


def _singular_values(A: Array) -> Array:
    """LAPACK refuses an iterate that has diverged, which the driver would rather report."""
    return np.linalg.svdvals(A) if np.isfinite(A).all() else np.array([math.inf])


def _svd(A: Array) -> tuple[Array, Array, Array]:
    if np.isfinite(A).all():
        return svd(A)
    return A[:, :1] * np.nan, np.array([np.nan]), A[:1] * np.nan
