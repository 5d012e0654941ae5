"""Nesterov's smoothing of the loss: ‖R‖_μ = max of ⟨U, R⟩ − (μ/2)‖U‖²_F over ‖U_k‖₂ ≤ 1."""

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms


def smoothed_norm(R: Array, mu: float) -> float:
    """‖R‖_μ. A column of norm r costs r − μ/2 if r ≥ μ, and r²/(2μ) otherwise.

    >>> smoothed_norm(np.array([[3.0, 0.5], [4.0, 0.0]]), mu=1.0)
    4.625
    """
    r = column_norms(R)
    return float(np.where(r >= mu, r - mu / 2, r**2 / (2 * mu)).sum())


def smoothed_gradient(R: Array, mu: float | Array) -> Array:
    """The maximising U, which is the gradient of ‖R‖_μ in R. The gradient in B is −XᵀU."""
    return R / np.maximum(column_norms(R), mu)
