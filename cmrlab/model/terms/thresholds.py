"""The least step at which a penalty's prox sets each row to zero."""

import math

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.terms.row_separable import RowSeparable
from cmrlab.model.terms.term import Norm, Term

EXPONENTS = -300.0, 300.0  # the powers of ten between which a threshold is sought
BISECTIONS = 60
UNDERFLOWED = 150  # from this power on, a prox is zero only because a ridge has underflowed


def thresholds(g: Term, W: Array) -> Array:
    """For each row, the least t at which prox(W, t) is zero there: for a norm, its dual norm.

    If g does not separate by rows, they all share one threshold.
    """
    if isinstance(g, RowSeparable):
        return g.row_thresholds(W)
    return np.full(len(W), g.gauge(W) if isinstance(g, Norm) else _by_bisection(g, W))


def _by_bisection(g: Term, W: Array) -> float:
    """The least t with prox(W, t) = 0, or infinity if there is none."""
    if not W.any():
        return 0.0
    low, high = EXPONENTS
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if g.prox(W, 10**middle).any() else (low, middle)
    return 10**high if high < UNDERFLOWED else math.inf
