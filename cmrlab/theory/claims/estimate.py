"""The object of Appendix B: an estimate B⁰ + Δ, beside the truth B⁰ and the noise Z."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, conjugate, norm_1p, norm_21, norm_inf_q, unit_columns
from cmrlab.theory.claims.check import assume, finite_matrix
from cmrlab.theory.claims.inequality import ROUNDING


def score(X: Array, Z: Array) -> Array:
    """G⁰, with columns XᵀZ_k/‖Z_k‖₂. It is minus the gradient of the loss at B⁰."""
    return X.T @ unit_columns(Z)


def noise_levels(sigma: Array | float, m: int) -> Array:
    """σ₁, …, σ_m, from one level for all responses or one for each."""
    levels = finite_matrix("sigma", np.atleast_1d(sigma)).ravel()
    if len(levels) not in (1, m) or levels.min() <= 0:
        raise ValueError(f"sigma must be one positive number or {m} of them, got {sigma}.")
    return np.broadcast_to(levels, m)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Estimate:
    """B⁰ + Δ for the data Y = XB⁰ + Z, where Z = W·diag(σ). S holds the s non-zero rows of B⁰.

    Hypothesis H is: c > 1, no Z_k is 0, λ ≥ c‖G⁰‖∞,q, and F(B⁰ + Δ) ≤ F(B⁰). The proofs use
    nothing else about B̂, so any Δ that meets H will do and no solver is needed.
    """

    X: Array
    B0: Array
    W: Array
    Delta: Array
    lam: float
    c: float
    p: float = 2
    sigma: Array | float = 1.0

    def __post_init__(self) -> None:
        X, W = finite_matrix("X", self.X), finite_matrix("W", self.W)
        (n, d), m = X.shape, W.shape[1]
        layout = "one row per feature and one column per response"
        vars(self).update(
            X=X,
            W=inputs.as_shaped("W", W, (n, m), "one row per sample"),
            B0=inputs.as_shaped("B0", self.B0, (d, m), layout),
            Delta=inputs.as_shaped("Delta", self.Delta, (d, m), layout),
            lam=inputs.as_positive("lam", self.lam),
            c=inputs.as_positive("c", self.c),
            p=inputs.as_exponent(self.p),
            sigma=noise_levels(self.sigma, m),
        )

    @cached_property
    def Z(self) -> Array:
        return self.W * self.sigma

    @cached_property
    def G0(self) -> Array:
        return score(self.X, self.Z)

    @cached_property
    def X_Delta(self) -> Array:
        return self.X @ self.Delta

    @property
    def s(self) -> int:
        return int(self.B0.any(axis=1).sum())

    @property
    def on_support(self) -> float:
        """‖Δ_S‖₁,ₚ."""
        return norm_1p(self.Delta[self.B0.any(axis=1)], self.p)

    @property
    def off_support(self) -> float:
        """‖Δ_N‖₁,ₚ."""
        return norm_1p(self.Delta[~self.B0.any(axis=1)], self.p)

    @property
    def error(self) -> float:
        """‖Δ‖_F."""
        return math.sqrt(np.vdot(self.Delta, self.Delta))

    @property
    def prediction_error(self) -> float:
        """‖XΔ‖_F."""
        return math.sqrt(np.vdot(self.X_Delta, self.X_Delta))

    @cached_property
    def loss_rise(self) -> float:
        """‖XΔ − Z‖₂,₁ − ‖Z‖₂,₁."""
        return norm_21(self.X_Delta - self.Z) - norm_21(self.Z)

    @property
    def penalty_fall(self) -> float:
        """‖B⁰‖₁,ₚ − ‖B⁰ + Δ‖₁,ₚ."""
        return norm_1p(self.B0, self.p) - norm_1p(self.B0 + self.Delta, self.p)

    @cached_property
    def curvature(self) -> float:
        """Σ_k ‖XΔ_k‖₂²/(‖XΔ_k‖₂ + 2‖Z_k‖₂), the left side of (B.10)."""
        fitted = column_norms(self.X_Delta)
        return float((fitted**2 / (fitted + 2 * column_norms(self.Z))).sum())

    @cached_property
    def allowance(self) -> float:
        """What rounding can leave in a difference from F(B⁰)."""
        return ROUNDING * (norm_21(self.Z) + self.lam * norm_1p(self.B0, self.p))

    @property
    def beats_truth(self) -> bool:
        """Whether F(B⁰ + Δ) ≤ F(B⁰)."""
        return self.loss_rise <= self.lam * self.penalty_fall + self.allowance / 1000

    def assume_noise(self) -> None:
        assume("every Z_k ≠ 0", column_norms(self.Z).all())

    def assume_H(self) -> None:
        assume("c > 1", self.c > 1)
        self.assume_noise()
        least = self.c * norm_inf_q(self.G0, conjugate(self.p))
        assume("λ ≥ c‖G⁰‖∞,q", self.lam >= least * (1 - ROUNDING / 1000))
        assume("F(B⁰ + Δ) ≤ F(B⁰)", self.beats_truth)

    def __repr__(self) -> str:
        (n, d), m = self.X.shape, self.W.shape[1]
        sizes = f"n={n}, d={d}, m={m}, s={self.s}"
        return f"Estimate({sizes}, lam={self.lam:.6g}, c={self.c:g}, p={self.p:g})"
