import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import BASE_X, BASE_Y

import cmrlab
from cmrlab import CMR, CMRCV

may_select_nothing = pytest.mark.filterwarnings("ignore::cmrlab.NothingSelectedWarning")


def data(n=40, d=8, seed=0):
    """Features 0 and 1 matter. Columns have their own means and units."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, d))
    Y = Z[:, :2] @ [[2, -1, 1], [1, 2, -2]] + rng.normal(size=(n, 3)) * [1, 0.3, 0.5] + [10, -5, 0]
    return (Z + rng.normal(size=d)) * rng.uniform(0.1, 10, d), Y


def inherent_failures(estimator):
    if isinstance(estimator, CMR) and estimator.lam is None:
        reason = "the default lam gives a weighted row one sign, and each of its copies its own"
        return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    return {}


@may_select_nothing
@parametrize_with_checks([CMR(), CMR(lam=1.0), CMRCV()], expected_failed_checks=inherent_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_against_cvxpy_with_an_explicit_intercept_and_weights(p, fit_intercept, standardize, form):
    (X, Y), rng = data(), np.random.default_rng(1)
    X[:, 4:] *= rng.random((40, 4)) < 0.3
    w = rng.uniform(0, 3, 40)
    centred = X - fit_intercept * np.average(X, axis=0, weights=w)
    s = np.sqrt(np.average(centred**2, axis=0, weights=w)) if standardize else np.ones(8)
    B, b = cp.Variable((8, 3)), cp.Variable((1, 3))
    R = np.diag(np.sqrt(w)) @ (Y - X @ B - fit_intercept * np.ones((40, 1)) @ b)
    F = cp.sum(cp.norm(R, 2, axis=0)) + 2 * s @ cp.norm(B, "inf" if p == np.inf else p, axis=1)
    optimum = cp.Problem(cp.Minimize(F)).solve("CLARABEL")

    model = CMR(2, p, fit_intercept, standardize and "features").fit(form(X), Y, sample_weight=w)
    np.testing.assert_allclose(model.coef_.T, B.value, atol=2e-3)
    B.value, b.value = model.coef_.T, model.intercept_[None]
    assert F.value == pytest.approx(optimum, rel=1e-7)
    assert model.gap_ <= 1e-8


def test_the_gap_bounds_the_error_of_a_rough_fit():
    X, Y = data(n=30, d=25)
    rough, fine = (CMR(0.5, tol=tol).fit(X, Y) for tol in (0.3, 1e-10))
    error = 1 - fine.solution_.objective / rough.solution_.objective
    assert 1e-8 < error <= rough.gap_ <= 0.3


@pytest.mark.parametrize(
    ("lam", "B"), [(0.6, [7, 0]), (0.6 * 3**0.5, [0, 0]), (0.6 / 3**0.5, [8.728449, 1.128449])]
)
def test_lam_carries_no_factor_of_n(lam, B):
    model = CMR(lam, fit_intercept=False, standardize=False, tol=1e-12).fit(BASE_X, BASE_Y)
    assert model.coef_ == pytest.approx(B, abs=1e-4)


@pytest.mark.parametrize(("lam", "B", "intercept"), [(0.6, 7, 93), (1, 0, 100)])
def test_the_intercept_is_not_penalised(lam, B, intercept):
    model = CMR(lam, standardize=False).fit([[1.5], [1.5], [0.5], [0.5]], [107, 103, 97, 93])
    assert (model.coef_[0], model.intercept_) == pytest.approx((B, intercept), abs=1e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_constant_columns_get_zero_and_units_do_not_matter(form):
    X, Y = data()
    baseline = CMR(0.05).fit(X, Y)
    constants = np.c_[np.full(40, 0.1), np.zeros(40), np.where(np.arange(40) % 2, 0.1 + 0.2, 0.3)]
    moved = np.c_[X * np.geomspace(1e-8, 1e8, 8), constants]
    moved[:, 4] += 1e9
    model = CMR(0.05).fit(form(moved), np.c_[Y, np.full(40, 0.7)])
    assert not model.coef_[:, 8:].any()
    assert not model.coef_[3].any()
    np.testing.assert_allclose(model.predict(form(moved))[:, :3], baseline.predict(X), atol=1e-3)


def test_a_large_sparse_x_is_centred_without_being_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 10_000), density=0.005, rng=rng, format="csr")
    Y = 10 * X[:, :3] @ rng.normal(size=(3, 2)) + 0.1 * rng.normal(size=(2000, 2)) + 5
    dense = CMR(lam=5).fit(X.toarray(), Y)
    CMR(lam=5).fit(X, Y)  # loads the sparse kernel
    tracemalloc.start()
    model = CMR(lam=5).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 10_000 / 10
    assert {0, 1, 2} <= set(model.selected_)
    np.testing.assert_allclose(model.coef_, dense.coef_, atol=1e-5)
    np.testing.assert_allclose(model.intercept_, dense.intercept_, atol=1e-6)


@may_select_nothing
@pytest.mark.parametrize("weighted", [False, True])
def test_the_default_lam_rarely_selects_from_unrelated_correlated_responses(weighted):
    """The count is binomial with mean 15, and leaves 4 to 30 in one run of 3,000."""
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(12, 10)), rng.uniform(0.2, 5, 12) if weighted else None
    nulls = rng.normal(size=(300, 12, 1)) + 0.1 * rng.normal(size=(300, 12, 8))
    assert 4 <= sum(len(CMR().fit(X, Y, w).selected_) > 0 for Y in nulls) <= 30


def test_the_default_finds_the_signal_is_seeded_and_says_when_it_finds_nothing():
    X, Y = data(n=100)
    model = CMR().fit(X, Y)
    assert model.selected_.tolist() == [0, 1]
    assert model.lam_ == CMR().fit(X, Y).lam_ != CMR(random_state=1).fit(X, Y).lam_
    with pytest.warns(cmrlab.NothingSelectedWarning, match="CMRCV"):
        CMR().fit(X[:, 2:], Y)


def test_held_out_r2_is_that_of_fits_that_never_saw_the_fold():
    X, Y = data(n=43)
    model = CMRCV(cv=KFold(5), lams=[0.3, 3, 1]).fit(X, Y)
    for lam, score in zip(model.lams_, model.scores_.mean(axis=0), strict=True):
        r2 = 1 - ((Y - cross_val_predict(CMR(lam), X, Y, cv=KFold(5))) ** 2).mean(axis=0) / Y.var(
            axis=0
        )
        assert score == pytest.approx(r2.mean(), abs=1e-3)
        assert lam != model.lam_ or model.r2_ == pytest.approx(r2, abs=1e-3)
    assert model.lam_ == model.lams_[model.scores_.mean(axis=0).argmax()]


def test_one_large_response_of_pure_noise_does_not_decide_for_all():
    X, Y = data(n=60)
    noise = np.random.default_rng(5).normal(size=60)
    small, large = (CMRCV(p=1).fit(X, np.c_[Y, size * noise]) for size in (1, 1e4))
    assert large.r2_[:3].min() > 0.7
    assert large.r2_ == pytest.approx(small.r2_, abs=0.02)
    assert large.lam_ == pytest.approx(small.lam_)


def test_workers_do_not_change_the_choice():
    X, Y = data(n=30, d=25)
    alone, shared = (CMRCV(lams=[3, 1, 0.3], n_jobs=k, max_time=600).fit(X, Y) for k in (1, 2))
    assert shared.scores_ == pytest.approx(alone.scores_)
    assert shared.lam_ == alone.lam_


def test_with_names_pipelines_searches_and_pickles():
    X, Y = data(n=100)
    X, Y = pd.DataFrame(X, columns=["$\\a$", *"bcdefgh"]), pd.DataFrame(Y, columns=[*"uvw"])
    model = pickle.loads(pickle.dumps(CMR().fit(X, Y)))
    assert model.selected_names_.tolist() == ["$\\a$", "b"]
    assert SelectFromModel(CMR(), threshold=1e-300).fit(X, Y).transform(X).shape == (100, 2)
    search = GridSearchCV(make_pipeline(CMR()), {"cmr__lam": [1, 100]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"cmr__lam": 1}
    grouped = CMRCV(cv=GroupKFold(2), lams=[2, 1]).fit(X, Y["u"], groups=np.arange(100) % 4)
    assert (grouped.predict(X).shape, grouped.coef_.shape) == ((100,), (8,))

    ax = model.plot_coefficients(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_xticklabels()] == [*"uvw"]
    assert ax.images[0].get_array().shape == (2, 3)
    curve = grouped.plot_validation(Figure().subplots()).lines[0]
    assert curve.get_ydata() == pytest.approx(grouped.scores_.mean(axis=0))


@pytest.mark.parametrize(
    ("model", "weights", "message"),
    [
        (CMR(lam=0), None, "lam must be positive"),
        (CMR(p=0.5), None, "p must be at least 1"),
        (CMR(standardize="no"), None, "standardize must be True or False"),
        (CMR(refit=1), None, "refit must be True or False"),
        (CMR(max_time=0), None, "max_time must be positive"),
        (CMR(p=1, penalty=cmrlab.penalties.Nuclear()), None, "give p or penalty, not both"),
        (CMRCV(rule="1se"), None, "rule must be one of best, one-se"),
        (CMRCV(cv=41), None, "41 folds need at least 41 rows"),
        (CMRCV(lams=[]), None, "lams is empty"),
        (CMR(), np.arange(40) - 1, "sample_weight cannot be negative"),
        (CMR(), np.full(40, np.nan), "sample_weight must be finite"),
    ],
)
def test_bad_settings_are_named(model, weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*data(), sample_weight=weights)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(39), "one label for each of 40 rows"),
        (["a", None] * 20, "row 1 has none"),
        (["a", "b"] * 20, "5 folds need at least 5 groups, but there are 2"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        CMRCV().fit(*data(), groups=groups)


def test_nothing_to_score_does_not_pass_for_a_perfect_score():
    X, Y = data()
    baseline, padded = (CMRCV(lams=[1]).fit(X, y) for y in (Y, np.c_[Y, np.ones(40)]))
    assert padded.scores_ == pytest.approx(baseline.scores_, abs=1e-4)
    with pytest.raises(ValueError, match="some to test on"):
        CMRCV(cv=[(np.arange(30), np.arange(30, 40))]).fit(X, Y, np.arange(40) < 30)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("unit", [1e160, 1e-170])
def test_a_column_whose_norm_cannot_be_computed_is_refused_not_dropped(unit, form):
    X, Y = data()
    X[:, 1] *= unit
    with pytest.raises(ValueError, match="column 1 of X"):
        CMR().fit(form(X), Y)
