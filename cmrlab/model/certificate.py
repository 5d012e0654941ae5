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
from numpy.typing import ArrayLike

from cmrlab.model.inputs import Array, Indices, read_only
from cmrlab.model.norms import row_norms
from cmrlab.model.problem import Regression

EPS = float(np.finfo(float).eps)


class PrimalPoint:
    """A B with the upper bound that it gives. Costs one product XB.

    Given `rows`, B is zero elsewhere and `values` holds only those rows, so the cost is theirs.
    """

    def __init__(self, problem: Regression, values: Array, rows: Indices | None = None) -> None:
        self.problem, self.values, self.rows = problem, values, rows
        self._part = part = problem if rows is None else problem.restricted(rows)
        self.residual = part.residual(values)
        self.penalty = part.penalty(values)
        self.objective = part.loss(self.residual) + self.penalty

    @classmethod
    def zero(cls, problem: Regression) -> Self:
        return cls(problem, np.zeros((0, problem.m)), np.arange(0))

    @classmethod
    def of(cls, problem: Regression, B: Array) -> Self:
        """Look for zero rows first, which pays when they are most of B."""
        rows = np.flatnonzero(B.any(axis=1))
        return cls(problem, B[rows], rows) if 8 * len(rows) < len(B) else cls(problem, B)

    @cached_property
    def B(self) -> Array:
        return self.values if self.rows is None else self.copy_of_B()

    def copy_of_B(self) -> Array:
        B = np.zeros((self.problem.d, self.problem.m))
        B[slice(None) if self.rows is None else self.rows] += self.values  # turns −0 into 0
        return B

    @cached_property
    def support(self) -> tuple[Indices, Array]:
        """The non-zero rows of B: their indices and their values."""
        kept = np.flatnonzero(self.values.any(axis=1))
        return kept if self.rows is None else self.rows[kept], self.values[kept]

    @cached_property
    def rounding(self) -> float:
        """About how far rounding in XB can move either bound. No smaller gap is ever claimed."""
        size = float((self._part.design.column_norms @ np.abs(self.values)).sum())
        return EPS * size * self.problem.loss_slope(self.residual)


class DualPoint:
    """A guess at U, scaled to be feasible, with the lower bound that it gives. Costs one XᵀU.

    No guess means the one that belongs to B = 0, whose product is formed once for all lams.
    """

    def __init__(self, problem: Regression, guess: Array | None = None) -> None:
        self.problem = problem
        if guess is None:
            self.guess = problem.loss_gradient(problem.Y)
            self.correlations, strengths = problem.correlations_at_zero, problem.strengths_at_zero
        else:
            self.guess = problem.into_dual_domain(guess)
            self.correlations = problem.design.transpose_times(self.guess)
            strengths = row_norms(self.correlations, problem.q)
        self.pressure = strengths / problem.lam  # row j is feasible if this is at most 1
        self.U = self.guess / np.maximum(self.pressure.max(), 1)
        self.lower_bound = problem.dual_objective(self.U)


@dataclass(frozen=True, eq=False)
class Certificate:
    """A pair B, U that brackets the optimum: lower_bound ≤ min F ≤ objective."""

    primal: PrimalPoint
    dual: DualPoint
    note: str = ""  # what the solver was doing, for the trace

    @classmethod
    def of(cls, problem: Regression, B: ArrayLike, U: ArrayLike | None = None) -> Self:
        """Check B against a guess at U, or else against the gradient of the loss at B."""
        primal = PrimalPoint.of(problem, _own_copy("B", B, (problem.d, problem.m)))
        if U is None:
            return cls(primal, DualPoint(problem, problem.loss_gradient(primal.residual)))
        return cls(primal, DualPoint(problem, _own_copy("U", U, (problem.n, problem.m))))

    @classmethod
    def at_zero(cls, problem: Regression) -> Self:
        return cls(PrimalPoint.zero(problem), DualPoint(problem))

    @property
    def B(self) -> Array:
        return read_only(self.primal.B)

    @property
    def U(self) -> Array:
        return read_only(self.dual.U)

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


def _own_copy(name: str, value: ArrayLike, shape: tuple[int, int]) -> Array:
    """A solver may go on to overwrite its arrays, and the bounds must stay true of these."""
    if np.shape(value) != shape:
        raise ValueError(f"{name} must have shape {shape}, but its shape is {np.shape(value)}.")
    return np.array(value, dtype=float)
