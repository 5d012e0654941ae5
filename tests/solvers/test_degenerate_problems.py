"""The draws of `strategies.problems()`: ties, zeros, duplicates and extreme scales, mixed."""

import numpy as np
import pytest
from conic import CLOSED, assert_truthful, closed_bracket
from hypothesis import given
from hypothesis import strategies as st
from support import assert_converged_when_due, assert_true_certificate, may_not_converge

import cmrlab
import cmrlab_reference
from cmrlab import strategies
from cmrlab.solvers.catalogue import NAMED_SOLVERS


@may_not_converge
@given(strategies.problems(), st.integers(0, 30))
def test_every_solver_reports_a_true_gap_wherever_it_is_stopped(problem, max_iter):
    bracket = closed_bracket(problem)
    for name in NAMED_SOLVERS:
        steps = max_iter // 15 if name == "admm-exact" else max_iter  # each is a run of its own
        s = cmrlab.solve(problem, name, tol=1e-6, max_iter=steps)
        assert_truthful(problem, s, bracket)
        assert_converged_when_due(problem, s, 1e-6)


@may_not_converge
@given(strategies.problems(fraction=st.sampled_from([1e-5, 1e-8, 1e-12])))
def test_far_below_the_promised_lam_the_gap_is_still_true(problem):
    # No backend need close here. Any B that one finds is still a witness against a false bound.
    witness = cmrlab_reference.solve(problem.X, problem.Y, problem.lam, problem.p).objective
    for name in "auto", "admm", "apg":
        s = cmrlab.solve(problem, name, max_iter=30, max_time=0.05)
        assert_converged_when_due(problem, s, 1e-8)
        assert s.objective - witness <= (s.gap + 1e-10) * s.objective


@pytest.mark.parametrize(("name", "tol"), [("admm", 1e-6), ("auto", 1e-8)])
@given(problem=strategies.problems())
def test_convergence_on_any_mixture_of_kinds(name, tol, problem):
    s, bracket = cmrlab.solve(problem, name, tol), closed_bracket(problem)
    assert_truthful(problem, s, bracket)
    assert s.objective * (1 - tol) * (1 - CLOSED) <= bracket.lower_bound


@pytest.mark.parametrize("kind", strategies.KINDS)
@given(data=st.data())
def test_tuned_admm_converges_on_each_kind(kind, data):
    problem = data.draw(strategies.problems([kind]))
    s = cmrlab.solve(problem, "admm", tol=1e-6)
    assert_true_certificate(problem, s)
    assert s.gap <= 1e-6


@given(strategies.problems(), st.integers(-8, 8), st.integers(-8, 8), st.integers(0, 99))
def test_units_order_and_signs_do_not_matter(problem, x_unit, y_unit, seed):
    rng, a, b = np.random.default_rng(seed), 10.0**x_unit, 10.0**y_unit
    sizes = problem.n, problem.d, problem.m
    samples, features, responses = (
        np.eye(size)[rng.permutation(size)] * rng.choice([-1, 1], size) for size in sizes
    )
    X, Y = a * samples @ problem.X @ features, b * samples @ problem.Y @ responses
    for name in "auto", "admm":
        s = cmrlab.solve(problem, name, tol=1e-6)
        moved = cmrlab.solve(cmrlab.Problem(X, Y, a * problem.lam, problem.p), name, tol=1e-6)
        # B need not be unique, so the moved answer is judged by the original objective.
        back = features @ moved.B @ responses.T * (a / b)
        assert problem.objective(back) == pytest.approx(s.objective, rel=1.01e-6, abs=0)
