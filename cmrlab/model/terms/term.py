"""What a loss or a penalty must say about itself, and what follows from that.

A term h is closed, convex, non-negative and zero at zero. Its conjugate h*(W) is the largest
⟨W, A⟩ − h(A), and is finite on a convex set around 0, its *domain*. The proof needs only that a
dual point can be shrunk into the domain, which is what the gauge says, and h* there.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cmrlab.model.inputs import Array, Indices, Mask

SHORT_STEP = 1e-8  # of A's own scale: half the digits go to the step, and half to rounding
FAR_BELOW, AGREEMENT = 10.0 ** -np.arange(3, 31, 3), 1e-4
NEGLIGIBLE = 1e-13  # what is left of W by a prox that subtracts, where it should leave 0
TINY_STEP = 1e-100  # a prox this short only projects on the term's constraints
OVERSHOOT = 1 + 1e-14  # of each Newton step, so that the last ends past the root
MAX_NEWTON_STEPS = 100  # ten are enough for every norm that we have tried


class InvalidTerm(ValueError):
    """A loss or penalty contradicts itself. The message holds the counter-example."""

    def __init__(self, message: str, **example: Any) -> None:
        super().__init__(message)
        self.example = example  # its arrays and numbers in full, by the names in the message


class Term(ABC):
    """The base of a loss or penalty that is not a norm. Define the four abstract methods."""

    homogeneous = False  # h(cA) = c·h(A) for c > 0, so h* is 0 on its domain
    built_in = False  # anything else is checked before use, and audited after
    relative_error = 1e-13  # of its formulas, beyond that of a plain norm

    @abstractmethod
    def value(self, A: Array) -> float:
        """h(A), or infinity where A breaks a constraint."""

    @abstractmethod
    def prox(self, A: Array, t: Any) -> Array:
        """The minimiser over Z of t·h(Z) + ½‖Z − A‖²_F, for one number t > 0."""

    @abstractmethod
    def gauge(self, W: Array) -> float:
        """The least c ≥ 0 for which W/c is in the domain of h*; 0 if h* is finite everywhere."""

    @abstractmethod
    def conjugate(self, W: Array) -> float:
        """h*(W), for W in its domain."""

    def expression(self, A: Any) -> Any:
        """h(A) for a CVXPY variable A. Only `compare` needs it."""
        raise ValueError(f"{self} has no `expression`, so CVXPY cannot be given it.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    # As a loss.

    takes_mask = False  # h ignores the signs of entries, or is a sum over entries
    by_columns = False  # h is a sum over columns, and its prox also takes one t for each
    isotropic = False  # h sees each column's 2-norm and nothing else
    fixed_sigma: Any = None  # σ, if h is Σ_k ‖R_k‖²/(2σ_k)
    curvature = math.inf  # the Lipschitz constant of its gradient, if it is smooth

    def column_values(self, A: Array) -> Array:
        """Each column's part of h(A), for a loss that is `by_columns`."""
        raise NotImplementedError

    def column_conjugates(self, W: Array) -> Array:
        """Each column's part of h*(W), likewise."""
        raise NotImplementedError

    def smoothing_constant(self, observed: Mask) -> float | None:
        """K, the largest ‖U‖²_F in the domain of h*, for U that is zero where not observed."""
        return None

    def clip(self, U: Array) -> Array:
        """A nearby point of the domain of h*."""
        return U / max(self.gauge(U), 1)

    def subgradient(self, A: Array) -> Array:
        """The textbook guess at the dual point: the gradient of h_μ for a tiny μ.

        Entries far below the largest need a smaller μ still, which would drown the others in
        rounding. So they are taken again, and kept where two such μ agree.
        """
        if not 0 < (value := self.value(A)) < math.inf:
            return np.zeros(A.shape)
        mu, size = SHORT_STEP * float(np.vdot(A, A)) / value, np.abs(A).max()
        U = self.smoothed_gradient(A, mu)
        for share in FAR_BELOW:
            if not (small := (A != 0) & (np.abs(A) < share * size)).any():
                break
            again, check = (self.smoothed_gradient(A, share * mu / x) for x in (1, 3))
            U = np.where(small & (abs(again - check) < AGREEMENT * abs(again)), again, U)
        return U

    def smoothed(self, A: Array, mu: float) -> float:
        """The Moreau envelope h_μ(A): the least h(Z) + ‖Z − A‖²_F/(2μ). It is within Kμ/2 of h."""
        U = self.smoothed_gradient(A, mu)
        return float(np.vdot(U, A - mu / 2 * U)) - self.conjugate(U)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        """The gradient of h_μ, which is the U that maximises ⟨U, A⟩ − h*(U) − (μ/2)‖U‖²_F."""
        return (A - self.prox(A, mu)) / mu

    def most_change(self, A: Array, errors: Array) -> float:
        """How far h(A) can move if column k moves by errors[k], if h grows with each |A_ik|."""
        return abs(self.value(A + np.copysign(errors, A)) - self.value(A))

    # As a penalty.

    separable = False  # h is a sum over blocks of rows, so that zero rows can be left out
    plain_rows = False  # h is Σ_j ‖A_j·‖_p and nothing more
    p = 2.0  # the norm in which a row is measured

    @property
    def unweighted(self) -> "Term":
        """The h₀ for which h(A) is h₀ of A with each row multiplied by its weight."""
        return self

    @property
    def row_weights(self) -> float | Array:
        return 1.0

    def strengths(self, W: Array) -> Array:
        """For each row, the least t at which its block of prox(W, t) is zero; infinity if none."""
        if not W.any():
            return np.zeros(len(W))
        low, high = -300.0, 300.0  # powers of ten
        for _ in range(60):
            middle = (low + high) / 2
            vanishes = not self.prox(W, 10**middle).any()
            low, high = (low, middle) if vanishes else (middle, high)
        return np.full(len(W), 10**high if high < 150 else math.inf)  # a ridge only underflows

    def sensitivity(self, sizes: Array, m: int) -> Array:
        """The most that `strengths` can move if each entry of row j moves by sizes[j].

        The first pattern of signs is the worst for every built-in. The others are for a user's.
        """
        signs = 1, -1, np.random.default_rng(0).choice([-1, 1], (len(sizes), m))
        moves = (np.outer(sizes, np.ones(m)) * sign for sign in signs[: 1 if self.built_in else 3])
        return np.max([self.strengths(move) for move in moves], axis=0)

    def restricted(self, rows: Indices) -> "Term":
        """The penalty of a problem that has only these columns of X."""
        return self

    def whole_blocks(self, rows: Indices) -> Indices:
        """These rows, and every row that shares a block with one of them."""
        return rows

    def require_shape(self, d: int, m: int) -> None:
        """Refuse a problem that the term's own settings do not fit."""
        return


class Norm(Term):
    """The base of a norm, as loss or penalty. Define `value` and `prox`.

    It may be lopsided, like the quantile loss, or infinite outside a cone, such as A ≥ 0.

    >>> class Absolute(Norm):
    ...     def value(self, A): return np.abs(A).sum()
    ...     def prox(self, A, t): return A - A.clip(-t, t)
    >>> round(Absolute().gauge(np.array([[3.0, -4.0]])), 9)
    4.0
    """

    homogeneous = True

    def gauge(self, W: Array) -> float:
        """The dual norm, from the prox, and never below the truth.

        ‖prox(W, t)‖_F is the distance from W to t times the dual ball. That is convex in t, so
        Newton's method climbs to its root from below, and the last step is made to overshoot.
        """
        if not 0 < (unit := float(np.abs(W).max(initial=0))) < math.inf:
            return unit
        t, rest = self._climb(W / unit)
        if t < math.inf and rest.any():  # W − rest is in the ball of radius t
            size = float(np.abs(rest).max())
            t += size * self._climb(rest / size)[0]
        return float(unit * t)

    def _climb(self, W: Array) -> tuple[float, Array]:
        t, Z = 0.0, W
        for _ in range(MAX_NEWTON_STEPS):
            if not (value := self.value(Z)) > 0:
                break  # it does not see Z, so no t removes Z
            t = max((t + float(np.vdot(Z, Z)) / value) * OVERSHOOT, TINY_STEP)
            if np.abs(Z := self.prox(W, t)).max() <= NEGLIGIBLE:
                return t, Z
        return math.inf, Z

    def conjugate(self, W: Array) -> float:
        return 0.0

    def clip(self, U: Array) -> Array:
        """The projection on the dual ball, by Moreau's identity."""
        return U - self.prox(U, 1.0)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        return self.clip(A / mu)

    def strengths(self, W: Array) -> Array:
        return np.full(len(W), self.gauge(W))
