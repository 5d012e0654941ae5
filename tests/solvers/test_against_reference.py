"""Every solver against the conic solvers. Who must converge where is decided by the data alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_true_certificate, may_not_converge, well_conditioned

import cmrlab
import cmrlab_reference
from cmrlab import ADMM, APG, strategies
from cmrlab.solvers.catalogue import NAMED_SOLVERS

CONIC = st.sampled_from([2.0, 1.0, np.inf])
ROUNDING = 1e-10


def reference(problem, backend=None):
    return cmrlab_reference.solve(problem.X, problem.Y, problem.lam, problem.p, backend, tol=1e-7)


def assert_truthful(problem, s, bracket):
    assert_true_certificate(problem, s)
    assert s.lower_bound <= bracket.objective * (1 + ROUNDING)
    assert s.objective >= bracket.lower_bound * (1 - ROUNDING)
    assert s.objective - bracket.objective <= (s.gap + ROUNDING) * s.objective


def assert_confirmed(problem, s, tol, backend=None):
    bracket = reference(problem, backend)
    assert_truthful(problem, s, bracket)
    assert s.converged
    assert s.objective - bracket.lower_bound <= (tol + 1e-6) * s.objective


@may_not_converge
@given(strategies.problems(), st.integers(0, 30))
def test_every_solver_reports_a_true_gap_wherever_it_is_stopped(problem, max_iter):
    bracket = reference(problem)
    for name in NAMED_SOLVERS:
        steps = max_iter // 15 if name == "admm-exact" else max_iter  # each is a run of its own
        s = cmrlab.solve(problem, name, tol=1e-6, max_iter=steps)
        assert_truthful(problem, s, bracket)
        assert s.converged == (s.gap <= 1e-6)


@may_not_converge
@given(strategies.problems(fraction=st.sampled_from([1e-5, 1e-8, 1e-12])))
def test_far_below_the_promised_lam_the_gap_is_still_true(problem):
    bracket = reference(problem)
    for name in "auto", "admm", "apg":
        s = cmrlab.solve(problem, name, max_iter=30, max_time=0.05)
        assert s.converged == (s.gap <= 1e-8)
        assert s.objective - bracket.objective <= (s.gap + ROUNDING) * s.objective


@given(strategies.problems())
def test_tuned_admm_converges_on_any_mixture_of_kinds(problem):
    assert_confirmed(problem, cmrlab.solve(problem, "admm", tol=1e-6), 1e-6)


@given(strategies.problems())
def test_auto_converges_on_any_mixture_of_kinds(problem):
    assert_confirmed(problem, cmrlab.solve(problem), 1e-8)


@pytest.mark.parametrize("kind", strategies.KINDS)
@given(data=st.data())
def test_tuned_admm_converges_on_each_kind(kind, data):
    problem = data.draw(strategies.problems([kind]))
    s = cmrlab.solve(problem, "admm", tol=1e-6)
    assert_true_certificate(problem, s)
    assert s.gap <= 1e-6


@pytest.mark.parametrize("backend", cmrlab_reference.BACKENDS)
@given(data=st.data())
def test_each_backend_agrees(backend, data):
    if reason := cmrlab_reference.why_unavailable(backend, 2):
        pytest.skip(reason)  # the reference's own tests fail on this in CI
    problem = data.draw(strategies.problems(p=CONIC if backend == "ECOS" else None))
    s, bracket = cmrlab.solve(problem, "admm", tol=1e-6), reference(problem, backend)
    assert_truthful(problem, s, bracket)
    assert abs(s.objective - bracket.objective) <= (1e-6 + bracket.gap) * bracket.objective * 1.01


@given(well_conditioned(noisy=False, scaled=True))
def test_tuned_apg_converges_where_x_is_well_conditioned(problem):
    assert_confirmed(problem, cmrlab.solve(problem, "apg", tol=1e-5), 1e-5)


@pytest.mark.parametrize(
    "solver",
    [
        ADMM(b_step="exact"),
        ADMM(b_step="linearized"),
        ADMM(b_step="backtracking", rho=0.3),
        APG(mu=0.5),  # every residual has norm at least 1, so this mu has no bias
        APG(mu=0.01, step="backtracking"),
    ],
    ids=repr,
)
@given(problem=well_conditioned(noisy=True))
def test_the_papers_solvers_converge_on_noisy_data_of_unit_scale(solver, problem):
    assert_confirmed(problem, cmrlab.solve(problem, solver, tol=1e-4), 1e-4)


@given(well_conditioned(noisy=False))
def test_apg_reaches_epsilon_even_where_residuals_vanish(problem):
    s, bracket = cmrlab.solve(problem, APG(epsilon=0.05)), reference(problem)
    assert_truthful(problem, s, bracket)
    assert s.converged
    assert s.objective - s.lower_bound <= 0.05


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
