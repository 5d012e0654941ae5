"""A free column is left out only if it depends on the others to within rounding."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cmrlab import CMR, CMRCV

FORMS = [np.array, sparse.csr_array]


def trend(degree, first=2011, span=10, n=60):
    """Powers of the year, raw and centred, beside two other features; and two responses."""
    rng = np.random.default_rng(0)
    years, others = first + np.arange(n) % span * 1.0, rng.normal(size=(n, 2))
    raw, centred = (t[:, None] ** np.arange(1, degree + 1) for t in (years, years - years.mean()))
    curve = np.polynomial.Chebyshev.basis(degree, [years.min(), years.max()])(years)
    Y = np.outer(curve, [3, -2]) + others[:, :1] + 0.1 * rng.normal(size=(n, 2))
    return np.c_[raw, others], np.c_[centred, others], Y


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("degree", [3, 4])
def test_powers_of_a_raw_year_give_the_fit_of_the_centred_year(degree, missing, form):
    raw, centred, Y = trend(degree)
    if missing:
        Y[:7, 0] = np.nan
    w = np.linspace(0.5, 2, len(Y))
    model, expected = (CMR(1, free=range(degree)).fit(form(X), Y, w) for X in (raw, centred))
    assert model.solution_.lower_bound == pytest.approx(expected.solution_.objective, rel=1e-4)
    assert model.predict(form(raw)) == pytest.approx(expected.predict(centred), abs=0.01)
    assert model.sigma_ == pytest.approx(expected.sigma_, rel=1e-3)
    assert model.score(form(raw), Y) > 0.98


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", [CMR(refit=True), CMRCV(cv=3, lams=[3, 1])], ids=repr)
def test_so_do_folds_refits_and_the_default_lam(model, form):
    raw, _, Y = trend(3)
    assert model.set_params(free=[0, 1, 2]).fit(form(raw), Y).score(form(raw), Y) > 0.98


@pytest.mark.parametrize("form", FORMS)
def test_a_response_seen_in_three_years_does_without_the_cube(form):
    raw, centred, Y = trend(3)
    Y[raw[:, 0] > 2013, 1] = np.nan
    model, expected = (CMR(1, free=[0, 1, 2]).fit(form(X), Y) for X in (raw, centred))
    assert model.coef_[0, 2] != 0 == model.coef_[1, 2]
    assert model.predict(form(raw)) == pytest.approx(expected.predict(centred), abs=0.01)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stored", [np.float32, np.vectorize(lambda x: float(f"{x:.15g}"))])
def test_a_column_that_depends_on_another_to_its_own_precision_is_left_out(stored, form):
    rng = np.random.default_rng(0)
    celsius, other = rng.normal(size=(2, 40))
    X, y = stored(np.c_[celsius, celsius + 273.15, other]), celsius + other
    assert CMR(0.1, free=[0, 1]).fit(form(X), y + rng.normal(size=40) / 100).coef_ == pytest.approx(
        [1, 0, 1], abs=0.01
    )


@pytest.mark.parametrize("form", FORMS)
def test_whole_numbers_have_no_rounding_in_single_precision(form):
    raw, _, Y = trend(2, span=4)
    X = form(raw.astype(np.float32))
    assert CMR(1, free=[0, 1]).fit(X, Y).score(X, Y) > 0.98


def test_a_refusal_names_the_column_and_the_response():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, 3)), columns=["other", "dose", "intake"])
    X.loc[:14, "intake"] = X["dose"][:15] + 1e-9 * rng.normal(size=15)
    Y = pd.DataFrame(rng.normal(size=(30, 2)), columns=["pulse", "weight"])
    Y.loc[15:, "weight"] = np.nan
    with pytest.raises(ValueError, match=r"column 'intake' .* response 'weight'"):
        CMR(1, free=["dose", "intake"]).fit(X, Y)
