"""A held-out error is the noise and more, so `sigma_` is never well above it."""

import numpy as np
import pytest
from scipy import sparse

from cmrlab import CMR, CMRCV

pytestmark = pytest.mark.filterwarnings("ignore::cmrlab.NothingSelectedWarning")


def spectra(n=50, d=150):
    """Overlapping peaks on a large and varying baseline. The response is the amount of six."""
    rng, places = np.random.default_rng(0), np.linspace(0, 1, d)
    peaks = np.exp(-(((places - np.linspace(0, 1, 12)[:, None]) / 0.15) ** 2))
    amounts = rng.normal(size=(n, 12))
    X = amounts @ peaks + 20 * rng.normal(size=(n, 1)) + 1e-3 * rng.normal(size=(n, d))
    return X, amounts[:, 3:9] @ [1, -1, 1, -1, 1, -1] + rng.normal(size=n)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "case", ["default", "given lam", "groups", "ordered", "weights", "missing"]
)
def test_a_signal_that_no_few_features_show_is_not_noise(case, form):
    X, y = spectra()
    Y = np.c_[y, np.where(np.arange(50) % 7, y, np.nan)] if case == "missing" else y
    weights = np.linspace(50, 150, 50) if case == "weights" else None
    model = CMR(0.3 if case == "given lam" else None, ordered=case == "ordered")
    model.fit(form(X), Y, weights, np.arange(50) // 2 if case == "groups" else None)
    assert y.std() > 2.2
    assert model.sigma_ == pytest.approx(1.1, abs=0.4)


def test_cross_validation_puts_a_limit_on_it():
    X, y = spectra(n=30)
    model = CMRCV(lams=[3e-4, 1e-4]).fit(X, y)
    assert 0.5 < model.sigma_[0] <= np.sqrt((1 - model.r2_[0]) * y.var()) * (1 + 1e-12)


def test_noise_that_a_group_shares_is_noise_though_the_features_tell_the_groups_apart():
    rng, groups = np.random.default_rng(0), np.arange(100) // 5
    X, y = rng.normal(size=(20, 50))[groups], rng.normal(size=20)[groups]
    y += 0.1 * rng.normal(size=100)
    assert CMR().fit(X, y, groups=groups).sigma_ == pytest.approx(y.std(), rel=0.1)


def test_pure_noise_keeps_its_level_among_many_features():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(40, 100)), rng.normal(size=(40, 50))
    assert (CMR().fit(X, Y).sigma_ / Y.std(axis=0, ddof=1)).mean() > 0.98
