"""Other penalties, free features, missing responses, and refitting."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import nnls
from sklearn.model_selection import KFold, cross_val_predict

import cmrlab
import cmrlab_reference as reference
from cmrlab import CMR, CMRCV, penalties
from cmrlab.regression.refit import refitted

N, D = 40, 6
LABELS, WEIGHTS = np.array([0, 0, 0, 1, 2, 2]), np.linspace(0.5, 2, D)


def data(missing=False):
    """Features 0, 1 and 3 matter. Columns have their own means and units, and some are sparse."""
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(N, D)) + 3) * (rng.random((N, D)) < [1, 1, 0.4, 0.4, 0.4, 1])
    Y = X[:, [0, 1, 3]] @ [[2, -1, 1], [1, 2, -2], [1, 1, 0]] + rng.normal(size=(N, 3)) + 10
    if missing:
        Y[np.arange(20), np.arange(20) % 3] = np.nan
    return X * np.geomspace(0.1, 10, D), Y * [1, 100, 0.1], rng.uniform(0.2, 3, N)


def moments(A, w, centre):
    A = np.ma.masked_invalid(A)
    mean = centre * np.ma.average(A, axis=0, weights=w).data
    return mean, np.sqrt(np.ma.average((A - mean) ** 2, axis=0, weights=w).data)


# Ours for D columns, and the reference's for one more, which is the intercept.
PENALTIES = {
    "rows": (None, reference.penalties.Rows()),
    "groups": (penalties.Groups(LABELS), reference.penalties.Groups([*LABELS, 9])),
    "low rank": (penalties.Nuclear(), reference.penalties.Nuclear()),
    "non-negative": (
        penalties.Rows(2, WEIGHTS, True),
        reference.penalties.Rows(2, [*WEIGHTS, 1], True),
    ),
}


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("free", [[], [1, 4]], ids=str)
@pytest.mark.parametrize("name", PENALTIES)
def test_against_the_reference(name, free, missing):
    (X, Y, w), (ours, theirs) = data(missing), PENALTIES[name]
    s, t, root = moments(X, w, True)[1], moments(Y, w, True)[1], np.sqrt(w)[:, None]
    A, observed = root * np.c_[X / s, np.ones(N)], ~np.isnan(Y)
    bracket = reference.solve(
        A, root * Y / t, 3, penalty=theirs, free=[*free, D], observed=observed, tol=1e-7
    )
    assert bracket.gap <= 1e-7
    for form in np.array, sparse.csr_array:
        model = CMR(3, penalty=ours, free=free, tol=1e-10).fit(form(X), Y, w)
        B = np.r_[model.coef_.T * s[:, None], [model.intercept_]] / t
        np.testing.assert_allclose(B, bracket.B, atol=2e-3)
        np.testing.assert_allclose(model.solution_.B, B[:D], atol=1e-9)
        assert model.solution_.objective == pytest.approx(bracket.objective, rel=2e-7)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_missing_responses_and_free_features_without_an_intercept(form):
    X, Y, w = data(missing=True)
    s, t, root = moments(X, w, False)[1], moments(Y, w, False)[1], np.sqrt(w)[:, None]
    bracket = reference.solve(root * X / s, root * Y / t, 1, free=[2], observed=~np.isnan(Y))
    model = CMR(1, fit_intercept=False, free=[2]).fit(form(X), Y, w)
    np.testing.assert_allclose(model.coef_.T * s[:, None] / t, bracket.B, atol=2e-3)
    assert not model.intercept_.any()


@pytest.mark.parametrize("missing", [False, True])
def test_lambda_max_leaves_the_free_features_alone_in_the_fit(missing):
    X, Y, w = data(missing)
    top = CMR(1, free=[4]).fit(X, Y, w).lambda_max_
    assert CMR(top, free=[4]).fit(X, Y, w).selected_.tolist() == [4]
    assert len(CMR(0.99 * top, free=[4]).fit(X, Y, w).selected_) == 2
    with pytest.warns(cmrlab.NothingSelectedWarning):
        assert CMR(free=[0, 1, 3, 5]).fit(X, Y, w).selected_.tolist() == [0, 1, 3, 5]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("missing", [False, True])
def test_free_features_may_repeat_each_other_or_the_intercept(missing, form):
    X, Y, _ = data(missing)
    levels = np.c_[np.eye(2)[np.arange(N) % 2], np.ones(N)]
    baseline, padded = form(np.c_[X, levels[:, 0]]), form(np.c_[X, levels])
    expected = CMR(2, free=[6]).fit(baseline, Y).predict(baseline)
    assert CMR(2, free=[6, 7, 8]).fit(padded, Y).predict(padded) == pytest.approx(
        expected, rel=1e-3
    )


def test_free_features_by_name_and_all_of_them():
    X, Y, _ = data()
    table = pd.DataFrame(X, columns=[*"abcdef"])
    assert CMR(100, free=["e", 2]).fit(table, Y).selected_names_.tolist() == ["c", "e"]
    B = np.linalg.lstsq(np.c_[X, np.ones(N)], Y)[0]
    assert pytest.approx(B[:D]) == CMR(free=range(D)).fit(X, Y).coef_.T
    with pytest.raises(ValueError, match="free names 'z'"):
        CMR(free=["z"]).fit(table, Y)


def test_every_way_to_say_missing_is_the_same_and_an_empty_row_is_absent():
    X, Y, _ = data(missing=True)
    expected = CMR().fit(X, Y)
    masked = np.ma.masked_array(np.nan_to_num(Y, nan=np.inf), np.isnan(Y))
    for y in masked, pd.DataFrame(Y).astype("Float64"):
        assert CMR().fit(X, y).coef_ == pytest.approx(expected.coef_)
    padded = np.r_[X, 1e3 * X[:1]], np.r_[Y, np.full((1, 3), np.nan)]
    assert CMR().fit(*padded).coef_ == pytest.approx(expected.coef_)
    r2 = 1 - np.nanmean((Y - expected.predict(X)) ** 2, axis=0) / np.nanvar(Y, axis=0)
    assert expected.score(X, Y) == pytest.approx(r2.mean())


def test_a_response_needs_values():
    X, Y, _ = data()
    Y[:, 1] = np.nan
    with pytest.raises(ValueError, match="'y1' is missing"):
        CMR().fit(X, Y)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("p", [1, 2])
def test_refit_is_least_squares_on_what_was_selected(p, missing, form):
    X, Y, w = data(missing)
    shrunk, model = (CMR(3, p, free=[4], refit=r).fit(form(X), Y, w) for r in (False, True))
    assert not shrunk.coef_.all()
    assert ((model.coef_ != 0) == (shrunk.coef_ != 0)).all()
    for y, b, intercept in zip(Y.T, model.coef_, model.intercept_, strict=True):
        A = (np.sqrt(w)[:, None] * np.c_[X[:, b != 0], np.ones(N), y])[~np.isnan(y)]
        assert [*b[b != 0], intercept] == pytest.approx(np.linalg.lstsq(A[:, :-1], A[:, -1])[0])


def test_refit_keeps_a_low_rank_and_the_signs():
    X, Y, _ = data()
    shrunk, model = (
        CMR(5.5, penalty=penalties.Nuclear(), refit=r).fit(X, Y) for r in (False, True)
    )
    assert np.linalg.matrix_rank(model.coef_, 1e-8) == np.linalg.matrix_rank(shrunk.coef_, 1e-8) < 3
    assert (Y - model.predict(X)).T @ shrunk.predict(X) == pytest.approx(np.zeros((3, 3)), abs=1e-4)

    rng = np.random.default_rng(0)
    u, v, w = rng.normal(size=(3, N))
    X, y = np.c_[u, v, u + v + w / 2], u + v - w / 4  # least squares gives the third −0.5
    problem = cmrlab.Problem(X, y, 1, penalty=penalties.Rows(nonnegative=True))
    assert refitted(problem, np.ones((3, 1)))[:, 0] == pytest.approx(nnls(X, y)[0])


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(
    "settings",
    [{"penalty": penalties.Groups(LABELS), "free": [4]}, {"refit": True}],
    ids=["groups", "refit"],
)
def test_cross_validation_scores_the_model_that_it_returns(settings, missing):
    X, Y, _ = data(missing)
    model = CMRCV(cv=KFold(2), lams=[3, 1], **settings).fit(X, Y)
    errors = (Y - cross_val_predict(CMR(model.lam_, **settings), X, Y, cv=KFold(2))) ** 2
    r2 = 1 - np.nanmean(errors, axis=0) / np.nanvar(Y, axis=0)
    assert model.r2_ == pytest.approx(r2, abs=1e-3)
