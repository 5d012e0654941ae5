"""The proof that comes with every answer: a pair B, U whose bounds bracket the optimum."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import labels
from cmrlab.model.inputs import Array, read_only
from cmrlab.model.points import DualPoint, PrimalPoint
from cmrlab.model.problem import Problem, require_problem
from cmrlab.model.terms import checks
from cmrlab.model.terms.term import InvalidTerm


class CrossedBounds(ValueError):
    """A lower bound exceeds an objective, rounding included, so one of them is false."""


@dataclass(frozen=True, eq=False)
class Certificate:
    """A pair B, U that brackets the optimum: lower_bound ≤ min F ≤ objective."""

    primal: PrimalPoint
    dual: DualPoint
    note: str = ""  # what the solver was doing, for the trace

    def __post_init__(self) -> None:
        if self.lower_bound > self.objective:
            self._refuse()

    @classmethod
    def of(cls, problem: Problem, B: ArrayLike, U: ArrayLike | None = None) -> Self:
        """Check B against a guess at U, or else against the gradient of the loss at B."""
        require_problem(problem)
        B = labels.arranged("B", B, problem.data.names, "features")
        U = labels.arranged("U", U, problem.data.names, "samples")
        return cls.within_run(problem, B, U).audited()

    @classmethod
    def within_run(cls, problem: Problem, B: ArrayLike, U: ArrayLike | None) -> Self:
        """`of`, for a caller that itself checks X before, and audits the terms after."""
        primal = PrimalPoint.of(problem, _own_copy("B", B, (problem.d, problem.m)))
        if U is None:
            return cls(primal, DualPoint(problem, problem.f.subgradient(primal.residual)))
        return cls(primal, DualPoint(problem, _own_copy("U", U, (problem.n, problem.m))))

    @classmethod
    def at_start(cls, problem: Problem) -> Self:
        """At B = 0, but for the free rows."""
        return cls(PrimalPoint.start(problem), DualPoint(problem))

    def carried_to(self, problem: Problem) -> "Certificate":
        """`within_run` for this pair. If only lam differs, it needs no new product with X."""
        is_same_data = self.primal.problem.data is problem.data is self.dual.problem.data
        if is_same_data and problem.model.built_in:  # a user's term may have changed since
            return Certificate(self.primal.at_lam_of(problem), self.dual.at_lam_of(problem))
        return Certificate.within_run(problem, self.B, self.U)

    def sharpened(self) -> "Certificate":
        """The same pair with less lost to rounding, at some thirty times the cost."""
        return Certificate(self.primal.sharpened(), self.dual.sharpened(), self.note)

    def audited(self) -> Self:
        """The same, once a user's terms have stood an attempt to refute this very dual point."""
        dual, model = self.dual, self.dual.problem.model
        if model.built_in or not math.isfinite(dual.lower_bound):
            return self
        if not model.loss.built_in:
            checks.audit(model.loss, dual.U)
        if not model.penalty.built_in and len(model.penalised):
            W = dual.correlations[model.penalised] / (dual.scale * dual.problem.lam)
            checks.audit(model.penalty, W)
        return self

    def _refuse(self) -> None:
        problem = self.primal.problem
        crossing = (
            f"The lower bound {self.lower_bound!r} exceeds the objective {self.objective!r} "
            f"of {problem}, so one of them is false."
        )
        if problem.model.built_in:
            raise CrossedBounds(crossing)
        self.audited()  # which may find a plainer counter-example
        remark = "A term of yours is wrong, and this error's `example` holds B and U."
        raise InvalidTerm(f"{crossing} {remark}", B=self.B, U=self.U)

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
        return self.objective - self.lower_bound

    @property
    def gap(self) -> float:
        """A bound on (F(B) − min F)/F(B), and 0 where F(B) is 0."""
        if self.objective == math.inf:
            return 1.0
        return self.absolute_gap / self.objective if self.objective else 0.0

    @property
    def rounding(self) -> float:
        """About how much of the absolute gap is room for rounding."""
        return self.primal.rounding + self.dual.rounding


def _own_copy(name: str, value: ArrayLike, shape: tuple[int, int]) -> Array:
    """A solver may go on to overwrite its arrays, and the bounds must stay true of these."""
    if np.shape(value) != shape:
        raise ValueError(f"{name} must have shape {shape}, but its shape is {np.shape(value)}.")
    return np.array(value, dtype=float)
