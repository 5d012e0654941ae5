"""Single solves in the regimes that are hard for coordinate descent."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse
from timing import Timed, note

import cmrlab

LIMIT = 120.0  # seconds for one solve
N_ILL_CONDITIONED = 500


class Regime(NamedTuple):
    kind: str
    shape: tuple[int, int, int]
    fraction: float
    p: float
    apart: float = 0  # how far each odd column is from the one before it

    def problem(self, seed: int = 0, stretch: float = 1) -> cmrlab.Problem:
        """Twenty features matter, and the noise is standard."""
        rng, (n, d, m) = np.random.default_rng(seed), (round(stretch * x) for x in self.shape)
        X = word_counts(rng, n, d) if self.kind == WORDS else rng.normal(size=(n, d))
        if self.apart:
            make_near_duplicates(X, self.apart)
        Y = X[:, rng.choice(d, 20, replace=False)] @ rng.normal(size=(20, m))
        return at_fraction(X, Y + rng.normal(size=(n, m)), self.fraction, self.p)

    def __str__(self) -> str:
        shape = "×".join(f"{size:,}" for size in self.shape)
        kind = f"near-duplicates {self.apart:g} apart" if self.apart else self.kind
        return f"{kind}, {shape}, p = {self.p:g}, at {self.fraction:g}".replace("inf", "∞")


WORDS = "sparse word counts"
GROUPS = {
    "near-duplicate features": [
        Regime("Gaussian", (300, 1000, 10), fraction, 2, apart)
        for fraction, apart in ((0.01, 1e-4), (0.01, 1e-2), (0.1, 1e-4))
    ],
    "exact fits, p = 1": [
        Regime("Gaussian", (200, 800, 13), 0.01, 1),
        Regime("Gaussian", (200, 20_000, 10), 0.1, 1),
        Regime("Gaussian", (60, 2000, 500), 0.1, 1),
    ],
    "exact fits, p = ∞": [
        Regime("Gaussian", (200, 800, 13), 0.01, math.inf),
        Regime("Gaussian", (200, 20_000, 10), 0.1, math.inf),
    ],
    WORDS: [
        Regime(WORDS, (2000, 20_000, 5), 0.001, 2),
        Regime(WORDS, (2000, 20_000, 5), 0.01, 1.5),
    ],
}
SLOW = {
    "500 responses, p = ∞": Regime("Gaussian", (60, 2000, 500), 0.1, math.inf),
    "a square X of side 3,200": Regime("Gaussian", (3200, 3200, 10), 0.01, 2),
}


def word_counts(rng: np.random.Generator, n: int, d: int) -> sparse.csc_array:
    """Thirty words in each document, by Zipf's law."""
    frequencies = 1 / np.arange(1, d + 1)
    words = rng.choice(d, (n, 30), p=frequencies / frequencies.sum())
    return sparse.csc_array((np.ones(words.size), (np.arange(n).repeat(30), words.ravel())), (n, d))


def make_near_duplicates(X: np.ndarray, apart: float) -> None:
    X[:, 1::2] *= apart
    X[:, 1::2] += X[:, :-1:2]


def at_fraction(X: object, Y: np.ndarray, fraction: float, p: float) -> cmrlab.Problem:
    return cmrlab.Problem(X, Y, fraction * cmrlab.lambda_max(X, Y, p), p)


def ill_conditioned(seed: int) -> cmrlab.Problem:
    """Up to 100×300×8, with X and Y each degenerate in one way, and lam ≥ 0.001·lambda_max."""
    rng = np.random.default_rng(seed)
    n, d, m = (rng.choice(sizes) for sizes in ([60, 100], [160, 300], [2, 4, 8]))
    X = rng.normal(size=(n, d))
    match rng.integers(5):
        case 0:  # autoregressive features, with a correlation of 0.99 between neighbours
            lags = abs(np.subtract.outer(np.arange(d), np.arange(d)))
            X = X @ np.linalg.cholesky(0.99**lags).T
        case 1:
            make_near_duplicates(X, 10 ** rng.uniform(-7, -2))
        case 2:  # categories of ten levels
            X = 1.0 * (rng.integers(10, size=(n, d // 10, 1)) == np.arange(10)).reshape(n, d)
        case 3:
            X *= 10 ** rng.uniform(-3, 3, d)
    Y = X[:, rng.choice(d, 20, replace=False)] @ rng.normal(size=(20, m)) + rng.normal(size=(n, m))
    match rng.integers(5):
        case 0:
            Y[:, 0] = X[:, 0] + X[:, 1]
        case 1:
            Y *= 10 ** rng.uniform(-5, 5, m)
        case 2:
            Y[:, 1] = Y[:, 0]
        case 3:
            Y = np.sign(Y)
    p = rng.choice([1, 2, math.inf] * 2 + [1.01, 1.5, 3, 100])
    return at_fraction(X, Y, rng.choice([0.3, 0.03, 0.001]), p)


def solved(problem: cmrlab.Problem, solver: str = "auto", limit: float = LIMIT) -> Timed:
    """Time one solve. The result is the duality gap that it reached."""
    began = perf_counter()
    gap = cmrlab.solve(problem, solver, max_time=limit).gap
    run = Timed(perf_counter() - began, gap)
    if run.seconds > 0.5:
        note(problem, solver, run, gap)
    return run


@contextmanager
def deadline_checks() -> Iterator[list[float]]:
    """The times at which solvers check `max_time`, with the start and the end of the block."""
    times = [perf_counter()]

    def record() -> float:
        times.append(perf_counter())
        return times[-1]

    with mock.patch("cmrlab.solvers.goal.perf_counter", record):
        yield times
    record()


def load_kernels() -> None:
    for group in "near-duplicate features", "exact fits, p = 1", WORDS:
        cmrlab.solve(GROUPS[group][0].problem(stretch=0.5))
