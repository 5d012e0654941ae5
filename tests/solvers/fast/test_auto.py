"""The default solver: its working sets, and how it moves from one method to the next."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import assert_true_certificate, gaussian_problem, may_not_converge

import cmrlab
from cmrlab import Problem, strategies
from cmrlab.model.terms.envelope import Envelope
from cmrlab.solvers.fast import candidates, compiler
from cmrlab.solvers.fast.admm import SeldomCertifiedADMM
from cmrlab.solvers.fast.candidates import Candidate
from cmrlab.solvers.fast.homotopy.stages import Homotopy
from cmrlab.solvers.fast.interior_point.central_path import InteriorPoint
from cmrlab.solvers.fast.newton import Newton
from cmrlab.solvers.goal import Goal
from cmrlab.solvers.tuned.anderson import Anderson

CLOSED_FORMS = st.sampled_from([2.0, 1.0, np.inf])


def as_if_large():
    """Send a small problem through the working sets and the compiled kernel."""
    return mock.patch("cmrlab.solvers.fast.candidates.is_small", return_value=False)


def offering(monkeypatch, **solvers):
    """Give "auto" these candidates in the place of its own."""
    offers = [Candidate(name, lambda _: 1, lambda *_, s=s: s) for name, s in solvers.items()]
    monkeypatch.setattr(candidates, "CANDIDATES", offers)


def methods(solution):
    return [step.method for step in solution.trace[1:]]


@pytest.mark.parametrize("kind", strategies.KINDS)
@given(data=st.data())
def test_certifies_1e_8_on_each_kind(kind, data):
    problem = data.draw(strategies.problems([kind], p=CLOSED_FORMS))
    s = cmrlab.solve(problem)
    assert_true_certificate(problem, s)
    assert s.gap <= 1e-8


@given(strategies.problems(max_d=60))
def test_certifies_1e_8_through_working_sets_and_the_kernel(problem):
    with as_if_large():
        s = cmrlab.solve(problem)
    assert_true_certificate(problem, s)
    assert s.gap <= 1e-8


def test_the_papers_problem_needs_only_coordinate_descent_on_few_rows():
    problem = Problem(*cmrlab.datasets.simulated(), cmrlab.datasets.lambda_0())
    s = cmrlab.solve(problem, trace=True)
    assert_true_certificate(problem, s)
    assert set(methods(s)) == {"coordinate descent"}
    assert max(step.rows for step in s.trace[1:]) < 100


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_it_moves_on_where_coordinate_descent_stalls(p):
    problem = gaussian_problem(n=30, d=450, m=4, fraction=0.003, p=p)
    s = cmrlab.solve(problem, trace=True)
    assert_true_certificate(problem, s)
    assert np.linalg.norm(problem.residual(s.B)) < 1e-6
    assert methods(s)[0] == "coordinate descent" != methods(s)[-1]


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
@pytest.mark.parametrize(("n", "d"), [(20, 30), (60, 300)])
def test_every_row_that_the_proof_excludes_is_exactly_zero(n, d, p):
    problem = gaussian_problem(n, d, fraction=0.4, p=p)
    s = cmrlab.solve(problem)
    slack = np.linalg.norm(problem.X.T @ s.U, problem.q, axis=1) < 0.999 * problem.lam
    assert slack.sum() > d / 2
    assert not s.B[slack].any()


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_the_squared_loss_has_its_own_optimality_conditions(p):
    X, Y = cmrlab.datasets.simulated(40, 400, 4)
    problem = Problem(X, Y, 30.0, p, loss=cmrlab.losses.Squared())
    s = cmrlab.solve(problem, tol=1e-11)
    dual_norms = np.linalg.norm(X.T @ (Y - X @ s.B), problem.q, axis=1)
    assert dual_norms[s.selected] == pytest.approx(30, rel=1e-4)
    assert dual_norms.max() <= 30.01


@may_not_converge
def test_the_time_limit_reaches_the_inner_method(monkeypatch):
    # Time is counted in the inner method's steps, of which it would like to take hundreds.
    steps = []

    class Slow:
        def iterate(self, problem, start):
            while True:
                steps.append(None)
                yield start.B, start.U

    for module in "driver", "goal":
        monkeypatch.setattr(f"cmrlab.solvers.{module}.perf_counter", lambda: float(len(steps)))
    offering(monkeypatch, slow=Slow())
    assert cmrlab.solve(gaussian_problem(), max_time=7).status == "max_time"
    assert len(steps) == 7


def test_it_works_where_no_cache_can_be_written(tmp_path):
    # A file in the place of each cache folder stops even a user whom permissions do not.
    shutil.copytree(
        Path(cmrlab.__file__).parent, tmp_path / "cmrlab", ignore=shutil.ignore_patterns("__pyc*")
    )
    (blocked := tmp_path / "cmrlab" / "solvers" / "fast" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    program = (
        "import cmrlab as c; s = c.solve(c.Problem(*c.datasets.simulated(), 6.0), trace=True);"
        "print(s.converged, s.trace[-1].note, c.__file__)"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | folders, text=True
    )
    assert out.startswith("True coordinate descent")
    assert tmp_path.name in out


@pytest.mark.parametrize("p", [1, 1.01, np.inf])
@pytest.mark.parametrize("seed", range(5))
def test_duplicate_features_that_differ_in_the_seventh_digit(seed, p):
    rng = np.random.default_rng(seed)
    X = np.tile(rng.normal(size=(20, 30)), 2) + 1e-7 * rng.normal(size=(20, 60))
    Y = X[:, :5] @ rng.normal(size=(5, 4)) + rng.normal(size=(20, 4)) * [0, 1, 0, 1]
    s = cmrlab.solve(Problem(X, Y, 1e-3 * cmrlab.lambda_max(X, Y, p), p), trace=True)
    assert methods(s) == ["interior point"]


@pytest.mark.parametrize("seed", [46, 47, 103])
def test_a_repeated_response_leaves_the_max_norm_many_ties(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 160))
    Y = (X[:, :20] @ rng.normal(size=(20, 3)) + rng.normal(size=(60, 3)))[:, [0, 1, 2, 0]]
    s = cmrlab.solve(Problem(X, Y, 1e-3 * cmrlab.lambda_max(X, Y, np.inf), np.inf), trace=True)
    assert methods(s) == ["interior point"]


@may_not_converge
@pytest.mark.parametrize(("factor", "goes_on"), [(0.45, True), (0.55, False)])
def test_a_last_resort_goes_on_from_set_to_set_only_while_the_gap_halves(
    monkeypatch, factor, goes_on
):
    problem = Problem(np.eye(1), [1], 0.5)  # with U = ½, F(b) = 1 − b/2 and the gap is (1 − b)/2

    class Creeping:
        def iterate(self, problem, start):
            gap = factor * start.gap
            yield np.array([[2 - 1 / (1 - gap)]]), start.U

    only = Candidate("creeping", lambda _: 1, lambda *_: Creeping(), takes_any_model=True)
    monkeypatch.setattr(candidates, "CANDIDATES", [only])
    s = cmrlab.solve(problem, tol=1e-3, trace=True)
    assert s.trace[1].note == "creeping on 1 rows, stalled"
    assert (s.converged, s.n_iter > 1) == (goes_on, goes_on)


def test_a_smoothed_loss_is_not_taken_for_the_loss_itself():
    problem = gaussian_problem(fraction=0.1)
    model = replace(problem.model, loss=Envelope(problem.f, 10.0))
    smoothed = Problem.from_checked(problem.design, problem.Y, model, problem.lam)
    assert methods(cmrlab.solve(smoothed, trace=True)) == ["ADMM"]


def word_counts(n, d):
    rng, share = np.random.default_rng(0), 1 / np.arange(1, d + 1)
    places = np.repeat(np.arange(n), 30), rng.choice(d, 30 * n, p=share / share.sum())
    return sparse.csc_array((np.ones(30 * n), places), shape=(n, d))


@pytest.mark.parametrize("p", [2, 1.5])
def test_word_counts_that_fit_y_exactly_are_never_made_dense(p):
    X, Y = word_counts(300, 3000), np.random.default_rng(1).normal(size=(300, 3))
    s = cmrlab.solve(Problem(X, Y, 0.003 * cmrlab.lambda_max(X, Y, p), p), trace=True)
    assert set(methods(s)) == {"coordinate descent", "method of multipliers"}


@pytest.mark.parametrize(
    ("p", "last"), [(1, "homotopy"), (2, "Newton"), (np.inf, "interior point")]
)
def test_near_duplicates_end_in_a_method_that_factorises(p, last):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(60, 120)), 2) + 1e-4 * rng.normal(size=(60, 240))
    Y = X[:, :9] @ rng.normal(size=(9, 4)) + rng.normal(size=(60, 4))
    s = cmrlab.solve(Problem(X, Y, 0.01 * cmrlab.lambda_max(X, Y, p), p), trace=True)
    assert methods(s)[-1] == last


@pytest.mark.parametrize("method", [Homotopy, InteriorPoint], ids=["homotopy", "interior"])
def test_a_long_step_keeps_the_time_limit(method, monkeypatch):
    problem, looks = gaussian_problem(n=30, d=200, m=40, fraction=0.05, p=1), count()
    monkeypatch.setattr("cmrlab.solvers.fast.interior_point.normal_equations.BATCH", 1)
    monkeypatch.setattr("cmrlab.solvers.goal.perf_counter", lambda: next(looks))
    with pytest.warns(cmrlab.ConvergenceWarning, match="used up its time"):
        s = cmrlab.solve(problem, method(goal=Goal(deadline=10)), max_time=10)
    assert s.n_iter <= 1
    assert not s.B[:, -1].any()


def test_the_method_of_multipliers_is_spared_a_wide_exact_fit_with_kinks(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_DENSE_ENTRIES", 100_000)  # too few for the Gram matrix
    s = cmrlab.solve(gaussian_problem(n=30, d=450, m=4, fraction=0.01, p=np.inf), trace=True)
    assert set(methods(s)) == {"coordinate descent", "interior point"}


def test_a_stall_on_one_set_is_forgotten_once_another_is_solved(monkeypatch):
    class Idle:
        def iterate(self, problem, start):
            return iter(())

    offering(monkeypatch, idle=Idle(), good=Newton())
    s = cmrlab.solve(gaussian_problem(60, 600, fraction=0.4), trace=True)
    assert methods(s)[:4] == ["idle", "good", "idle", "good"]


def test_an_incomplete_working_set_is_not_worth_a_method_that_factorises():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(100, 200)), 2) + 1e-5 * rng.normal(size=(100, 400))
    Y = X[:, :20] @ rng.normal(size=(20, 4)) + rng.normal(size=(100, 4))
    s = cmrlab.solve(Problem(X, Y, 0.1 * cmrlab.lambda_max(X, Y)), trace=True)
    assert s.trace[1].gap > 1e-8
    assert not s.trace[1].note.endswith("stalled")


def test_admm_is_certified_only_when_that_is_likely_to_pass():
    problem, anderson = gaussian_problem(30, 20, 4, fraction=0.2), Anderson.next_point
    with mock.patch.object(Anderson, "next_point", autospec=True, side_effect=anderson) as step:
        s = cmrlab.solve(problem, SeldomCertifiedADMM())
    assert_true_certificate(problem, s)
    assert s.n_iter <= 2
    assert 20 < step.call_count <= 1.2 * cmrlab.solve(problem, "admm", trace=True).n_iter


@may_not_converge
def test_admm_checks_the_deadline_between_its_certificates(monkeypatch):
    looks = count()
    monkeypatch.setattr("cmrlab.solvers.goal.perf_counter", lambda: next(looks))
    monkeypatch.setattr("cmrlab.solvers.fast.admm.MAX_INTERVAL", 10**9)
    s = cmrlab.solve(
        gaussian_problem(fraction=0.05), SeldomCertifiedADMM(goal=Goal(deadline=7)), max_time=7
    )
    assert (s.status, s.n_iter) == ("max_time", 1)


def test_a_slow_compilation_is_announced_once(monkeypatch, capsys):
    monkeypatch.setattr(compiler, "NOTICE_AFTER", 0)
    twice = compiler.kernel(eval("lambda x: 2 * x"))  # it has no file, so nothing is cached
    assert [twice(1), twice(2)] == [2, 4]
    assert capsys.readouterr().err.count("compiling") == 1
