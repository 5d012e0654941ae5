"""Winsorising: outliers in Y are cut back to where a robust loss becomes linear."""

import numpy as np

from cmrlab.model.cache import once_for_all_lams
from cmrlab.model.inputs import Array, Mask, read_only
from cmrlab.model.problem import Problem
from cmrlab.model.terms.loss import Isotropic, Loss

OUTLIER_SIZE = 1000  # median deviations; a smaller outlier hides nothing, and is left alone
WIDENING = 10  # the first cut is at this many median deviations, and each further one as much wider
SAME_GRADIENT = 1e-3  # relative; a user's subgradient comes from its prox, and has few digits


def without_outliers(problem: Problem) -> Problem | None:
    """The same problem with Y winsorised, if the loss is robust and Y has outliers."""
    winsorised = _without_outliers(problem)
    return winsorised and winsorised.at(problem.lam)


@once_for_all_lams
def _without_outliers(problem: Problem) -> Problem | None:
    model, span = problem.model, problem.free_span
    if isinstance(model.loss, Isotropic):
        return None
    Y = _winsorised(problem.f, problem.Y, model.observed, has_location=span is not None)
    if np.array_equal(Y, problem.Y):
        return None
    return Problem.from_checked(problem.design, read_only(np.asfortranarray(Y)), model, 1.0, span)


def _winsorised(f: Loss, Y: Array, observed: Mask | None, has_location: bool) -> Array:
    """Y with each column cut at the first level beyond which the loss f is linear.

    There the cut leaves the gradient as it was, so it only lowers the objective by a constant.
    With `has_location`, deviations are taken from each column's median, and otherwise from zero.
    """
    seen = np.ones(Y.shape, bool) if observed is None else observed
    centre = _medians(Y, seen) if has_location else 0.0
    deviations = (Y - centre) * seen
    sizes = np.abs(deviations)
    typical, largest = _medians(sizes, sizes > 0), sizes.max(axis=0)
    if not (has_outlier := largest > OUTLIER_SIZE * typical).any():
        return Y
    levels, gradient = np.where(has_outlier, WIDENING * typical, np.inf), f.subgradient(deviations)
    while True:
        cut = deviations.clip(-levels, levels)
        change = np.abs(f.subgradient(cut) - gradient).max(axis=0)
        too_low = (change > SAME_GRADIENT * np.abs(gradient).max(axis=0)) & (levels < largest)
        if not too_low.any():
            return np.where(sizes > levels, centre + cut, Y)
        levels = np.where(too_low, WIDENING * levels, levels)


def _medians(A: Array, counted: Mask) -> Array:
    """The lower median of each column's counted entries, or 0 if it has none."""
    rising, counts = np.sort(np.where(counted, A, np.inf), axis=0), counted.sum(axis=0)
    return np.where(counts > 0, rising[(counts - 1) // 2, np.arange(A.shape[1])], 0)
