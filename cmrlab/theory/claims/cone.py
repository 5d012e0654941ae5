"""Appendix B.1: the error of any estimate that beats the truth lies in a cone. C13–C17."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import inputs
from cmrlab.model.norms import conjugate, norm_1p, norm_inf_q
from cmrlab.theory.claims import instances
from cmrlab.theory.claims.check import Case, Check, Wrong, assume, finite_matrix
from cmrlab.theory.claims.estimate import Estimate
from cmrlab.theory.claims.inequality import Inequality

C13 = Check(13, "(B.1), (B.2)", "the penalty splits over S and N")
C14 = Check(14, "(B.3), (B.9)", "the penalty bounds the loss's rise")
C15 = Check(15, "(B.4)", "the loss lies above its tangent")
C16 = Check(16, "(B.5), (B.8)", "Hölder's inequality, row by row")
C17 = Check(17, "(B.6)", "Lemma 3.1: the error lies in a cone")


def estimates(seed: int) -> Iterator[Case]:
    """The cases of every claim about an `Estimate`."""
    yield from ((instances.edge_of_the_cone(c),) for c in (1.5, 2, 10))
    yield (instances.half_the_noise(),)
    for e in instances.random_estimates(seed=seed):
        yield (e,)
    yield from ((replace(e, Delta=-e.B0 / 2, p=p),) for p in (1, 2))  # rows of equal length
    for n, c in (2000, 10), (200_000, 20):
        yield (instances.orthogonal_design(n, c).draw(seed),)
    yield (instances.in_other_units(instances.orthogonal_design(20_000, 2).draw(seed), 1e-4),)


@C13.claim(estimates, Wrong("S and N swapped", sign=-1))
def penalty_split(e: Estimate, *, sign: int = 1) -> Inequality:
    """‖B⁰‖₁,ₚ − ‖B⁰ + Δ‖₁,ₚ ≤ ‖Δ_S‖₁,ₚ − ‖Δ_N‖₁,ₚ, as B⁰ is zero on N."""
    bound = sign * (e.on_support - e.off_support)
    return Inequality(e.penalty_fall, "≤", bound, e.allowance / e.lam)


@C14.claim(estimates, Wrong("the weight 2 on ‖Δ_N‖", weight=2))
def basic_inequality(e: Estimate, *, weight: float = 1) -> Inequality:
    """Under H, ‖XΔ − Z‖₂,₁ − ‖Z‖₂,₁ ≤ λ(‖Δ_S‖₁,ₚ − ‖Δ_N‖₁,ₚ)."""
    e.assume_H()
    bound = e.lam * (e.on_support - weight * e.off_support)
    return Inequality(e.loss_rise, "≤", bound, e.allowance)


@C15.claim(estimates, Wrong("+⟨G⁰, Δ⟩, as printed", sign=+1))
def loss_above_tangent(e: Estimate, *, sign: int = -1) -> Inequality:
    """If no Z_k is 0, then −⟨G⁰, Δ⟩ ≤ ‖XΔ − Z‖₂,₁ − ‖Z‖₂,₁."""
    e.assume_noise()
    return Inequality(sign * float(np.vdot(e.G0, e.Delta)), "≤", e.loss_rise, e.allowance)


def _pairs(seed: int) -> Iterator[Case]:
    yield from (([[1, 1]], [[1, 1]], p) for p in (1, 2, math.inf))
    yield from ((e.G0, e.Delta, e.p) for e in instances.random_estimates(18, seed))


@C16.claim(_pairs, Wrong("p in place of q", dual=lambda p: p))
def holder(
    G: ArrayLike, Delta: ArrayLike, p: float, *, dual: Callable[[float], float] = conjugate
) -> Inequality:
    """For p ≥ 1, Σ_jk |Δ_jk·G_jk| ≤ ‖G‖∞,q·‖Δ‖₁,ₚ."""
    G = finite_matrix("G", G)
    Delta = inputs.as_shaped("Delta", Delta, (len(G), G.shape[1]), "like G")
    assume("p ≥ 1", p >= 1)
    bound = norm_inf_q(G, dual(p)) * norm_1p(Delta, p)
    return Inequality(float(np.abs(Delta * G).sum()), "≤", bound)


@C17.claim(estimates, Wrong("the factor c/(c − 1)", opening=lambda c: c / (c - 1)))
def cone_lemma(
    e: Estimate, *, opening: Callable[[float], float] = lambda c: (c + 1) / (c - 1)
) -> Inequality:
    """Lemma 3.1: under H, ‖Δ_N‖₁,ₚ ≤ (c + 1)/(c − 1)·‖Δ_S‖₁,ₚ.

    >>> cone_lemma(instances.edge_of_the_cone(c=2))
    holds: 0.03 ≤ 0.03
    >>> cone_lemma(instances.half_the_noise())
    vacuous: needs F(B⁰ + Δ) ≤ F(B⁰)
    """
    e.assume_H()
    rounding = e.allowance / (e.lam * (1 - 1 / e.c))
    return Inequality(e.off_support, "≤", opening(e.c) * e.on_support, rounding)
