import threading
import time
from types import SimpleNamespace

import cvxpy as cp
import joblib
import numpy as np
import pytest
import threadpoolctl

import cmrlab
from cmrlab import datasets
from cmrlab.theory import reproduce, simulation


@pytest.fixture(scope="module")
def small():
    return reproduce(repetitions=2, progress=False)


def test_the_data_have_the_stated_distribution():
    sigma = simulation.noise_levels(2)
    X, Y = datasets.simulated(40_000, 6, 13, sigma)
    np.testing.assert_allclose(np.cov(X.T), (np.eye(6) + 1) / 2, atol=0.03)
    noise = Y - (X @ [3, 2, 0, 1.5, 0, 0])[:, None]
    np.testing.assert_allclose(noise.std(axis=0), 2 * 2 ** (-np.arange(13) / 8), rtol=0.02)


def test_the_two_readings_and_the_grid():
    floors = [
        (simulation.noise_levels(1, reading=r) ** 2).sum() for r in ("variances", "deviations")
    ]
    assert floors == pytest.approx([5.625, 3.376], abs=1e-3)
    lams = simulation.grid()
    assert (len(lams), lams[40]) == (59, pytest.approx(6.191, abs=1e-3))


@pytest.mark.parametrize("size", [(20, 12, 3), (60, 300, 3)], ids=["FISTA", "coordinate descent"])
@pytest.mark.parametrize("method", ["CMR", "OMR", "Oracle"])
def test_each_estimator_against_cvxpy(method, size):
    sigma, (n, d, m) = np.array([2, 1, 0.3]), size
    X, Y = datasets.simulated(n, d, m, sigma)
    B = cp.Variable((d, m))
    norms = cp.norm(Y - X @ B, 2, axis=0)
    loss = {"CMR": norms, "OMR": norms**2 / n**0.5, "Oracle": norms**2 / (sigma * n**0.5)}[method]
    value = cp.Problem(cp.Minimize(cp.sum(loss) + 5 * cp.sum(cp.norm(B, 2, axis=1)))).solve(
        "CLARABEL"
    )
    s = cmrlab.solve(simulation.estimator(method, X, Y, 5, sigma))
    assert s.objective == pytest.approx(value, rel=1e-7)
    np.testing.assert_allclose(s.B, B.value, atol=2e-3)


def test_the_errors_are_the_means_over_a_large_test_set():
    sigma = np.array([2, 0.5])
    B = datasets.true_coefficients(6, 2) + 0.3 * np.random.default_rng(1).normal(size=(6, 2)) + 0.1
    X, Y = datasets.simulated(200_000, 6, 2, sigma)
    squares = (Y - X @ B) ** 2
    estimation = ((B - datasets.true_coefficients(6, 2)) ** 2).sum() / 2
    sampled = squares.sum(axis=1).mean(), (squares / sigma**2).mean(), estimation
    assert simulation.errors(B, sigma) == pytest.approx(sampled, rel=0.01)


@pytest.mark.parametrize("method", ["CMR", "OMR"])
def test_ending_a_path_early_chooses_the_same_lam(method):
    sigma = simulation.noise_levels(2, m=4)
    X, Y = datasets.simulated(160, 100, 4, sigma)
    problem, grid = simulation.estimator(method, X[:80], Y[:80], 1, sigma), simulation.grid(100, 4)
    lams = iter(grid)
    early = simulation.validate(problem, lams, X[80:], Y[80:])
    assert list(lams), "the path did not end early"
    assert early.lam == simulation.validate(problem, grid, X[80:], Y[80:], stop_early=False).lam
    assert {0, 1, 3} <= set(early.selected)


def test_a_small_run_is_near_the_tables(small):
    table = small.to_frame()
    assert len(table) == 45
    assert table.query("measure != 'estimation'").difference.abs().max() < 0.03
    assert table.difference.abs().max() < 0.6
    adjusted = table.query("measure == 'adjusted' and noise == 'unequal'").groupby("method")["mean"]
    assert adjusted.max()["CMR"] < adjusted.min()["OMR"]
    assert "reads them as variances" in repr(small)


def assert_identical(one, other):
    assert all((one.errors[key] == other.errors[key]).all() for key in one.errors)


def test_the_number_of_workers_changes_nothing(small):
    assert_identical(small, reproduce(repetitions=2, n_jobs=2))


def test_threads_leave_the_limit_on_blas_as_it_was(monkeypatch):
    both_in, limits, seen = threading.Barrier(2, timeout=20), set(), set()

    def blas_threads():
        pools = threadpoolctl.threadpool_info()
        return [pool["num_threads"] for pool in pools if pool["user_api"] == "blas"]

    def fit(method, sigma, seed):
        """The thread that enters second is the last to leave."""
        if seed.spawn_key not in seen:
            seen.add(seed.spawn_key)
            time.sleep(0.5 * both_in.wait())
        limits.update(blas_threads())
        return SimpleNamespace(B=datasets.true_coefficients(), lam=1.0)

    monkeypatch.setattr(simulation, "fit", fit)
    with threadpoolctl.threadpool_limits(2), joblib.parallel_config(backend="threading"):
        before = blas_threads()
        reproduce(repetitions=2, n_jobs=2)
        assert 2 in before
        assert (limits, blas_threads()) == ({1}, before)


@pytest.mark.filterwarnings("default")
def test_a_dask_cluster_gives_the_same_figures(small):
    from distributed import Client

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(n_workers=2, threads_per_worker=1, processes=False, **local) as client,
        joblib.parallel_config(backend="dask"),
    ):
        on_dask = reproduce(repetitions=2)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) >= 2
    assert_identical(small, on_dask)
