"""A user's term, as solvers are given it."""

from typing import Any

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.terms.term import Term


class Guarded(Term):
    """It copies what `prox` returns, since the term may write into the same buffer next time."""

    def __init__(self, term: Term) -> None:
        self.term, self.homogeneous = term, term.homogeneous

    def value(self, A: Array) -> float:
        return float(self.term.value(A))

    def prox(self, A: Array, t: Any) -> Array:
        return np.array(self.term.prox(A, t), float)

    def gauge(self, W: Array) -> float:
        return float(self.term.gauge(W))

    def conjugate(self, W: Array) -> float:
        return float(self.term.conjugate(W))

    @property
    def curvature(self) -> float:  # type: ignore[override]
        return self.term.curvature

    def smoothing_constant(self, observed: Mask) -> float | None:
        return self.term.smoothing_constant(observed)

    def clip(self, U: Array) -> Array:
        return self.term.clip(U)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self.term.smoothed_gradient(A, mu)

    def strengths(self, W: Array) -> Array:
        return self.term.strengths(W)

    def __repr__(self) -> str:
        return repr(self.term)
