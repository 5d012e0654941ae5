"""The two halves of a proof: a B with its upper bound, and a U with its lower bound.

For every B and U, the Fenchel–Young inequality gives

    F(B) = f(Y − XB) + lam·g(B)  ≥  ⟨Y, U⟩ − f*(U) − lam·g*(XᵀU/lam).

For CMR both conjugates are 0 once U is scaled into their domains, and the right side is ⟨Y, U⟩.
The points form their own products with X, so a solver's mistake cannot enter a bound.

Each bound is moved outward by the most that rounding can have cost it. A sum of k products, in any
order, errs by at most k·u·Σ|terms|, where u is the unit roundoff. That is seldom felt. Where it is,
`sharpened` forms the products that matter again, in the platform's widest float.
"""

import math
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from cmrlab.model.inputs import EPS, WIDE, WIDE_EPS, Array, Indices, ReadOnlyArrays, read_only
from cmrlab.model.norms import column_norms, column_products
from cmrlab.model.problem import Problem

ROUNDOFF: dict[Any, float] = {np.float64: EPS / 2, WIDE: WIDE_EPS / 2}
UNDERFLOW = 1e-300  # more than all the products that underflow can add up to
SPARSE = 1 / 8  # with fewer non-zero rows than this, it pays to gather their columns of X


class PrimalPoint(ReadOnlyArrays):
    """A B with the upper bound that it gives. Costs one product XB.

    Given `rows`, B is zero elsewhere and `values` holds only those rows, so the cost is theirs.
    """

    def __init__(
        self,
        problem: Problem,
        values: Array,
        rows: Indices | None = None,
        precision: Any = np.float64,
    ) -> None:
        self.problem, self.values, self.rows = problem, values, rows
        X = problem.design if rows is None else problem.design.columns(rows)
        fit = X.times(values.astype(precision, copy=False))
        self.residual = read_only((problem.Y - fit).astype(float, copy=False))
        self._settle(precision)

    def _settle(self, precision: Any) -> None:
        problem = self.problem
        self.loss = problem.loss(self.residual)
        self.penalty = problem.penalty(self.values if problem.g.plain_rows else self.B)
        self.value = self.loss + self.penalty  # F(B), as computed
        self.rounding = self._rounding(precision)
        # At least F(B), and infinite if that overflows.
        self.objective = self.value + self.rounding if self.value < math.inf else math.inf

    @classmethod
    def start(cls, problem: Problem) -> Self:
        return cls(problem, problem.data.start.free_rows, problem.model.free)

    @classmethod
    def of(cls, problem: Problem, B: Array) -> Self:
        rows = np.flatnonzero(B.any(axis=1))
        return cls(problem, B[rows], rows) if len(rows) < SPARSE * len(B) else cls(problem, B)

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

    def at(self, rows: Indices) -> Array:
        """B on these rising rows, which include its support."""
        B, (active, values) = np.zeros((len(rows), self.problem.m)), self.support
        B[np.searchsorted(rows, active)] = values
        return B

    def _rounding(self, precision: Any) -> float:
        """The most by which `value` can differ from F(B)."""
        problem, rounding = self.problem, self.problem.data.last_digits * self.value
        n_terms = min(len(self.values), int(np.count_nonzero(self.values)))
        if not n_terms or not rounding < math.inf:
            return rounding
        roundoff = (n_terms + problem.design.extra_terms) * ROUNDOFF[precision]
        norms = problem.design.stored_norms[slice(None) if self.rows is None else self.rows]
        errors = roundoff * (norms @ np.abs(self.values))  # of each column of XB
        return rounding + float(problem.f.most_change(self.residual, errors)) + UNDERFLOW

    @property
    def least_objective(self) -> float:
        """At most F(B). The penalty holds even where XB has overflowed."""
        penalty = self.penalty * (1 - self.problem.data.last_digits) - UNDERFLOW
        return max(penalty, self.value - self.rounding) if self.value < math.inf else penalty

    def moved_to(self, problem: Problem, values: Array, rows: Indices | None) -> "PrimalPoint":
        """The same point in a problem that has more or fewer of its zero rows. Costs nothing."""
        moved = PrimalPoint.__new__(PrimalPoint)
        moved.problem, moved.values, moved.rows = problem, values, rows
        moved.residual, moved.loss, moved.penalty = self.residual, self.loss, self.penalty
        moved.value, moved.rounding, moved.objective = self.value, self.rounding, self.objective
        return moved

    def at_lam_of(self, problem: Problem) -> "PrimalPoint":
        point = copy(self)
        point.problem = problem
        point._settle(np.float64)
        return point

    def sharpened(self) -> "PrimalPoint":
        rows, values = self.support
        return PrimalPoint(self.problem, values, rows, WIDE)


class DualPoint(ReadOnlyArrays):
    """A guess at U, made feasible, with the lower bound that it gives. Costs one product XᵀU.

    No guess means the one that belongs to the start, whose product is formed once for all lams.
    """

    def __init__(self, problem: Problem, guess: Array | None = None) -> None:
        self.problem, data = problem, problem.data
        self._is_start = guess is None
        if guess is None:
            self.guess, self.correlations = data.guess_at_start, data.correlations_at_start
        else:
            self.guess = data.into_dual_domain(guess)
            self.correlations = read_only(problem.design.transpose_times(self.guess))
        self._lengths = column_norms(self.guess) + math.sqrt(UNDERFLOW)
        self._settle(self._product_error(np.float64), np.float64)

    @cached_property
    def pressure(self) -> Array:
        """For each row: it may be zero at the optimum if this is at most 1."""
        problem = self.problem
        if self._is_start:
            return problem.data.strengths_at_start / problem.lam
        return problem.g.strengths(self.correlations) / problem.lam

    def _product_error(self, precision: Any) -> float:
        """Of an entry of XᵀU, over ‖X_j‖₂: from the sum, and from rounding U as it is scaled."""
        n_terms = self.problem.n + self.problem.design.extra_terms
        return (n_terms * ROUNDOFF[precision] + EPS / 2) * float(self._lengths.max())

    def _settle(self, error: Any, precision: Any) -> None:
        """Scale the guess until it is surely feasible, and take its value less the rounding."""
        problem, data = self.problem, self.problem.data
        f, g, lam, G, start = data.f, data.g, problem.lam, self.correlations, data.start

        # The bound is that of the nearest U with X₀ᵀU = 0 exactly, which is within `drift`.
        is_clipped = f.built_in and data.free is None  # then nothing has moved it out again
        drift, edge = 0.0, 1.0 if is_clipped else float(f.gauge(self.guess))
        gauge = most_gauge = max(edge, 1.0)  # in this order, a NaN stays
        if data.free is not None:
            free = problem.model.free
            drift = data.free.distance(G[free], (error * data.design.stored_norms)[free])
            most_gauge = max(edge + drift * data.loss_sensitivity, 1.0)
        error = error + drift
        self._error: Any = error  # one number, or one for each row

        if g.homogeneous:
            gauge = float(self.pressure.max(initial=gauge))
            most_gauge = float(self._most_pressure().max(initial=most_gauge))
            cost = plain_cost = 0.0
        else:
            W = (G + np.copysign((error * data.design.stored_norms)[:, None], G)) / lam
            gauge, most_gauge = max(gauge, g.gauge(G) / lam), np.maximum(most_gauge, g.gauge(W))
            cost, plain_cost = (lam * g.conjugate(V / most_gauge) for V in (W, G / lam))

        self.scale = most_gauge * (1 + data.last_digits)
        self.room = self.scale / gauge - 1  # the share by which U is shrunk for rounding alone
        self.U = U = self.guess / self.scale
        drift, lengths = drift / self.scale, self._lengths / self.scale
        gain = float(column_products(start.residual, U.astype(precision, copy=False)).sum())
        loss_cost = f.conjugate(U + np.copysign(drift, U) if drift else U)

        roundoff = (problem.n + problem.m + 2) * ROUNDOFF[precision]
        rounding = float(start.norms @ (roundoff * lengths + drift) + start.errors @ lengths)
        rounding += EPS * abs(gain) + data.last_digits * (cost + loss_cost)
        self.lower_bound = float(gain - loss_cost - cost - rounding)
        # About what the bound has lost to rounding, in all.
        self.rounding = rounding + self.room * abs(gain) + (cost - plain_cost)
        self.rounding += loss_cost - f.conjugate(U) if drift else 0.0

    def _most_pressure(self) -> Array:
        error = self._error * self.problem.data.penalty_sensitivity + UNDERFLOW
        return self.pressure + error / self.problem.lam

    def restricted(self, part: Problem, rows: Indices) -> "DualPoint":
        """The same point in the problem on these rows, where its bound holds all the more."""
        point = copy(self)
        point.problem, point.correlations = part, self.correlations[rows]
        point.pressure = self.pressure[rows]
        point._error = self._error[rows] if np.ndim(self._error) else self._error
        return point

    def at_lam_of(self, problem: Problem) -> "DualPoint":
        point = copy(self)
        point.problem = problem
        point.pressure = problem.g.strengths(self.correlations) / problem.lam
        point._settle(self._product_error(np.float64), np.float64)
        return point

    def sharpened(self) -> "DualPoint":
        """With the rows of XᵀU that may bind, and the free ones, formed again."""
        problem, sharp = self.problem, copy(self)
        rows = np.union1d(np.flatnonzero(self._most_pressure() > 1), problem.model.free)
        G = self.correlations.copy()
        G[rows] = problem.design.columns(rows).transpose_times(self.guess.astype(WIDE))
        sharp.correlations, sharp.pressure = G, problem.g.strengths(G) / problem.lam
        error = np.full(problem.d, self._product_error(np.float64))
        error[rows] = self._product_error(WIDE)
        sharp._settle(error, WIDE)
        return sharp
