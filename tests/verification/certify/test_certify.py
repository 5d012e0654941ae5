from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BASE_Y, assert_true_certificate, base_problem

import cmrlab
import cmrlab_reference
from cmrlab import Problem, certify, planted, strategies

both_ways = pytest.mark.parametrize("rigorous", [False, True])


@given(
    strategies.planted_problems(max_n=10, max_d=12), st.integers(-9, 1), st.booleans(), st.data()
)
def test_the_verdict_follows_the_true_error(x, size, give_random_U, data):
    """The planted value is the judge, so none of our solvers is."""
    problem = x.problem
    B = x.B + 10.0**size * data.draw(strategies.matrices(problem.d, problem.m))
    U = data.draw(strategies.matrices(problem.n, problem.m)) if give_random_U else None
    c, error = certify(problem, B, U), 1 - x.objective / problem.objective(B)
    assert_true_certificate(problem, c)
    if error > 1.001e-6:
        assert c.verdict != "optimal"
    if not 0.9e-6 < error < 1.1e-6:
        assert c.verdict == ("optimal" if error < 1e-6 else "suboptimal")
    if c.verdict == "suboptimal":
        assert problem.objective(c.better) < (1 - 1e-6) * c.objective


@given(strategies.problems())
def test_a_conic_solvers_answer_is_optimal_from_b_alone(problem):
    bracket = cmrlab_reference.solve(problem.X, problem.Y, problem.lam, problem.p, tol=5e-7)
    assert certify(problem, bracket.B).verdict == "optimal"


@both_ways
def test_a_vanishing_residual_does_not_condemn_a_right_answer(rigorous):
    c = certify(Problem(np.eye(2), [3, 4], 0.5), [3 + 1e-9, 4], rigorous=rigorous)
    assert c.verdict == "optimal"
    np.testing.assert_allclose(c.U.ravel(), [0.5, 0.5], rtol=1e-6)


def test_every_one_of_many_optima_is_accepted():
    problem = Problem(np.tile([[1], [0], [0]], 50), BASE_Y, 0.6)
    for B in np.full(50, 7 / 50), 7 * np.eye(50)[13]:
        assert certify(problem, B).verdict == "optimal"


def test_the_evidence_names_the_row_that_is_missing():
    x = planted(20, 30, 3, n_active=4)
    row = np.flatnonzero(x.B.any(axis=1))[2]
    c = certify(x.problem, x.B * (np.arange(30) != row)[:, None])
    assert (c.worst_rows[0].row, c.worst_rows[0].norm) == (row, 0)
    assert c.worst_rows[0].pressure > 1
    assert "Verdict: suboptimal" in repr(c)


def test_the_evidence_names_the_response_that_is_off():
    x = planted(20, 30, 3, p=1, n_active=6)
    assert certify(x.problem, x.B * [1, 1.5, 1]).worst_responses[0].response == 1


def test_without_evidence_either_way_it_is_undecided():
    useless = cmrlab.solve(base_problem(), tol=0.9)
    with mock.patch("cmrlab.verification.certify.certify.solve_quietly", return_value=useless):
        assert certify(base_problem(), [6, 0]).verdict == "undecided"


@both_ways
def test_an_answer_that_overflows_is_suboptimal(rigorous):
    c = certify(base_problem(), [1e308, -1e308], rigorous=rigorous)
    assert c.verdict == "suboptimal"
    assert "suboptimal" in repr(c)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"B": [[7, 0]]}, r"B must have shape \(2, 1\).*B\.T"),
        ({"B": [np.nan, 0]}, r"B\[0, 0\] is NaN"),
        ({"B": [7, 0], "U": [1, 0]}, "U must have shape"),
        ({"B": [7, 0], "tol": 1}, "tol is relative"),
    ],
)
def test_bad_input_gets_a_clear_message(arguments, message):
    with pytest.raises(ValueError, match=message):
        certify(base_problem(), **arguments)


@given(strategies.problems(p=st.sampled_from([1.0, np.inf])))
def test_a_rigorous_proof_holds_in_exact_rational_arithmetic(problem):
    s = cmrlab.solve(problem)
    c = certify(problem, s.B, s.U, rigorous=True)
    X, Y, B, U = (np.vectorize(Fraction)(A) for A in (problem.X, problem.Y, c.B, c.U))
    one_norm, max_norm = (lambda A: abs(A).sum(axis=1)), (lambda A: abs(A).max(axis=1))
    penalty, dual_norm = (one_norm, max_norm) if problem.p == 1 else (max_norm, one_norm)
    assert c.verdict == "optimal"
    assert (U * U).sum(axis=0).max() <= 1
    assert dual_norm(X.T @ U).max() <= Fraction(problem.lam)
    assert Fraction(c.lower_bound) <= (Y * U).sum()
    if problem.m == 1:  # one square root can be squared away
        loss = Fraction(c.objective) - Fraction(problem.lam) * penalty(B).sum()
        assert loss >= 0
        assert loss**2 >= ((Y - X @ B) ** 2).sum()


@given(strategies.problems())
def test_rigorous_bounds_are_as_tight_as_the_floating_point_ones(problem):
    s = cmrlab.solve(problem)
    c = certify(problem, s.B, s.U, rigorous=True)
    assert (c.objective, c.lower_bound) == pytest.approx((s.objective, s.lower_bound), rel=1e-9)


def test_ball_arithmetic_sees_a_residual_that_rounds_to_zero():
    problem = Problem([3], [1], 1e-20)
    assert problem.objective([1 / 3]) < 1e-20
    c = certify(problem, [1 / 3], rigorous=True, max_time=0.05)
    assert c.objective >= 2**-54
    assert c.verdict != "optimal"


def test_only_an_optimal_answer_is_true():
    assert certify(base_problem(), [7, 0])
    assert not certify(base_problem(), [6, 0])


def test_a_solution_in_the_place_of_b_is_pointed_to_its_b():
    problem = cmrlab.Problem(np.eye(2), [3, 4], 0.5)
    with pytest.raises(TypeError, match=r"solution\.B"):
        cmrlab.certify(problem, cmrlab.solve(problem))


def test_the_evidence_on_many_responses_takes_one_pass(monkeypatch):
    rng, calls, value = np.random.default_rng(0), [], cmrlab.losses.Calibrated.value
    problem = cmrlab.Problem(rng.normal(size=(4, 2)), rng.normal(size=(4, 300)), 1.0)
    B = cmrlab.solve(problem).B
    B[:, 77] += 5
    judgement = cmrlab.certify(problem, B)
    monkeypatch.setattr(cmrlab.losses.Calibrated, "value", lambda *a: calls.append(1) or value(*a))
    assert judgement.worst_responses[0].response == 77
    assert len(calls) <= 1
