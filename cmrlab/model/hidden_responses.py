"""A large part of the objective must not hide the rest.

A relative duality gap says little about a response whose whole loss is smaller than the gap. That
happens beside a response in far larger units, and beside an outlier under a robust loss, which adds
much to the objective whatever the coefficients are. So the absolute gap must also be small beside
the part of the objective that each response's coefficients can change.
"""

import math
from typing import NamedTuple

import numpy as np

from cmrlab.model.inputs import EPS, Array, Mask
from cmrlab.model.norms import column_norms
from cmrlab.model.points import PrimalPoint
from cmrlab.model.problem import Problem

LEAST_SHARE = 1e-3  # of a response's part, that the absolute gap may be
SHARE_PER_TOL = 100  # a loose tol raises that share, so that it still ends a run sooner


class Limit(NamedTuple):
    """The largest absolute gap that hides no response, and the response that sets it."""

    gap: float
    response: int


def limit(point: PrimalPoint, tol: float) -> Limit | None:
    """None where a relative gap of tol is small enough already, as it usually is."""
    parts = max(LEAST_SHARE, SHARE_PER_TOL * tol) * point.problem.data.changeable_parts
    if not parts.min() < tol * point.objective:
        return None
    problem = point.problem
    if problem.data.free is None or problem.model.loss.isotropic:  # the start fits the free rows
        parts = np.where(_rightly_zero(point, parts) | _uncorrelated(problem), math.inf, parts)
    k = int(parts.argmin())
    return Limit(float(parts[k]), k) if parts[k] < tol * point.objective else None


def _rightly_zero(point: PrimalPoint, allowances: Array) -> Mask:
    """The responses that are as at the start, where their KKT conditions show that they belong.

    Their coefficients have nothing to gain, as for every response from lambda_max up.
    """
    problem, data = point.problem, point.problem.data
    at_start = np.asarray(~point.B[problem.model.penalised].any(axis=0))
    if data.free is not None:
        excess = problem.f.column_values(point.residual) - problem.f.column_values(
            data.start.residual
        )
        at_start &= excess <= allowances
    # A proximal gradient step leaves an optimal column as it is. The factor allows for rounding.
    G = at_start * data.correlations_at_start / (problem.lam * (1 + 1e-12))
    step = float(np.abs(point.B).max()) or 1.0
    moved = problem.g.prox(point.B + step * G, step)
    return at_start & ~moved[problem.model.penalised].any(axis=0)


def _uncorrelated(problem: Problem) -> Mask:
    """The responses that no column of X can help to fit, such as a constant after centring."""
    data = problem.data
    lengths = np.outer(problem.design.stored_norms, column_norms(data.guess_at_start))
    return np.asarray((abs(data.correlations_at_start) <= problem.n * EPS * lengths).all(axis=0))
