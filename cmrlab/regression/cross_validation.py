"""Held-out error along a path of lams, and the choice among them."""

import math
import time
from itertools import islice, takewhile

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from cmrlab.model.inputs import Array
from cmrlab.model.norms import divide
from cmrlab.model.problem import Problem
from cmrlab.regression.folds import Fold
from cmrlab.regression.refit import refitted
from cmrlab.regression.sample import Sample
from cmrlab.regression.standardized import Settings, Standardized, centred_responses
from cmrlab.solvers.method import Goal, time_left
from cmrlab.solvers.path import coefficients, lambda_grid, quick_start
from cmrlab.solvers.solve import RESOLVED

TOL = 1e-6  # of the fits within folds, whose errors are far less certain than that
COUNT, RATIO = 48, 1e-3  # of the first grid
MORE = 8  # lams at a time beyond it: half a power of ten
# The score still rises if the last four lams took a thousandth off the error, and more than TOL.
LAST, GAIN = 4, 1e-3
TIE = 1e-5  # of the error. Once every response is fitted exactly, lam stops mattering
FOLDS_SHARE = 0.85  # of a time limit. The rest is for the fit on all rows
BLOCK_ENTRIES = 2**20  # of the fits that are scored in one product


class Validation:
    """The held-out errors of the lams that every fold has solved so far, from the largest down."""

    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        folds: list[Fold],
        n_jobs: int | None,
        deadline: float,
    ) -> None:
        for train, _ in folds:
            if not (seen := sample.observed[train].any(axis=0)).all():
                raise ValueError(
                    f"Response {seen.argmin()} has too few values to cross-validate: one fold "
                    "holds out all of them."
                )
        self.sample, self.settings, self.folds, self.n_jobs = sample, settings, folds, n_jobs
        self.goal = Goal(TOL, deadline - (1 - FOLDS_SHARE) * (time_left(deadline) or 0))
        weights = sample.weights[:, None] * sample.observed
        self._held_out = np.array([weights[test].sum(axis=0) for _, test in folds])
        spread = centred_responses(sample, fit_intercept=True)[2]
        self._variances = spread**2 * self._held_out.any(axis=0)
        self._squares: list[list[Array]] = [[] for _ in folds]
        self.lams: Array = np.zeros(0)
        self.shortfall: str | None = None  # why some lam that was asked for is not among them

    def search(self, data: Standardized) -> None:
        """The usual grid, and on down while the score rises and a gap can still be proved."""
        self.add(lambda_grid(data.lambda_max or 1.0, COUNT, RATIO))
        steps = RATIO ** (np.arange(1, MORE + 1) / (COUNT - 1))
        least = data.problem.design.stored_norms.max() / RESOLVED
        while not self.shortfall and self._still_rises() and self.lams[-1] * steps[0] >= least:
            lams = self.lams[-1] * steps
            self.add(lams[lams >= least])

    def add(self, lams: Array) -> None:
        """Solve every fold at these smaller lams too, or at as many as can be."""
        wanted = np.r_[self.lams, lams]
        end, behind = len(wanted), self._squares
        while behind and not self.goal.is_overdue:
            end = self._advance(wanted[:end])
            behind = [squares for squares in self._squares if len(squares) < end]
        self.lams = wanted[: min(map(len, self._squares))]
        if len(self.lams) < len(wanted):
            cause = "max_time ran out" if behind else f"a fold's gap stayed above {TOL:g}"
            self.shortfall = (
                f"Cross-validation solved {len(self.lams)} of {len(wanted)} lams before {cause}, "
                "so a better lam may have been missed."
            )

    @property
    def errors(self) -> Array:
        """Mean squared error over variance, by fold, lam and response: 1 − R², on one scale.

        A fold departs from the pooled error in proportion to its size, so that the plain mean over
        folds is the pooled error, and their deviation gives its standard error.
        """
        shape = len(self.folds), len(self.lams), len(self._variances)
        squares = np.reshape([fold[: len(self.lams)] for fold in self._squares], shape)
        sizes = self._held_out[:, None]
        pooled = divide(squares.sum(axis=0), sizes.sum(axis=0))
        return divide(
            pooled + divide(squares - sizes * pooled, sizes.mean(axis=0)), self._variances
        )

    @property
    def scores(self) -> Array:
        """R² by fold and lam, averaged over the responses that have something to explain."""
        return 1 - self.errors.sum(axis=2) / max(np.count_nonzero(self._variances), 1)

    def choice(self, rule: str) -> int:
        """The place of the largest lam that is as good as the best, or within a standard error."""
        scores = self.scores
        pooled = scores.mean(axis=0)
        margin = TIE * abs(1 - pooled.max())
        if rule == "one-se" and len(scores) > 1:
            margin = max(margin, scores[:, pooled.argmax()].std(ddof=1) / np.sqrt(len(scores)))
        return int(np.argmax(pooled >= pooled.max() - margin))

    def r2(self, place: int) -> Array:
        """Of each response, and NaN for one that was never held out."""
        return np.where(self._held_out.any(axis=0), 1 - self.errors[:, place].mean(axis=0), np.nan)

    def start(self, problem: Problem, lam: float, tol: float) -> Array | None:
        """For the fit on all rows."""
        return quick_start(problem, self.lams, lam, self.goal._replace(tol=tol / 10))

    def _still_rises(self) -> bool:
        error = 1 - self.scores.mean(axis=0)
        return bool(error[-LAST:].max() - error[-1] > max(GAIN * error[-1], TOL))

    def _advance(self, lams: Array) -> int:
        """Give each fold that is behind its share of the time. Returns how many lams can be had.

        Without shares the first fold could use all the time, and no lam would have every fold.
        """
        behind = [i for i, squares in enumerate(self._squares) if len(squares) < len(lams)]
        turns = np.arange(len(behind)) // effective_n_jobs(self.n_jobs) + 1
        # By the calendar, which is the one clock that workers on other machines share.
        ends = time.time() + (time_left(self.goal.deadline) or math.inf) * turns / turns[-1]
        runs = Parallel(self.n_jobs)(
            delayed(_fold_squares)(
                self.sample, self.settings, self.folds[i], lams[len(self._squares[i]) :], end
            )
            for i, end in zip(behind, ends, strict=True)
        )
        reach = len(lams)
        for i, (squares, was_late) in zip(behind, runs, strict=True):
            self._squares[i] += squares
            if not was_late:
                reach = min(reach, len(self._squares[i]))
        return reach


def _fold_squares(
    sample: Sample, settings: Settings, fold: Fold, lams: Array, end: float
) -> tuple[list[Array], bool]:
    """Weighted sums of squared errors for the lams that get certified, and whether time ran out.

    The scaling, and what fills a missing feature, are learnt from the training rows alone.
    """
    goal = Goal(TOL, time.perf_counter() + end - time.time())
    if goal.is_overdue:
        return [], True
    data = Standardized(sample.rows(fold[0]), settings)
    test = data.completed(sample.rows(fold[1]))
    size = max(BLOCK_ENTRIES // (test.Y.shape[1] * max(test.X.shape)), 1)
    squares: list[Array] = []
    path = coefficients(data.problem, lams, goal.tol, goal.deadline)
    in_time = takewhile(lambda _: not goal.is_overdue, path)
    fits = (refitted(data.problem, B) if settings.refit else B for B in in_time)
    while block := list(islice(fits, size)):
        squares += list(_squares(test, *data.coefficients(np.array(block))))
    return squares, goal.is_overdue


def _squares(test: Sample, slopes: Array, intercepts: Array) -> Array:
    """By fit and response, for a stack of fits, in one product with X."""
    count, d, m = slopes.shape
    predictions = test.X @ slopes.transpose(1, 0, 2).reshape(d, -1) + intercepts.ravel()
    R = predictions.reshape(len(test.Y), count, m) - test.Y[:, None]
    return np.tensordot(test.weights, np.where(test.observed[:, None], R**2, 0), 1)
