"""Terms that see only a part of their argument: a loss under a mask, a penalty beside free rows."""

import numpy as np

from cmrlab.model.inputs import Array, Indices, Mask, ReadOnlyArrays
from cmrlab.model.terms.loss import Loss
from cmrlab.model.terms.term import Term


class Masked(ReadOnlyArrays, Loss):
    """f(M∘R). A dual point must be zero where the mask M is false."""

    def __init__(self, f: Loss, observed: Mask) -> None:
        self.f, self.M, self._ones = f, observed, observed.astype(float)

    def _masked(self, A: Array) -> Array:
        return np.where(self.M, A, 0)

    def value(self, A: Array) -> float:
        return self.f.value(self._masked(A))

    def prox(self, A: Array, t: float | Array) -> Array:
        masked = self._ones * A  # solvers call this at every step, and np.where is slower
        return self._ones * self.f.prox(masked, t) + (A - masked)

    def gauge(self, W: Array) -> float:
        return self.f.gauge(self._masked(W))

    def conjugate(self, W: Array) -> float:
        return self.f.conjugate(self._masked(W))

    def into_dual_domain(self, U: Array) -> Array:
        return self._masked(self.f.into_dual_domain(self._masked(U)))

    def subgradient(self, A: Array) -> Array:
        return self._masked(self.f.subgradient(self._masked(A)))

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self._masked(self.f.smoothed_gradient(self._masked(A), mu))

    @property
    def curvature(self) -> float:  # type: ignore[override]
        return self.f.curvature

    def smoothing_constant(self, observed: Mask) -> float | None:
        return self.f.smoothing_constant(observed & self.M)

    def __repr__(self) -> str:
        return repr(self.f)


class OnPenalisedRows(Term):
    """g, applied to the rows that are not free. free.py makes XᵀU zero on the others."""

    def __init__(self, g: Term, penalised: Indices) -> None:
        self.g, self.rows = g, penalised

    def value(self, A: Array) -> float:
        return self.g.value(A[self.rows])

    def prox(self, A: Array, t: float) -> Array:
        Z = A.copy(order="K")
        Z[self.rows] = self.g.prox(A[self.rows], t)
        return Z

    def gauge(self, W: Array) -> float:
        return self.g.gauge(W[self.rows])

    def conjugate(self, W: Array) -> float:
        return self.g.conjugate(W[self.rows])

    def __repr__(self) -> str:
        return repr(self.g)
