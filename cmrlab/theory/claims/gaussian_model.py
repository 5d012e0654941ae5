"""The setting of Theorem 3.2: a fixed design and truth, Gaussian noise, and the prescribed λ."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, conjugate, norm_inf_q
from cmrlab.model.problem import Problem
from cmrlab.solvers.solve import solve_quietly
from cmrlab.theory.claims.check import assume, finite_matrix
from cmrlab.theory.claims.estimate import Estimate, noise_levels


def noise_threshold(d: float, m: int, p: float) -> float:
    """2(m^(1−1/p) + √(log d)), below which Lemma B.2 keeps ‖XᵀW‖∞,q/√n."""
    return 2 * (m ** (1 - 1 / p) + math.sqrt(math.log(d)))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class GaussianModel:
    """Y = XB⁰ + W·diag(σ) with W standard Gaussian, and the theorem's constants c, c₀ and δ."""

    X: Array
    B0: Array
    c: float
    sigma: Array | float = 1.0
    p: float = 2
    c0: float = 0.5
    delta: float = 0.5

    def __post_init__(self) -> None:
        X, B0 = finite_matrix("X", self.X), finite_matrix("B0", self.B0)
        vars(self).update(
            X=X,
            B0=inputs.as_shaped("B0", B0, (X.shape[1], B0.shape[1]), "one row per feature"),
            c=inputs.as_positive("c", self.c),
            sigma=noise_levels(self.sigma, B0.shape[1]),
            p=inputs.as_exponent(self.p),
        )
        for name in "c0", "delta":
            if inputs.as_positive(name, getattr(self, name)) >= 1:
                raise ValueError(f"{name} must be below 1, got {getattr(self, name)}.")

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """n, d, m and s."""
        return len(self.X), len(self.B0), self.B0.shape[1], int(self.B0.any(axis=1).sum())

    @property
    def lam(self) -> float:
        """2c(m^(1−1/p) + √(log d))/√(1 − c₀). It does not depend on σ."""
        _, d, m, _ = self.sizes
        return self.c * noise_threshold(d, m, self.p) / math.sqrt(1 - self.c0)

    @cached_property
    def kappa(self) -> float:
        """A proved lower bound on the least ‖XΔ‖_F/(√n‖Δ‖_F) in the cone; 0 if there is none.

        The least value itself is out of reach, and sampling the cone errs on the unsafe side. So
        κ² is the smallest eigenvalue of XᵀX/n or, if larger, a + ν − ν·s·m^(1−2/p)(2c/(c−1))²,
        where a is its least diagonal entry and ν the largest size of any other.
        """
        n, d, m, s = self.sizes
        gram = self.X.T @ self.X / n
        square = np.linalg.eigvalsh(gram)[0] if n >= d else 0.0
        if self.p >= 2 and self.c > 1:
            a, nu = gram.diagonal().min(), np.abs(np.triu(gram, 1)).max()
            spread = s * m ** (1 - 2 / self.p) * (2 * self.c / (self.c - 1)) ** 2
            square = max(square, a + nu - nu * spread)
        return math.sqrt(max(square, 0))

    def draw(self, seed: int | np.random.Generator = 0) -> Estimate:
        """Draw the noise and solve: the estimate is B̂."""
        n, _, m, _ = self.sizes
        W = np.random.default_rng(seed).standard_normal((n, m))
        problem = Problem(self.X, self.X @ self.B0 + W * self.sigma, self.lam, self.p)
        solution = solve_quietly(problem)
        assume("an accurate B̂", solution.converged)
        Delta, sigma = solution.B - self.B0, self.sigma
        return Estimate(
            X=self.X, B0=self.B0, W=W, Delta=Delta, lam=self.lam, c=self.c, p=self.p, sigma=sigma
        )

    def is_concentrated(self, W: Array) -> bool:
        """Whether this noise lies in the events of both (B.15) and Lemma B.2."""
        n, d, m, _ = self.sizes
        largest = norm_inf_q(self.X.T @ W, conjugate(self.p)) / math.sqrt(n)
        lengths_near_n = np.all(np.abs(column_norms(W) ** 2 - n) <= self.c0 * n)
        return bool(lengths_near_n and largest <= noise_threshold(d, m, self.p))

    def __repr__(self) -> str:
        sizes = "n={}, d={}, m={}, s={}".format(*self.sizes)
        return f"GaussianModel({sizes}, lam={self.lam:.6g}, c={self.c:g}, p={self.p:g})"


@dataclass(frozen=True, eq=False)
class Repetitions:
    """Independent draws from a model, solved once and only when a claim needs them."""

    model: GaussianModel
    trials: int = 40
    seed: int = 0

    def __post_init__(self) -> None:
        inputs.as_count("trials", self.trials, least=1)

    @property
    def errors(self) -> Array:
        """‖B̂ − B⁰‖_F/√m in each draw."""
        return self._outcomes[:, 0] / math.sqrt(self.model.B0.shape[1])

    @property
    def errors_given_concentration(self) -> Array:
        return self.errors[self._outcomes[:, 1] == 1]

    @cached_property
    def _outcomes(self) -> Array:
        draws = map(self.model.draw, np.random.default_rng(self.seed).spawn(self.trials))
        return np.array([(e.error, self.model.is_concentrated(e.W)) for e in draws])
