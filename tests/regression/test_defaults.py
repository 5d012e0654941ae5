"""Fits that a certificate cannot judge: the defaults must be right on data as people have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse
from sklearn.model_selection import KFold, TimeSeriesSplit

import cmrlab
from cmrlab import CMR, CMRCV

pytestmark = pytest.mark.filterwarnings("ignore::cmrlab.NothingSelectedWarning")


def linear(n=60, d=8, m=3, active=3, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X, B = rng.normal(size=(n, d)), rng.choice([-1.0, 1.0], (active, m))
    return X, X[:, :active] @ B + noise * rng.normal(size=(n, m))


def series(rng, shape, memory):
    return signal.lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


@pytest.mark.parametrize("model", [CMR(), CMR(2.0, refit=True), CMRCV(cv=3)], ids=repr)
def test_no_unit_changes_a_fit(model):
    (X, Y), units = linear(), np.array([1000, 1, 1e-3])
    baseline = model.fit(X, Y).predict(X), model.lam_, model.sigma_
    X = X * np.geomspace(1e-3, 1e3, 8) + 5
    assert (model.fit(X, Y * units + 7).predict(X) - 7) / units == pytest.approx(
        baseline[0], abs=1e-3
    )
    assert model.lam_ == pytest.approx(baseline[1], rel=1e-3)
    assert model.sigma_ / units == pytest.approx(baseline[2], rel=1e-3)


def test_a_score_that_falls_before_it_rises_does_not_end_the_search():
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 60))
    X, y = np.c_[u, u + 0.03 * v, rng.normal(size=(60, 25))], v + 0.05 * rng.normal(size=60)
    assert CMRCV().fit(X, y).r2_[0] > 0.99


def test_the_grid_goes_on_while_the_score_rises_and_no_further():
    rng = np.random.default_rng(0)
    t = rng.random(100)
    X, y = t[:, None] ** np.arange(1, 7), np.sin(3 * np.pi * t) + 0.05 * rng.normal(size=100)
    model = CMRCV(cv=3).fit(X, y)
    assert model.r2_[0] > 0.985
    assert model.lam_ < 1e-4 * model.lambda_max_
    assert np.diff(np.log(model.lams_)) == pytest.approx(np.log(1e-3) / 47)
    assert len(CMRCV(cv=3).fit(*linear()).lams_) == 48


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_a_column_is_constant_to_the_precision_that_it_came_in(form):
    X, Y = linear()
    shares = np.random.default_rng(0).dirichlet(np.ones(9), 60).astype(np.float32)
    total = shares.cumsum(axis=1)[:, -1]
    assert np.ptp(total) > 0
    X = form(np.c_[X, total].astype(np.float32))
    if form is pd.DataFrame:
        X[0] = X[0].astype(float)
    assert not CMR(0.01).fit(X, Y).coef_[:, -1].any()
    assert CMR(0.01).fit(total.astype(float)[:, None], Y).coef_.any()


def test_what_lies_under_a_mask_is_not_read():
    x = np.arange(6.0)
    y = np.ma.masked_equal(np.r_[-9999, 2 * x[1:]], -9999)
    assert CMR(0.1).fit(x[:, None], y).coef_ == pytest.approx([2])
    with pytest.raises(ValueError, match="X has masked entries"):
        CMR(0.1).fit(y[:, None], x)


def test_rows_that_are_out_of_step_are_refused():
    X = pd.DataFrame({"x": np.arange(6.0)}, index=[*"abcdef"])
    y, model = 2 * X["x"], CMR(0.1)
    for arguments in [y[::-1]], [y, y[::-1]], [y, None, y[::-1]]:
        with pytest.raises(ValueError, match="out of step: row 0 is labelled 'a' in X and 'f'"):
            model.fit(X, *arguments)
    assert model.fit(X, y.reset_index(drop=True)).coef_ == pytest.approx([2])
    with pytest.raises(ValueError, match="out of step"):
        model.score(X, y[::-1])


@pytest.mark.parametrize("names", [[400, 402], [400.5, 402.5], [400, "b"]], ids=str)
def test_names_that_are_numbers_are_kept_and_a_swap_is_refused(names):
    X, Y = linear(d=2, m=2, active=1)
    X, Y = pd.DataFrame(X, columns=names), pd.DataFrame(Y, columns=[7, 8])
    model = CMR().fit(X, Y)
    assert model.selected_names_.tolist() == [str(names[0])]
    assert model.response_names_.tolist() == ["7", "8"]
    assert model.score(X, Y) > 0.6
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[names[::-1]])
    with pytest.raises(ValueError, match="columns of y must be in the order"):
        model.score(X, Y[[8, 7]])


@pytest.mark.parametrize(
    ("model", "n", "d"), [(CMR(), 50, 20), (CMRCV(cv=3, lams=[2, 1.2, 0.8]), 100, 200)], ids=repr
)
def test_sigma_is_the_noise_whether_the_fit_shrinks_or_overfits(model, n, d):
    X, Y = linear(n, d, m=6, active=8, noise=0.1, seed=1)
    assert set(range(8)) <= set(model.fit(X, Y).selected_)
    assert model.sigma_ == pytest.approx(np.full(6, 0.1), rel=0.25)


def test_sigma_is_that_of_least_squares_on_the_true_features():
    X, Y = linear(n=30)
    w, Y[:6, 0] = np.random.default_rng(0).uniform(0.5, 2, 30), np.nan
    model = CMR(35).fit(X, Y, 100 * w)
    assert model.selected_.tolist() == [0, 1, 2]
    for k, sigma in enumerate(model.sigma_):
        rows = ~np.isnan(Y[:, k])
        A = np.sqrt(w[rows, None]) * np.c_[np.ones(30), X[:, :3], Y[:, k]][rows]
        squares = np.linalg.lstsq(A[:, :4], A[:, 4])[1][0]
        assert sigma**2 == pytest.approx(squares / (rows.sum() - 4) / w[rows].mean())


def four_walks(steps):
    return np.vstack([part.cumsum(axis=0) for part in np.split(steps, 4)])


def noise_alone(case, rng, n=60, d=10):
    """An estimator and the arguments of its fit."""
    X, E, w = rng.normal(size=(n, d)), rng.normal(size=(n, 2)), rng.lognormal(0, 1.5, n)
    groups, root = np.arange(n) // 4, np.sqrt(w)[:, None]
    quarters = np.arange(len(X)) * 4 // len(X)
    return {
        "heavy rows are noisier": (CMR(), X, E * root, w),
        "noise grows with a feature": (CMR(), X, E * np.exp(X[:, :1]), None),
        "groups": (CMR(), X[groups] + X / 3, E[groups] + E / 3, None, groups),
        "autoregression": (CMR(ordered=True), series(rng, X.shape, 0.8), series(rng, E.shape, 0.8)),
        "random walks": (CMR(ordered=True), X.cumsum(axis=0), E.cumsum(axis=0)),
        "drifting walks": (CMR(ordered=True), (X + X[0]).cumsum(0), (E + E[0]).cumsum(0)),
        "smooth series": (CMR(ordered=True), X.cumsum(0).cumsum(0), E.cumsum(0).cumsum(0)),
        "smoother series": (CMR(ordered=True), *(A.cumsum(0).cumsum(0).cumsum(0) for A in (X, E))),
        "four walks": (CMR(ordered=True), four_walks(X), four_walks(E), None, quarters),
    }[case]


@pytest.mark.filterwarnings("ignore:The residuals of neighbouring rows")
@pytest.mark.parametrize(
    "case",
    [
        "heavy rows are noisier",
        "noise grows with a feature",
        "groups",
        "autoregression",
        "random walks",
        "drifting walks",
        "smooth series",
        "smoother series",
        "four walks",
    ],
)
def test_noise_alone_rarely_selects(case):
    """At 5% the count passes 10 in one run of 500. At 20% it stays within 10 in one of 20."""
    rng = np.random.default_rng(0)
    fits = (model.fit(*rest) for model, *rest in (noise_alone(case, rng) for _ in range(80)))
    assert sum(len(model.selected_) > 0 for model in fits) <= 10


def test_a_few_series_are_enough_to_find_a_feature():
    rng = np.random.default_rng(0)
    X = four_walks(rng.normal(size=(100, 10)))
    model = CMR(ordered=True).fit(X, X[:, 3] + rng.normal(size=100), groups=np.arange(100) // 25)
    assert 3 in model.selected_


def test_weights_that_are_precisions_give_power_and_their_scale_changes_nothing():
    rng = np.random.default_rng(0)
    for _ in range(5):
        X, w = rng.normal(size=(100, 20)), rng.lognormal(0, 1.5, 100)
        Y = 0.25 * X[:, :1] + rng.normal(size=(100, 3)) / np.sqrt(w)[:, None]
        assert 0 in (model := CMR().fit(X, Y, w)).selected_
    assert CMR().fit(X, Y, w / 1000).coef_ == pytest.approx(model.coef_, abs=1e-4)


def test_a_signal_is_still_found_among_groups_and_in_a_series():
    rng, groups = np.random.default_rng(0), np.arange(120) // 4
    X, E = series(rng, (120, 10), 0.8), series(rng, (120, 2), 0.8)
    assert 0 in CMR(ordered=True).fit(X, 2 * X[:, :1] + E).selected_
    assert 0 in CMR().fit(X, 2 * X[:, :1] + E, groups=groups).selected_
    with pytest.warns(cmrlab.NothingSelectedWarning, match="at least 6 rows or groups"):
        assert not CMR().fit(X, 2 * X[:, :1] + E, groups=groups % 4).coef_.any()


@pytest.mark.parametrize("seed", [0, None, np.random.RandomState(0), np.random.default_rng(0)])
def test_the_global_random_state_is_left_alone(seed):
    before = np.random.get_state()  # noqa: NPY002
    CMR(random_state=seed).fit(*linear())
    CMRCV(lams=[1], random_state=seed).fit(*linear())
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("grouped", [False, True])
def test_the_order_of_the_rows_does_not_decide(grouped):
    X, Y = linear(noise=1)
    Y, groups = np.sign(Y), np.arange(60) % 12  # with ties, which X must break
    first, second = (
        CMRCV(lams=[3, 1, 0.3]).fit(X[rows], Y[rows], groups=groups[rows] if grouped else None)
        for rows in (np.arange(60), np.argsort(Y[:, 0]))
    )
    assert second.scores_ == pytest.approx(first.scores_, abs=1e-3)
    assert second.coef_ == pytest.approx(first.coef_, abs=1e-4)
    assert second.dependence_ is None


def test_random_walks_get_no_score_without_a_word():
    walks = np.random.default_rng(0).normal(size=(100, 22)).cumsum(axis=0)
    X, Y, lams = walks[:, :20], walks[:, 20:], [10, 3, 1, 0.3]
    with pytest.warns(UserWarning, match="time order or in groups") as caught:
        naive = CMRCV(lams=lams).fit(X, Y)
    assert caught[0].category is cmrlab.DependenceWarning
    assert naive.dependence_ in str(caught[0].message)
    declared = CMRCV(lams=lams, ordered=True).fit(X, Y)
    assert declared.r2_.mean() < 0.3 < 0.7 < naive.r2_.mean()
    forward = CMRCV(lams=lams, cv=TimeSeriesSplit(5)).fit(X, Y)
    assert forward.scores_ == pytest.approx(declared.scores_)
    assert declared.dependence_ is forward.dependence_ is None


def test_dependence_is_seen_where_a_fit_absorbs_it_and_not_where_rows_are_only_sorted():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(60, 152)).cumsum(axis=0)
    assert "Neighbouring rows are alike" in CMR(0.05).fit(walks[:, 2:], walks[:, :2]).dependence_
    X, Y = linear(n=300, active=1, noise=1)
    for column in X[:, 0], Y[:, 0]:
        assert CMR(12).fit(X[column.argsort()], Y[column.argsort()]).dependence_ is None


def test_groups_are_held_out_whole():
    rng, groups = np.random.default_rng(0), np.arange(60) % 12
    X, Y = rng.normal(size=(12, 20))[groups], rng.normal(size=(12, 2))[groups]
    Y += 0.1 * rng.normal(size=Y.shape)
    assert CMRCV(lams=[1]).fit(X, Y).r2_.min() > 0.9
    assert CMRCV(lams=[1]).fit(X, Y, groups=[f"site {g}" for g in groups]).r2_.max() < 0.3


def test_one_standard_error():
    X, Y = linear(noise=1)
    lams = np.geomspace(8, 0.3, 12)
    best, wary = (CMRCV(cv=KFold(4), lams=lams, rule=rule).fit(X, Y) for rule in ("best", "one-se"))
    pooled = best.scores_.mean(axis=0)
    error = best.scores_[:, pooled.argmax()].std(ddof=1) / 2
    assert wary.lam_ == lams[pooled >= pooled.max() - error].max() > best.lam_


def test_a_large_fold_does_not_pass_for_a_bad_one():
    X, Y = linear(n=600, noise=1)
    rows = np.arange(600)
    cv = [(rows[:200], rows[200:300]), (rows[:200], rows[300:])]
    assert np.ptp(CMRCV(cv=cv, lams=[1]).fit(X, Y).scores_) < 0.05
