"""Missing features are filled from the training rows alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import cmrlab
from cmrlab import CMR, CMRCV

FULL, Y = cmrlab.datasets.simulated(n=40, d=6, m=2)
MISSING = np.random.default_rng(0).random(FULL.shape) < 0.2
X = np.where(MISSING, np.nan, FULL + 5)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_each_fold_fills_as_a_pipeline_would(fit_intercept):
    model = CMRCV(cv=KFold(4), lams=[1], fit_intercept=fit_intercept, fill=True).fit(X, Y)
    pipeline = make_pipeline(SimpleImputer(), CMR(1, fit_intercept=fit_intercept))
    errors = cross_val_predict(pipeline, X, Y, cv=KFold(4)) - Y
    assert np.allclose(model.r2_, 1 - (errors**2).mean(axis=0) / Y.var(axis=0), rtol=0, atol=1e-4)
    assert np.allclose(model.predict(X[:3]), pipeline.fit(X, Y).predict(X[:3]), atol=1e-3)


def test_a_mask_is_missing_too_and_a_weight_counts_as_copies():
    counts, masked = np.arange(40) % 3, np.ma.array(np.where(MISSING, -999, X), mask=MISSING)
    weighted = CMR(1, fill=True).fit(masked, Y, sample_weight=counts)
    copied = CMR(1, fill=True).fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0))
    assert np.allclose(weighted.predict(masked), copied.predict(X), atol=1e-3)


def test_a_column_of_one_value_or_none_gets_no_coefficient():
    columns = np.c_[X, np.where(MISSING[:, 0], np.nan, 0.1), np.full(40, np.nan)]
    assert not CMR(1e-3, fill=True).fit(columns, Y).coef_[:, -2:].any()


def test_nothing_is_filled_unasked_or_in_a_sparse_X():
    for model, given in (CMR(1), X), (CMR(1, fill=True), sparse.csr_array(X)):
        with pytest.raises(ValueError, match="NaN"):
            model.fit(given, Y)


def test_a_column_of_words_is_named_and_never_filled():
    with pytest.raises(ValueError, match=r"not numbers: \['site'\]"):
        CMR(1, fill=True).fit(pd.DataFrame({"x": X[:, 0], "site": "North"}), Y)
