"""Held-out error and fitting time on the raw real sets, beside scikit-learn's MultiTaskLassoCV."""

from pathlib import Path
from time import perf_counter

import numpy as np
from timing import note, table

import cmrlab


def report(files: list[Path]) -> str:
    from sklearn.linear_model import MultiTaskLassoCV
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    inner, outer = (KFold(folds, shuffle=True, random_state=0) for folds in (5, 3))
    lasso = MultiTaskLassoCV(cv=inner, alphas=48, selection="random", random_state=0)
    models = {
        "`CMR()`": cmrlab.CMR(),
        "`CMRCV()`": cmrlab.CMRCV(cv=inner),
        "`MultiTaskLassoCV`": make_pipeline(StandardScaler(), lasso),
    }
    cmrlab.CMR().fit(*cmrlab.datasets.simulated())  # loads the kernel
    rows = []
    for file in files:
        with np.load(file) as data:
            X, Y = data["X"], data["Y"]
        row = [file.stem]
        for model in models.values():
            began = perf_counter()
            errors = (Y - cross_val_predict(model, X, Y, cv=outer)) ** 2
            seconds = (perf_counter() - began) / outer.get_n_splits()
            each, total = (
                (errors.mean(axis=0) / Y.var(axis=0)).mean(),
                errors.mean() / Y.var(axis=0).mean(),
            )
            row.append(f"{each:.3f}, {total:.3f}, {seconds:.2g} s")
        note(*row)
        rows.append(row)
    return table(["set", *models], rows)
