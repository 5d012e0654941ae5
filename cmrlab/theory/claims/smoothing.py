"""Appendix A.1: what smoothing costs, and how fast APG is on the smoothed problem. C1–C7."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, norm_21
from cmrlab.model.problem import Problem
from cmrlab.model.terms.losses import Calibrated
from cmrlab.theory.claims import instances
from cmrlab.theory.claims.check import Case, Check, Wrong, assume, finite_matrix
from cmrlab.theory.claims.inequality import ROUNDING, Inequality
from cmrlab.theory.claims.smoothed import Smoothed

# The claims are about the very code that the solvers run.
smoothed_norm, smoothed_gradient = Calibrated().smoothed, Calibrated().smoothed_gradient

C1 = Check(1, "(2.6)", "the smoothed norm has a closed form")
C2 = Check(2, "(A.2)", "smoothing lowers f by 0 to m*mu/2")
C3 = Check(3, "Section A.1", "its gradient is (gamma/mu)-Lipschitz")
C4 = Check(4, "(A.1)–(A.4)", "gap <= m*mu/2 + smoothed gap")
C5 = Check(5, "(A.5), (A.6)", "the smoothed gap falls as 1/t^2")
C6 = Check(6, "(A.7)", "O(1/eps) steps reach accuracy eps")
C7 = Check(7, "Section A.1", "the bias lies in [0, m*mu/4]")


def _residuals(seed: int) -> Iterator[Case]:
    R = np.random.default_rng(seed).normal(size=(5, 4))
    for mu, lengths in (0.7, [0, 0.5, 1, 3]), (2.0, [1, 2, 3, 4]), (0.1, [0, 0, 0, 0]):
        yield R / column_norms(R) * mu * lengths, mu


def _entry_by_entry(R: Array, mu: float) -> float:
    return smoothed_norm(R.reshape(1, -1), mu)


@C1.claim(_residuals, Wrong("the formula applied entry by entry", formula=_entry_by_entry))
def smoothed_norm_formula(
    R: ArrayLike, mu: float, *, formula: Callable[[Array, float], float] = smoothed_norm
) -> Inequality:
    """For μ > 0, `smoothed_norm` is the maximum of ⟨U, R⟩ − (μ/2)‖U‖²_F over ‖U_k‖₂ ≤ 1."""
    from cmrlab.theory.claims import conic

    R = finite_matrix("R", R)
    assume("μ > 0", mu > 0)
    maximum = conic.smoothed_norm(R, mu)
    return Inequality(formula(R, mu), "=", maximum, conic.ACCURACY * (1 + maximum))


@C1.claim(_residuals)
def smoothed_norm_maximiser(R: ArrayLike, mu: float) -> Inequality:
    """For μ > 0, that maximum is attained at U_k = R_k/max(‖R_k‖₂, μ)."""
    R = finite_matrix("R", R)
    assume("μ > 0", mu > 0)
    U = smoothed_gradient(R, mu)
    return Inequality(float(np.vdot(U, R - mu / 2 * U)), "=", smoothed_norm(R, mu))


@C2.claim(_residuals)
def sandwich_upper(R: ArrayLike, mu: float) -> Inequality:
    """For μ > 0, ‖R‖_μ ≤ ‖R‖₂,₁."""
    R = finite_matrix("R", R)
    assume("μ > 0", mu > 0)
    return Inequality(smoothed_norm(R, mu), "≤", norm_21(R))


@C2.claim(_residuals, Wrong("mμ/4", share=1 / 4))
def sandwich_lower(R: ArrayLike, mu: float, *, share: float = 1 / 2) -> Inequality:
    """For μ > 0, ‖R‖₂,₁ − ‖R‖_μ ≤ mμ/2, with equality if every ‖R_k‖₂ ≥ μ.

    >>> sandwich_lower([[3.0, 0.5], [4.0, 0.0]], mu=1.0)
    holds: 0.875 ≤ 1
    """
    R = finite_matrix("R", R)
    assume("μ > 0", mu > 0)
    drop = norm_21(R) - smoothed_norm(R, mu)
    return Inequality(drop, "≤", share * R.shape[1] * mu, ROUNDING * norm_21(R))


def _steps(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    X, B, step = 2 * rng.normal(size=(8, 4)), rng.normal(size=(4, 3)), rng.normal(size=(4, 3))
    for mu in 0.1, 10.0:
        yield Smoothed(Problem(X, rng.normal(size=(8, 3)), 1), mu), B, step
    # Residuals below μ and a step along the top singular vector give equality.
    problem = Problem(X, X @ B, 1)
    yield Smoothed(problem, 1.0), B, 1e-3 * np.outer(problem.design.svd.Q.dense()[:, 0], [1, 2, 3])


def _gradient(smoothed: Smoothed, B: Array) -> Array:
    problem = smoothed.problem
    return -problem.design.transpose_times(smoothed_gradient(problem.residual(B), smoothed.mu))


@C3.claim(_steps)
def gradient_formula(smoothed: Smoothed, B: ArrayLike, step: ArrayLike) -> Inequality:
    """The slope of ‖Y − XB‖_μ along a step is ⟨−XᵀU, step⟩, where U is the maximiser."""
    problem, mu, h = smoothed.problem, smoothed.mu, 1e-7
    B, step = problem.as_coefficients("B", B), problem.as_coefficients("step", step)
    ahead, behind = (smoothed_norm(problem.residual(B + t * step), mu) for t in (h, -h))
    truncation = h * problem.design.gamma / mu * float(np.vdot(step, step))
    cancellation = 1e-14 * (ahead + problem.loss(problem.Y)) / h
    slope = float(np.vdot(_gradient(smoothed, B), step))
    return Inequality((ahead - behind) / (2 * h), "=", slope, truncation + cancellation)


@C3.claim(_steps, Wrong("‖X‖₂/μ", power=1))
def gradient_lipschitz(
    smoothed: Smoothed, B: ArrayLike, step: ArrayLike, *, power: int = 2
) -> Inequality:
    """A step changes that gradient by at most ‖X‖₂²/μ times its own length."""
    problem = smoothed.problem
    B, step = problem.as_coefficients("B", B), problem.as_coefficients("step", step)
    change = float(norm(_gradient(smoothed, B + step) - _gradient(smoothed, B)))
    constant = problem.design.gamma ** (power / 2) / smoothed.mu
    rounding = ROUNDING * constant * float(norm(B))
    return Inequality(change, "≤", constant * float(norm(step)), rounding)


def _gaussian(seed: int, mu: float) -> Smoothed:
    rng = np.random.default_rng(seed)
    return Smoothed(Problem(rng.normal(size=(6, 8)), rng.normal(size=(6, 3)), lam=0.5), mu)


def _points(seed: int) -> Iterator[Case]:
    yield Smoothed(Problem([1], [10], lam=0.01), mu=1.0), [0]
    smoothed = _gaussian(seed, mu=0.3)
    yield from ((smoothed, B) for B in smoothed.iterates(50)[::7])


@C4.claim(_points, Wrong("mμ/4", share=1 / 4))
def gap_split(smoothed: Smoothed, B: ArrayLike, *, share: float = 1 / 2) -> Inequality:
    """For any B, F(B) − F(B̂) ≤ mμ/2 + F_μ(B) − F_μ(B̃)."""
    B = smoothed.problem.as_coefficients("B", B)
    bound = share * smoothed.problem.m * smoothed.mu + smoothed.smoothed_gap(B)
    return Inequality(smoothed.gap(B), "≤", bound, smoothed.allowance)


def _runs(seed: int) -> Iterator[Case]:
    yield Smoothed(instances.slow_for_apg(), mu=1 / 4), 1500
    yield _gaussian(seed, mu=0.1), 200


def _rate(smoothed: Smoothed, steps: int) -> Array:
    """γD²/(μ(t+1)²) for t = 1, …, steps."""
    t = np.arange(1, steps + 1)
    return smoothed.problem.design.gamma * smoothed.D**2 / (smoothed.mu * (t + 1) ** 2)


@C5.claim(_runs, Wrong("the constant 1", constant=1), Wrong("no momentum", momentum=False))
def smoothed_rate(
    smoothed: Smoothed, steps: int, *, constant: float = 2, momentum: bool = True
) -> Inequality:
    """(A.5): APG with the step μ/γ has F_μ(B⁽ᵗ⁾) − F_μ(B̃) ≤ 2γD²/(μ(t+1)²), for t = 1, …, steps."""
    gaps = np.array([smoothed.smoothed_gap(B) for B in smoothed.iterates(steps, momentum)])
    return Inequality(gaps, "≤", constant * _rate(smoothed, steps), smoothed.allowance)


def _last_iterate(smoothed: Smoothed, t_plus_1: float) -> Array:
    return smoothed.iterates(max(math.ceil(t_plus_1) - 1, 1))[-1]


@C5.claim(
    lambda seed: [(Smoothed(instances.slow_for_apg(), 1 / 4), 1 / 4), (_gaussian(seed, 0.1), 0.1)],
    Wrong("√(2γ/√(με)), as printed", power=1 / 2),
)
def smoothed_count(smoothed: Smoothed, epsilon: float, *, power: float = 1) -> Inequality:
    """(A.6): for ε > 0, the smoothed gap is at most ε once t + 1 ≥ D·√(2γ/(με))."""
    assume("ε > 0", epsilon > 0)
    gamma = smoothed.problem.design.gamma
    count = smoothed.D * math.sqrt(2 * gamma / (smoothed.mu * epsilon) ** power)
    gap = smoothed.smoothed_gap(_last_iterate(smoothed, count))
    return Inequality(gap, "≤", epsilon, smoothed.allowance)


@C6.claim(_runs)
def apg_rate(smoothed: Smoothed, steps: int) -> Inequality:
    """(A.7): APG with the step μ/γ has F(B⁽ᵗ⁾) − F(B̂) ≤ mμ/2 + 2γD²/(μ(t+1)²) at every t."""
    gaps = np.array([smoothed.gap(B) for B in smoothed.iterates(steps)])
    bound = smoothed.problem.m * smoothed.mu / 2 + 2 * _rate(smoothed, steps)
    return Inequality(gaps, "≤", bound, smoothed.allowance)


@C6.claim(
    lambda _: [(Smoothed(instances.slow_for_apg(), mu), 1.0) for mu in (1 / 4, 1 / 2)],
    Wrong("the constant 2 with μ = ε/(2m), as printed", constant=2),
)
def apg_count(smoothed: Smoothed, epsilon: float, *, constant: float | None = None) -> Inequality:
    """Theorem 2.2: for μ = aε/m with a < 2, F(B⁽ᵗ⁾) − F(B̂) ≤ ε once t + 1 ≥ C·√(mγ)·D/ε.

    By (A.7), C = 2/√(a(2 − a)). That is 2 for μ = ε/m, and 4/√3 for μ = ε/(2m).
    """
    m, gamma = smoothed.problem.m, smoothed.problem.design.gamma
    assume("mμ/2 < ε", m * smoothed.mu / 2 < epsilon)
    a = m * smoothed.mu / epsilon
    C = 2 / math.sqrt(a * (2 - a)) if constant is None else constant
    B = _last_iterate(smoothed, C * math.sqrt(m * gamma) * smoothed.D / epsilon)
    return Inequality(smoothed.gap(B), "≤", epsilon, smoothed.allowance)


def _biases(seed: int) -> Iterator[Case]:
    yield from ((Smoothed(instances.unit_residual(), mu),) for mu in (0.5, 2, 4))
    yield (Smoothed(instances.exact_fit(), mu=0.1),)
    yield (_gaussian(seed, mu=0.3),)


def _bias_allowance(smoothed: Smoothed) -> float:
    """A point within g of min F_μ has its U within √(2g/μ) of Ũ, which moves F by √(2mμg)."""
    g = smoothed.allowance
    return g + math.sqrt(2 * smoothed.problem.m * smoothed.mu * g)


@C7.claim(_biases, Wrong("mμ/8", share=1 / 8))
def bias_bound(smoothed: Smoothed, *, share: float = 1 / 4) -> Inequality:
    """F(B̃) − F(B̂) ≤ mμ/4, which is half of what (A.2) allows."""
    bound = share * smoothed.problem.m * smoothed.mu
    return Inequality(smoothed.bias, "≤", bound, _bias_allowance(smoothed))


@C7.claim(_biases, Wrong("always positive", strictly=True))
def bias_sign(smoothed: Smoothed, *, strictly: bool = False) -> Inequality:
    """0 ≤ F(B̃) − F(B̂)."""
    return Inequality(0.0, "<" if strictly else "≤", smoothed.bias, smoothed.allowance)


@C7.claim(_biases, Wrong("always 0", least=0))
def no_bias(smoothed: Smoothed, *, least: float = 1) -> Inequality:
    """If every residual column at B̂ has norm at least μ, then F(B̃) = F(B̂)."""
    lengths = column_norms(smoothed.problem.residual(smoothed.hat.B))
    assume("residual norms ≥ μ at B̂", lengths.min() >= least * smoothed.mu)
    return Inequality(smoothed.bias, "=", 0.0, _bias_allowance(smoothed))
