"""The proof that comes with every answer.

Any B bounds the optimum from above. Any U, once scaled into the dual feasible set, bounds it from
below: by Hölder's inequality ⟨Y, U⟩ = ⟨Y − XB, U⟩ + ⟨B, XᵀU⟩ ≤ F(B) for every B.

The points here form their own products with X, so a solver's mistake cannot enter a bound.
Solvers read the products from them instead of forming them again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.norms import row_norms
from cmrlab.model.problem import Regression

EPS = float(np.finfo(float).eps)


class PrimalPoint:
    """A B with the upper bound that it gives. Costs one product XB."""

    def __init__(self, problem: Regression, B: Array) -> None:
        self.problem = problem
        self.B = B
        self.residual = problem.residual(B)
        self.penalty = problem.penalty(B)
        self.objective = problem.loss(self.residual) + self.penalty

    @cached_property
    def rounding(self) -> float:
        """About how far rounding in XB can move either bound. No smaller gap is ever claimed."""
        size = float((self.problem.design.column_norms @ np.abs(self.B)).sum())
        return EPS * size * self.problem.loss_slope(self.residual)


class DualPoint:
    """A guess at U, scaled to be feasible, with the lower bound that it gives. Costs one XᵀU."""

    def __init__(self, problem: Regression, guess: Array) -> None:
        guess = problem.into_dual_domain(guess)
        self._scale(problem, guess, problem.design.transpose_times(guess))

    @classmethod
    def at_zero(cls, problem: Regression) -> Self:
        """The guess that belongs to B = 0. Its product is formed once for all lams."""
        point = cls.__new__(cls)
        point._scale(problem, problem.loss_gradient(problem.Y), problem.correlations_at_zero)
        return point

    def _scale(self, problem: Regression, guess: Array, correlations: Array) -> None:
        self.problem = problem
        self.guess = guess
        self.correlations = correlations  # Xᵀ·guess
        self.pressure = row_norms(correlations, problem.q) / problem.lam  # feasible rows have ≤ 1
        self.U = guess / np.maximum(self.pressure.max(), 1)
        self.lower_bound = problem.dual_objective(self.U)


@dataclass(frozen=True, eq=False)
class Certificate:
    """A pair B, U that brackets the optimum: lower_bound ≤ min F ≤ objective."""

    primal: PrimalPoint
    dual: DualPoint
    note: str = ""  # what the solver was doing, for the trace

    @classmethod
    def of(cls, problem: Regression, B: Array, U: Array | None = None) -> Self:
        """Check B against a guess at U, or else against the gradient of the loss at B."""
        primal = PrimalPoint(problem, B)
        if U is None and not primal.penalty:
            return cls(primal, DualPoint.at_zero(problem))
        guess = problem.loss_gradient(primal.residual) if U is None else U
        return cls(primal, DualPoint(problem, guess))

    @property
    def B(self) -> Array:
        return self.primal.B

    @property
    def U(self) -> Array:
        return self.dual.U

    @property
    def objective(self) -> float:
        return self.primal.objective

    @property
    def lower_bound(self) -> float:
        return self.dual.lower_bound

    @property
    def absolute_gap(self) -> float:
        """A bound on F(B) − min F."""
        return max(self.objective - self.lower_bound, self.primal.rounding)

    @property
    def gap(self) -> float:
        """A bound on (F(B) − min F)/F(B), and 0 where F(B) is 0."""
        return self.absolute_gap / self.objective if self.objective else 0.0
