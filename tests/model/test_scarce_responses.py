"""Free columns beside responses that have few values, or none, in some part of the data."""

import numpy as np
import pytest

import cmrlab
from cmrlab import Problem, losses, solve

RNG = np.random.default_rng(2)
BATCH = np.repeat([0.0, 1], 8)
X = np.c_[np.ones(16), BATCH, RNG.normal(size=(16, 3))]
Y = X @ RNG.normal(size=(5, 2)) + 0.1 * RNG.normal(size=(16, 2))


@pytest.mark.parametrize("loss", [losses.Calibrated(), losses.Huber(0.1)], ids=str)
@pytest.mark.parametrize("seen", [BATCH == 0, BATCH == 1], ids=["zero", "equal to the ones"])
def test_a_response_that_lacks_a_batch_is_fitted_without_it(seen, loss):
    observed = np.c_[np.ones(16, bool), seen]
    problem = Problem(X, Y, 0.3, 1, loss=loss, free=[0, 1], observed=observed)
    s = solve(problem)
    assert s.converged
    alone = solve(Problem(X[seen][:, [0, 2, 3, 4]], Y[seen, 1], 0.3, loss=loss, free=[0]))
    np.testing.assert_allclose(s.B[2:, 1], alone.B[1:, 0], atol=1e-3)
    assert cmrlab.compare(problem, solvers="admm", backends=["CLARABEL"]).agree


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_response_may_have_fewer_values_than_free_columns(count):
    observed = np.c_[np.ones(16, bool), np.arange(16) < count]
    s = solve(Problem(X, Y, 0.3, free=[0, 1, 2], observed=observed))
    first = solve(Problem(X, Y[:, 0], 0.3, free=[0, 1, 2]))
    assert s.converged
    assert s.objective == pytest.approx(first.objective, rel=2e-8)
    np.testing.assert_allclose(X[:count] @ s.B[:, 1], Y[:count, 1], atol=1e-7)


def test_responses_with_the_same_missing_rows_share_a_factorisation(monkeypatch):
    shapes, svd = [], np.linalg.svd
    monkeypatch.setattr(np.linalg, "svd", lambda A, **kw: shapes.append(A.shape) or svd(A, **kw))
    observed = np.ones((16, 40), bool)
    observed[3, 7] = False
    Problem(X, np.tile(Y, 20), 1.0, free=[0, 1], observed=observed)
    assert sorted(shapes) == [(15, 2), (16, 2)]
