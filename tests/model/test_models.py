"""The problem and its proof under every model."""

import exact
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from instances import INSTANCES
from own_terms import Absolute, Quantile
from scipy import sparse
from support import gaussian_problem, may_not_converge

import cmrlab
from cmrlab import Certificate, Problem, losses, penalties, strategies
from cmrlab.theory import claims

DATA = gaussian_problem(30, 6, 3)
X, Y = DATA.X, DATA.Y
WITH_ONES = np.c_[np.ones(30), X]
OBSERVED = np.random.default_rng(0).random(Y.shape) > 0.2


def problem_of(x):
    model = x.keywords(losses, penalties, Absolute=Absolute, Quantile=Quantile)
    return Problem(x.X, x.Y, x.lam, **model)


@pytest.mark.parametrize("name", INSTANCES)
def test_both_bounds_of_an_exact_instance_are_its_optimum(name):
    x = INSTANCES[name]
    c = Certificate.of(problem_of(x), x.B, x.U)
    assert x.F * (1 - 1e-12) <= c.lower_bound <= x.F <= c.objective <= x.F * (1 + 1e-12)
    assert cmrlab.certify(problem_of(x), x.B).verdict == "optimal"
    assert cmrlab.certify(problem_of(x), 1.1 * x.B).verdict == "suboptimal"


@pytest.mark.parametrize(
    ("solver", "tol"),
    [
        *((name, 1e-9) for name in ("auto", "admm", "apg")),
        *((name, 1e-4) for name in ("admm-exact", "admm-linearized", "apg-backtracking")),
    ],
)
@pytest.mark.parametrize("name", INSTANCES)
def test_each_solver_finds_an_exact_instance(name, solver, tol):
    x = INSTANCES[name]
    s = cmrlab.solve(problem_of(x), solver, tol, max_iter=1000)
    assert s.lower_bound <= x.F <= s.objective <= x.F * (1 + 2 * tol)
    np.testing.assert_allclose(s.B, x.B, rtol=10 * tol**0.5)  # so zeros are exact


@may_not_converge
@given(
    strategies.with_any_model(
        exact.ill_scaled_problems(orders=20), st.sampled_from([0.5, 1e-3, 1e-9, 1e-15, 1e-20])
    ),
    st.sampled_from(["admm", "apg"]),
)
def test_every_models_proof_is_true_in_exact_arithmetic(problem, solver):
    exact.assert_true_for_any_model(problem, cmrlab.solve(problem, solver, max_iter=60))


@given(strategies.with_any_model(), st.data())
def test_any_pair_gives_true_bounds(problem, data):
    B = data.draw(strategies.matrices(problem.d, problem.m))
    U = data.draw(strategies.matrices(problem.n, problem.m)) * data.draw(st.sampled_from([1, 1e3]))
    certificate = Certificate.of(problem, B, U)
    exact.assert_true_for_any_model(problem, certificate)
    exact.assert_true_for_any_model(problem, certificate.in_extended_precision())


@pytest.mark.parametrize("loss", [losses.Calibrated(), losses.Squared(), losses.Nuclear()], ids=str)
@pytest.mark.parametrize("solver", ["auto", "apg"])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_an_intercept_is_centring_however_large_the_means(loss, solver, form):
    centred = Problem(X - X.mean(axis=0), Y - Y.mean(axis=0), 2.0, loss=loss)
    offset = Problem(form(np.c_[np.ones(30), X + 1e3]), Y + 1e6, 2.0, loss=loss, free=[0])
    expected, s = cmrlab.solve(centred), cmrlab.solve(offset, solver, 1e-7, max_iter=500)
    assert s.objective == pytest.approx(expected.objective, rel=2e-7)
    np.testing.assert_allclose(s.B[1:], expected.B, atol=2e-3)


@pytest.mark.parametrize("filler", [np.nan, np.inf, 1e300, "masked"])
def test_what_is_not_observed_does_not_count(filler):
    held = np.ma.array(Y, mask=~OBSERVED) if filler == "masked" else np.where(OBSERVED, Y, filler)
    s = cmrlab.solve(Problem(WITH_ONES, held, 1.0, p=1, free=0, observed=pd.DataFrame(OBSERVED)))
    # For p = 1 each response is a problem of its own, on its own rows.
    alone = [
        Problem(WITH_ONES[at], y[at], 1.0, free=[0]) for y, at in zip(Y.T, OBSERVED.T, strict=True)
    ]
    assert s.objective == pytest.approx(sum(cmrlab.solve(x).objective for x in alone), rel=3e-8)
    assert not s.U[~OBSERVED].any()


@pytest.mark.parametrize(
    "loss", [losses.Calibrated(), losses.Squared(2), losses.Huber(0.3)], ids=str
)
@pytest.mark.parametrize(
    "penalty",
    [
        penalties.Rows(1, np.arange(1, 8), nonnegative=True),
        penalties.Groups([0, 0, 0, 1, 1, 2, 2]),
        penalties.SparseGroup(0.5),
        penalties.ElasticNet(1),
        penalties.Nuclear(),
    ],
    ids=str,
)
def test_the_penalised_rows_vanish_from_lambda_max_on(loss, penalty):
    model = {"loss": loss, "penalty": penalty, "free": [0, -1], "observed": OBSERVED}
    top = cmrlab.lambda_max(WITH_ONES, Y + 3, **model)
    path = cmrlab.solve_path(WITH_ONES, Y + 3, [1.01 * top, 0.99 * top], **model)
    assert [s.B[1:-1].any() for s in path] == [False, True]
    first = next(cmrlab.iter_path(WITH_ONES, Y + 3, **model))
    assert (first.lam, first.selected.tolist()) == (top, [0, 6])
    assert cmrlab.plot.path(path).lines


def test_the_weights_of_groups_may_come_in_any_form():
    labels, B = pd.Series(["b", "a", "b"]), np.array([[3.0], [1], [4]])
    for weights in [2, 7, 2], [7, 2], {"a": 7, "b": 2}:
        assert penalties.Groups(labels, weights).value(B) == pytest.approx(17)
    assert penalties.Groups(labels, 2).value(B) == pytest.approx(12)
    assert penalties.Groups(labels).value(B) == pytest.approx(5 * 2**0.5 + 1)
    # A free row is no part of its group.
    assert Problem(np.eye(3), B, 1, penalty=penalties.Groups(labels), free=[0]).objective(B) == 5


def test_an_answer_that_breaks_a_constraint_is_suboptimal():
    c = cmrlab.certify(Problem(X, Y, 1, penalty=penalties.Rows(nonnegative=True)), -np.ones((6, 3)))
    assert (c.verdict, "breaks a constraint" in repr(c)) == ("suboptimal", True)


def test_the_evidence_names_the_group_that_is_missing():
    problem = Problem(X, Y, 2, loss=losses.Huber(1), penalty=penalties.Groups([0, 0, 1, 1, 2, 2]))
    c = cmrlab.certify(problem, cmrlab.solve(problem).B * [[0], [0], [1], [1], [1], [1]])
    assert (c.worst_rows[0].row in (0, 1), c.worst_rows[0].pressure > 1) == (True, True)
    assert min(fault.excess for fault in c.worst_responses) > 0


def test_where_the_free_columns_fit_exactly_the_warning_says_so():
    with pytest.warns(cmrlab.ConvergenceWarning, match="free columns fit Y"):
        s = cmrlab.solve(Problem(WITH_ONES, np.full(30, 0.1), 1, free=[0]))
    assert (s.n_iter, s.B[0, 0], s.B[1:].any()) == (0, pytest.approx(0.1), False)


@pytest.mark.parametrize(("unit", "outlier"), [(1e-24, 9), (1e24, 9), (1, 1e6), (1, 1e10)])
def test_lambda_max_beside_an_intercept_depends_on_neither_units_nor_outliers(unit, outlier):
    def lambda_max(unit, outlier):
        Z = np.where(np.arange(90).reshape(30, 3), Y, outlier)
        return cmrlab.lambda_max(WITH_ONES, unit * Z, loss=losses.Huber(unit / 2), free=[0]) / unit

    assert lambda_max(unit, outlier) == pytest.approx(lambda_max(1, 9), rel=1e-4)


def test_a_mean_in_y_changes_nothing_beside_an_intercept_and_a_mask():
    model = {"loss": losses.Huber(0.5), "free": [0], "observed": OBSERVED}
    near, far = (
        cmrlab.solve(Problem(WITH_ONES, Y + y, 2, **model), "admm", 1e-6) for y in (0, 1e5)
    )
    assert near.n_iter == far.n_iter


def test_a_function_is_told_what_is_missing_and_races_on_the_model():
    problem = Problem(X, Y, 1.0, loss=losses.Huber(1), observed=OBSERVED)

    def mine(X, Y, lam, p):
        return cmrlab.solve(Problem(X, Y, lam, p, loss=losses.Huber(1), observed=~np.isnan(Y))).B

    assert cmrlab.race([mine, "admm", "apg-fixed"], problem).results.reached.all()


NEARLY_CONSTANT = np.where(OBSERVED[:, 1], 1 + 1e-10 * X[:, 0], 5)  # on the rows of response 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"loss": losses.Nuclear(), "observed": OBSERVED}, "ignores the signs"),
        ({"loss": "squared"}, r"cmrlab\.losses \(Calibrated, Squared"),
        ({"loss": losses.Squared}, r"Did you mean Squared\(\)"),
        ({"loss": penalties.Rows(nonnegative=True)}, "only a penalty can hold a constraint"),
        ({"loss": penalties.Groups([0, 1])}, "labels needs 30 entries, one per row of Y"),
        ({"loss": losses.Squared([1, 2])}, "sigma must be one number or 3"),
        ({"loss": losses.Huber([1, 2])}, "delta must be one number or 3"),
        ({"penalty": penalties.Nuclear(), "p": 1}, "p is short for"),
        ({"penalty": penalties.Rows(weights=[1] * 6), "free": [0]}, "weights needs 7 entries"),
        ({"penalty": penalties.Groups([0, 1])}, "labels needs 7 entries"),
        ({"free": [7]}, "from 0 to 6"),
        ({"free": [0.5]}, "by number"),
        ({"free": [0, 1], "X": np.c_[np.ones(30), 1 + 1e-9 * X]}, "linearly dependent"),
        ({"free": [0], "X": np.c_[np.zeros(30), X]}, "zero or linearly"),
        (
            {"free": [0, 1], "X": np.c_[np.ones(30), NEARLY_CONSTANT, X], "observed": OBSERVED},
            "Free column 1 .* where response 1 is",
        ),
        ({"free": [1, 0, 0]}, "each column once"),
        ({"observed": OBSERVED.T}, r"Y's shape \(30, 3\)"),
        ({"observed": 1.0 * OBSERVED}, "True and False"),
        ({"observed": OBSERVED, "Y": np.where(OBSERVED, np.nan, Y)}, "is NaN"),
    ],
)
def test_a_model_without_a_proof_is_refused_with_the_reason(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Problem(**{"X": WITH_ONES, "Y": Y, "lam": 1} | model)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: losses.Huber(0), "delta must be positive"),
        (lambda: losses.Squared([1, np.nan]), "sigma must be positive"),
        (lambda: losses.Squared(1e-60), "size of sigma"),
        (lambda: losses.Huber([1, 1e60]), "size of each of delta"),
        (lambda: penalties.Rows(0.5), "p must be at least 1"),
        (lambda: penalties.Rows(weights=[0, 1]), "put it in free"),
        (lambda: penalties.Rows(weights=[-1, 1]), "weights must be positive"),
        (lambda: penalties.Rows(weights=2), "list of numbers"),
        (lambda: penalties.Rows(nonnegative="no"), "True or False"),
        (lambda: penalties.SparseGroup(1.1), "between 0 and 1"),
        (lambda: penalties.ElasticNet(-1), "ridge must be positive"),
        (lambda: penalties.Groups(3), "labels must be a list"),
        (lambda: penalties.Groups([0, np.nan]), "none may be missing"),
        (lambda: penalties.Groups([0, 0, 1], [1, 2, 3]), "those of 0 differ"),
        (lambda: penalties.Groups([0, 0, 1], [1]), "needs 3 entries"),
        (lambda: penalties.Groups([0, 0, 1], {0: 1}), "no entry for the label 1"),
    ],
)
def test_a_bad_setting_is_refused_by_name(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_the_papers_theory_refuses_another_model():
    problem = Problem(X, Y, 1.0, loss=losses.Squared())
    assert repr(problem).endswith("lam=1, loss=Squared(sigma=1), penalty=Rows(p=2))")
    for claim in (
        lambda: claims.Smoothed(problem, 1),
        lambda: claims.admm_rate(problem, cmrlab.ADMM()),
    ):
        with pytest.raises(ValueError, match="for CMR alone"):
            claim()


def test_a_term_in_the_place_of_p_is_told_its_keyword():
    with pytest.raises(TypeError, match=r"Did you mean penalty=Nuclear\(\)"):
        Problem(np.eye(2), [3, 4], 0.5, penalties.Nuclear())
