"""A smoothed loss as a term of its own, so that the smoothed problem has a certified solution."""

from typing import Any

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.terms.guarded import as_loss
from cmrlab.model.terms.loss import Loss
from cmrlab.model.terms.term import Term


class Envelope(Loss):
    """The Moreau envelope f_μ. Its conjugate is f* + (μ/2)‖·‖²_F, on the same domain."""

    def __init__(self, f: Term, mu: float) -> None:
        self.f, self.mu, self.curvature = as_loss(f), mu, 1 / mu

    def value(self, A: Array) -> float:
        return self.f.smoothed(A, self.mu)

    def prox(self, A: Array, t: Any) -> Array:
        return A - t * self.smoothed_gradient(A, t)

    def gauge(self, W: Array) -> float:
        return self.f.gauge(W)

    def conjugate(self, W: Array) -> float:
        return self.f.conjugate(W) + self.mu / 2 * float(np.vdot(W, W))

    def into_dual_domain(self, U: Array) -> Array:
        return self.f.into_dual_domain(U)

    def subgradient(self, A: Array) -> Array:
        return self.f.smoothed_gradient(A, self.mu)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self.f.smoothed_gradient(A, self.mu + mu)

    def __repr__(self) -> str:
        return f"{self.f} smoothed by {self.mu:g}"
