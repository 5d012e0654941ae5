"""Named inputs on which a claim is tight, or on which a wrong variant of it breaks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice, product

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.norms import conjugate, norm_inf_q
from cmrlab.model.problem import Problem
from cmrlab.theory.claims.estimate import Estimate, score
from cmrlab.theory.claims.gaussian_model import GaussianModel


def slow_for_apg() -> Problem:
    """One response nearly attains the rate (A.5), while the other adds bias."""
    return Problem(np.diag([1, 0.5056]), np.diag([1 / 8, 0.5056 * 354]), lam=0.5)


def exact_fit(m: int = 3) -> Problem:
    """X = Y = I and λ = 1/2. The residual vanishes, and the bias is mμ/4 for μ ≤ 2."""
    return Problem(np.eye(m), np.eye(m), lam=0.5)


def unit_residual() -> Problem:
    """One feature and one response. The residual at B̂ has norm 1, so the bias starts at μ = 1."""
    return Problem([[1], [0]], [10, 0.8], lam=0.6)


def orthogonal_design(n: int, c: float) -> GaussianModel:
    """XᵀX = nI with d = 10, so κ = 1. One row of B⁰ is (100, 100); σ = 1."""
    if inputs.as_count("n", n, least=10) % 10:
        raise ValueError(f"n must be a multiple of 10, got {n}.")
    B0 = np.zeros((10, 2))
    B0[0] = 100
    return GaussianModel(X=np.tile(math.sqrt(10) * np.eye(10), (n // 10, 1)), B0=B0, c=c)


def in_other_units(e: Estimate, factor: float) -> Estimate:
    """The same estimate with X and λ multiplied by the factor, and so κ too."""
    return replace(e, X=e.X * factor, lam=e.lam * factor, B0=e.B0 / factor, Delta=e.Delta / factor)


def edge_of_the_cone(c: float) -> Estimate:
    """One sample and two opposite features. H, (B.3) and Lemma 3.1 all hold with equality."""
    if not c > 1:
        raise ValueError(f"c must be above 1, got {c}.")
    Delta = np.array([-1, (c + 1) / (c - 1)]) * min(0.01, (c - 1) / (4 * c))
    X, B0 = np.array([[-1.0, 1.0]]), np.array([1.0, 0.0])
    return Estimate(X=X, B0=B0, W=np.ones(1), Delta=Delta, lam=c, c=c)


def half_the_noise() -> Estimate:
    """X = Z = B⁰ = 1 and Δ = 1/2. The loss is linear along Δ, so (B.4) is an equality."""
    one = np.ones(1)
    return Estimate(X=one, B0=one, W=one, Delta=one / 2, lam=2, c=2)


def random_estimates(count: int = 90, seed: int = 0) -> Iterator[Estimate]:
    """Estimates that meet H with λ = c‖G⁰‖∞,q, over many n, c and p.

    Δ shrinks the two rows of B⁰ and adds noise, and is halved until the estimate beats the truth.
    """
    rng, sigma = np.random.default_rng(seed), np.array([0.2, 1, 5])

    def attempts() -> Iterator[Estimate]:
        settings = list(product([1.2, 1.5, 2, 3, 10], [2, 3, math.inf], [50, 400, 3000]))
        for c, p, n in cycle(settings[i] for i in rng.permutation(len(settings))):
            X, W, B0 = rng.normal(size=(n, 6)), rng.normal(size=(n, 3)), np.zeros((6, 3))
            B0[:2] = rng.choice([-10, 10], size=(2, 3))
            jitter = 10 ** rng.uniform(-2, 0.5) * rng.normal(size=B0.shape)
            Delta = jitter - rng.random((6, 1)) * B0
            lam = c * norm_inf_q(score(X, W), conjugate(p))
            e = Estimate(X=X, B0=B0, W=W, Delta=Delta, lam=lam, c=c, p=p, sigma=sigma)
            while not e.beats_truth and e.error >= 1e-6:
                e = replace(e, Delta=e.Delta / 2)
            if e.error >= 1e-6:
                yield e

    return islice(attempts(), inputs.as_count("count", count))
