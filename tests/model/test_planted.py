import numpy as np
import pytest
from hypothesis import given

import cmrlab
import cmrlab_reference
from cmrlab import Certificate, planted, strategies


@given(strategies.planted_problems(max_n=10, max_d=12, max_m=4))
def test_the_reference_finds_the_planted_value(x):
    problem = x.problem
    bracket = cmrlab_reference.solve(problem.X, problem.Y, problem.lam, problem.p)
    assert bracket.closed
    assert bracket.lower_bound * (1 - 1e-10) <= x.objective <= bracket.objective * (1 + 1e-10)


@given(strategies.planted_problems())
def test_the_planted_pair_is_a_proof_and_auto_reaches_it(x):
    assert Certificate.of(x.problem, x.B, x.U).gap <= 1e-10
    assert cmrlab.solve(x.problem, tol=1e-7).objective == pytest.approx(x.objective, rel=1.01e-7)


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_each_control_does_what_it_says(p):
    x = planted(30, 50, 4, p, n_active=7, condition=40, n_vanishing=3, closeness=0.97, lam=2.5)
    X, active = x.problem.X, x.B.any(axis=1)
    kkt_ratios = np.linalg.norm(X.T @ x.U, x.problem.q, axis=1) / 2.5
    assert active.sum() == 7
    assert np.linalg.cond(X[:, active]) == pytest.approx(40)
    assert (np.linalg.norm(x.problem.residual(x.B), axis=0) < 1e-10).sum() == 3
    assert kkt_ratios[~active].max() == pytest.approx(0.97)
    assert kkt_ratios[active] == pytest.approx(1)


def test_a_size_that_is_beyond_the_conic_solvers():
    x = planted(300, 5000, 20, n_active=25)
    s = cmrlab.solve(x.problem)
    assert s.objective == pytest.approx(x.objective, rel=1e-8)
    assert s.selected.tolist() == np.flatnonzero(x.B.any(axis=1)).tolist()


@pytest.mark.parametrize(
    "bad", [{"n_active": 9}, {"n_vanishing": 4}, {"condition": 0.5}, {"closeness": 1.1}, {"n": 0}]
)
def test_impossible_wishes_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        planted(**{"n": 5, "d": 8, "m": 3} | bad)


def test_a_p_near_1_leaves_no_response_too_small_to_take():
    for seed in range(30):
        x = cmrlab.planted(3, 1, 4, p=1.002, n_vanishing=4, seed=seed)
        assert x.problem.objective(x.B) == pytest.approx(x.objective)
