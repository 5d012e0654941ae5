"""Forward selection, which finds the signal that a penalised fit's own shrinkage hides.

Least squares has no shrinkage. So each step fits what has been chosen by least squares, and adds
whatever the penalty would let in first at those residuals. For rows this is simultaneous orthogonal
matching pursuit (Tropp, Gilbert and Strauss, 2006).

Signal that has not been chosen yet still counts as noise, so of many equal features only the last
may be significant. The search therefore goes on through marginal steps, and keeps them only if a
later one is significant. Where a few rows or frequencies outweigh the rest, even that may never
happen. Then steps are kept if a ridge regression has shown, on held-out rows, that far more can be
explained.
"""

from typing import NamedTuple, Self

import numpy as np

from cmrlab.model.inputs import EPS, Array
from cmrlab.model.kkt import row_thresholds
from cmrlab.model.norms import column_norms, divide, unit_columns
from cmrlab.model.terms.nuclear import Nuclear
from cmrlab.regression.bootstrap import TIE, NullQuantiles, WildBootstrap
from cmrlab.regression.refit import least_squares
from cmrlab.regression.ridge import Ridge
from cmrlab.regression.standardized import Standardized
from cmrlab.solvers.goal import Goal

EXACT = 1e-6  # a residual below this share of its response is rounding, and has no direction
SHARE_OF_CHOSEN = 1 / 8  # to save steps, one step may add this share of the features so far
SHARE_OF_ROWS = 1 / 64  # a larger step might add all of the last few, which would be significant
JUST_BELOW = 1 - 1e-3  # a feature passes a prox whose threshold is this share of its dual norm
FAR_BELOW = 1 / 3  # on noise, a held-out error never falls to this share of the residuals
NO_GAIN = 1e-9  # a smaller gain in log-likelihood ends the search


class Refit(NamedTuple):
    """A least-squares fit on some features."""

    B: Array
    R: Array  # with zeros for a response that is fitted exactly
    norms: Array  # the residuals' norms, or their rounding error if that is larger
    sizes: Array  # for each response, the degrees of freedom of its penalised coefficients

    @classmethod
    def of(cls, data: Standardized, B: Array) -> Self:
        """The least-squares fit that has the zeros of B."""
        problem = data.problem
        B = least_squares(problem, B)
        R = problem.residual(B) * data.observed
        least = EXACT * problem.start.norms + problem.n * EPS * column_norms(problem.Y)
        norms, penalised = column_norms(R), B[problem.model.penalised]
        sizes = np.count_nonzero(penalised, axis=0).astype(float)
        if isinstance(problem.model.penalty, Nuclear):
            rank = np.linalg.matrix_rank(penalised)
            sizes[:] = rank * (sum(penalised.shape) - rank) / problem.m
        return cls(B, R * (norms > least), np.maximum(norms, least), sizes)

    def gains_over(self, other: "Refit") -> Array:
        """For each response, how much higher its Gaussian log-likelihood is, for each row."""
        return np.log(np.where(self.norms > 0, divide(other.norms, self.norms), 1))


def forward(
    bootstrap: WildBootstrap, ridge: Ridge, fit: Refit, quantiles: NullQuantiles, goal: Goal
) -> tuple[Refit, Refit] | None:
    """The fits before and after the last step that is kept, if any is."""
    data, problem, found = bootstrap.data, bootstrap.data.problem, None
    # Among many responses, or with few groups, some would be predicted that well by chance.
    is_far_underfit = ridge.has_enough_folds and np.median(ridge.error_ratios(fit.R)) < FAR_BELOW
    while fit.R.any() and not goal.is_overdue:
        G = bootstrap.on_one_scale(problem.design.transpose_times(unit_columns(fit.R)))
        dual_norms = np.sort(row_thresholds(problem, G))[::-1]
        best, size = TIE * dual_norms[0], fit.sizes.max()
        is_significant = best > quantiles.maximum
        is_marginal = best > quantiles.lower_quartile and size < data.degrees.max() / 2
        is_underfit = ridge.may_beat(fit.R).any()
        if not best or not (is_significant or is_marginal or is_underfit):
            break
        count = 1 + int(min(SHARE_OF_CHOSEN * size, SHARE_OF_ROWS * problem.n))
        lowest = quantiles.maximum if is_significant else best / 2
        level = JUST_BELOW * max(dual_norms[:count][-1], lowest)
        # Least squares chooses the values. They start small, in the units of a coefficient.
        units = divide(fit.norms, problem.design.column_norms[:, None])
        entering = problem.g.prox(G, level) / np.abs(G).max() * units
        before, fit = fit, Refit.of(data, fit.B + entering)
        if fit.gains_over(before).sum() < NO_GAIN:
            break
        if is_significant or (is_underfit and is_far_underfit):
            found = before, fit
    return found
