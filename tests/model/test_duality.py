from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_true_certificate, may_not_converge

import cmrlab
import cmrlab_reference
from cmrlab import Certificate, Problem, strategies


@given(strategies.problems(), st.data())
def test_weak_duality_for_any_pair(problem, data):
    B = data.draw(strategies.matrices(problem.d, problem.m))
    U = data.draw(strategies.matrices(problem.n, problem.m))
    certificate = Certificate.of(problem, B, U)
    assert_true_certificate(problem, certificate)
    best = cmrlab.solve(problem, tol=1e-6)
    assert certificate.lower_bound <= best.objective * (1 + 1e-10)
    assert best.lower_bound <= certificate.objective * (1 + 1e-10)


@given(strategies.problems())
def test_strong_duality(problem):
    """The conic optima of the primal and of the dual, solved apart, close our own certificate."""
    data = problem.X, problem.Y, problem.lam, problem.p
    B, U = cmrlab_reference.solve(*data).B, cmrlab_reference.solve_dual(*data).U
    assert Certificate.of(problem, B, U).gap <= 2e-6


@given(strategies.problems())
def test_above_lambda_max_nothing_beats_zero(problem):
    X, Y, p = problem.X, problem.Y, problem.p
    top, at_zero = cmrlab.lambda_max(X, Y, p), np.linalg.norm(Y, axis=0).sum()
    above = cmrlab_reference.solve(X, Y, 1.001 * top + 1e-9 * abs(X).max() or 1, p)
    assert above.lower_bound >= at_zero * (1 - 1e-9)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
def test_just_below_lambda_max_zero_is_beaten(p):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(7, 5)), rng.normal(size=(7, 3))
    below = cmrlab_reference.solve(X, Y, 0.99 * cmrlab.lambda_max(X, Y, p), p)
    assert below.objective < np.linalg.norm(Y, axis=0).sum() * (1 - 1e-7)


@may_not_converge
def test_a_residual_that_rounds_to_zero_is_not_taken_for_a_proof():
    # 3·fl(1/3) rounds to 1, but the true residual, 6e-17, is nearly all of the true objective.
    lam, b = 1e-20, 1 / 3
    true_objective = abs(1 - 3 * Fraction(b)) + Fraction(lam) * Fraction(b)
    s = cmrlab.solve(Problem([3], [1], lam), start=[b], max_iter=50)
    assert not s.converged
    assert s.gap >= 1 - Fraction(lam) / 3 / true_objective
