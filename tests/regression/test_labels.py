"""Whatever comes with names is aligned by them, or refused. A label is its text."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold

from cmrlab import CMR, CMRCV
from cmrlab.penalties import Groups, Rows

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(36, 3)), columns=["1.1", "1.10", "2"])
Y = pd.DataFrame(X.to_numpy() @ RNG.normal(size=(3, 2)), columns=["fat", "ash"])
Y += 0.3 * RNG.normal(size=Y.shape)


def shuffled(values):
    return pd.Series(values, X.columns).iloc[[1, 2, 0]]


@pytest.mark.parametrize("model", [CMR(2), CMRCV(lams=[2])], ids=repr)
@pytest.mark.parametrize(
    "settings",
    [
        lambda form: {"penalty": Rows(weights=form([1, 9, 2]))},
        lambda form: {"penalty": Rows(weights=form([1, 9, 2])), "free": ["2"]},
        lambda form: {"penalty": Groups(form(["a", "b", "a"]), {"a": 1, "b": 9})},
        lambda form: {"penalty": Rows(weights=[9, 9, 9]), "free": form([True, False, False])},
    ],
)
def test_settings_follow_the_names_of_the_columns(settings, model):
    labelled, positional = (
        sklearn.clone(model).set_params(**settings(form)) for form in (shuffled, np.array)
    )
    assert sklearn.clone(labelled).fit(X, Y).coef_ == pytest.approx(positional.fit(X, Y).coef_)


def test_settings_with_other_names_are_refused():
    with pytest.raises(ValueError, match=r"'1\.10' is not among them"):
        CMR(penalty=Rows(weights=pd.Series(1, ["1.1", "1.2", "2"]))).fit(X, Y)
    with pytest.raises(TypeError, match="free must list positions or names"):
        CMR(free={"1.1": True, "2": False}).fit(X, Y)


@pytest.mark.parametrize("names", [["ash", "fat"], ["ash", "salt"], ["a", "b"]], ids=str)
def test_other_responses_are_not_scored_by_position(names):
    model = CMR(1).fit(X, Y)
    with pytest.raises(ValueError, match=r"must be in the order \['fat', 'ash'\]"):
        model.score(X, Y.set_axis(names, axis=1))
    assert model.score(X, Y.to_numpy()) == model.score(X, Y)


def test_a_group_is_its_text():
    texts = [f"1.{i}" for i in range(1, 13)] * 3
    assert len(CMRCV(cv=12, lams=[1]).fit(X, Y, groups=texts).scores_) == 12
    with pytest.raises(ValueError, match="but there are 3"):
        CMRCV().fit(X, Y, groups=[1, 2, 3, "1", "2", "3"] * 6)


def test_metadata_that_is_out_of_step_is_refused():
    class BySite(GroupKFold):
        __metadata_request__split = {"site": True, "groups": False}  # noqa: RUF012

        def split(self, X, y=None, groups=None, site=None):
            return super().split(X, y, site)

    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="X and site are out of step"),
    ):
        CMRCV(cv=BySite(3)).fit(X, Y, site=pd.Series(np.arange(36) % 5)[::-1])


def test_a_bad_column_is_named():
    with pytest.raises(ValueError, match=r"NaN in column '1\.10'"):
        CMR().fit(X.assign(**{"1.10": np.nan}), Y)
    with pytest.raises(ValueError, match="column 'ash' of y"):
        CMR().fit(X, Y * [1, 1e90])
