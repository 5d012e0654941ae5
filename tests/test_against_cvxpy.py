"""The paper's two solvers, held against CVXPY on problems that hypothesis draws.

This file is the project in miniature, and needs no other. The full table, with every solver, each
backend on its own and far harder data, is in solvers/test_against_reference.py.
"""

import cvxpy as cp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import cmrlab


def cvxpy_optimum(X, Y, lam, p):
    """The ground truth: minimise Σ_k ‖Y_k − X B_k‖₂ + lam Σ_j ‖B_j·‖_p."""
    B = cp.Variable((X.shape[1], Y.shape[1]))
    loss = cp.sum(cp.norm(Y - X @ B, 2, axis=0))
    penalty = cp.sum(cp.norm(B, p, axis=1))
    return cp.Problem(cp.Minimize(loss + lam * penalty)).solve(solver=cp.CLARABEL)


@st.composite
def problems(draw):
    """X is tall or wide, the responses differ in noise, and lam is too small for B = 0."""
    n, d, m = draw(st.integers(3, 12)), draw(st.integers(1, 12)), draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    X = rng.normal(size=(n, d))
    Y = X[:, :1] + rng.normal(size=(n, m)) * rng.uniform(0.1, 1, m)
    p, fraction = draw(st.sampled_from([1, 2, np.inf])), draw(st.floats(0.1, 0.8))
    return X, Y, fraction * cmrlab.lambda_max(X, Y, p), p


@given(problems())
def test_admm_reaches_the_optimum(data):
    optimum = cvxpy_optimum(*data)
    solver = cmrlab.ADMM(rho="auto")

    s = cmrlab.solve(cmrlab.Problem(*data), solver, tol=1e-5, max_iter=1_000_000)

    assert s.converged
    assert abs(s.objective - optimum) <= 1.1e-5 * optimum
    assert s.lower_bound <= optimum * (1 + 1e-7)  # CVXPY's own tolerance


@given(problems(), st.sampled_from([1e-2, 1e-3]))
def test_smoothed_apg_is_within_epsilon(data, accuracy):
    optimum, m = cvxpy_optimum(*data), data[1].shape[1]
    epsilon = accuracy * optimum
    solver = cmrlab.APG(epsilon=epsilon, mu=epsilon / (2 * m), step="backtracking")

    s = cmrlab.solve(cmrlab.Problem(*data), solver)

    assert s.converged
    assert optimum * (1 - 1e-7) <= s.objective <= optimum + epsilon
    assert s.lower_bound <= optimum * (1 + 1e-7)
