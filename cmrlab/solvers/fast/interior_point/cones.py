"""The constraints ‖g‖_q ≤ 1 of the dual problem, each with its multiplier b, kept strictly inside.

Each class holds many, one to a row of its arrays. Newton's equations for the central path, on which
every product of a slack and its multiplier is μ, reduce to

    db = c + (diag D + vvᵀ) dg,

where only the right-hand side c depends on the target μ. The rest of a step follows from dg.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.norms import row_norms

Direction = tuple[Array, ...]  # dg, db, dt, and then those of any further variables

NEIGHBOURHOOD = 3  # a complementarity product within this factor of μ needs no correction


class Cones(ABC):
    g: Array
    b: Array
    t: Array  # at least ‖b‖_p
    degree: int  # the number of complementarity products in one row
    dual_residual = 0.0  # a part of the gap that the products do not show
    state: tuple[Array, ...]  # the arguments of `rebuilt`

    @abstractmethod
    def linearised(self) -> tuple[Array, Array]:
        """Linearise at the present point, and return D and v."""

    @abstractmethod
    def rhs(self, mu: float, predicted: Direction | None) -> Array:
        """Return c for this μ. The predictor, if given, supplies the second-order terms."""

    def corrected_rhs(self, mu: float, direction: Direction, alpha: float) -> Array | None:
        """Add Gondzio's correction to the last c, for the products that α leaves far from μ.

        None means that steps in these cones are long enough without it.
        """
        return None

    @abstractmethod
    def direction(self, dg: Array) -> Direction:
        """The whole Newton direction, given dg and the last c."""

    @abstractmethod
    def max_step(self, direction: Direction) -> float:
        """The step length at which the direction reaches the boundary."""

    @abstractmethod
    def complementarity(self, direction: Direction | None = None, alpha: float = 0) -> float:
        """The sum of the products of slacks and multipliers, here or after a step of α."""

    def stepped(self, direction: Direction, alpha: float) -> Self:
        return self.rebuilt(*(A + alpha * dA for A, dA in zip(self.state, direction, strict=True)))

    def rebuilt(self, *state: Array) -> Self:
        return type(self)(*state)

    @property
    def value(self) -> float:
        """These cones' part of the primal objective."""
        return float(self.t.sum())

    def kept(self, rows: Mask) -> Self:
        return self.rebuilt(*(A[rows] for A in self.state))

    def joined(self, other: "Cones") -> Self:
        return self.rebuilt(*map(np.concatenate, zip(self.state, other.state, strict=True)))


def centred(q: float, g: Array, mu: float) -> Cones:
    """The point of the central path that has this g."""
    if q in (2, math.inf):
        return (SecondOrderCones if q == 2 else Intervals).centred(g, mu)
    return QNormBalls.centred(q, g, mu)


def _dot(A: Array, B: Array) -> Array:
    return np.add.reduce(A * B, axis=1, keepdims=True)


def _both_signs(plus: Array, minus: Array) -> Array:
    """Stack the two along a middle axis, in column order since NumPy is slow on short rows."""
    return np.array([plus.T, minus.T]).transpose(2, 0, 1)


class SecondOrderCones(Cones):
    """For q = 2, the cones s = (1, g) and x = (t, −b), with the Nesterov–Todd scaling (1997).

    That scaling is the symmetric W, given by η and (w₀, w), for which W s = W⁻¹x = (ℓ₀, ℓ).
    """

    degree = 1
    dot: Any = staticmethod(_dot)

    def __init__(self, g: Array, b: Array, t: Array) -> None:
        self.g, self.b, self.t = self.state = g, b, t

    @classmethod
    def centred(cls, g: Array, mu: float) -> Self:
        t = mu / (1 - cls.dot(g, g))
        return cls(g, t * g, t)

    def linearised(self) -> tuple[Array, Array]:
        g, b, t = self.state
        size = np.sqrt(self.dot(b, b))
        self.s, self.x = s, x = np.sqrt(1 - self.dot(g, g)), np.sqrt((t - size) * (t + size))
        gamma = np.sqrt((1 + (t - self.dot(g, b)) / (s * x)) / 2)
        self.w0, self.w = (t / x + 1 / s) / (2 * gamma), -(b / x + g / s) / (2 * gamma)
        self.eta = np.sqrt(x / s)
        self.l0, self.l = gamma * np.sqrt(x * s), self._scaled(1.0, g)[1]
        return np.broadcast_to(self.eta**2, g.shape), math.sqrt(2) * self.eta * self.w

    def rhs(self, mu: float, predicted: Direction | None) -> Array:
        # ℓ∘(W⁻¹dx + W ds) = μe − ℓ∘ℓ − (W⁻¹dx)∘(W ds), which is dx + W²ds = (r₀, r).
        self.r0, self.r = -self.t, self.b
        if predicted is not None:
            s0, s = self._scaled(0.0, predicted[0])
            x0, x = -self.l0 - s0, -self.l - s
            head, tail = mu - x0 * s0 - self.dot(x, s), -x0 * s - s0 * x
            y0 = (self.l0 * head - self.dot(self.l, tail)) / (self.x * self.s)
            r0, r = self._scaled(y0, (tail - y0 * self.l) / self.l0)
            self.r0, self.r = self.r0 + r0, self.r + r
        return -self.r

    def direction(self, dg: Array) -> Direction:
        along = 2 * self.eta**2 * self.dot(self.w, dg)
        return dg, self.eta**2 * dg + along * self.w - self.r, self.r0 - along * self.w0

    def max_step(self, direction: Direction) -> float:
        dg, db, dt = direction
        return min(
            self._step_to_boundary(self.s, 1.0, self.g, 0.0, dg),
            self._step_to_boundary(self.x, self.t, self.b, dt, db),
        )

    def complementarity(self, direction: Direction | None = None, alpha: float = 0) -> float:
        g, b, t = self.state if direction is None else self.stepped(direction, alpha).state
        return float((t - self.dot(g, b)).sum())

    def _scaled(self, head: Any, tail: Array) -> tuple[Array, Array]:
        """W times a vector."""
        along = self.dot(self.w, tail)
        tail = tail + (head + along / (1 + self.w0)) * self.w
        return self.eta * (self.w0 * head + along), self.eta * tail

    def _step_to_boundary(
        self, size: Array, head: Any, tail: Array, d_head: Any, d_tail: Array
    ) -> float:
        """The first root α > 0 of (head + α·d_head)² − ‖tail + α·d_tail‖², which is size² at 0."""
        half, square = head * d_head - self.dot(tail, d_tail), d_head**2 - self.dot(d_tail, d_tail)
        inverse = (np.sqrt(np.maximum(half**2 - square * size**2, 0)) - half) / size**2
        return 1 / float(inverse.max(initial=1e-300))


class Intervals(SecondOrderCones):
    """For q = ∞, every entry is a second-order cone of its own."""

    dot = staticmethod(np.multiply)

    def __init__(self, g: Array, b: Array, t: Array) -> None:
        super().__init__(g, b, t)
        self.degree = g.shape[1]

    def linearised(self) -> tuple[Array, Array]:
        D, v = super().linearised()
        return D + v**2, np.zeros(v.shape)


class QNormBalls(Cones):
    """For any other q, the ball is written as |g| ≤ a with Σa^q ≤ 1.

    The slacks s₊ = a − g, s₋ = a + g and s₀ = (1 − Σa^q)/q have the multipliers z₊, z₋ and t. Then
    b = z₊ − z₋, and the optimum has z₊ + z₋ = t·ω, where ω = a^(q−1).
    """

    def __init__(self, q: float, s: Array, z: Array, t: Array) -> None:
        """s and z have the two signs along their middle axis."""
        self.q, self.state = q, (s, z, t)
        self.s, self.z, self.t, self.b = s, z, t, z[:, 0] - z[:, 1]
        self.a, self.g = (s[:, 1] + s[:, 0]) / 2, (s[:, 1] - s[:, 0]) / 2
        self.omega = self.a ** (q - 1)
        self.s0, self.degree = (1 - _dot(self.omega, self.a)) / q, 2 * s.shape[2] + 1

    @classmethod
    def centred(cls, q: float, g: Array, mu: float) -> Self:
        """The path has a^(q−2)(a² − g²) = 2s₀. Bisect for a, given a fair share of the slack."""
        s0 = (1 - row_norms(g, q)[:, None] ** q) / (q + g.shape[1] * q)
        low, a = abs(g), np.ones_like(g)
        for _ in range(30):
            middle = (low + a) / 2
            over = middle ** (q - 2) * (middle**2 - g**2) > 2 * s0
            low, a = np.where(over, low, middle), np.where(over, middle, a)
        s = _within(_both_signs(a - g, a + g), q, 1 - q * s0)
        return cls(q, s, mu / s, mu / s0)

    def rebuilt(self, *state: Array) -> Self:
        return type(self)(self.q, *state)

    def linearised(self) -> tuple[Array, Array]:
        self.d = d = self.z / self.s
        total, omega = self.z[:, 0] + self.z[:, 1], self.omega
        S, self.skew = d[:, 0] + d[:, 1], d[:, 0] - d[:, 1]
        E = (self.q - 1) * np.maximum(total, self.t * omega) / self.a  # the curvature of t·ω
        self.inverse_pivot = 1 / (S + E)
        # Where t·ω is too small it is far from linear in a, but its logarithm is not.
        log_ratio = np.log(total / self.t) - (self.q - 1) * np.log(self.a)
        self.stationarity = np.where(log_ratio > 0, total * log_ratio, total - self.t * omega)
        self.dual_residual = float(abs(self.stationarity).sum())
        self.schur = self.s0 / self.t + _dot(omega, omega * self.inverse_pivot)
        D = (4 * d[:, 0] * d[:, 1] + S * E) * self.inverse_pivot
        return D, omega * self.skew * self.inverse_pivot / np.sqrt(self.schur)

    def rhs(self, mu: float, predicted: Direction | None) -> Array:
        # dz + (z/s)·ds = r, and likewise for t.
        self.r, self.r0 = -self.z, -self.t
        if predicted is not None:
            _, _, dt, ds, dz, ds0 = predicted
            self.r, self.r0 = self.r + (mu - ds * dz) / self.s, self.r0 + (mu - ds0 * dt) / self.s0
        return self.direction(np.zeros_like(self.g))[1]

    def corrected_rhs(self, mu: float, direction: Direction, alpha: float) -> Array:
        def correction(products: Array) -> Array:
            low, high = mu / NEIGHBOURHOOD, mu * NEIGHBOURHOOD
            return np.maximum(products.clip(low, high) - products, -high)

        t, s, z, s0 = self._after(direction, alpha)
        self.r = self.r + correction(s * z) / self.s
        self.r0 = self.r0 + correction(s0 * t) / self.s0
        return self.direction(np.zeros_like(self.g))[1]

    def direction(self, dg: Array) -> Direction:
        da_free = self.r[:, 0] + self.r[:, 1] + self.stationarity + self.skew * dg
        da_free *= self.inverse_pivot  # this is da if dt is 0
        dt = (self.r0 * self.s0 / self.t + _dot(self.omega, da_free)) / self.schur
        da = da_free - self.omega * self.inverse_pivot * dt
        ds = _both_signs(da - dg, da + dg)
        dz = self.r - self.d * ds
        return dg, dz[:, 0] - dz[:, 1], dt, ds, dz, (self.r0 - dt) * self.s0 / self.t

    def max_step(self, direction: Direction) -> float:
        pairs = zip((self.t, self.s, self.z, self.s0), direction[2:], strict=True)
        return -1 / float(np.array([(dA / A).min(initial=-1e-300) for A, dA in pairs]).min())

    def complementarity(self, direction: Direction | None = None, alpha: float = 0) -> float:
        t, s, z, s0 = self._after(direction, alpha)
        return float((s * z).sum() + np.vdot(s0, t))

    def stepped(self, direction: Direction, alpha: float) -> Self:
        """Step, and scale a and g down if Σa^q exceeds its linearisation. Later steps restore G."""
        t, s, z, s0 = self._after(direction, alpha)
        return self.rebuilt(_within(s, self.q, 1 - self.q * s0), z, t)

    def _after(self, direction: Direction | None, alpha: float) -> tuple[Array, ...]:
        now = self.t, self.s, self.z, self.s0
        if direction is None:
            return now
        return tuple(A + alpha * dA for A, dA in zip(now, direction[2:], strict=True))


def _within(s: Array, q: float, bound: Array) -> Array:
    """The slacks, scaled down until Σa^q is at most `bound`, which counts as ½ at least."""
    allowed = np.minimum(np.maximum(bound, 0.5) ** (1 / q), 1 - 1e-15)
    size = row_norms((s[:, 0] + s[:, 1]) / 2, q)[:, None]
    return s * np.minimum(allowed / size, 1)[:, None]


class Quadratic(Cones):
    """The squared loss in the place of a cone: b = σg, with nothing to stay inside."""

    degree = 0

    def __init__(self, g: Array, sigma: Array) -> None:
        self.sigma = sigma.reshape(-1, 1)
        self.g, self.b, self.t = g, self.sigma * g, self.sigma * _dot(g, g) / 2

    def linearised(self) -> tuple[Array, Array]:
        return np.broadcast_to(self.sigma, self.g.shape), np.zeros(self.g.shape)

    def rhs(self, mu: float, predicted: Direction | None) -> Array:
        return np.zeros(self.g.shape)

    def direction(self, dg: Array) -> Direction:
        return dg, self.sigma * dg

    def max_step(self, direction: Direction) -> float:
        return math.inf

    def complementarity(self, direction: Direction | None = None, alpha: float = 0) -> float:
        return 0.0

    def stepped(self, direction: Direction, alpha: float) -> Self:
        return self.rebuilt(self.g + alpha * direction[0], self.sigma)
