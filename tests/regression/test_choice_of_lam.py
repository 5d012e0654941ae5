"""The choice of lam does not stop short: on a strong dense signal, or under uneven weights."""

import numpy as np
import pytest
from scipy import linalg, signal, sparse

import cmrlab
from cmrlab import CMR, CMRCV
from cmrlab.penalties import ElasticNet, Groups, Nuclear, Rows, SparseGroup

pytestmark = pytest.mark.filterwarnings("ignore::cmrlab.NothingSelectedWarning")


class Weighted(cmrlab.Norm):
    """A user's weighted lasso, whose weights the estimators cannot read."""

    def __init__(self, weights):
        self.w = np.array(weights)[:, None]

    def value(self, A):
        return (self.w * np.abs(A)).sum()

    def prox(self, A, t):
        return A - A.clip(-t * self.w, t * self.w)


def dense(seed, n=60, d=16, m=1, active=8, noise=0.1, X=None):
    rng = np.random.default_rng(seed)
    X, B = rng.normal(size=(n, d)) if X is None else X, rng.choice([-1.0, 1.0], (active, m))
    return X, X[:, :active] @ B + noise * rng.normal(size=(len(X), m))


def assert_found(model, X, Y, active=8):
    assert set(range(active)) <= set(model.selected_)
    assert model.score(X, Y) > 0.9
    assert model.sigma_ == pytest.approx(0.1, rel=0.5)


@pytest.mark.parametrize(
    "shape",
    [
        {"d": 8},
        {"d": 120},
        {"d": 20, "active": 20},
        {"d": 30, "active": 20, "m": 3},
        {"X": linalg.hadamard(64)[:, 1:25] * 1.0, "active": 16},
    ],
    ids=["all of 8", "wide", "all of 20", "three responses", "factorial"],
)
def test_many_equal_features_are_all_found(shape):
    active, false = shape.get("active", 8), 0
    for seed in range(5):
        X, Y = dense(seed, **shape)
        assert_found(model := CMR().fit(X, Y), X, Y, active)
        false += len(model.selected_) - active
    assert false / 5 <= (X.shape[1] - active) / 3


@pytest.mark.parametrize(
    "settings",
    [
        {"p": 1},
        {"p": np.inf},
        {"penalty": Groups(np.arange(16) // 2)},
        {"penalty": SparseGroup(0.5)},
        {"penalty": ElasticNet(0.1)},
        {"penalty": Weighted(np.linspace(2, 1, 16))},
        {"free": [0, 15]},
        {"ordered": True},
        {"refit": True},
    ],
    ids=str,
)
def test_they_are_found_under_other_settings(settings):
    for seed in range(2):
        X, Y = dense(seed, m=2, active=14)
        assert_found(CMR(**settings).fit(X, Y), X, Y, 14)


def test_they_are_found_under_a_constraint_or_a_low_rank():
    X, _ = dense(0, n=40)
    noise = 0.1 * np.random.default_rng(1).normal(size=(40, 4))
    y = X[:, :8].sum(axis=1) + noise[:, 0]
    assert_found(CMR(penalty=Rows(nonnegative=True)).fit(X, y), X, y)
    Y = X @ linalg.hadamard(16)[:, :4] / 2 + noise
    assert_found(CMR(penalty=Nuclear()).fit(X, Y), X, Y)


@pytest.mark.parametrize("case", ["weights", "missing", "groups", "series", "sparse", "exact"])
def test_they_are_found_in_other_data(case):
    for seed in range(3):
        rng, (X, Y), arguments = np.random.default_rng(seed + 9), dense(seed, m=2, active=12), {}
        if case == "weights":
            arguments = {"sample_weight": rng.lognormal(0, 1.5, 60)}
        elif case == "missing":
            Y[rng.random(Y.shape) < 0.15] = np.nan
        elif case == "groups":
            arguments = {"groups": (groups := np.arange(60) // 3)}
            X, Y = dense(seed, active=12, X=X + rng.normal(size=(20, 16))[groups])
        elif case == "series":
            X, Y = dense(seed, active=12, X=signal.lfilter([1], [1, -0.8], X, axis=0))
        elif case == "sparse":
            X = sparse.csr_array(X)
        else:
            X, Y = dense(seed, active=12, noise=0)
        model = CMR(ordered=case == "series").fit(X, Y, **arguments)
        assert set(range(12)) <= set(model.selected_)
        assert model.score(X, Y) > 0.9


def test_each_response_gets_its_own_features_beside_one_of_noise():
    X, Y = dense(0, d=24)
    Y = np.c_[Y, dense(1, X=X[:, 8:])[1], 0.1 * np.random.default_rng(2).normal(size=60)]
    model = CMR().fit(X, Y)
    assert set(range(16)) <= set(model.selected_)
    assert model.sigma_ == pytest.approx(0.1, rel=0.3)


def test_a_few_features_in_much_noise_bring_few_false_ones():
    fits = [CMR().fit(*dense(seed, n=100, d=100, active=3, noise=1)) for seed in range(20)]
    assert all({0, 1, 2} <= set(model.selected_) for model in fits)
    assert sum(len(model.selected_) - 3 for model in fits) <= 8


UNEVEN = {
    "a small weight": ({"penalty": Rows(weights=[1e-4, 1, 1])}, 1),
    "a tiny weight": ({"penalty": Rows(weights=[1e-8, 1, 1])}, 1),
    "large weights": ({"penalty": Rows(weights=[1e4, 1e8, 1e8])}, 1),
    "a small weight on noise": ({"penalty": Rows(weights=[1, 1, 1e-5])}, 1),
    "groups": ({"penalty": Groups([0, 1, 1], [1e-4, 1])}, 1),
    "a user's weights": ({"penalty": Weighted([1e-4, 1, 1])}, 1),
    "units": ({"standardize": False}, np.array([1e5, 1, 1])),
}


@pytest.mark.parametrize("kind", [CMR, CMRCV])
@pytest.mark.parametrize("case", UNEVEN)
def test_uneven_weights_do_not_keep_a_feature_out(case, kind):
    (settings, units), rng = UNEVEN[case], np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    X, y = X * units, X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=50)
    model = kind(**settings).fit(X, y)
    assert {0, 1} <= set(model.selected_)
    assert model.score(X, y) > (0.9 if kind is CMR else 0.99)


def test_the_grid_crosses_a_flat_score_to_the_difference_of_two_features():
    u, v, noise = np.random.default_rng(0).normal(size=(3, 60))
    assert CMRCV().fit(np.c_[u, u + 1e-3 * v], u + v + 0.1 * noise).r2_[0] > 0.98


def test_the_grid_does_not_wait_for_noise_that_a_weight_is_meant_to_keep_out():
    X, Y = dense(0, d=6, active=2)
    model = CMRCV(penalty=Rows(weights=[1, 1, *[1e16] * 4])).fit(X, Y)
    assert (len(model.lams_), model.selected_.tolist()) == (48, [0, 1])


def test_noise_alone_rarely_selects_under_uneven_weights():
    """At 5% the count passes 10 in one run of 500."""
    rng = np.random.default_rng(0)
    models = (CMR(penalty=Rows(weights=rng.lognormal(0, 2, 10))) for _ in range(80))
    fits = (model.fit(rng.normal(size=(60, 10)), rng.normal(size=60)) for model in models)
    assert sum(len(model.selected_) > 0 for model in fits) <= 10
