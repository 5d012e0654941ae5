from dataclasses import replace
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import gaussian_problem

import cmrlab
import cmrlab_reference
from cmrlab.verification import compare as module


class StuckAtZero:
    def iterate(self, problem, start):
        yield np.zeros((problem.d, problem.m)), None


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_our_solvers_and_every_suitable_backend_agree(p):
    result = cmrlab.compare(gaussian_problem(p=p))
    backends = (
        ["CLARABEL", "ECOS", "SCS"] if find_spec("ecos") and p != 1.5 else ["CLARABEL", "SCS"]
    )
    assert result.agree
    assert result.named("confirmed") == ["auto", "admm", "apg", *backends]
    assert ("ECOS" in result.skipped) == ("ECOS" not in backends)


def test_a_solver_stuck_at_zero_does_not_agree():
    result = cmrlab.compare(gaussian_problem(), solvers=["admm", StuckAtZero()])
    assert (result.agree, result.verdict, result.named("open")) == (False, "open", ["StuckAtZero"])
    assert "Not confirmed: StuckAtZero." in repr(result)


def test_the_papers_solvers_can_be_listed():
    solvers = ["admm-exact", cmrlab.ADMM(rho=0.3), cmrlab.ADMM(), "apg-backtracking"]
    result = cmrlab.compare(gaussian_problem(), solvers=solvers, backends=["scs"])
    assert result.named("confirmed")[1:3] == ["ADMM(rho=0.3)", "ADMM"]
    assert result.agree


def test_sides_that_solve_different_problems_contradict_each_other(monkeypatch):
    solve = cmrlab_reference.solve
    monkeypatch.setattr(
        cmrlab_reference, "solve", lambda X, Y, lam, *a, **k: solve(X, Y, 1.001 * lam, *a, **k)
    )
    result = cmrlab.compare(gaussian_problem(), solvers="admm", backends="CLARABEL")
    # Ours lies below their lower bound, and their claim to have converged is refuted by ours.
    assert (result.verdict, result.named("contradictory")) == (
        "contradiction",
        ["admm", "CLARABEL"],
    )


def test_a_row_is_not_confirmed_by_its_own_side():
    result = cmrlab.compare(gaussian_problem(), backends=["CLARABEL"])
    weak = replace(result.rows[-1], lower_bound=0.0)
    assert replace(result, rows=(*result.rows[:-1], weak)).named("open") == ["auto", "admm", "apg"]


def test_a_backend_is_skipped_visibly_past_its_size_unless_named(monkeypatch):
    monkeypatch.setattr(module, "SIZE_LIMITS", dict.fromkeys(cmrlab_reference.BACKENDS, 100))
    result = cmrlab.compare(gaussian_problem())
    assert result.verdict == "open"
    assert "SCS skipped: n*d*m = 480 is past its limit of 100" in repr(result)
    assert cmrlab.compare(gaussian_problem(), backends=["SCS"]).agree


def test_labels_stay_text_in_jupyter_the_terminal_and_the_plot():
    label = "_<b>\x1b[31m$\\oops$"
    result = cmrlab.compare(gaussian_problem(), solvers={label: "admm"}, backends=["SCS"])
    assert "<b>" not in result._repr_html_()
    assert "<table>" in result._repr_html_()
    assert "\x1b" not in repr(result)
    ax = result.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert len(ax.get_legend().get_texts()) == 3
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(result.rows[0].gap)


def test_a_function_is_judged_by_its_own_answer_even_where_zero_would_do():
    problem = gaussian_problem(fraction=1.1)
    result = cmrlab.compare(problem, solvers=["auto", lambda *_: np.ones((8, 3))], backends="scs")
    assert result.named("open") == ["<lambda>"]
    assert result.rows[1].objective == pytest.approx(problem.objective(np.ones((8, 3))))
    assert "Not put to the test, as B = 0 is good enough here: auto" in repr(result)


def test_an_exact_function_agrees_where_residuals_vanish():
    x = cmrlab.planted(20, 10, 3, n_vanishing=2)
    assert cmrlab.compare(x.problem, solvers=lambda *_: x.B, backends="clarabel").agree


def test_a_tol_that_anything_would_meet_is_refused():
    with pytest.raises(ValueError, match="tol is relative"):
        cmrlab.compare(gaussian_problem(), tol=1)


def test_no_row_is_timed_on_another_rows_factorisation():
    with mock.patch("numpy.linalg.svd", wraps=np.linalg.svd) as svd:
        cmrlab.compare(gaussian_problem(), solvers=["admm", "admm"], backends=[])
    assert svd.call_count == 2


def test_a_solver_that_fails_is_an_open_row():
    solvers = {
        "sound": "admm",
        "raises": lambda *_: 1 / 0,
        "nan": lambda *_: np.full((8, 3), np.nan),
        "shape": lambda *_: np.ones((3, 8)),
    }
    result = cmrlab.compare(gaussian_problem(), solvers=solvers, backends="clarabel")
    assert (result.verdict, result.named("confirmed")) == ("open", ["sound", "CLARABEL"])
    assert [row.ending for row in result.rows[1:4]] == ["raised", "diverged", "raised"]
    assert "raises gave no answer: ZeroDivisionError: division by zero" in repr(result)
    assert "Did you mean shape's B.T?" in result.rows[3].failure
    legend = result.plot(Figure().subplots()).get_legend()
    assert legend.texts[2].get_text() == "nan\n(diverged)"


def test_only_agreement_is_true():
    problem = gaussian_problem()
    assert cmrlab.compare(problem, solvers="admm", backends="clarabel")
    assert not cmrlab.compare(problem, solvers="admm", backends=[])
