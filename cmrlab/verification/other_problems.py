"""Problems that a solver may be solving by mistake, each with a measure of how well B solves it."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from cmrlab.model.certificate import Certificate, DualPoint
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, norm_1p
from cmrlab.model.problem import Problem, Regression, SquaredLossProblem
from cmrlab.model.smoothing import smoothed_gradient, smoothed_norm
from cmrlab.solvers.solve import solve_quietly


class OtherProblem(NamedTuple):
    kind: str
    text: str
    error: Callable[[Problem, Array], float]  # the relative excess of B's objective there


# What lam gets multiplied by, up to a constant, when conventions are mixed up.
SIZE_FACTORS: dict[str, Callable[[Regression], float]] = {
    "": lambda problem: 1,
    " * n": lambda problem: problem.n,
    " / n": lambda problem: 1 / problem.n,
    " * sqrt(n)": lambda problem: problem.n**0.5,
    " / sqrt(n)": lambda problem: problem.n**-0.5,
    " * m": lambda problem: problem.m,
    " / m": lambda problem: 1 / problem.m,
    " * sqrt(m)": lambda problem: problem.m**0.5,
    " / sqrt(m)": lambda problem: problem.m**-0.5,
    " * d": lambda problem: problem.d,
    " / d": lambda problem: 1 / problem.d,
    " * n * m": lambda problem: problem.n * problem.m,
}


def candidates(answers: list[tuple[Problem, Array]]) -> Iterator[OtherProblem]:
    """Suspects, given a solver's answers to noisy problems of several sizes and one p."""
    for kind in Problem, SquaredLossProblem:
        yield from _with_other_lam(kind, answers)
    problem = answers[0][0]
    for p in {1.0, 2.0, math.inf, problem.q} - {problem.p}:
        remark = ", which is the conjugate exponent q" * (p == problem.q)
        yield OtherProblem(
            "another p",
            f"the answer is optimal for another p, namely p = {p:g}{remark}.",
            lambda problem, B, p=p: excess(Problem(problem.X, problem.Y, problem.lam, p), B),  # type: ignore[misc]
        )
    for loss, penalty, text in (
        ("rows", "rows", "the loss sums the norms of the residual's rows, not of its columns"),
        ("columns", "columns", "the penalty sums the norms of B's columns, not of its rows"),
        ("rows", "columns", "the loss runs over rows and the penalty over columns"),
        ("all", "rows", "the loss is one Frobenius norm, not a sum over columns"),
        ("columns", "all", "the penalty is one norm of all of B, not a sum over rows"),
    ):
        error = _with_other_axes(loss, penalty)
        yield OtherProblem("axis", f"a norm is taken over the wrong axis: {text}.", error)


def excess(problem: Regression, B: Array) -> float:
    best = solve_quietly(problem, tol=1e-9, max_time=0.1)
    return Certificate.of(problem, B, best.U).gap


def _with_other_lam(
    kind: type[Regression], answers: list[tuple[Problem, Array]]
) -> Iterator[OtherProblem]:
    """At an optimum, the loss's slope along B is balanced by the penalty: that reveals its lam."""
    revealed = []
    for problem, B in answers:
        if norm_1p(B, problem.p) > 1e-3:  # the probes have unit scale
            U = kind(problem.X, problem.Y, 1).loss_gradient(problem.residual(B))
            revealed.append((problem, float(np.vdot(U, problem.X @ B)) / problem.penalty(B)))
    if len({problem.n for problem, _ in revealed}) < 2:
        return
    for name, size in SIZE_FACTORS.items():
        constants = np.array([factor / size(problem) for problem, factor in revealed])
        constant = float(np.median(constants))
        if not constant > 0 or np.median(abs(constants / constant - 1)) > 0.02:
            continue
        constant = next((c for c in (1, 2, 0.5) if abs(constant / c - 1) < 2e-3), constant)
        lam = f"{constant:.4g} * " * (constant != 1) + "lam" + name

        def error(
            problem: Problem,
            B: Array,
            factor: Callable[[Regression], float] = size,
            constant: float = constant,
        ) -> float:
            return excess(
                kind(problem.X, problem.Y, constant * factor(problem) * problem.lam, problem.p), B
            )

        if kind is SquaredLossProblem:
            text = (
                f"the answer is optimal for the squared loss ||Y - XB||^2 / 2, with weight {lam}."
            )
            yield OtherProblem("squared loss", text, error)
        elif lam != "lam":
            yield OtherProblem(
                "lam", f"lam is off by a factor: the answer is optimal for {lam}.", error
            )


def _with_other_axes(loss_over: str, penalty_over: str) -> Callable[[Problem, Array], float]:
    def error(problem: Problem, answer: Array) -> float:
        import cvxpy as cp

        def norms(A: cp.Expression, over: str, p: float) -> cp.Expression:
            A = {"rows": A, "columns": A.T, "all": cp.vec(A, order="C")[None, :]}[over]
            if p in (1, 2, math.inf):
                return cp.sum(cp.norm(A, "inf" if p == math.inf else int(p), axis=1))
            return cp.sum(cp.hstack([cp.pnorm(A[i], cast(int, p)) for i in range(A.shape[0])]))

        unit, B = problem.loss(problem.Y) or 1.0, cp.Variable(answer.shape)
        R = problem.Y / unit - problem.X / problem.lam @ B
        F = norms(R, loss_over, 2) + norms(B, penalty_over, problem.p)
        try:
            with warnings.catch_warnings(action="ignore"):
                best = cp.Problem(cp.Minimize(F)).solve(solver="CLARABEL")
        except cp.SolverError:
            return math.inf
        B.value = answer * problem.lam / unit
        return abs(1 - best / float(F.value)) if F.value else 0.0

    return error


def smoothing_of(problem: Problem, B: Array) -> float | None:
    """The mu for which the smoothed loss's slope along B balances the penalty, if there is one."""
    R, XB = problem.residual(B), problem.X @ B
    low = high = float(column_norms(problem.Y).max())
    low, high = 1e-14 * low, 1e14 * high

    def slope(mu: float) -> float:
        return float(np.vdot(smoothed_gradient(R, mu), XB)) - problem.penalty(B)

    if not B.any() or not high or not slope(low) > 0 > slope(high):
        return None
    for _ in range(50):
        mu = math.sqrt(low * high)
        low, high = (mu, high) if slope(mu) > 0 else (low, mu)
    return mu


def smoothed_excess(problem: Problem, B: Array, mu: float) -> float:
    """How far B is from the minimum of F_μ, relative to F(B)."""
    import cmrlab_reference

    best = cmrlab_reference.solve_smoothed(problem.X, problem.Y, problem.lam, mu, problem.p)
    U = DualPoint(problem, best.U).U
    lower_bound = problem.dual_objective(U) - mu / 2 * float(np.vdot(U, U))
    value = smoothed_norm(problem.residual(B), mu) + problem.penalty(B)
    return (value - lower_bound) / problem.objective(B)
