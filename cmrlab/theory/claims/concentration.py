"""Lemmas B.1 and B.2: standard Gaussian noise W rarely outgrows the prescribed λ. C22–C27.

X is normalised for m and p if p ≥ 2 and every column has m^(1/2−1/p)‖X_j‖₂ ≤ √n.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from cmrlab.model import inputs
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, conjugate, norm_inf_q, row_norms
from cmrlab.theory.claims import instances
from cmrlab.theory.claims.check import Case, Check, Wrong, assume, finite_matrix
from cmrlab.theory.claims.estimate import Estimate, score
from cmrlab.theory.claims.gaussian_model import noise_threshold
from cmrlab.theory.claims.inequality import ROUNDING, Inequality
from cmrlab.theory.claims.sampling import (
    LEVEL,
    clopper_pearson,
    frequency_at_most,
    probability_at_most,
)

C22 = Check(22, "(B.15)", "Lemma B.1: every ||W_k||^2 is near n")
C23 = Check(23, "(B.16)", "G0 lacks sigma, and X'W bounds it")
C24 = Check(24, "(B.19)–(B.22)", "||W'X_j||/sqrt(n) is 1-Lipschitz")
C25 = Check(25, "(B.23)", "it rarely exceeds its mean by much")
C26 = Check(26, "(B.24)–(B.26)", "its mean is at most m^(1-1/p)")
C27 = Check(27, "(B.17)", "Lemma B.2: X'W is rarely large")

Threshold: TypeAlias = Callable[[float, int, float], float]


def assume_normalised(
    X: Array, m: int, p: float, least_p: float = 2, scaled_by_m: bool = True
) -> None:
    inputs.as_count("m", m, least=1)
    assume("p ≥ 2", p >= least_p)
    longest = column_norms(X).max() * (m ** (1 / 2 - 1 / p) if scaled_by_m else 1)
    assume("m^(1/2−1/p)‖X_j‖₂ ≤ √n", longest <= math.sqrt(len(X)) * (1 + ROUNDING))


def length_tail_bound(n: int, m: int, c0: float, divisor: float = 8) -> float:
    """2m·exp(−nc₀²/8)."""
    return 2 * m * math.exp(-n * c0**2 / divisor)


def _at_least_once(probability: float, times: float) -> float:
    """1 − (1 − probability)^times, accurate for tiny probabilities too."""
    return -math.expm1(times * math.log1p(-probability)) if probability < 1 else 1.0


@C22.claim(
    lambda _: [(200, 3, 0.35), (200, 1, 0.2), (20, 1, 0.9), (2000, 13, 0.5)],
    Wrong("the exponent −nc₀²/2", divisor=2),
)
def noise_lengths(n: int, m: int, c0: float, *, divisor: float = 8) -> Inequality:
    """For 0 < c₀ < 1, some |‖W_k‖₂² − n| ≥ c₀n with probability at most 2m·exp(−nc₀²/8).

    The left side is exact, from the χ² distribution. Lemma B.1 is the case m = 1.
    """
    from scipy.special import chdtr, chdtrc

    n, m = inputs.as_count("n", n, least=1), inputs.as_count("m", m, least=1)
    assume("0 < c₀ < 1", 0 < c0 < 1)
    one_column = chdtr(n, (1 - c0) * n) + chdtrc(n, (1 + c0) * n)
    return probability_at_most(_at_least_once(one_column, m), length_tail_bound(n, m, c0, divisor))


def _noises(seed: int) -> Iterator[Case]:
    B0, W = np.ones((1, 2)), np.array([[3.0, 4.0], [4.0, 3.0]])
    yield (Estimate(X=np.array([1.0, 0.0]), B0=B0, W=W, Delta=B0, lam=1, c=2),)
    yield from ((e,) for e in instances.random_estimates(18, seed))


@C23.claim(_noises)
def score_free_of_sigma(e: Estimate) -> Inequality:
    """If no Z_k is 0, then G⁰ is the same for Z = W·diag(σ) as for W."""
    e.assume_noise()
    return Inequality(e.G0, "=", score(e.X, e.W), ROUNDING * column_norms(e.X).max())


@C23.claim(
    _noises,
    Wrong("‖W_k‖₂ outside the power q, as printed", outside=True),
    Wrong("‖WᵀX‖∞,q, as printed", transposed=True),
)
def score_bound(e: Estimate, *, outside: bool = False, transposed: bool = False) -> Inequality:
    """If no W_k is 0, then ‖G⁰‖∞,q ≤ ‖XᵀW‖∞,q / min_k ‖W_k‖₂."""
    e.assume_noise()
    q, lengths, XtW = conjugate(e.p), column_norms(e.W), e.X.T @ e.W
    G0 = XtW / lengths ** (1 / q) if outside else e.G0
    bound = norm_inf_q(XtW.T if transposed else XtW, q) / lengths.min()
    return Inequality(norm_inf_q(G0, q), "≤", float(bound))


def _column(name: str, x: ArrayLike) -> Array:
    column = finite_matrix(name, x)
    return inputs.as_shaped(name, column, (len(column), 1), "one column of X")


def _noise_pairs(seed: int) -> Iterator[Case]:
    rng, n, m = np.random.default_rng(seed), 9, 4
    for p in 2, 3, math.inf:
        for x in np.ones(n) / m ** (1 / 2 - 1 / p), np.ones(n):  # tight, and the usual scaling
            yield x, np.outer(x, np.ones(m)), np.zeros((n, m)), p
            yield x, *rng.normal(size=(2, n, m)), p


@C24.claim(_noise_pairs, Wrong("‖X_j‖₂ = √n suffices for every p", scaled_by_m=False))
def correlation_lipschitz(
    x: ArrayLike, W: ArrayLike, W_tilde: ArrayLike, p: float, *, scaled_by_m: bool = True
) -> Inequality:
    """For a normalised column x, |‖Wᵀx‖_q − ‖W̃ᵀx‖_q|/√n ≤ ‖W − W̃‖_F."""
    x, m = _column("x", x), finite_matrix("W", W).shape[1]
    W = inputs.as_shaped("W", W, (len(x), m), "one row per sample")
    W_tilde = inputs.as_shaped("W_tilde", W_tilde, (len(x), m), "like W")
    assume_normalised(x, m, p, scaled_by_m=scaled_by_m)
    one, other = (norm_inf_q(x.T @ A, conjugate(p)) / math.sqrt(len(x)) for A in (W, W_tilde))
    return Inequality(abs(one - other), "≤", float(norm(W - W_tilde)), ROUNDING * one)


def sample_correlations(
    X: ArrayLike, m: int, p: float, trials: int, seed: int | np.random.Generator = 0
) -> Array:
    """‖XᵀW‖∞,q/√n for independent standard Gaussian W with m columns."""
    X, rng, q = finite_matrix("X", X), np.random.default_rng(seed), conjugate(inputs.as_exponent(p))
    m, trials = inputs.as_count("m", m, least=1), inputs.as_count("trials", trials, least=1)
    # With X = QR, XᵀW = Rᵀ(QᵀW), and QᵀW is standard Gaussian too. So n costs nothing.
    R = np.linalg.qr(X).R / math.sqrt(len(X))
    (rank, d), samples = R.shape, []
    batch = max(1, 1_000_000 // (d * m))
    for done in range(0, trials, batch):
        XtW = R.T @ rng.standard_normal((rank, min(batch, trials - done) * m))
        samples.append(row_norms(XtW.reshape(-1, m), q).reshape(d, -1).max(axis=0))
    return np.concatenate(samples)


def _mean(x: Array, m: int, p: float, trials: int, rng: np.random.Generator) -> tuple[float, float]:
    """E‖Wᵀx‖_q/√n = (‖x‖₂/√n)·E‖ω‖_q, and the margin of error, which is 0 for q = 1 or 2."""
    q, scale = conjugate(p), float(norm(x)) / math.sqrt(len(x))
    if q == 1:
        return scale * m * math.sqrt(2 / math.pi), 0.0
    if q == 2:
        return scale * math.sqrt(2) * math.exp(math.lgamma((m + 1) / 2) - math.lgamma(m / 2)), 0.0
    # The average of T draws of an L-Lipschitz function of W is itself L/√T-Lipschitz.
    mean, L = sample_correlations(x, m, p, trials, rng).mean(), scale * max(1, m ** (1 / q - 1 / 2))
    return float(mean), L * math.sqrt(2 * math.log(1 / LEVEL) / trials)


def _deviations(seed: int) -> Iterator[Case]:
    for m, p, xi in (1, 2, 2.0), (4, 3, 1.5), (4, math.inf, 2.0):
        yield np.ones(9) / m ** (1 / 2 - 1 / p), m, p, xi, 100_000, seed


@C25.claim(_deviations, Wrong("2·exp(−2ξ²)", decay=2))
def correlation_deviation(
    x: ArrayLike,
    m: int,
    p: float,
    xi: float,
    trials: int = 100_000,
    seed: int = 0,
    *,
    decay: float = 1 / 2,
) -> Inequality:
    """For a normalised x and ξ > 0, P(‖Wᵀx‖_q/√n ≥ its mean + ξ) ≤ 2·exp(−ξ²/2)."""
    x, rng = _column("x", x), np.random.default_rng(seed)
    assume_normalised(x, m, p)
    assume("ξ > 0", xi > 0)
    mean, margin = _mean(x, m, p, trials, rng)
    excess = sample_correlations(x, m, p, trials, rng) - mean
    surely, likely, possibly = (int((excess >= xi + e).sum()) for e in (margin, 0, -margin))
    limits = clopper_pearson(surely, trials)[0], clopper_pearson(possibly, trials)[1]
    return probability_at_most(likely / trials, 2 * math.exp(-decay * xi**2), limits)


def _means(seed: int) -> Iterator[Case]:
    for m, p in (50, 2), (4, 3), (4, math.inf):
        yield np.ones(9) / m ** (1 / 2 - 1 / p), m, p, 10_000, seed
    yield np.ones(9), 100, 1, 10_000, seed


@C26.claim(_means, Wrong("p = 1 allowed", least_p=1))
def correlation_mean(
    x: ArrayLike, m: int, p: float, trials: int = 10_000, seed: int = 0, *, least_p: float = 2
) -> Inequality:
    """For a normalised x, E‖Wᵀx‖_q/√n ≤ m^(1−1/p). The left side is exact for p = 2 and p = ∞."""
    x = _column("x", x)
    assume_normalised(x, m, p, least_p)
    mean, margin = _mean(x, m, p, trials, np.random.default_rng(seed))
    limits = (mean - margin, mean + margin) if margin else None
    return Inequality(mean, "≤", m ** (1 - 1 / p), limits=limits)


def _designs(seed: int) -> Iterator[Case]:
    yield 10 * np.eye(100), 1, 2, 20_000, seed
    X = np.random.default_rng(seed).normal(size=(16, 30))
    for m, p in (3, 2), (4, math.inf):
        yield 4 * X / column_norms(X) / m ** (1 / 2 - 1 / p), m, p, 2000, seed


@C27.claim(_designs, Wrong("no √(log d)", threshold=lambda d, m, p: noise_threshold(1, m, p)))
def largest_correlation(
    X: ArrayLike,
    m: int,
    p: float,
    trials: int = 20_000,
    seed: int = 0,
    *,
    threshold: Threshold = noise_threshold,
) -> Inequality:
    """Lemma B.2: for a normalised X, P(‖XᵀW‖∞,q/√n > 2(m^(1−1/p) + √(log d))) ≤ 2/d."""
    X = finite_matrix("X", X)
    assume_normalised(X, m, p)
    d = X.shape[1]
    exceeded = int((sample_correlations(X, m, p, trials, seed) > threshold(d, m, p)).sum())
    return frequency_at_most(exceeded, trials, 2 / d)


@C27.claim(lambda _: [(3,), (100,), (10**12,)], Wrong("2/d², as printed", power=2))
def largest_correlation_exactly(d: int, *, power: int = 1) -> Inequality:
    """Lemma B.2 for m = 1 and XᵀX = nI, where XᵀW/√n is d independent standard Gaussians."""
    one_feature = math.erfc(noise_threshold(inputs.as_count("d", d, least=1), 1, 2) / math.sqrt(2))
    return probability_at_most(_at_least_once(one_feature, d), 2 / d**power)
