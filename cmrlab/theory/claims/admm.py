"""Appendix A.2: the single steps of ADMM. C8–C10."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, norm_1p
from cmrlab.model.problem import Problem
from cmrlab.model.prox import prox_penalty
from cmrlab.model.terms.losses import Calibrated, Squared
from cmrlab.solvers.paper.admm import linearized_step
from cmrlab.theory.claims.check import Case, Check, Wrong, assume, finite_matrix
from cmrlab.theory.claims.inequality import ROUNDING, Inequality

C8 = Check(8, "(A.9)", "the R-step is the prox of the loss")
C9 = Check(9, "(A.12)", "the B-step is the penalty's prox")
C10 = Check(10, "(A.12)", "eta <= 1/gamma majorises the loss")

BStep: TypeAlias = Callable[[Problem, Array, Array, float, float], tuple[Array, float]]


def _is_proximal_point(A: Array, V: Array, t: float) -> Inequality:
    """Whether A minimises t‖A‖₁,₂ + ½‖A − V‖²_F. The minimiser is unique, so values suffice."""
    from cmrlab.theory.claims import conic

    value, least = t * norm_1p(A, 2) + float(((A - V) ** 2).sum()) / 2, conic.proximal_value(V, t)
    return Inequality(value, "=", least, conic.ACCURACY * (1 + least))


def _r_step(R: Array, t: float) -> Array:
    return Calibrated().prox(R, t)


def _shifted_residuals(seed: int) -> Iterator[Case]:
    R = np.random.default_rng(seed).normal(size=(5, 4))
    yield from ((R / column_norms(R) * [0, 0.2, 1, 5], rho) for rho in (3.0, 0.5))


@C8.claim(
    _shifted_residuals,
    Wrong("the threshold ρ", shrink=lambda R, t: Calibrated().prox(R, 1 / t)),
    Wrong("shrinking rows", shrink=lambda R, t: prox_penalty(R, t, 2)),
)
def residual_step(
    R_tilde: ArrayLike, rho: float, *, shrink: Callable[[Array, float], Array] = _r_step
) -> Inequality:
    """For ρ > 0, block soft-thresholding R̃'s columns at 1/ρ minimises ‖R‖₂,₁/ρ + ½‖R − R̃‖²_F."""
    R_tilde = finite_matrix("R_tilde", R_tilde)
    assume("ρ > 0", rho > 0)
    return _is_proximal_point(shrink(R_tilde, 1 / rho).T, R_tilde.T, 1 / rho)


def _b_steps(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for d, m in (3, 3), (4, 2):  # with d = m, a transpose raises no error
        problem = Problem(rng.normal(size=(8, d)), rng.normal(size=(8, m)), lam=2)
        yield problem, rng.normal(size=(d, m)), 3.0, 0.9 / problem.design.gamma


def _step_as_printed(
    problem: Problem, B: Array, misfit: Array, rho: float, eta: float
) -> tuple[Array, float]:
    assume("d = m, for ỸᵀX to have the shape of B", problem.d == problem.m)
    X, Y_tilde = problem.X, problem.X @ B - misfit
    B_tilde = B - eta * (X.T @ X @ B - Y_tilde.T @ X)
    return problem.prox_penalty(B_tilde, eta / rho), eta


@C9.claim(
    _b_steps,
    Wrong("ỸᵀX, as printed", step=_step_as_printed),
    Wrong(
        "the threshold λ/ρ",
        step=lambda problem, B, E, rho, eta: linearized_step(problem, B, E, rho * eta, eta),
    ),
)
def coefficient_step(
    problem: Problem, B: ArrayLike, rho: float, eta: float, *, step: BStep = linearized_step
) -> Inequality:
    """For p = 2, ADMM's B-step minimises (ηλ/ρ)‖·‖₁,₂ + ½‖· − B̃‖²_F, with B̃ = B − ηXᵀ(XB − Ỹ).

    The problem's Y stands for Ỹ. If the step backtracks, η is the one that it ends with.
    """
    B, X = problem.as_coefficients("B", B), problem.X
    assume("p = 2", problem.p == 2)
    assume("ρ > 0 and η > 0", min(rho, eta) > 0)
    new, eta = step(problem, B, X @ B - problem.Y, rho, eta)
    B_tilde = B - eta * X.T @ (X @ B - problem.Y)
    return _is_proximal_point(new, B_tilde, eta * problem.lam / rho)


def _moves(seed: int) -> Iterator[Case]:
    for problem, B, _, _ in _b_steps(seed):
        steepest = np.outer(problem.design.svd.Q.dense()[:, 0], np.ones(problem.m))
        yield from ((problem, B, step) for step in (steepest, B[::-1]))


@C10.claim(_moves, Wrong("η = 1.1/γ", longest=1.1))
def majorisation(
    problem: Problem, B: ArrayLike, step: ArrayLike, eta: float | None = None, *, longest: float = 1
) -> Inequality:
    """For 0 < η ≤ 1/γ and f = ½‖Ỹ − X·‖²_F, f(B + step) − f(B) − ⟨∇f(B), step⟩ ≤ ‖step‖²_F/(2η).

    The problem's Y stands for Ỹ, and η is 1/γ unless given.
    """
    B, step = problem.as_coefficients("B", B), problem.as_coefficients("step", step)
    f, limit = least_squares(problem, problem.Y, 1), longest / problem.design.gamma
    eta = limit if eta is None else eta
    assume("0 < η ≤ 1/γ", 0 < eta <= limit)
    before, after = f.loss(f.residual(B)), f.loss(f.residual(B + step))
    gradient = -f.design.transpose_times(f.residual(B))
    remainder = after - before - float(np.vdot(gradient, step))
    bound = float(np.vdot(step, step)) / (2 * eta)
    return Inequality(remainder, "≤", bound, ROUNDING * (before + after))


def least_squares(problem: Problem, Y_tilde: Array, lam: float) -> Problem:
    """(A.11): minimise ½‖Ỹ − XB‖²_F + lam·g(B), for this problem's X and penalty."""
    model = replace(problem.model, loss=Squared(), observed=None)
    return Problem.from_checked(problem.design, Y_tilde, model, lam)
