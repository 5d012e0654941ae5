"""The problem as the homotopy and the interior-point method want it: λ = 1, and few samples."""

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.group_lasso import group_lasso
from cmrlab.solvers.reductions.reduction import Reduction
from cmrlab.solvers.reductions.samples import FewerSamples

TALL = 1.2  # with more samples than this for each feature, it pays to reduce them


class Normalised:
    """The problem with X divided by λ, and so with B multiplied by it."""

    def __init__(self, problem: Problem) -> None:
        is_tall = problem.n > TALL * problem.d + 1
        self._reduction = FewerSamples(problem) if is_tall else Reduction(problem)
        self.problem, self.sigma = problem, group_lasso(problem).sigma
        self._X, self.Y = self._reduction.reduced.design, self._reduction.reduced.Y

    def columns(self, rows: Indices) -> Array:
        return self._X.columns(rows).dense() / self.problem.lam

    def correlations(self, U: Array) -> Array:
        return self._X.transpose_times(U / self.problem.lam)

    def certificate(self, B: Array, U: Array) -> Certificate:
        return Certificate.within_run(self.problem, *self._reduction.lift(B / self.problem.lam, U))
