"""Whatever comes with names is aligned by them, or refused."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cmrlab
import cmrlab_reference
from cmrlab import Problem, losses, solve
from cmrlab.penalties import Groups, Rows

RNG = np.random.default_rng(1)
SAMPLES = [f"s{i}" for i in range(12)]
X = pd.DataFrame(RNG.normal(size=(12, 4)), SAMPLES, ["wind", "rain", "sun", "frost"])
Y = pd.DataFrame(X.to_numpy() @ RNG.normal(size=(4, 2)), SAMPLES, ["oats", "barley"])
Y += 0.3 * RNG.normal(size=Y.shape)
PROBLEM = Problem(X, Y, 1.0)
WEIGHTS = pd.Series([0.5, 1, 2, 4], X.columns)
LABELS = pd.Series(["air", "water", "water", "water"], X.columns)
OBSERVED = pd.DataFrame(np.arange(24).reshape(12, 2) % [[4, 7]] > 0, SAMPLES, Y.columns)
SIZES = pd.Series([0.2, 3.0], Y.columns)


@pytest.mark.parametrize(
    "weights",
    [pd.Series({"soil": 1, "air": 6}), pd.Series({"air": 6, "sea": 2, "soil": 1})],
    ids=["unsorted", "as many as columns"],
)
def test_a_series_weighs_groups_by_label(weights):
    penalty = Groups(["soil", "soil", "air"], weights)
    s = solve(Problem(np.eye(3), [6, 8, 10], 1.0, loss=losses.Squared(), penalty=penalty))
    np.testing.assert_allclose(s.B[:, 0], [5.4, 7.2, 4], atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        lambda given: {"penalty": Rows(weights=given(WEIGHTS))},
        lambda given: {"penalty": Groups(given(LABELS))},
        lambda given: {"penalty": pickle.loads(pickle.dumps(Rows(1, given(WEIGHTS))))},
        lambda given: {"loss": losses.Squared(given(SIZES))},
        lambda given: {"loss": losses.Huber(given(SIZES))},
        lambda given: {"free": given(WEIGHTS > 3)},
        lambda given: {"observed": given(OBSERVED.T).T},
    ],
    ids=["weights", "labels", "pickled", "sigma", "delta", "free", "observed"],
)
def test_a_labelled_argument_is_put_in_the_order_of_the_data(model):
    by_label = solve(Problem(X, Y, 1.0, **model(lambda A: A.iloc[::-1])))
    by_place = solve(Problem(X, Y, 1.0, **model(lambda A: A.to_numpy())))
    np.testing.assert_allclose(by_label.B, by_place.B, atol=1e-9)


def test_weights_by_feature_follow_the_labels_by_feature():
    weights = LABELS.map({"air": 1.0, "water": 5.0})
    penalty = Problem(X, Y, 1.0, penalty=Groups(LABELS[::-1], weights)).model.penalty
    assert penalty.weights.tolist() == [1, 5, 5, 5]


def test_an_answer_is_read_by_its_labels():
    s = solve(PROBLEM)
    B = pd.DataFrame(s.B, X.columns, Y.columns).iloc[[2, 0, 3, 1], ::-1]
    U = pd.DataFrame(s.U, SAMPLES, Y.columns).iloc[::-1, ::-1]
    assert cmrlab.certify(PROBLEM, B, U).verdict == "optimal"
    assert cmrlab.Certificate.of(PROBLEM, B, U).gap <= 1.1e-8
    assert PROBLEM.objective(B) == PROBLEM.objective(s.B)
    np.testing.assert_allclose(PROBLEM.residual(B), PROBLEM.residual(s.B))
    np.testing.assert_allclose(PROBLEM.times(B), PROBLEM.times(s.B))
    np.testing.assert_allclose(PROBLEM.transpose_times(U), PROBLEM.transpose_times(s.U))
    assert solve(PROBLEM, tol=1e-3, start=B).n_iter == 0


def test_a_label_is_its_text():
    numbered = X.set_axis([10, 20, 30, 40], axis=1)
    weights = pd.Series([4, 3, 2, 1], ["40", "30", "20", "10"])
    penalty = Problem(numbered, Y, 1.0, penalty=Rows(weights=weights)).model.penalty
    assert penalty.weights.tolist() == [1, 2, 3, 4]
    assert Groups([1, 2], {"2": 5, "1": 3}).weights.tolist() == [3, 5]
    assert Groups(["1.1", "1.10"], pd.Series({"1.10": 5, "1.1": 3})).weights.tolist() == [3, 5]
    with pytest.raises(ValueError, match="out of step"):
        Problem(X.set_axis(range(12)), Y.set_axis([str(11 - i) for i in range(12)]), 1.0)


def test_the_columns_of_an_array_are_labelled_by_their_numbers():
    weights = pd.Series({3: 4.0, 0: 1.0, 2: 3.0, 1: 2.0})
    penalty = Problem(X.to_numpy(), Y, 1.0, penalty=Rows(weights=weights)).model.penalty
    assert penalty.weights.tolist() == [1, 2, 3, 4]


def test_a_series_without_labels_goes_by_position():
    penalty = Problem(X, Y, 1.0, penalty=Rows(weights=pd.Series([4, 3, 2, 1]))).model.penalty
    assert penalty.weights.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Problem(X, Y, 1, penalty=Rows(2, WEIGHTS.rename({"sun": "Sun"}))), "'sun' is not"),
        (lambda: Problem(X, Y, 1, observed=OBSERVED.set_axis(["a", "b"], axis=1)), "'oats' is not"),
        (lambda: PROBLEM.objective(pd.DataFrame(np.ones((4, 2)), [*"abcd"])), "'wind' is not"),
        (lambda: Groups(["air", "soil"], pd.Series({"air": 1, "Soil": 2})), "by the groups"),
        (lambda: cmrlab_reference.penalties.Rows(weights=WEIGHTS), "has labels"),
        (lambda: cmrlab_reference.solve(X, Y, 1, observed=OBSERVED.iloc[:, ::-1]), "orders"),
        (lambda: cmrlab_reference.solve(X, Y.iloc[::-1], 1), "orders"),
    ],
)
def test_labels_that_cannot_be_aligned_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
