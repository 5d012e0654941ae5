"""ADMM that needs no setting: a second split, adaptive penalties, and Anderson acceleration."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms
from cmrlab.model.problem import Problem
from cmrlab.model.terms.loss import ColumnSeparable, Isotropic
from cmrlab.solvers.protocol import Pair
from cmrlab.solvers.reductions.free_columns import orthogonalised
from cmrlab.solvers.step_sizes import default_prox_step
from cmrlab.solvers.tuned.anderson import Anderson
from cmrlab.solvers.tuned.coordinates import Rotated, Unrotated

RHO_RANGE = 1e-2, 1e9  # times the first ρ; a vanishing residual would drive ρ_k to infinity
TAU_RANGE = 1e-6, 1e9  # times the first τ
MIN_SHARE = 1e-3  # a response's norm counts as at least this share of the largest
FIRST_PERIOD = 5  # steps between two changes of ρ and τ
PERIOD_GROWTH = 1.3  # the changes must become rare, or the iteration might not converge
MAX_CHANGE = 5  # the largest factor by which ρ or τ changes at once


@dataclass(frozen=True)
class TunedADMM:
    """ADMM for  min f(R) + λ·g(Z)  subject to  XB + R = Y  and  B = Z.

    The constraints have multipliers U and V, and penalties ρ (one per response, if f allows) and τ.
    The second split turns the B-step into a ridge regression, which one SVD solves for every ρ and
    τ, and leaves only proximal maps for R and Z. The answer is Z, which has exact zeros.

    The whole state is the pair of points at which the two maps are taken, a = R + U/ρ and
    b = Z + V/τ. One step is thus a fixed-point map, that of Douglas–Rachford splitting, which
    Anderson's method accelerates (Fu, Zhang and Boyd, 2020).
    """

    memory: int = 20  # steps that the extrapolation combines

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Pair]:
        return (answer() for _, answer in self.steps(problem, start))

    def steps(
        self, problem: Problem, start: Certificate
    ) -> Iterator[tuple[float, Callable[[], Pair]]]:
        """Yield each step's relative fixed-point residual, and a function that gives B and U."""
        f, reduction = problem.f, orthogonalised(problem)
        reduced = reduction.reduced
        samples = (Rotated if isinstance(f, Isotropic) else Unrotated)(reduced)
        s = samples.s
        rho, tau = _first_penalties(problem, float(reduced.column_norms.max()))

        def answer(Z: Array, rho: Array | float, move: Array) -> Pair:
            return reduction.lift(Z, samples.back(rho * move))  # U is the B-step's multiplier

        Z, U = reduction.restrict(start.B, start.U)
        V = reduced.transpose_times(U)
        R, U = samples.forward(reduced.residual(Z)), samples.forward(U)
        anderson = Anderson(R.size + Z.size, self.memory)
        for period in count():
            rho.rebalance(R, U)
            tau.rebalance(Z, V)
            anderson.restart()  # the map has changed
            a, b = R + U / rho.value, Z + V / tau.value
            weight = np.sqrt(rho.value / tau.value)  # in this metric the map is nonexpansive
            ridge = tau.value + rho.value * s**2
            x = _joined(weight * a, b)

            for _ in range(max(FIRST_PERIOD, int(PERIOD_GROWTH**period))):
                # The B-step: project (R − U/ρ, Z − V/τ) on XB + R = Y.
                R_0, B_0 = 2 * R - a, 2 * Z - b
                along = samples.along(R_0)
                misfit = (along - s * samples.Q_transpose_times(B_0)) / ridge
                B = B_0 + samples.Q_times(rho.value * s * misfit)
                move = samples.to_residual(R_0, along, tau.value * misfit)  # Y − XB = R_0 + move

                # The multiplier steps, U += ρ(Y − XB − R) and V += τ(B − Z), in terms of a and b.
                x = anderson.next_point(x, _joined(weight * (R + move), b + B - Z))
                a = x[: R.size].reshape(R.shape, order="F") / weight
                b = x[R.size :].reshape(Z.shape, order="F")

                R, Z = f.prox(a, 1 / rho.value), problem.prox_penalty(b, 1 / tau.value)
                yield anderson.relative_residual, partial(answer, Z, rho.value, move)
            U, V = rho.value * (a - R), tau.value * (b - Z)


def _joined(a: Array, b: Array) -> Array:
    return np.concatenate([a.ravel("F"), b.ravel("F")])


def _first_penalties(problem: Problem, longest_column: float) -> tuple["_Penalty", "_Penalty"]:
    """The first ρ and τ. Each is about the size of its multiplier over that of its variable."""
    start, is_by_columns = problem.start, isinstance(problem.model.loss, ColumnSeparable)
    R_sizes, U_sizes = (
        np.maximum(sizes, MIN_SHARE * sizes.max() or 1.0)
        for sizes in (start.norms, column_norms(start.U))
    )
    rho = U_sizes / R_sizes if is_by_columns else 1 / default_prox_step(problem)
    V_size = min(problem.lam, longest_column * float(U_sizes.sum()))  # no row of XᵀU is larger
    tau = (V_size * longest_column or 1.0) / float(R_sizes.mean())
    return _Penalty(rho, RHO_RANGE), _Penalty(tau, TAU_RANGE)


class _Penalty:
    """A penalty parameter that follows the ratio of its dual variable's moves to its primal's."""

    def __init__(self, start: Array | float, limits: tuple[float, float]) -> None:
        self.value: Array | float = start
        self.low, self.high = start * limits[0], start * limits[1]
        self.last: tuple[Array, Array] | None = None

    def rebalance(self, primal: Array, dual: Array) -> None:
        """Move to the geometric mean of the value and that ratio, by column if it is a vector."""
        if self.last is not None:
            length = column_norms if np.ndim(self.value) else np.linalg.norm
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = length(dual - self.last[1]) / length(primal - self.last[0])
            halfway = np.where(ratio >= 0, np.sqrt(ratio * self.value), self.value)  # 0/0 stays
            low = np.maximum(self.value / MAX_CHANGE, self.low)
            high = np.minimum(self.value * MAX_CHANGE, self.high)
            self.value = np.minimum(np.maximum(halfway, low), high)[()]
        self.last = primal, dual
