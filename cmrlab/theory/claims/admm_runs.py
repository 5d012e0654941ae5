"""Appendix A.2: what holds along a run of ADMM, and its convergence. C11 and C12."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from cmrlab.model import inputs
from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, norm_21
from cmrlab.model.problem import Problem
from cmrlab.solvers.paper.admm import ADMM
from cmrlab.solvers.solution import Status
from cmrlab.solvers.solve import solve_quietly
from cmrlab.theory.claims.admm import least_squares
from cmrlab.theory.claims.check import Case, Check, Wrong, assume
from cmrlab.theory.claims.inequality import ROUNDING, Inequality, Ruling

C11 = Check(11, "(A.10)", "U is a subgradient of the loss at R")
C12 = Check(12, "(A.8)–(A.12)", "ADMM closes the duality gap")

INNER_ACCURACY = 1e-6  # what an exact B-step may leave of (A.11), relative to its value at B = 0


class _State(NamedTuple):
    B: Array
    R: Array
    U: Array


def _runs(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    problem = Problem(rng.normal(size=(8, 4)), rng.normal(size=(8, 4)), lam=1)
    yield from ((problem, ADMM(rho=rho)) for rho in (0.3, 1, 3))
    yield problem, ADMM(b_step="exact")
    yield problem, ADMM(b_step="backtracking")


def _rho(solver: ADMM, problem: Problem) -> float:
    return solver.settings(problem)["rho"]


def _states(problem: Problem, solver: ADMM, steps: int, sign: int = 1) -> list[_State]:
    """The states at the start and after each step. ADMM does not yield R, but (A.10) gives it."""
    start = Certificate.at_start(problem)
    run = solver.iterate(problem, start)
    states, before = [_State(start.B, problem.Y, start.U)], start.U
    for B, U in islice(run, inputs.as_count("steps", steps, least=1)):
        R = problem.residual(B) - (U - before) / _rho(solver, problem)
        states.append(_State(B, R, before + sign * (U - before)))
        before = U
    return states


_FLIPPED = Wrong("the sign of (A.10) flipped", sign=-1)


@C11.claim(_runs, _FLIPPED)
def multiplier_in_ball(
    problem: Problem, solver: ADMM, steps: int = 30, *, sign: int = 1
) -> Inequality:
    """After every step of ADMM, each ‖U_k‖₂ ≤ 1."""
    longest = [column_norms(state.U).max() for state in _states(problem, solver, steps, sign)[1:]]
    allowance = ROUNDING * _rho(solver, problem) * norm_21(problem.Y)
    return Inequality(np.array(longest), "≤", 1.0, allowance)


@C11.claim(_runs, _FLIPPED)
def multiplier_aligned(
    problem: Problem, solver: ADMM, steps: int = 30, *, sign: int = 1
) -> Inequality:
    """After every step of ADMM, ⟨U, R⟩ = ‖R‖₂,₁."""
    pairs = [(np.vdot(U, R), norm_21(R)) for _, R, U in _states(problem, solver, steps, sign)[1:]]
    inner, loss = np.array(pairs).T
    size, rho = norm_21(problem.Y), _rho(solver, problem)
    # (A.10) multiplies the rounding in R by ρ.
    return Inequality(inner, "=", loss, ROUNDING * (size + 1 / rho + rho * size**2))


@C12.claim(_runs, Wrong("one step (A.12) solves (A.11)", solved_by="linearized"))
def coefficient_step_descends(
    problem: Problem, solver: ADMM, steps: int = 10, *, solved_by: str = "exact"
) -> Inequality:
    """An exact B-step minimises (A.11), and the others lower it by as much as (A.12) promises.

    That promise is the minimum of the model that (A.12) minimises, for η = 1/γ.
    """
    values, bounds, allowances = [], [], []
    for before, after in pairwise(_states(problem, solver, steps)):
        Y_tilde = before.U / _rho(solver, problem) + problem.Y - before.R
        inner = least_squares(problem, Y_tilde, problem.lam / _rho(solver, problem))
        allowance = ROUNDING * norm(Y_tilde) * (norm(Y_tilde) + norm(problem.Y))  # Y − R cancels
        if solver.b_step == solved_by:
            bound = solve_quietly(inner, tol=INNER_ACCURACY).objective
            allowance += INNER_ACCURACY * inner.loss(Y_tilde)
        else:
            bound = _least_of_model(inner, before.B)
        values.append(inner.objective(after.B))
        bounds.append(bound)
        allowances.append(allowance)
    return Inequality(np.array(values), "≤", np.array(bounds), np.array(allowances))


def _least_of_model(inner: Problem, B: Array) -> float:
    """The minimum of the penalty plus the loss's tangent at B plus (γ/2)‖· − B‖²_F."""
    gamma, residual = inner.design.gamma, inner.residual(B)
    gradient = -inner.design.transpose_times(residual)
    move = inner.prox_penalty(B - gradient / gamma, 1 / gamma) - B
    rise = float(np.vdot(gradient + gamma / 2 * move, move))
    return inner.loss(residual) + rise + inner.penalty(B + move)


def _slow_runs(seed: int) -> Iterator[Case]:
    # B creeps from 0 to Y in steps of 1/(2ρ), which look like a standstill.
    yield Problem([1], [1e-4], lam=0.5), ADMM(rho=1e6)
    yield Problem(np.eye(2), [[0, 1], [0, 0]], lam=0.5), ADMM()
    yield from _runs(seed)


@C12.claim(_slow_runs, Wrong("the rate 1/t²", power=2))
def admm_rate(problem: Problem, solver: ADMM, steps: int = 100, *, power: int = 1) -> Inequality:
    """From B = 0, the mean of the first t iterates has F − F(B̂) ≤ (ρD² + 4m/ρ)/(2t).

    D is ‖XB̂‖_F for the exact B-step, and √γ·‖B̂‖_F for the linearised one. This is the ergodic
    rate of He and Yuan (2012), in which 4m bounds the squared distance between any two multipliers.
    It holds with any point in the place of B̂, so the error of the B̂ that is used needs no
    allowance.
    """
    assume("a B-step that does not backtrack", solver.b_step != "backtracking")
    hat = solve_quietly(problem)
    if solver.b_step == "exact":
        D = norm(problem.design.times(hat.B))
    else:
        D = np.sqrt(problem.design.gamma) * norm(hat.B)
    sums = np.cumsum([state.B for state in _states(problem, solver, steps)[1:]], axis=0)
    t = np.arange(1, len(sums) + 1)
    gaps = np.array([problem.objective(B) - hat.objective for B in sums / t[:, None, None]])
    rho = _rho(solver, problem)
    bound = (rho * D**2 + 4 * problem.m / rho) / (2 * t**power)
    return Inequality(gaps, "≤", bound, ROUNDING * norm_21(problem.Y))


@C12.claim(_slow_runs, Wrong("small changes prove accuracy", printed_rule=True))
def admm_converges(
    problem: Problem,
    solver: ADMM,
    tol: float = 1e-6,
    steps: int = 20_000,
    *,
    printed_rule: bool = False,
) -> Inequality:
    """For any fixed ρ, ADMM ends with a relative duality gap of at most tol.

    No count is promised for the last iterate, so a run that uses up its steps may only be slow.
    It is inconclusive if it did all that is proved of ADMM. If not, the result is what it broke.
    """
    if printed_rule:
        solver = replace(solver, change_tol=tol)
    solution = solve_quietly(problem, solver, tol, max_iter=steps)
    if solution.status is not Status.MAX_ITER:
        return Inequality(solution.gap, "≤", tol)
    for proved in multiplier_in_ball, multiplier_aligned, admm_rate, coefficient_step_descends:
        if (result := proved(problem, solver, max(steps, 1))).verdict is Ruling.REJECTED:
            return result
    return Inequality(solution.gap, "≤", tol, limits=(0.0, solution.gap))
