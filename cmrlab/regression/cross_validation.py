"""Held-out error along a path of lams."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import divide
from cmrlab.regression.standardized import Standardized
from cmrlab.solvers.path import follow
from cmrlab.solvers.solution import Solution

TOL = 1e-6  # of the fits within folds, whose errors are far less certain than that
STRETCH = 8  # lams that the folds solve before their errors are pooled
CLEARLY_WORSE = 1.1


class Task(NamedTuple):
    X: Any
    Y: Array
    weights: Array
    p: float
    fit_intercept: bool
    standardize: bool

    def standardized(self, rows: Indices | slice = slice(None)) -> Standardized:
        X = self.X if isinstance(rows, slice) else self.X[rows]
        return Standardized(X, self.Y[rows], self.weights[rows], *self[3:])


def held_out_errors(
    task: Task,
    folds: Sequence[tuple[Indices, Indices]],
    lams: Array,
    stop_early: bool,
    n_jobs: int | None,
) -> Array:
    """Mean squared error over variance, by fold, lam and response: 1 − R², with one scale for all.

    Each fold's errors are weighted by its share of the held-out weight, so that their plain mean
    over folds is the pooled error. With `stop_early`, the falling lams are cut off once a whole
    stretch of them has been clearly worse than the best: the lowest cost most, by far.
    """
    held_out = np.mean([task.weights[test].sum() for _, test in folds])
    spread = Standardized(np.ones((len(task.Y), 1)), task.Y, task.weights, 2, True, False).Y
    scale = held_out * (spread**2).sum(axis=0) / task.weights.sum()

    starts: Sequence[Solution | None] = [None] * len(folds)
    errors = np.empty((len(folds), 0, len(scale)))
    with Parallel(n_jobs) as parallel:
        for stretch in np.split(lams, range(STRETCH, len(lams), STRETCH)):
            runs = parallel(
                delayed(_fold_errors)(task, *fold, stretch, start)
                for fold, start in zip(folds, starts, strict=True)
            )
            squares, starts = zip(*runs, strict=True)
            errors = np.concatenate([errors, divide(np.array(squares), scale)], axis=1)
            pooled = errors.mean(axis=(0, 2))
            if stop_early and pooled[-STRETCH:].min() > CLEARLY_WORSE * pooled.min():
                break
    return errors


def _fold_errors(
    task: Task, train: Indices, test: Indices, lams: Array, start: Solution | None
) -> tuple[list[Array], Solution]:
    """Weighted sums of squared errors on `test`. The scaling is learnt from `train` alone."""
    data, X, Y, weights = task.standardized(train), task.X[test], task.Y[test], task.weights[test]
    squares = []
    for solution in follow(data.problem, lams, TOL, start=start):
        B, intercept = data.coefficients(solution.B)
        squares.append(weights @ (Y - X @ B - intercept) ** 2)
    return squares, solution
