"""The KKT condition of the rows of B: row j may be zero if its threshold at XᵀU is at most lam."""

import numpy as np

from cmrlab.model.cache import once_for_all_lams
from cmrlab.model.inputs import Array, Indices, read_only
from cmrlab.model.problem import Problem
from cmrlab.model.terms.row_separable import RowSeparable
from cmrlab.model.terms.thresholds import thresholds


def row_thresholds(problem: Problem, G: Array) -> Array:
    """For each row, the least lam at which the correlations G keep it at zero; 0 if it is free.

    For CMR that is ‖G_j·‖_q. If the penalty does not separate, all rows share one threshold.
    """
    model = problem.model
    if not len(model.free):
        return thresholds(model.on_penalised, G)
    by_row = np.zeros(problem.d)
    by_row[model.penalised] = thresholds(model.on_penalised, G[model.penalised])
    return by_row


def whole_blocks(problem: Problem, rows: Indices) -> Indices:
    """These rows, and every row that a separable penalty keeps or drops with one of them."""
    g, penalised = problem.model.on_penalised, problem.model.penalised
    assert isinstance(g, RowSeparable)
    if not len(problem.model.free):
        return g.whole_blocks(rows)
    return np.union1d(rows, penalised[g.whole_blocks(np.flatnonzero(np.isin(penalised, rows)))])


@once_for_all_lams
def start_correlations(problem: Problem) -> Array:
    """XᵀU at the start, which is the negative gradient of the loss there."""
    return read_only(problem.design.transpose_times(problem.start.U))


@once_for_all_lams
def start_thresholds(problem: Problem) -> Array:
    """The row thresholds at the start. Their maximum is lambda_max if its free rows are optimal."""
    return row_thresholds(problem, start_correlations(problem))
