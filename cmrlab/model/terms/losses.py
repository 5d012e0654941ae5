"""The losses that are sums over responses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.labels import row_labels
from cmrlab.model.norms import (
    column_norms,
    column_products,
    norm_21,
    unit_columns,
    without_overflow,
)
from cmrlab.model.prox import prox_penalty
from cmrlab.model.terms.built_in import BuiltIn, as_setting, as_settings
from cmrlab.model.terms.term import Norm


class _OverResponses(BuiltIn):
    takes_mask = by_columns = True
    _axis = "responses"


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated(_OverResponses, Norm):
    """Σ_k ‖R_k‖₂, the loss of CMR. Each response's noise level cancels from its gradient."""

    isotropic = True

    def value(self, A: Array) -> float:
        return without_overflow(norm_21, A)

    def column_values(self, A: Array) -> Array:
        return without_overflow(column_norms, A)

    def column_conjugates(self, W: Array) -> Array:
        return np.zeros(W.shape[1])

    def prox(self, A: Array, t: float | Array) -> Array:
        return prox_penalty(A.T, t, 2).T  # each column is shortened by t

    def gauge(self, W: Array) -> float:
        return float(without_overflow(column_norms, W).max())

    def clip(self, U: Array) -> Array:
        return U / np.maximum(column_norms(U), 1)

    def subgradient(self, A: Array) -> Array:
        return unit_columns(A)

    def smoothed(self, A: Array, mu: float) -> float:
        """‖R‖_μ of (2.6). A column of norm r costs r − μ/2 if r ≥ μ, and r²/(2μ) otherwise.

        >>> Calibrated().smoothed(np.array([[3.0, 0.5], [4.0, 0.0]]), mu=1.0)
        4.625
        """
        r = column_norms(A)
        return float(np.where(r >= mu, r - mu / 2, r**2 / (2 * mu)).sum())

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return A / np.maximum(column_norms(A), mu)

    def smoothing_constant(self, observed: Mask) -> float:
        return float(observed.any(axis=0).sum())

    def most_change(self, A: Array, errors: Array) -> float:
        return float(errors.sum())


@dataclass(frozen=True, eq=False, repr=False)
class Squared(_OverResponses):
    """Σ_k ‖R_k‖₂²/(2σ_k), with one sigma or one for each response: the loss of the lasso."""

    sigma: Any = 1.0

    isotropic = True

    def __post_init__(self) -> None:
        self._set(_index=row_labels(self.sigma))
        sigma = _one_or_each("sigma", self.sigma)
        self._set(sigma=sigma, fixed_sigma=sigma, curvature=1 / float(np.min(sigma)))

    def value(self, A: Array) -> float:
        return float(self.column_values(A).sum())

    def column_values(self, A: Array) -> Array:
        return column_products(A, A / self.sigma) / 2

    def prox(self, A: Array, t: float | Array) -> Array:
        return A / (1 + t / self.sigma)

    def gauge(self, W: Array) -> float:
        return 0.0

    def conjugate(self, W: Array) -> float:
        return float(self.column_conjugates(W).sum())

    def column_conjugates(self, W: Array) -> Array:
        return column_products(W, W * self.sigma) / 2

    def subgradient(self, A: Array) -> Array:
        return A / self.sigma

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return A / (self.sigma + mu)

    def require_shape(self, d: int, m: int) -> None:
        _require_responses("sigma", self.sigma, m)


@dataclass(frozen=True, eq=False, repr=False)
class Huber(_OverResponses):
    """Entry by entry, r²/2 up to δ and then δ|r| − δ²/2. One delta, or one for each response."""

    delta: Any

    curvature = 1.0

    def __post_init__(self) -> None:
        self._set(_index=row_labels(self.delta), delta=_one_or_each("delta", self.delta))

    def value(self, A: Array) -> float:
        return float(self.column_values(A).sum())

    def column_values(self, A: Array) -> Array:
        U = self.clip(A)
        return column_products(U, A - U / 2)

    def prox(self, A: Array, t: float | Array) -> Array:
        edge = (1 + t) * self.delta
        inside = np.minimum(np.maximum(A, -edge), edge)
        return inside / (1 + t) + (A - inside)

    def gauge(self, W: Array) -> float:
        return float((np.abs(W).max(axis=0) / self.delta).max())

    def conjugate(self, W: Array) -> float:
        return float(self.column_conjugates(W).sum())

    def column_conjugates(self, W: Array) -> Array:
        return column_products(W, W) / 2

    def clip(self, U: Array) -> Array:
        return np.minimum(np.maximum(U, -self.delta), self.delta)

    def subgradient(self, A: Array) -> Array:
        return self.clip(A)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self.clip(A / (1 + mu))

    def require_shape(self, d: int, m: int) -> None:
        _require_responses("delta", self.delta, m)


def _one_or_each(name: str, value: Any) -> float | Array:
    return as_setting(name, value) if np.ndim(value) == 0 else as_settings(name, value)


def _require_responses(name: str, value: float | Array, m: int) -> None:
    if np.shape(value) not in ((), (m,)):
        raise ValueError(
            f"{name} must be one number or {m}, one per response, but it has {np.size(value)}."
        )
