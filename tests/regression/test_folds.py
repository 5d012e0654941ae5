"""Declaring groups or an order never hides folds that ignore them."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import cmrlab
from cmrlab import CMRCV

WALKS = np.random.default_rng(1).normal(size=(90, 14)).cumsum(axis=0)
X, Y, LAMS = WALKS[:, 2:], WALKS[:, :2], [3, 1, 0.3]
SHUFFLED = KFold(4, shuffle=True, random_state=0)


@pytest.mark.parametrize("cv", [SHUFFLED, ShuffleSplit(random_state=0), LeaveOneOut()], ids=repr)
def test_a_series_is_not_tested_among_its_training_rows(cv):
    with pytest.raises(ValueError, match="ordered=True, but cv tests on rows that lie among"):
        CMRCV(cv=cv, lams=LAMS, ordered=True).fit(X, Y)


@pytest.mark.parametrize(("cv", "groups"), [(KFold(10), None), (5, np.arange(90) % 7)], ids=str)
def test_the_warning_stays_where_folds_train_on_later_rows(cv, groups):
    with pytest.warns(cmrlab.DependenceWarning, match="train on later rows.*TimeSeriesSplit"):
        CMRCV(cv=cv, lams=LAMS, ordered=True).fit(X, Y, groups=groups)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_group_is_not_split_unless_it_is_forecast():
    groups = np.arange(90) % 9
    for cv in SHUFFLED, TimeSeriesSplit():
        with pytest.raises(ValueError, match="trains and tests on rows of the same group"):
            CMRCV(cv=cv, lams=LAMS).fit(X, Y, groups=groups)
    forecast = CMRCV(cv=TimeSeriesSplit(), lams=LAMS, ordered=True).fit(X, Y, groups=groups)
    assert forecast.dependence_ is None


@pytest.mark.parametrize("by_time", [False, True])
def test_separate_series_may_be_held_out_whole(by_time):
    rng = np.random.default_rng(0)
    panel = rng.normal(size=(8, 15, 5)) / 3 + rng.normal(size=(8, 1, 5))
    groups = np.arange(8)[:, None] * np.ones(15, int)
    if by_time:
        panel, groups = panel.swapaxes(0, 1), groups.T
    table, model = panel.reshape(-1, 5), CMRCV(cv=GroupKFold(4), lams=LAMS, ordered=True)
    assert model.fit(table[:, 1:], table[:, 0], groups=groups.ravel()).dependence_ is None
