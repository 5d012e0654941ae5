"""A large part of the objective must not hide the rest."""

import numpy as np
import pytest
from own_terms import Absolute
from support import may_not_converge

import cmrlab
from cmrlab import Problem, certify, losses, solve

RNG = np.random.default_rng(3)
X = RNG.normal(size=(60, 12))
Y = X[:, :3] @ RNG.uniform(1, 2, (3, 2)) + 0.3 * RNG.normal(size=(60, 2))
ALONE = solve(Problem(X, Y[:, 1], 2.0), tol=1e-12).B[:, 0]  # with p = 1 the responses are apart

T = np.arange(-5.0, 6)
LINE = np.c_[np.ones(11), T]


def with_outlier(size, loss):
    return Problem(LINE, np.where(T == 0, size, 2 - 3 * T), 1.0, loss=loss, free=[0])


@pytest.mark.parametrize("unit", [1e4, 1e7, 1e9])
def test_a_small_response_is_solved_beside_a_large_one(unit):
    problem = Problem(X, Y * [unit, 1], 2.0, p=1)
    s = solve(problem)
    assert s.converged
    np.testing.assert_allclose(s.B[:, 1], ALONE, atol=1e-4)
    assert certify(problem, s.B).verdict == "optimal"


@pytest.mark.parametrize("solver", ["auto", "admm"])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_an_answer_that_lacks_a_response_is_neither_optimal_nor_a_place_to_stop(solver, p):
    problem = Problem(X, Y * [1e9, 1], 2.0, p)
    lacking = solve(problem).B * [1, 0]
    assert certify(problem, lacking).verdict == "suboptimal"
    s = solve(problem, solver, start=lacking)
    assert s.converged
    assert np.linalg.norm(Y[:, 1] - X @ s.B[:, 1]) < 0.2 * np.linalg.norm(Y[:, 1])


@pytest.mark.parametrize("loss", [losses.Huber(1), Absolute()], ids=str)
@pytest.mark.parametrize("size", [1e7, 1e10, -1e10])
def test_an_outlier_hides_no_slope(loss, size):
    # The ten other points have Σt² = 110, and Huber's loss is quadratic on them.
    slope = -3 + 1 / 110 if isinstance(loss, losses.Huber) else -3
    problem = with_outlier(size, loss)
    s = solve(problem)
    assert s.converged
    assert s.B[1, 0] == pytest.approx(slope, abs=1e-4)
    assert certify(problem, [2, 0]).verdict == "suboptimal"


def test_lambda_max_does_not_depend_on_the_size_of_an_outlier():
    small, huge = (with_outlier(size, losses.Huber(1)) for size in (100, 1e20))
    expected, found = (cmrlab.lambda_max(x.X, x.Y, loss=x.f, free=[0]) for x in (small, huge))
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("problem", "entries", "right"),
    [
        (Problem(X, Y * [1e16, 1], 2.0, p=1), np.s_[:, 1], ALONE),
        (with_outlier(1e18, losses.Huber(1)), np.s_[1, 0], -3 + 1 / 110),
    ],
    ids=["units", "outlier"],
)
def test_beyond_double_precision_nothing_is_claimed(problem, entries, right):
    with pytest.warns(cmrlab.ConvergenceWarning, match=r"response \d needs .* double precision"):
        s = solve(problem)
    assert s.status == "precision"
    np.testing.assert_allclose(s.B[entries], right, atol=1e-4)
    assert certify(problem, s.B).verdict == "undecided"


@pytest.mark.parametrize("free", [(), [11]])
def test_a_response_with_nothing_to_gain_asks_for_nothing(free):
    lopsided = Y * [1e16, 1]
    lam = cmrlab.lambda_max(X, lopsided, free=free)
    assert solve(Problem(X, lopsided, 1.01 * lam, free=free)).converged
    # Under the squared loss, this lam is far above what the small response could use.
    problem = Problem(X, lopsided, 1e17, p=1, loss=losses.Squared(), free=free)
    s = solve(problem)
    assert s.converged
    assert s.B[0, 0]
    assert certify(problem, s.B)
    s.B[0, 1] = 5
    assert not certify(problem, s.B)


def test_a_centred_constant_response_is_no_obstacle():
    with_constant = np.c_[Y, np.full(60, 0.1)]
    with_constant -= with_constant.mean(axis=0)
    assert with_constant[:, 2].any()
    assert solve(Problem(X - X.mean(axis=0), with_constant, 2.0)).converged


@pytest.mark.parametrize("below", [1e-3, 1e-6, 1e-12])
def test_a_small_gain_just_below_lambda_max_is_no_obstacle(below):
    assert solve(Problem(X, Y, (1 - below) * cmrlab.lambda_max(X, Y))).converged


@may_not_converge
@pytest.mark.parametrize("unit", [1e9, 1e16])
def test_a_saved_verdict_rechecks_with_the_tolerance_that_it_needed(tmp_path, unit):
    problem = Problem(X, Y * [unit, 1], 2.0, p=1)
    B = solve(problem).B
    for i, answer in enumerate([B, B * [1, 0]]):
        (c := certify(problem, answer)).save(tmp_path / f"{i}.npz")
        assert cmrlab.recheck(tmp_path / f"{i}.npz").verdict == c.verdict


def test_an_explicit_tol_is_met_beside_epsilon():
    problem = Problem(X, Y / 1000, 2.0)
    assert solve(problem, cmrlab.APG(epsilon=1)).converged
    with pytest.warns(cmrlab.ConvergenceWarning, match="lower epsilon"):
        s = solve(problem, cmrlab.APG(epsilon=1), tol=1e-8)
    assert s.status == "stalled"
    assert s.n_iter < 20_000
    s = solve(Problem(X, Y, 2.0), cmrlab.APG(epsilon=1), tol=1e-6)  # this mu leaves no bias
    assert s.converged
    assert s.gap <= 1e-6


def test_compare_does_not_confirm_a_solver_that_drops_the_small_response():
    def careless(X, Y, lam, p):
        return solve(Problem(X, Y, lam, p)).B * [1, 0]

    result = cmrlab.compare(Problem(X, Y * [1e8, 1], 2.0), solvers=["auto", careless])
    assert result.named("open") == ["careless"]
