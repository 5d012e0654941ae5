"""Terms that see only a part of their argument: a loss under a mask, a penalty beside free rows."""

import numpy as np

from cmrlab.model.inputs import Array, Indices, Mask, ReadOnlyArrays
from cmrlab.model.terms.term import Term


class Masked(ReadOnlyArrays, Term):
    """f(M∘R). A dual point must be zero where M is false, and `clip` makes it so."""

    def __init__(self, f: Term, observed: Mask) -> None:
        self.f, self.M, self._ones = f, observed, observed.astype(float)
        self.by_columns, self.curvature = f.by_columns, f.curvature
        self.built_in, self.relative_error = f.built_in, f.relative_error

    def _seen(self, A: Array) -> Array:
        return np.where(self.M, A, 0)

    def value(self, A: Array) -> float:
        return self.f.value(self._seen(A))

    def column_values(self, A: Array) -> Array:
        return self.f.column_values(self._seen(A))

    def column_conjugates(self, W: Array) -> Array:
        return self.f.column_conjugates(self._seen(W))

    def prox(self, A: Array, t: float | Array) -> Array:
        seen = self._ones * A  # solvers call this at every step, and choosing is slower
        return self._ones * self.f.prox(seen, t) + (A - seen)

    def gauge(self, W: Array) -> float:
        return self.f.gauge(self._seen(W))

    def conjugate(self, W: Array) -> float:
        return self.f.conjugate(self._seen(W))

    def clip(self, U: Array) -> Array:
        return self._seen(self.f.clip(self._seen(U)))

    def subgradient(self, A: Array) -> Array:
        return self._seen(self.f.subgradient(self._seen(A)))

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self._seen(self.f.smoothed_gradient(self._seen(A), mu))

    def smoothing_constant(self, observed: Mask) -> float | None:
        return self.f.smoothing_constant(observed & self.M)

    def most_change(self, A: Array, errors: Array) -> float:
        return self.f.most_change(self._seen(A), errors)

    def __repr__(self) -> str:
        return repr(self.f)


class BesideFree(Term):
    """g of the rows that are not free. XᵀU must be zero on the others, which `Free` sees to."""

    def __init__(self, g: Term, penalised: Indices) -> None:
        self.g, self.rows = g, penalised
        self.homogeneous, self.separable = g.homogeneous, g.separable
        self.built_in, self.relative_error = g.built_in, g.relative_error

    def _spread(self, values: Array, d: int) -> Array:
        by_row = np.zeros(d)
        by_row[self.rows] = values
        return by_row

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

    def strengths(self, W: Array) -> Array:
        return self._spread(self.g.strengths(W[self.rows]), len(W))

    def sensitivity(self, sizes: Array, m: int) -> Array:
        return self._spread(self.g.sensitivity(sizes[self.rows], m), len(sizes))

    def whole_blocks(self, rows: Indices) -> Indices:
        chosen = np.flatnonzero(np.isin(self.rows, rows))
        return np.union1d(rows, self.rows[self.g.whole_blocks(chosen)])

    def __repr__(self) -> str:
        return repr(self.g)
