"""A whole path of a problem with few features, where Python would cost more than the sweeps.

The sweeps go from one lam to the next on the Gram matrix alone. One pair of products with X then
gives the gaps of them all.
"""

import numpy as np

from cmrlab.model import hidden_responses
from cmrlab.model.design import DenseDesign
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms, column_products, row_norms
from cmrlab.model.points import PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast import switching
from cmrlab.solvers.fast.fast_method import LONGEST_KERNEL, FastMethod, clipped
from cmrlab.solvers.fast.sweeps import GramSweeper, Sweeps
from cmrlab.solvers.method import Goal

MOST_FEATURES, MOST_ENTRIES = 64, 2_000_000  # the latter of all the residuals together
MOST_SWEEPS = 1000  # for each lam and try: they cost about as much as a solve by other means
TARGETS = 1, 0.03  # of tol, for the largest move: the second try is for the lams that failed


def takes(problem: Problem, lams: Array) -> bool:
    is_dense, is_narrow = isinstance(problem.design, DenseDesign), problem.d <= MOST_FEATURES
    entries = len(lams) * problem.n * problem.m
    pays = entries <= MOST_ENTRIES and entries * problem.d > switching.SMALL
    return is_dense and is_narrow and problem.d <= problem.n and pays and FastMethod.takes(problem)


def swept(problem: Problem, lams: Array, goal: Goal) -> tuple[Array, Indices]:
    """A B for each of the falling lams, and the places of those that tol is not proved for."""
    sweeper, X = GramSweeper(problem), problem.design
    count = clipped(LONGEST_KERNEL / Sweeps.price(problem, problem.d), 1, MOST_SWEEPS)
    YX, y2 = np.ascontiguousarray(X.transpose_times(problem.Y).T), column_norms(problem.Y) ** 2
    path, unproved = np.zeros((len(lams), problem.d, problem.m)), np.arange(len(lams))
    # No B has a larger objective than the start, so this gap hides no response at any lam.
    start = PrimalPoint.start(problem.with_lam(lams[-1]))
    if limit := hidden_responses.limit(start, goal.tol):
        goal = goal._replace(tol=limit.gap / start.objective)
    for attempt, target in enumerate(TARGETS):
        for i in unproved:
            B = path[i]
            if not attempt and i:
                B += path[i - 1]
                if i > 1 and lams[i - 2] > lams[i - 1]:  # along the line through the last two
                    reach = min((lams[i - 1] - lams[i]) / (lams[i - 2] - lams[i - 1]), 1)
                    B += reach * (B - path[i - 2])
            if goal.is_overdue:
                break
            C = YX - B.T @ sweeper.gram
            r2 = y2 - column_products((YX + C).T, B)
            sweeper.sweep(B, C, r2, lams[i], target * goal.tol, count)
        unproved = unproved[~(_gaps(problem, lams[unproved], path[unproved]) <= goal.tol)]
        if not len(unproved):
            break
    return path, unproved


def _gaps(problem: Problem, lams: Array, path: Array) -> Array:
    """The relative gap of each B, with U from its residual. Axis 0 of each array is that of lam."""
    X, sigma, m = problem.design.dense(), problem.f.fixed_sigma, problem.m
    RT = problem.Y.T - path.swapaxes(1, 2) @ X.T
    r2, ry = np.vecdot(RT, RT), np.vecdot(RT, problem.Y.T)
    is_calibrated = sigma is None
    sigma = np.sqrt(r2) + 1e-300 if is_calibrated else sigma * np.ones(r2.shape)  # U = R/σ
    G = (RT @ X / sigma[:, :, None]).swapaxes(1, 2)
    pressure = row_norms(G.reshape(-1, m), problem.q).reshape(len(lams), -1).max(axis=1) / lams
    scale, loss = np.maximum(pressure, 1), (r2 / sigma).sum(axis=1) / (1 if is_calibrated else 2)
    penalty = row_norms(path.reshape(-1, m), problem.p).reshape(len(lams), -1).sum(axis=1)
    upper = loss + lams * penalty
    lower = (ry / sigma).sum(axis=1) / scale - (0 if is_calibrated else loss / scale**2)
    return (upper - lower) / np.where(upper > 0, upper, 1)
