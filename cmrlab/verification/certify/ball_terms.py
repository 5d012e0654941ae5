"""The terms in ball arithmetic (Johansson, 2017), which carries an error bound with each number.

A matrix comes as a list of vectors: its columns for a loss, and its rows for a penalty. A
comparison of balls is true only if it is certain.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import numpy as np
from flint import arb

from cmrlab.model.terms.groups import Groups
from cmrlab.model.terms.losses import Calibrated, Huber, Squared
from cmrlab.model.terms.penalties import Rows

Vectors = list[list[arb]]


class BallTerm(Protocol):
    def value(self, A: Vectors) -> arb:
        """h(A)."""

    def conjugate(self, W: Vectors, lam: arb) -> arb | None:
        """lam·h*(W/lam), or None unless W/lam is surely in the domain of h*."""


@dataclass(frozen=True)
class Norms:
    """Σ w‖block‖_p. A block is one vector, or all that share a label. By default w is √(count)."""

    p: float = 2.0
    weights: Any = None
    nonnegative: bool = False
    labels: Any = None

    def value(self, A: Vectors) -> arb:
        if self.nonnegative and not all(x >= 0 for vector in A for x in vector):
            return arb.pos_inf()
        p = None if self.p == math.inf else arb(self.p)
        return total(w * _norm(block, p) for w, block in self._blocks(A))

    def conjugate(self, W: Vectors, lam: arb) -> arb | None:
        if self.nonnegative:
            W = [[x.max(arb(0)) for x in vector] for vector in W]
        q = None if self.p == 1 else arb(1) if self.p == math.inf else 1 + 1 / (arb(self.p) - 1)
        return arb(0) if all(_norm(block, q) <= lam * w for w, block in self._blocks(W)) else None

    def _blocks(self, A: Vectors) -> Iterable[tuple[arb, list[arb]]]:
        members: dict[Any, list[int]] = {}
        for j, label in enumerate(range(len(A)) if self.labels is None else self.labels.tolist()):
            members.setdefault(label, []).append(j)
        for block in members.values():
            w = arb(len(block)).sqrt() if self.weights is None else arb(self.weights[block[0]])
            yield w, [x for j in block for x in A[j]]


@dataclass(frozen=True)
class Squares:
    """Σ x²/(2σ), continued by its tangent past |x| = δσ. Each vector may have its own σ and δ."""

    sigma: Any = 1.0
    delta: Any = math.inf

    def value(self, A: Vectors) -> arb:
        entries = ((abs(x), s, abs(x).min(limit * s)) for x, s, limit in self._entries(A))
        return total(inside * (size - inside / 2) / s for size, s, inside in entries)

    def conjugate(self, W: Vectors, lam: arb) -> arb | None:
        if not all(abs(x) <= lam * limit for x, _, limit in self._entries(W)):
            return None
        return total(s * x * x for x, s, _ in self._entries(W)) / (2 * lam)

    def _entries(self, A: Vectors) -> Iterable[tuple[arb, arb, arb]]:
        sigmas, deltas = (map(arb, np.full(len(A), x).tolist()) for x in (self.sigma, self.delta))
        for vector, sigma, delta in zip(A, sigmas, deltas, strict=True):
            yield from ((x, sigma, delta) for x in vector)


# Each takes the settings of the built-in, by name.
KINDS: dict[type, Callable[..., BallTerm]] = {
    Calibrated: Norms,
    Squared: Squares,
    Huber: Squares,
    Rows: Norms,
    Groups: Norms,
}


def total(balls: Iterable[arb]) -> arb:
    return sum(balls, arb(0))


def _norm(vector: list[arb], p: arb | None) -> arb:
    """The p-norm, where None is infinity.

    A ball around 0 has no fractional power, so the norm is taken at both ends of each magnitude.
    """

    def at(sizes: list[arb]) -> arb:
        if not (sizes := [size for size in sizes if not size.is_zero()]):
            return arb(0)
        if p is None:
            return reduce(arb.max, sizes)
        return total(size**p for size in sizes) ** (1 / p)

    return at([x.abs_lower() for x in vector]).union(at([x.abs_upper() for x in vector]))
