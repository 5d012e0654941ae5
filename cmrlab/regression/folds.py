"""The folds of cross-validation, for independent, grouped and ordered rows."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, check_cv

from cmrlab.model import inputs
from cmrlab.model.inputs import Indices
from cmrlab.regression.sample import Sample
from cmrlab.regression.standardized import Standardized

Fold: TypeAlias = tuple[Indices, Indices]  # the rows to train on, and those to test on
USUAL_COUNT = 5
MAX_ADJACENT = 0.5  # this share of a series's held-out rows may be next to a training row


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def own_folds(
    cv: int | None, sample: Sample, data: Standardized, ordered: bool, rng: np.random.Generator
) -> list[Fold]:
    """Folds that hold out whole groups, or chain forward in time, or else are random."""
    count = inputs.as_count("cv", USUAL_COUNT if cv is None else cv, least=2)
    n, groups = len(sample.Y), sample.groups
    if groups is not None:
        if (found := len(np.unique(groups))) < count:
            raise ValueError(f"{count} folds need at least {count} groups, but there are {found}.")
        return list(GroupKFold(count).split(sample.Y, groups=groups))
    if n < (least := count + 1 if ordered else count):
        raise ValueError(f"{count} folds need at least {least} rows, but n_samples={n}.")
    if ordered:
        return list(TimeSeriesSplit(count).split(sample.Y))
    # Rows are first put in an order of their own, by Y and then by X, which no unit changes.
    mixture = data.problem.design.times(np.random.default_rng(0).normal(size=(data.problem.d, 1)))
    order = np.lexsort([mixture[:, 0], *sample.Y.T[::-1]])
    fold = rng.permutation(n) % count
    return [(order[fold != i], order[fold == i]) for i in range(count)]


def given_folds(cv: Any, sample: Sample, metadata: dict[str, Any], y_is_1d: bool) -> list[Fold]:
    """The folds of a splitter or a list, as indices into the rows that count."""
    y, counts = sample.Y[:, 0] if y_is_1d else sample.Y, sample.counts
    places = np.where(counts, np.cumsum(counts) - 1, -1)
    splits = [(places[a], places[b]) for a, b in check_cv(cv).split(sample.X, y, **metadata)]
    folds = [(train[train >= 0], test[test >= 0]) for train, test in splits]
    if not (all(len(train) for train, _ in folds) and any(len(test) for _, test in folds)):
        raise ValueError("cv must leave weight to train on in every fold, and some to test on.")
    return folds


def require_independent(folds: list[Fold], sample: Sample, ordered: bool) -> None:
    """Refuse folds that test on rows which were declared to be like those that they train on."""
    if ordered and is_forward_chaining(folds):
        return
    if (groups := sample.groups) is not None:
        if any(np.isin(groups[test], groups[train]).any() for train, test in folds):
            raise ValueError(
                "cv trains and tests on rows of the same group, which would make the score too "
                "high. Use an integer cv or GroupKFold, or else pass no groups."
            )
    elif ordered:
        beside = [np.isin(test, np.r_[train - 1, train + 1]) for train, test in folds]
        if np.concatenate(beside).mean() > MAX_ADJACENT:
            raise ValueError(
                "ordered=True, but cv tests on rows that lie among those that it trains on, which "
                "would make the score too high. Use an integer cv or TimeSeriesSplit."
            )


def is_forward_chaining(folds: list[Fold]) -> bool:
    """Whether every fold tests only on rows that come after its training rows."""
    return all(train.max() < test.min(initial=train.max() + 1) for train, test in folds)
