"""Least squares on what a fit has selected, which removes the penalty's shrinkage."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import lsq_linear

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.problem import Problem
from cmrlab.model.terms.built_in import BuiltIn
from cmrlab.model.terms.nuclear import Nuclear
from cmrlab.model.terms.penalties import Rows
from cmrlab.regression.sample import patterns

# Directions of the selected columns that are weaker than this may be single-precision rounding,
# as where shares add up to 1. They keep their penalised coefficients.
RCOND = 1e-6


def refitted(problem: Problem, B: Array) -> Array:
    """`least_squares`, which is refused if it breaks a constraint of a user's penalty."""
    B, penalty = least_squares(problem, B), problem.model.penalty
    if not isinstance(penalty, BuiltIn) and problem.g.value(B) == np.inf:
        raise ValueError(f"Least squares breaks a constraint of {penalty}, so set refit=False.")
    return B


def least_squares(problem: Problem, B: Array) -> Array:
    """The least-squares fit with the zeros of B, and with its rank or signs if the penalty asks.

    Where there are many, as with more features than rows, it is the nearest to B.
    """
    penalty, R, B = problem.model.penalty, problem.residual(B), B.copy()
    directions = _directions(problem, B) if isinstance(penalty, Nuclear) else None
    for responses, rows, features in _patterns(problem, B):
        block, target = np.ix_(features, responses), R[np.ix_(rows, responses)]
        X = problem.design.columns(features).dense()[rows]
        if directions is not None:
            B[block] += directions[features] @ _least_norm(X @ directions[features], target)
        elif isinstance(penalty, Rows) and penalty.nonnegative:
            least = np.where(np.isin(features, problem.model.free)[:, None], -np.inf, -B[block])
            for k, y, bound in zip(responses, target.T, least.T, strict=True):
                B[features, k] += np.maximum(lsq_linear(X, y, (bound, np.inf), "bvls").x, bound)
        else:
            B[block] += _least_norm(X, target)
    return B


def _patterns(problem: Problem, B: Array) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Responses that have the same rows and the same features, with those rows and features."""
    used, observed = B != 0, problem.model.observed
    used[problem.model.free] = True
    seen = np.ones(problem.Y.shape, bool) if observed is None else observed
    for places, responses in patterns(np.r_[used, seen]):
        features, rows = places[places < problem.d], places[places >= problem.d] - problem.d
        if len(features) and len(rows):
            yield responses, rows, features


def _directions(problem: Problem, B: Array) -> Array:
    """A basis for the columns of a low-rank B, and one for each free row."""
    free, penalised = problem.model.free, problem.model.penalised
    P, s, _ = np.linalg.svd(B[penalised], full_matrices=False)
    rank = np.count_nonzero(s > RCOND * s.max(initial=0))
    basis = np.zeros((problem.d, rank + len(free)))
    basis[penalised, :rank], basis[free, rank:] = P[:, :rank], np.eye(len(free))
    return basis


def _least_norm(X: Array, Y: Array) -> Array:
    """The least-squares coefficients of least norm, for X with unit columns."""
    norms = np.linalg.norm(X, axis=0)
    norms[norms == 0] = 1
    return np.linalg.lstsq(X / norms, Y, rcond=RCOND)[0] / norms[:, None]
