"""A response with few or no values in a batch, a fold or a test set is ordinary."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from cmrlab import CMR, CMRCV, penalties


def data(n=60, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, :2] @ [[2, 1], [-1, 2]] + 0.3 * rng.normal(size=(n, 2)) + 5


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seen", [0, 1])
def test_a_response_does_without_a_batch_that_it_was_not_measured_in(seen, fit_intercept, form):
    (X, Y), batch = data(), np.arange(60) % 3 == 0
    X, Y = np.c_[batch, X], Y + 4 * batch[:, None]
    Y[batch != seen, 1] = np.nan
    model = CMR(1e-3, fit_intercept=fit_intercept, free=[0]).fit(form(X), Y)
    for k, y in enumerate(Y.T):
        rows = ~np.isnan(y)
        A = np.c_[X, np.full(60, fit_intercept)][rows]
        expected = A @ np.linalg.lstsq(A, y[rows])[0]
        assert model.predict(form(X))[rows, k] == pytest.approx(expected, abs=0.01)
    assert (model.coef_[1, 0] == 0) == (fit_intercept or not seen)


def test_the_noise_level_counts_only_the_batches_that_a_response_has():
    (X, Y), batches = data(n=40, d=2), np.arange(40) // 4
    Y[12:, 1] = np.nan
    model = CMR(0.1, free=range(2, 12)).fit(np.c_[X, np.eye(10)[batches]], Y)
    squares = np.linalg.lstsq(np.c_[X, np.eye(10)[batches, :3]][:12], Y[:12, 1])[1][0]
    assert model.sigma_[1] == pytest.approx(np.sqrt(squares / (12 - 5)))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize(
    "settings",
    [{}, {"free": [1, 2]}, {"penalty": penalties.Rows(nonnegative=True), "refit": True}],
    ids=["default", "free", "non-negative refit"],
)
def test_a_few_values_get_a_fit_and_do_not_decide_for_the_rest(settings, count):
    X, Y = data()
    Y[:, 0] += 3 * X[:, 1]
    Y[count:, 1] = np.nan
    model = CMRCV(lams=[8, 3, 1], **settings).fit(X, Y)
    assert model.r2_[0] > 0.95
    assert model.scores_.mean(axis=0).max() == pytest.approx(model.r2_[0])
    assert np.isnan(model.r2_[1]) == np.isnan(model.sigma_[1]) == (count == 1)
    assert np.isfinite(model.predict(X)).all()
    assert {0, 1} <= set(CMR(**settings).fit(X, Y).selected_)


def test_values_that_a_fold_cannot_train_for_are_not_scored():
    X, Y = data()
    Y[20:, 1] = np.nan
    rows = np.arange(60)
    blind, sighted = (rows[20:], rows[:20]), (np.r_[:10, 20:60], rows[10:20])
    both, one = (CMRCV(cv=cv, lams=[1]).fit(X, Y) for cv in ([blind, sighted], [sighted]))
    assert both.r2_[1] == pytest.approx(one.r2_[1])
    assert both.scores_.mean() == pytest.approx(both.r2_.mean())


@pytest.mark.parametrize("how", ["groups", "ordered"])
def test_a_response_may_belong_to_one_site_or_begin_late(how):
    X, Y = data()
    Y[:50, 1] = np.nan
    groups = np.arange(60) // 10 if how == "groups" else None
    model = CMRCV(lams=[3, 1], ordered=how == "ordered").fit(X, Y, groups=groups)
    assert model.r2_[0] > 0.9
    assert np.isnan(model.r2_[1])
    assert model.coef_[1, :2] == pytest.approx([1, 2], abs=0.5)


def test_folds_that_can_score_nothing_name_a_response():
    X, Y = data()
    Y[30:, 0] = Y[:30, 1] = np.nan
    with pytest.raises(ValueError, match="such as 'fat', has none of its values to train on"):
        CMRCV(cv=KFold(2)).fit(X, pd.DataFrame(Y, columns=["fat", "ash"]))


@pytest.mark.parametrize("values", [[], [5], [5, 5], [5, 5.01], [5] * 20], ids=str)
def test_a_test_set_with_too_little_of_a_response_is_scored_on_the_others(values):
    X, Y = data()
    model = CMR(1).fit(X[20:], Y[20:])
    X, Y = X[:20], np.c_[Y[:20, 0], np.r_[values, np.full(20 - len(values), np.nan)]]
    assert model.score(X, Y) == pytest.approx(r2_score(Y[:, 0], model.predict(X)[:, 0]))


def test_a_small_test_set_is_scored_on_what_it_has():
    X, Y = data()
    model, X, Y = CMR(1).fit(X, Y), X[:4], Y[:4]
    Y[0, 1], predictions = np.nan, model.predict(X)
    each = r2_score(Y[:, 0], predictions[:, 0]), r2_score(Y[1:, 1], predictions[1:, 1])
    assert model.score(X, Y, sample_weight=2) == pytest.approx(np.mean(each))
    assert np.isnan(model.score(X, Y * np.nan))


def test_two_values_do_not_pass_for_a_sorted_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    Y = X[:, :2] + 0.3 * rng.normal(size=(100, 2)).cumsum(axis=0)
    Y[2:, 1] = np.nan
    assert "neighbouring rows" in CMR(1).fit(X, Y).dependence_
