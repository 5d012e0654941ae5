"""What a solver claims to handle. It is never given anything else."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array, Mask
from cmrlab.model.kkt import start_thresholds
from cmrlab.model.labels import Axis
from cmrlab.model.model import exponent_of
from cmrlab.model.norms import column_norms
from cmrlab.model.problem import Problem
from cmrlab.model.terms.built_in import BuiltIn
from cmrlab.model.terms.term import Term
from cmrlab.solvers.lambda_max import lambda_max_of
from cmrlab.verification.instances import hard_cases
from cmrlab.verification.instances.hard_cases import Shape
from cmrlab.verification.verify.intercept import with_intercept
from cmrlab.verification.verify.optimum import optimum

MIN_FRACTION = 2e-3  # the least lam/lambda_max that a solver is given
VANISHING = 0.02  # a residual below this share of its response counts as an exact fit
USUAL_LIMITS = 30, 40, 5
MAX_SETTING_LENGTH = 1000  # the largest d or m that a term's weights or labels may fix


class Sizes(NamedTuple):
    n: int
    d: int
    m: int

    @classmethod
    def of(cls, problem: Problem) -> "Sizes":
        return cls(problem.n, problem.d, problem.m)


@dataclass(frozen=True)
class Domain:
    """One model, on data of some sizes."""

    loss: Term
    penalty: Term
    least: Sizes
    most: Sizes
    intercept: bool = False
    exact_fits: bool = True

    @property
    def p(self) -> float:
        return exponent_of(self.penalty)

    @property
    def is_cmr(self) -> bool:
        return not self.intercept and self.problem(*_ones(self.least), 1.0).model.is_cmr

    def problem(self, X: Any, Y: Any, lam: float) -> Problem:
        """The problem as the solver is given it."""
        return Problem(X, Y, lam, loss=self.loss, penalty=self.penalty)

    def judged(self, problem: Problem) -> Problem:
        """The problem on which its answer is judged, which has any intercept as a free column."""
        return with_intercept(problem) if self.intercept else problem

    def admits(self, problem: Problem) -> bool:
        if self.nearest_sizes(Sizes.of(problem)) != Sizes.of(problem):
            return False
        judged = self.judged(problem)
        if self.intercept and problem.Y.any() and judged.start.is_fitted.all():
            return False  # the minimum is 0 but for rounding, so no relative error exists
        if problem.lam < 0.99 * MIN_FRACTION * _lambda_max(judged):
            return False
        return self.exact_fits or not vanishing(judged, optimum(judged, tol=1e-6).B).any()

    def nearest_sizes(self, shape: Shape) -> Sizes:
        """The nearest sizes. If d has to grow, n grows with it, so that tall stays tall."""
        n, d, m = shape
        n = n * max(self.least.d, d) // d
        return Sizes(*np.clip((n, d, m), self.least, self.most).tolist())

    def at_fraction(self, X: Array, Y: Array, fraction: float) -> Problem:
        """The problem on these data, with lam = fraction·lambda_max."""
        problem = self.problem(X, Y, 1.0)
        return hard_cases.at_fraction(problem, fraction, _lambda_max(self.judged(problem)))

    def like(self, problem: Problem, X: Array, Y: Array) -> Problem:
        """The problem on other data, at the same fraction of their lambda_max."""
        return self.at_fraction(X, Y, problem.lam / self.at_fraction(problem.X, problem.Y, 1).lam)

    def generic(
        self, shape: Shape, fraction: float, noise: float = 1, shared: float = 0
    ) -> Problem:
        """Gaussian data of about this shape. `shared` weighs a part common to all features."""
        n, d, m = sizes = self.nearest_sizes(shape)
        rng = np.random.default_rng([*sizes, round(1000 * fraction)])
        X = rng.normal(size=(n, d))
        Y = X @ (rng.normal(size=(d, m)) * np.geomspace(1, 0.3, d)[:, None])
        Y += noise * rng.normal(size=(n, m)) * np.geomspace(2, 0.5, m)
        return self.at_fraction((X + shared * rng.normal(size=(n, 1))) / (1 + shared), Y, fraction)


def vanishing(problem: Problem, B: Array) -> Mask:
    """For each response, whether it is fitted exactly, or nearly."""
    return column_norms(problem.residual(B)) <= VANISHING * column_norms(problem.Y)


def sizes_for(
    loss: Term, penalty: Term, min_n: int, max_n: int | None, max_d: int | None, max_m: int | None
) -> tuple[Sizes, Sizes]:
    """The least and the largest sizes. Weights or labels fix d, and a list of sigmas fixes m."""
    ds = _fitting("max_d", max_d, USUAL_LIMITS[1], lambda d: _require(penalty, "features", d))
    ms = _fitting("max_m", max_m, USUAL_LIMITS[2], lambda m: _require(loss, "responses", m))
    if max_n is None:
        max_n = max(USUAL_LIMITS[0], 2 * min_n, 2 * ds[0])
    if inputs.as_count("max_n", max_n, least=1) < min_n:
        raise ValueError(f"max_n is {max_n}, but the least n is {min_n}.")
    return Sizes(min_n, ds[0], ms[0]), Sizes(max_n, ds[-1], ms[-1])


def _require(term: Term, axis: Axis, size: int) -> None:
    if isinstance(term, BuiltIn):
        term.along(axis, size, None)


def _fitting(name: str, limit: int | None, usual: int, require: Callable[[int], None]) -> list[int]:
    fitting: list[int] = []
    largest = inputs.as_count(name, MAX_SETTING_LENGTH if limit is None else limit, 1)
    for size in range(1, 1 + largest):
        if limit is None and fitting and size > usual:
            break
        with suppress(ValueError):
            require(size)
            fitting.append(size)
    if not fitting:
        raise ValueError(f"The model's settings are for a larger problem than {name} allows.")
    return fitting


def _lambda_max(problem: Problem) -> float:
    """lambda_max, or 0 if there is none, as for a ridge penalty."""
    has_none = start_thresholds(problem).max() == math.inf
    return 0.0 if has_none else lambda_max_of(problem)


def _ones(sizes: Sizes) -> tuple[Array, Array]:
    return np.ones((sizes.n, sizes.d)), np.ones((sizes.n, sizes.m))
