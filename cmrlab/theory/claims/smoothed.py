"""The objects of Appendix A.1: a problem, its smoothed form, and the minimisers of both."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cmrlab.model import inputs
from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem, require_cmr
from cmrlab.solvers.paper.apg import APG
from cmrlab.theory.claims.check import assume
from cmrlab.theory.claims.inequality import ROUNDING

if TYPE_CHECKING:
    from cmrlab_reference import Bracket


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A small problem with a μ. B̂ minimises F and B̃ minimises F_μ; the reference finds both."""

    problem: Problem
    mu: float

    def __post_init__(self) -> None:
        require_cmr(self.problem, "The paper's theory")
        inputs.as_positive("mu", self.mu)

    @cached_property
    def hat(self) -> "Bracket":
        """B̂ as `.B` and F(B̂) as `.objective`."""
        from cmrlab_reference import solve

        P = self.problem
        return solve(P.design.dense(), P.Y, P.lam, P.p, tol=1e-8)

    @cached_property
    def tilde(self) -> "Bracket":
        """B̃ as `.B` and F_μ(B̃) as `.objective`."""
        from cmrlab_reference import solve_smoothed

        P = self.problem
        return solve_smoothed(P.design.dense(), P.Y, P.lam, self.mu, P.p, tol=1e-8)

    @property
    def allowance(self) -> float:
        """How far the two optimal values together can be from the true ones."""
        assume("accurate B̂ and B̃", max(self.hat.gap, self.tilde.gap) <= 1e-6)
        widths = sum(abs(side.objective - side.lower_bound) for side in (self.hat, self.tilde))
        return widths + ROUNDING * self.problem.loss(self.problem.Y)

    @property
    def D(self) -> float:
        """‖B⁽⁰⁾ − B̃‖_F, for the start B⁽⁰⁾ = 0."""
        return math.sqrt((self.tilde.B**2).sum())

    @property
    def bias(self) -> float:
        """F(B̃) − F(B̂)."""
        return self.gap(self.tilde.B)

    def F_mu(self, B: Array) -> float:
        return self.problem.f.smoothed(self.problem.residual(B), self.mu) + self.problem.penalty(B)

    def gap(self, B: Array) -> float:
        """F(B) − F(B̂)."""
        return self.problem.objective(B) - self.hat.objective

    def smoothed_gap(self, B: Array) -> float:
        """F_μ(B) − F_μ(B̃)."""
        return self.F_mu(B) - self.tilde.objective

    def iterates(self, steps: int, momentum: bool = True) -> list[Array]:
        """B⁽¹⁾, …, B⁽ˢᵗᵉᵖˢ⁾ of `APG` with the fixed step. Restarts take its momentum away."""
        apg, points = APG(mu=self.mu), []
        run = apg.iterate(self.problem, Certificate.at_start(self.problem))
        for _ in range(inputs.as_count("steps", steps, least=1)):
            B, U = next(run)
            points.append(B)
            if not momentum:
                run = apg.iterate(self.problem, Certificate.of(self.problem, B, U))
        return points
