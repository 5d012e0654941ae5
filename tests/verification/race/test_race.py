from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import BASE_X, BASE_Y, base_problem, gaussian_problem

import cmrlab
from cmrlab import ADMM, Sweep, race


class Stuck:
    def iterate(self, problem, start):
        while True:
            yield start.B, None


def test_gaps_are_measured_from_the_optimum_not_from_the_best_runner():
    result = race([Stuck(), lambda X, Y, lam, p: [6, 0]], base_problem(), max_iter=20)
    expected = [1 - 9.2 / 116**0.5, 1 - 9.2 / (32**0.5 + 3.6)]
    assert result.results.gap.tolist() == pytest.approx(expected)
    assert result.results.status.tolist() == ["max_iter", "solver_stopped"]
    assert not result.results.reached.any()


def test_a_sweep_is_labelled_by_its_settings_and_stops_at_the_first_good_iterate():
    result = race([ADMM(rho=rho) for rho in (0.3, 30)], gaussian_problem(), tol=1e-5)
    assert result.results.solver.tolist() == ["ADMM(rho=0.3)", "ADMM(rho=30)"]
    assert result.results.iteration[0] < result.results.iteration[1]
    for _, trace in result.traces.groupby("solver"):
        assert (trace.gap <= 1e-5).tolist() == [False] * (len(trace) - 1) + [True]
        assert (trace.own_gap >= trace.gap - 1e-8).all()
        assert (trace.own_gap > 2 * trace.gap).any()  # it does not know the optimum
    lines = result.plot(against="iteration", ax=Figure().subplots()).lines
    assert lines[1].get_xdata()[-1] == result.results.iteration[1]


def test_the_profile_counts_problems_within_a_factor_of_the_best():
    costs = {"a": [1, 4, np.inf], "b": [2, 1, np.inf], "c": [np.inf, 1, np.inf]}
    lines = cmrlab.plot.performance_profile(costs, ax=Figure().subplots()).lines
    assert lines[0].get_xdata().tolist() == [1, 2, 4, 8]
    assert [(3 * line.get_ydata()).tolist() for line in lines] == [
        [1, 1, 2, 2],
        [1, 2, 2, 2],
        [1] * 4,
    ]


def test_a_race_over_several_problems_has_a_profile():
    problems = {f"seed {seed}": gaussian_problem(seed=seed) for seed in range(3)}
    result = race({"tuned": "admm", "stuck": Stuck()}, problems, max_iter=200)
    lines = result.profile("iteration", Figure().subplots()).lines
    assert [line.get_ydata()[-1] for line in lines] == [1, 0]
    assert repr(result).count("reached") == 3


def test_a_race_finer_than_the_optimum_is_known_is_refused():
    with pytest.raises(ValueError, match="certified only to"):
        race("admm", gaussian_problem(), tol=1e-17)


def test_the_error_is_relative_to_the_optimum_and_is_what_is_drawn():
    problem = cmrlab.Problem(np.eye(2), [3, 4], 0.1)  # F(0) = 5 and min F = 0.7
    result = race(Stuck(), problem, max_iter=3)
    assert result.results.error[0] == pytest.approx(4.3 / 0.7)
    assert result.results.gap[0] == pytest.approx(4.3 / 5)
    line = result.plot(against="iteration", ax=Figure().subplots()).lines[0]
    np.testing.assert_allclose(line.get_xydata(), [[t, 4.3 / 0.7] for t in range(4)])


def test_a_solvers_own_epsilon_does_not_end_its_curve():
    problem = gaussian_problem()
    own_goal, same_mu = race([cmrlab.APG(epsilon=3), cmrlab.APG(mu=0.5)], problem).results.iloc
    assert own_goal.reached
    assert (own_goal.iteration, own_goal.settings) == (same_mu.iteration, "mu=0.5")


def test_a_run_that_needs_no_step_says_so():
    result = race("pdhg", gaussian_problem(fraction=1.1), max_iter=None, max_time=None)
    assert (result.results.reached[0], result.results.iteration[0]) == (True, 0)
    ax = result.plot(ax=Figure().subplots())
    for shown in result.results.status[0], repr(result), result.to_latex(), ax.texts[0].get_text():
        assert "within tol at the start" in shown


class BreaksLater:
    def iterate(self, problem, start):
        yield from islice(cmrlab.PDHG().iterate(problem, start), 3)
        raise RuntimeError("out of\nluck")


@pytest.mark.parametrize("loss", [None, cmrlab.losses.Nuclear()])
def test_a_solver_that_fails_is_a_row(loss):
    solvers = {
        "raises": lambda *_: 1 / 0,
        "nan": lambda *_: np.full((8, 3), np.nan),
        "shape": lambda *_: np.ones((3, 8)),
        "later": BreaksLater(),
        "sound": "admm",
    }
    data = gaussian_problem()
    result = race(solvers, cmrlab.Problem(data.X, data.Y, data.lam, loss=loss))
    rows = result.results
    assert rows.status.tolist() == ["raised", "diverged", "raised", "raised", "reached"]
    assert rows.note[0] == "ZeroDivisionError: division by zero"
    assert "shape (8, 3)" in rows.note[2]
    assert (rows.iteration[3], rows.note[3]) == (3, "RuntimeError: out of luck")
    assert "later on problem 1: RuntimeError: out of luck" in repr(result)
    assert r"nan (diverged) & -- & --" in result.to_latex()
    assert result.plot(ax=Figure().subplots()).get_legend().texts[0].get_text().endswith("(raised)")


def test_a_solver_that_changes_x_ends_the_race():
    X = BASE_X.copy()
    with pytest.raises(ValueError, match="X has been changed"):
        race(lambda *_: X.fill(2), cmrlab.Problem(X, BASE_Y, 0.6))


@pytest.mark.parametrize(
    "limit", [{"repeats": 0}, {"repeats": 1.5}, {"max_iter": -1}, {"max_time": 0}], ids=str
)
def test_a_bad_limit_is_an_error_and_not_a_row(limit):
    with pytest.raises((TypeError, ValueError), match=next(iter(limit))):
        race("admm", base_problem(), **limit)


def test_repeats_give_the_median_and_the_spread(monkeypatch):
    clock, durations = [0.0], iter([5, 1, 2])
    monkeypatch.setattr("cmrlab.solvers.driver.perf_counter", lambda: clock[0])
    monkeypatch.setattr("cmrlab.verification.race.run._cpu_time", lambda: clock[0] / 2)

    def solver(*_):
        clock[0] += next(durations)
        return [7, 0]

    result = race(solver, base_problem(), repeats=3)
    times = result.results[["seconds", "seconds_spread", "cpu_seconds", "cpu_seconds_spread"]]
    assert times.to_numpy().tolist() == [[2, 4, 1, 2]]
    assert result.traces.seconds.tolist() == [0, 2]


def test_a_median_does_not_hide_a_repeat_that_missed():
    answers = iter([[7, 0], [6, 0], [7, 0]])
    row = race(lambda *_: next(answers), base_problem(), repeats=3).results.iloc[0]
    assert (row.reached, row.note) == (False, "it arrived in only 2 of 3 repeats")


def test_rho_comes_from_each_problems_data_and_is_reported():
    problem = gaussian_problem()
    problems = [problem, cmrlab.Problem(problem.X, 1000 * problem.Y, problem.lam)]
    rows = race("admm-auto-rho", problems).results
    assert rows.settings.tolist() == [f"rho={ADMM.for_problem(P).rho:.6g}" for P in problems]
    assert rows.reached.all()
    assert rows.iteration[0] == rows.iteration[1]


def test_a_sweep_races_the_value_that_takes_the_fewest_steps():
    problem, rhos = gaussian_problem(), [0.001, 0.01, 0.1, 1]
    each = race([ADMM(rho=rho) for rho in rhos], problem, max_iter=300).results
    best = each.iloc[each.iteration.idxmin()]
    sweeps = [Sweep(ADMM(), "rho", rhos), Sweep(ADMM(rho=2), "rho", [0.5, 1])]
    wide, narrow = race(sweeps, problem).results.iloc
    assert (wide.solver, wide.settings, wide.note) == ("ADMM, best rho", best.settings, "")
    assert (wide.iteration, wide.products) == (best.iteration, best.products)
    assert (narrow.settings, narrow.note) == ("rho=1", "the best rho is at an end of its sweep")


def test_a_sweep_in_which_nothing_arrives_takes_the_least_error():
    @dataclass
    class Guess:
        b: float = 1.0

        def iterate(self, problem, start):
            yield np.array([[self.b], [0]]), None

    assert race(Sweep(Guess(), "b"), base_problem()).results.settings[0] == "b=8"  # 7 is optimal


def test_a_sweep_of_what_cannot_be_swept_is_refused():
    with pytest.raises(ValueError, match="one of sigma; got 'rho'"):
        Sweep("pdhg", "rho")
    with pytest.raises(TypeError, match="needs a dataclass"):
        Sweep(Stuck(), "rho")
    with pytest.raises(TypeError, match="To be swept, b_step must be a real number"):
        race(Sweep(ADMM(), "b_step"), base_problem())


def test_what_is_not_a_problem_is_named():
    with pytest.raises(TypeError, match=r"must be a cmrlab\.Problem, got Planted"):
        race("admm", cmrlab.planted(8, 4, 2))


def test_a_run_to_plot_needs_a_name():
    with pytest.raises(TypeError, match="runs must be a dict"):
        cmrlab.plot.convergence(cmrlab.solve(base_problem(), trace=True))
