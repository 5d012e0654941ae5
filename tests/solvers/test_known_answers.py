"""Faults that users have met in similar software, as small inputs with closed-form answers."""

import numpy as np
import pytest
from support import BASE_X, BASE_Y, assert_true_certificate, base_problem

import cmrlab
from cmrlab import Problem
from cmrlab.solvers.catalogue import NAMED_SOLVERS

y, zero = BASE_Y, np.zeros(3)
FIRST_ONLY = [[1, 0], [0, 0], [0, 0]]

# name: X, Y, lam, p, B, objective
CASES = {
    "base": (BASE_X, y, 0.6, 2, [[7], [0]], 9.2),
    "entrywise 1-norm": (BASE_X, np.c_[y, y[[1, 0, 2]]], 0.6, 1, [[7, 0], [0, 7]], 18.4),
    "tiny units": (BASE_X, 1e-6 * y, 0.6, 2, [[7e-6], [0]], 9.2e-6),
    "huge units": (BASE_X, 1e6 * y, 0.6, 2, [[7e6], [0]], 9.2e6),
    "just below lambda_max": (BASE_X, y, 0.92, 2, [[0.610289], [0]], 10.767673),
    "vanishing residual": (np.eye(2), [3, 4], 0.5, 2, [[3], [4]], 3.5),
    "small residual": (BASE_X, [1000, 2.4, 3.2], 0.6, 2, [[997], [0]], 603.2),
    "zero column": (FIRST_ONLY, np.c_[y, y], 0.6 * 2**0.5, 2, [[7, 7], [0, 0]], 18.4),
    "zero response": (BASE_X, np.c_[y, zero], 0.6, 2, [[7, 0], [0, 0]], 9.2),
    "all zero": (BASE_X, zero, 0.6, 2, [[0], [0]], 0),
    "zero design": (np.zeros((3, 2)), y, 0.6, 2, [[0], [0]], 116**0.5),
}


@pytest.mark.parametrize("solver", ["auto", "admm", "apg"])
@pytest.mark.parametrize("case", CASES)
def test_closed_forms_with_exact_zeros(case, solver):
    *data, B, objective = CASES[case]
    problem = Problem(*data)
    s = cmrlab.solve(problem, solver, tol=1e-10)
    assert_true_certificate(problem, s)
    assert s.objective == pytest.approx(objective, rel=1e-7, abs=0)
    np.testing.assert_allclose(s.B, B, rtol=1e-3, atol=0)


def test_the_objective_is_that_of_the_point():
    assert base_problem().objective([6, 0]) == pytest.approx(32**0.5 + 3.6)


@pytest.mark.parametrize("solver", NAMED_SOLVERS)
@pytest.mark.parametrize("lam", [cmrlab.lambda_max(BASE_X, y), 10 / 116**0.5, 1, 2])
def test_zero_at_once_from_lambda_max_on(lam, solver):
    s = cmrlab.solve(Problem(BASE_X, y, lam), solver, start=[5, 5])
    assert (s.converged, s.n_iter, s.B.any()) == (True, 0, False)
    np.testing.assert_allclose(s.U.ravel(), y / 116**0.5)


@pytest.mark.parametrize("solver", NAMED_SOLVERS)
def test_fifty_equal_columns_do_not_cause_divergence(solver):
    X = np.tile([[1], [0], [0]], 50)
    s = cmrlab.solve(Problem(X, y, 0.6), solver, tol=1e-6)
    assert s.objective == pytest.approx(9.2)
    assert s.B.sum() == pytest.approx(7, abs=0.02)
