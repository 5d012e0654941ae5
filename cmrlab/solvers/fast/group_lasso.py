"""The one place that says which problems the specialised solvers of this folder take.

They are written for a multi-task group lasso: the calibrated or the squared loss, and the same
p-norm on every row of B. They depend on those formulas, so terms are matched by their exact type.
"""

import math
from typing import NamedTuple

import numpy as np

from cmrlab.model.cache import once_for_all_lams
from cmrlab.model.design import MAX_DENSE_ENTRIES
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem
from cmrlab.model.terms.losses import Calibrated, Squared
from cmrlab.model.terms.penalties import Rows, is_unweighted_rows
from cmrlab.solvers.reductions.free_columns import WithoutFreeColumnsOrWeights
from cmrlab.solvers.reductions.reduction import Reduction


class GroupLasso(NamedTuple):
    sigma: Array | None  # for each response under the squared loss; None under the calibrated one
    p: float  # with one response every p gives the lasso, and this is 1

    @property
    def has_smooth_rows(self) -> bool:
        """Whether 1 < p < ∞, so that a row's norm is differentiable except at zero."""
        return 1 < self.p < math.inf


@once_for_all_lams
def as_group_lasso(problem: Problem) -> GroupLasso | None:
    """The problem's settings as a group lasso, or None if it is not one as it stands."""
    model = problem.model
    if not _has_suitable_terms(problem) or len(model.free) or not is_unweighted_rows(model.penalty):
        return None
    sigma = model.loss.sigma * np.ones(problem.m) if isinstance(model.loss, Squared) else None
    return GroupLasso(sigma, problem.p if problem.m > 1 else 1.0)


def group_lasso(problem: Problem) -> GroupLasso:
    """`as_group_lasso` for a solver, which must refuse any other problem."""
    if (found := as_group_lasso(problem)) is None:
        raise ValueError(f"This solver is for a group lasso, and cannot take {problem.model}.")
    return found


def reduction_to_group_lasso(problem: Problem) -> Reduction | None:
    """The reduction of a problem that would be a group lasso but for weights or free columns."""
    fits = problem.n * problem.d <= MAX_DENSE_ENTRIES and len(problem.model.penalised) > 0
    if fits and _has_suitable_terms(problem) and as_group_lasso(problem) is None:
        return WithoutFreeColumnsOrWeights(problem)
    return None


def _has_suitable_terms(problem: Problem) -> bool:
    loss, penalty = problem.model.loss, problem.model.penalty
    has_loss = type(loss) in (Calibrated, Squared) and problem.model.observed is None
    return has_loss and type(penalty) is Rows and not penalty.nonnegative
