"""Hypothesis strategies that draw the hard cases on purpose. Our own tests use them."""

import math
from collections.abc import Collection

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cmrlab.model import inputs
from cmrlab.model.inputs import Array
from cmrlab.model.planted import Planted, planted
from cmrlab.model.problem import Problem

KINDS = (
    "wide",  # d > n
    "square",  # d = m, where a transposed matrix goes unnoticed
    "one_response",
    "collinear",  # all features nearly equal
    "uneven_features",  # up to 1e4 apart in scale
    "zero_column",
    "duplicate_column",
    "exact_fit",  # Y = XB, so residuals vanish at small lam
    "tiny_noise",
    "uneven_responses",  # up to 1e4 apart in scale
    "zero_response",
    "scaled",  # X and Y each times 1e-8 to 1e8
)


def exponents() -> st.SearchStrategy[float]:
    """p: the three with closed forms, and values in between."""
    return st.sampled_from([2.0, 1.0, math.inf]) | st.sampled_from([1.5, 3.0, 1.01, math.pi, 100.0])


def fractions() -> st.SearchStrategy[float]:
    """lam/lambda_max: from 1e-3, the least at which convergence is promised, to just above 1."""
    return st.sampled_from([0.5, 0.1, 0.9, 0.25, 0.03, 0.01, 0.001, 0.999, 1.25])


def seeds() -> st.SearchStrategy[int]:
    """Built from small parts: hypothesis would mix the caller's own constants into large ones."""
    return st.tuples(*[st.integers(0, 99)] * 3).map(lambda x: x[0] + 100 * x[1] + 10_000 * x[2])


def matrices(rows: int, columns: int) -> st.SearchStrategy[Array]:
    """Small integers, which tie, cancel and shrink well, or Gaussians, which do none of that."""
    small = arrays(float, (rows, columns), elements=st.integers(-3, 3), fill=st.nothing())
    return small | seeds().map(
        lambda seed: np.random.default_rng(seed).normal(size=(rows, columns))
    )


@st.composite
def problems(
    draw: st.DrawFn,
    kinds: Collection[str] | None = None,
    p: st.SearchStrategy[float] | None = None,
    fraction: st.SearchStrategy[float] | None = None,
    max_n: int = 8,
    max_d: int = 10,
    max_m: int = 4,
) -> Problem:
    """Small problems that have all of `kinds`, as far as sizes allow. None draws up to three."""
    if kinds is None:
        kinds = draw(st.lists(st.sampled_from(KINDS), max_size=3))
    for kind in kinds:
        inputs.require_choice("each of kinds", kind, KINDS)
    n, d, m = (draw(st.integers(1, most)) for most in (max_n, max_d, max_m))
    if "duplicate_column" in kinds or "zero_column" in kinds:
        d = min(d + 1, max_d)
    if "wide" in kinds:
        d = min(max(d, n + 1), max_d)
        n = max(min(n, d - 1), 1)
    if "square" in kinds:
        d = m = min(max(m, 2), max_d, max_m)
    if "one_response" in kinds:
        m = 1

    X, Y = draw(matrices(n, d)), draw(matrices(n, m))
    if "collinear" in kinds:
        X = draw(matrices(n, 1)) + X / draw(st.sampled_from([10, 100, 1000]))
    if "uneven_features" in kinds:
        X = X * _powers_of_ten(draw, d, 2)
    if "duplicate_column" in kinds:
        X[:, -1] = X[:, 0]
    if "zero_column" in kinds:
        X[:, draw(st.integers(0, d - 1))] = 0
    if "exact_fit" in kinds or "tiny_noise" in kinds:
        B = draw(matrices(d, m))
        B[draw(st.integers(1, d)) :] = 0
        Y = X @ B + Y * (draw(st.sampled_from([1e-3, 1e-6])) if "tiny_noise" in kinds else 0)
    if "uneven_responses" in kinds:
        Y = Y * _powers_of_ten(draw, m, 2)
    if "zero_response" in kinds:
        Y[:, draw(st.integers(0, m - 1))] = 0
    if "scaled" in kinds:
        X, Y = X * _powers_of_ten(draw, 1, 8), Y * _powers_of_ten(draw, 1, 8)

    problem = Problem(X, Y, 1.0, draw(exponents() if p is None else p))
    # Where Y is orthogonal to X, lambda_max is 0 or rounding, and B = 0 for every real lam.
    largest = problem.design.column_norms.max()
    unit = problem.lambda_max if problem.lambda_max > 1e-12 * largest else largest or 1.0
    return problem.with_lam(unit * draw(fractions() if fraction is None else fraction))


@st.composite
def planted_problems(
    draw: st.DrawFn,
    p: st.SearchStrategy[float] | None = None,
    max_n: int = 30,
    max_d: int = 40,
    max_m: int = 5,
) -> Planted:
    """Problems with a known optimum: `.problem`, `.B`, `.U` and `.objective`."""
    n, d, m = (draw(st.integers(1, most)) for most in (max_n, max_d, max_m))
    return planted(
        n,
        d,
        m,
        draw(exponents() if p is None else p),
        n_active=draw(st.integers(1, min(d, n + 2))),
        condition=draw(st.sampled_from([1, 3, 10, 100])),
        n_vanishing=draw(st.sampled_from([0, 1, m])),
        closeness=draw(st.sampled_from([0.5, 0.9, 0.999])),
        lam=draw(st.sampled_from([1, 0.3, 3])),
        seed=draw(seeds()),
    )


def _powers_of_ten(draw: st.DrawFn, count: int, largest: int) -> Array:
    return 10.0 ** np.array([draw(st.integers(-largest, largest)) for _ in range(count)])
