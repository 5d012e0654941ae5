"""A lam that needs no tuning: the least at which noise alone rarely selects anything.

Nothing is selected while lam is above the strength of XᵀU, where U is the residuals with unit
columns. If they are noise, they might as well have had other signs. So signs are drawn at random,
and lam is a high quantile of the strengths that result. Every row keeps its size and its place
beside X and its weight, so noise may vary by row. All responses share the signs, so they may be
correlated.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy import fft

from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import row_norms, unit_columns
from cmrlab.regression.standardized import Standardized
from cmrlab.solvers.method import Goal, time_left
from cmrlab.solvers.solve import solve_quietly

# If Y is noise, its own strength is one more draw like these 199. It then exceeds the 190th
# smallest with probability 10/200.
DRAWS, RANK = 199, 190
REDRAWS = 2  # from the residuals of a fit
GAP = 1e-8  # of that fit. Its U, and so lam, is only as good as the root of this
TIE = 1 - 1e-9  # with few rows or groups, a draw is often Y itself but for rounding
BLOCK_COLUMNS = 128  # of draws in one product with X: enough for BLAS to run at full speed


class Null:
    """Draws residuals as they might have been, given how the rows depend on each other."""

    def __init__(
        self, data: Standardized, groups: Indices | None, ordered: bool, rng: np.random.Generator
    ) -> None:
        self.data, self.rng = data, rng
        self.units = np.arange(data.problem.n) if groups is None else groups
        self.kinds: list[Callable[[Array], Iterator[Array]]] = [self._by_unit]
        if ordered:
            self.kinds.append(self._by_frequency)

    def quantile(self, U: Array, goal: Goal) -> float:
        """Of the strength of noise like U. It is infinite if time runs out."""
        U, quantiles = self._recentred(U), []
        for kind in self.kinds:
            strengths = []
            for strength in self.strengths(islice(kind(U), DRAWS)):
                if goal.is_overdue:
                    return np.inf
                strengths.append(strength)
            quantiles.append(sorted(strengths)[RANK - 1])
        return max(quantiles)

    def strengths(self, draws: Iterator[Array]) -> Iterator[float]:
        """For each draw, the lambda_max that it would have in the place of Y."""
        problem = self.data.problem
        while block := list(islice(draws, max(BLOCK_COLUMNS // problem.m, 1))):
            G = problem.design.transpose_times(unit_columns(self.data.off_free(block)))
            if problem.g.plain_rows:  # the usual case, in one call
                norms = row_norms(G.reshape(-1, problem.m), problem.q)
                yield from norms.reshape(problem.d, -1).max(axis=0).tolist()
            else:
                yield from (float(problem.g.strengths(W).max()) for W in np.hsplit(G, len(block)))

    def _recentred(self, U: Array) -> Array:
        """The residuals about a fit of the free columns that weighs rows by √w, not by w.

        Signs should turn about the true centre. If heavy rows are no more precise than the others,
        they drag a weighted mean far from it, and noise then selects in up to a fifth of all fits.
        """
        data, problem = self.data, self.data.problem
        free = problem.data.free
        X_0 = data.removed if free is None else np.c_[data.removed, free.X_0]
        if not X_0.size or not np.ptp(data.weights):
            return U
        seen = np.ones(U.shape) if problem.model.observed is None else problem.model.observed
        fits = [
            np.linalg.lstsq(lighter[:, None] * X_0, lighter * u)[0]
            for u, lighter in zip(U.T, seen.T * data.weights**-0.25, strict=True)
        ]
        return U - seen * (X_0 @ np.transpose(fits))

    def _by_unit(self, U: Array) -> Iterator[Array]:
        """One sign for each row, or for each group of rows."""
        count = self.units.max() + 1
        while True:
            yield self._signs(count)[self.units] * U

    def _by_frequency(self, U: Array) -> Iterator[Array]:
        """One sign for each cosine wave. In a series, even a random walk, waves are nearly
        independent where rows are not."""
        series, observed = U / self.data.root, self.data.problem.model.observed
        if observed is not None:  # zeros in the gaps would make a smooth series look rough
            times = np.arange(len(U))
            for column, seen in zip(series.T, observed.T, strict=True):
                column[:] = np.interp(times, times[seen], column[seen])
        waves = fft.dct(series, axis=0, norm="ortho")
        while True:
            yield self.data.root * fft.idct(self._signs(len(U)) * waves, axis=0, norm="ortho")

    def _signs(self, count: int) -> Array:
        return np.sign(self.rng.random((count, 1)) - 0.5)


def default_lam(null: Null, deadline: float) -> tuple[float, bool]:
    """lam, and whether there was time to find it. Without that it errs on the high side."""
    problem, lambda_max, goal = null.data.problem, null.data.lambda_max, Goal(GAP, deadline)
    if not lambda_max:
        return 1.0, True
    lam = null.quantile(problem.data.guess_at_start, goal)
    if lam == np.inf:
        return lambda_max, False
    if lam >= TIE * lambda_max or not lam:
        return max(lam, lambda_max), True
    # Something stands out. Its signal was taken for noise, and has made lam too large.
    fit = None
    for _ in range(REDRAWS):
        fit = solve_quietly(problem.with_lam(lam), "auto", GAP, None, time_left(deadline), fit)
        if (again := null.quantile(fit.U, goal)) == np.inf:
            return lam, False
        lam = min(lam, again or lam)
    return lam, True
