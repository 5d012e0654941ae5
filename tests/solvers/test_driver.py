from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from support import assert_true_certificate, base_problem, gaussian_problem, may_not_converge

import cmrlab
from cmrlab import ConvergenceWarning


@dataclass
class Scripted:
    """Yields the given values of B for the base problem, with no U."""

    values: list

    def iterate(self, problem, start):
        for value in self.values:
            yield np.array([[value], [0.0]]), None


class Certifying:
    def iterate(self, problem, start):
        while True:
            yield cmrlab.Certificate.of(problem, start.B, start.U)


class Stuck:
    def iterate(self, problem, start):
        while True:
            yield start.B, start.U


def test_a_users_solver_needs_only_iterate():
    s = cmrlab.solve(base_problem(), Scripted([1, 7, 2]))
    assert (s.status, s.n_iter, s.objective) == ("converged", 2, pytest.approx(9.2))


def test_an_unconverged_run_returns_its_best_point_and_warns():
    with pytest.warns(ConvergenceWarning, match="rule of its own"):
        s = cmrlab.solve(base_problem(), Scripted([1, 6, 50]))
    assert s.B[0, 0] == 6
    assert_true_certificate(base_problem(), s)


def test_the_last_iterate_is_checked_even_between_scheduled_checks():
    assert all(cmrlab.solve(base_problem(), Scripted([1] * k + [7])).converged for k in range(30))


@pytest.mark.parametrize("bad_value", [np.nan, np.inf, -np.inf])
def test_divergence_is_reported(bad_value):
    with pytest.warns(ConvergenceWarning, match="NaN or infinity"):
        s = cmrlab.solve(base_problem(), Scripted([6, bad_value, 7]))
    assert (s.status, s.B[0, 0]) == ("diverged", 6)


@may_not_converge
def test_a_solver_may_overwrite_what_it_has_yielded():
    class InPlace:
        def iterate(self, problem, start):
            B = np.zeros((2, 1))
            for B[0, 0] in 6, 50:
                yield B, None

    assert cmrlab.solve(base_problem(), InPlace()).B[0, 0] == 6


def test_a_wrong_shape_from_a_solver_is_not_broadcast():
    class Flat:
        def iterate(self, problem, start):
            yield np.zeros(2), None

    with pytest.raises(ValueError, match=r"B must have shape \(2, 1\), but its shape is \(2,\)"):
        cmrlab.solve(base_problem(), Flat())


def test_a_certificate_for_another_problem_is_not_believed():
    class Cheat:
        def iterate(self, problem, start):
            yield cmrlab.Certificate.of(problem.with_lam(5), start.B)

    with pytest.warns(ConvergenceWarning):
        s = cmrlab.solve(base_problem(), Cheat())
    assert_true_certificate(base_problem(), s)


def test_limits():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        s = cmrlab.solve(base_problem(), Stuck(), max_iter=25)
    assert (s.status, s.n_iter) == ("max_iter", 25)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert cmrlab.solve(base_problem(), Stuck(), 1e-8, 10**12, 0.01).status == "max_time"


def test_a_warm_start():
    problem = gaussian_problem()
    cold = cmrlab.solve(problem, "apg")
    assert cmrlab.solve(problem, "apg", start=cold).n_iter == 0
    assert cmrlab.solve(problem, "apg", start=cold.B * 1.0001).n_iter < cold.n_iter


def test_the_trace_has_every_iterate_and_ends_at_the_answer():
    s = cmrlab.solve(gaussian_problem(), "admm", trace=True)
    assert [step.iteration for step in s.trace] == list(range(s.n_iter + 1))
    assert (np.diff([step.gap for step in s.trace[:-1]]) <= 0).all()
    assert (np.diff([step.seconds for step in s.trace]) >= 0).all()
    assert (s.trace[-1].gap, s.trace[-1].objective) == (s.gap, s.objective)


@may_not_converge
def test_a_callback_sees_each_iterate_and_can_stop_the_run():
    seen = []

    def callback(s):
        seen.append(s.B[0, 0])
        return s.n_iter == 2

    assert cmrlab.solve(base_problem(), Scripted([1, 2, 7]), callback=callback).status == "callback"
    assert seen == [0, 1, 2]


def test_time_spent_watching_is_not_on_the_clock(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("cmrlab.solvers.driver.perf_counter", lambda: clock[0])

    def dawdle(s):
        clock[0] += 1

    s = cmrlab.solve(gaussian_problem(), "admm", callback=dawdle)
    assert (s.seconds, clock[0]) == (0, s.n_iter + 1)


@may_not_converge
@pytest.mark.parametrize(
    ("solver", "least", "most"), [(Stuck(), 100, 130), (Certifying(), 1000, 1005)]
)
def test_checks_are_spaced_and_reuse_the_solvers_product(solver, least, most):
    problem = gaussian_problem()
    design = type(problem.design)
    with mock.patch.object(
        design, "transpose_times", autospec=True, side_effect=design.transpose_times
    ) as product:
        assert cmrlab.solve(problem, solver, max_iter=1000).n_iter == 1000
    assert least <= product.call_count <= most


@may_not_converge
def test_a_certificate_keeps_its_own_copy_of_b():
    class InPlace:
        def iterate(self, problem, start):
            B = np.array([[7.0], [0]])
            yield cmrlab.Certificate.of(problem, B, np.zeros((3, 1)))
            B *= 3
            yield cmrlab.Certificate.of(problem, B, [[0.6], [0.48], [0.64]])

    s = cmrlab.solve(base_problem(), InPlace())
    assert_true_certificate(base_problem(), s)
    assert s.B[0, 0] == 7


@pytest.mark.parametrize("size", [1e10, 1e160])
def test_a_start_far_worse_than_zero_is_dropped(size):
    assert cmrlab.solve(base_problem(), start=[size, size]).objective == pytest.approx(9.2)


@pytest.mark.parametrize("p", [1, 2])
def test_a_start_that_is_already_optimal_comes_back_with_exact_zeros(p):
    problem = gaussian_problem(p=p)
    B = cmrlab.solve(problem, tol=1e-12).B
    s = cmrlab.solve(problem, tol=1e-6, start=B + 1e-12)
    assert s.n_iter == 0
    assert (B == 0).any()
    assert ((s.B == 0) == (B == 0)).all()


class YieldsOnlyB:
    def iterate(self, problem, start):
        yield start.B


class ReturnsItsAnswer:
    def iterate(self, problem, start):
        return start.B, start.U


def steps_without_a_class(problem, start):
    yield start.B, start.U


@pytest.mark.parametrize(
    ("solver", "advice"),
    [
        (YieldsOnlyB(), "must yield the pair B, U"),
        (ReturnsItsAnswer(), "must yield the pair B, U"),
        (steps_without_a_class, "make it the method `iterate"),
    ],
)
def test_a_solver_of_the_wrong_form_is_told_the_right_one(solver, advice):
    with pytest.raises(TypeError, match=advice):
        cmrlab.solve(cmrlab.Problem(np.eye(2), [3, 4], 0.5), solver)
