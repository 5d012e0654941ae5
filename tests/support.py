"""Inputs with known answers, and a recheck of certificates that shares no code with cmrlab."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

import cmrlab
from cmrlab import strategies

# With lam = 0.6: B = (7, 0), F = 9.2 and U = (0.6, 0.48, 0.64).
BASE_X = np.array([[1.0, 0], [0, 1], [0, 0]])
BASE_Y = np.array([10, 2.4, 3.2])

may_not_converge = pytest.mark.filterwarnings("ignore::cmrlab.ConvergenceWarning")


def examples(share):
    """For a property whose examples are costly: this share of those that the profile asks for."""
    return settings(max_examples=round(share * settings().max_examples))


def base_problem():
    return cmrlab.Problem(BASE_X, BASE_Y, 0.6)


def gaussian_problem(n=20, d=8, m=3, fraction=0.3, p=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    Y = X[:, :2] @ rng.normal(size=(2, m)) + rng.normal(size=(n, m))
    return cmrlab.Problem(X, Y, fraction * cmrlab.lambda_max(X, Y, p), p)


@st.composite
def well_conditioned(draw, noisy, scaled=False):
    """X has singular values in [1, 3] and lam ≥ 0.1·lambda_max.

    If `noisy`, X is tall and each response has a part of norm 1 that X cannot reach, so that no
    residual vanishes. Otherwise X has any shape, and Y may be an exact fit.
    """
    rng = np.random.default_rng(draw(strategies.seeds()))
    d, m = draw(st.integers(1, 5)), draw(st.integers(1, 3))
    n = draw(st.integers(d + 1 if noisy else 1, 8))
    rank = min(n, d)
    P, Q = (np.linalg.qr(rng.normal(size=(size, size)))[0] for size in (n, d))
    X = P[:, :rank] * rng.uniform(1, 3, rank) @ Q[:rank]
    Y = X @ rng.normal(size=(d, m))
    if noisy or draw(st.booleans()):
        Y += P[:, -1:]
    if scaled:
        X, Y = (A * 10.0 ** draw(st.integers(-8, 8)) for A in (X, Y))
    p = draw(strategies.exponents())
    return cmrlab.Problem(X, Y, draw(st.floats(0.1, 0.99)) * cmrlab.lambda_max(X, Y, p), p)


def iterates(solver, problem, start, steps):
    """B and U after each step. A solver yields them as a pair, or in a Certificate."""
    states = islice(solver.iterate(problem, start), steps)
    pairs = [(s.B, s.U) if isinstance(s, cmrlab.Certificate) else s for s in states]
    assert len(pairs) == steps
    return pairs


def norms_of_rows(A, p):
    return np.array([top * np.linalg.norm(a / top, p) if (top := abs(a).max()) else 0 for a in A])


def smoothed_loss(problem, B, mu):
    r = np.linalg.norm(problem.Y - problem.X @ B, axis=0)
    return (r - mu / 2 + np.maximum(mu - r, 0) ** 2 / (2 * mu)).sum()


def smoothed_objective(problem, B, mu):
    return smoothed_loss(problem, B, mu) + problem.lam * norms_of_rows(B, problem.p).sum()


def assert_converged_when_due(problem, s, tol):
    """A run converges only within tol, and it must once its gap is too small to hide a response."""
    assert s.converged <= (s.gap <= tol)
    R = problem.start.residual
    parts = [problem.loss(R * (np.arange(problem.m) == k)) for k in range(problem.m)]
    if s.objective - s.lower_bound <= 1e-3 * min(filter(None, parts), default=np.inf):
        assert s.converged == (s.gap <= tol)


def assert_true_certificate(problem, s):
    """U is feasible, and the figures that were reported are those of B and U."""
    X, Y, lam, p = problem.X, problem.Y, problem.lam, problem.p
    q = np.inf if p == 1 else 1 if p == np.inf else p / (p - 1)
    objective = np.linalg.norm(Y - X @ s.B, axis=0).sum() + lam * norms_of_rows(s.B, p).sum()
    assert np.linalg.norm(s.U, axis=0).max() <= 1 + 1e-12
    assert (norms_of_rows(X.T @ s.U, q) <= lam + 1e-12 * (lam + np.linalg.norm(X, axis=0))).all()
    # The objective includes the rounding of XB, and no row of an answer exceeds F(0)/lam.
    rounding = min(1e-16 * problem.d * np.linalg.norm(X, axis=0).max() / lam, 1e-9)
    at_zero = np.linalg.norm(Y, axis=0).sum()
    assert s.objective == pytest.approx(objective, rel=1e-10, abs=rounding * at_zero)
    assert s.lower_bound == pytest.approx((Y * s.U).sum(), rel=1e-10, abs=1e-10 * objective)
    assert s.gap == pytest.approx(1 - s.lower_bound / objective if objective else 0, abs=1e-10)
