"""The public entry: check the arguments, pick the solver, run it, and warn if the gap is open."""

import math
import warnings
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import hidden_responses, inputs
from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import EPS
from cmrlab.model.norms import column_norms
from cmrlab.model.points import PrimalPoint
from cmrlab.model.problem import Problem, require_problem
from cmrlab.solvers.catalogue import AnySolver, as_solver
from cmrlab.solvers.driver import Callback, run
from cmrlab.solvers.method import USUAL_GOAL, Goal, deadline_after
from cmrlab.solvers.solution import ConvergenceWarning, Solution, Status

WarmStart: TypeAlias = ArrayLike | Solution | Certificate | None

HOPELESS = 1e4  # a start this many times worse than B = 0 is dropped: it would only cost digits
SHORT_STEP = 0.01  # of the longest step that is safe along one feature
RESOLVED = 1e6  # up to this ‖X_j‖₂/lam, rounding leaves room for the default tol

_ADVICE = {
    Status.MAX_ITER: "it used up its iterations; raise max_iter or tol",
    Status.MAX_TIME: "it used up its time; raise max_time or tol",
    Status.DIVERGED: "an iterate held NaN or infinity; its step may be too long",
    Status.SOLVER_STOPPED: "the solver stopped by a rule of its own; raise tol if this gap will do",
    Status.STALLED: "the smoothing that epsilon sets is too coarse for tol; lower epsilon",
    Status.CALLBACK: "the callback stopped it",
}


def solve(
    problem: Problem,
    solver: AnySolver = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    start: WarmStart = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> Solution:
    """Minimise the problem's objective until the relative gap is certified to be at most tol.

    solver    a name such as "auto", "admm" or "apg"; any object with an `iterate` method; or
              a function (X, Y, lam, p) -> B
    tol       None means 1e-8, or else the absolute accuracy of APG(epsilon=...) alone
    max_iter  None means the solver's own finite budget
    max_time  in seconds
    start     a d×m array, or an earlier Solution or Certificate, whose U is then used as well
    trace     keep a Step for each iterate, the start included
    callback  gets each iterate as a Solution, and stops the run by returning True

    A run that ends unconverged returns its best bounds, says why in `status`, and warns.

    >>> from cmrlab import Problem
    >>> solve(Problem(X=[[1, 0], [0, 1], [0, 0]], Y=[10, 2.4, 3.2], lam=0.6)).B.round(2)
    array([[7.],
           [0.]])
    """
    solution = solve_quietly(problem, solver, tol, max_iter, max_time, start, trace, callback)
    warn_if_open(problem, solution, tol)
    return solution


def solve_quietly(
    problem: Problem,
    solver: AnySolver = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    start: WarmStart = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> Solution:
    """`solve` without the warning, for callers that report the status themselves."""
    require_problem(problem)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, got {callback!r}.")
    goal = USUAL_GOAL if tol is None else Goal(inputs.as_tolerance(tol))
    steps = None if max_iter is None else inputs.as_count("max_iter", max_iter)
    goal = goal._replace(deadline=deadline_after(max_time))
    method, point = as_solver(solver), _starting_point(problem, start, goal.tol)
    if _is_fitted_by_free_columns(problem):
        point, steps = Certificate.at_start(problem), 0
    solution = run(problem, method, point, goal, steps, trace, callback)
    if callback is not None or not isinstance(solver, str):  # the caller's own code has run
        problem.design.require_unchanged()
    if problem.data.follow_own_terms():
        raise ValueError(
            f"A term of {problem} changed during the run, so its bounds prove nothing."
        )
    return solution


def warn_if_open(problem: Problem, solution: Solution, tol: float | None) -> None:
    if not solution.converged:
        warnings.warn(
            f"The run on {problem} ended at a gap of {solution.gap:.1e} after "
            f"{solution.n_iter} iterations: {why_open(problem, solution, tol or USUAL_GOAL.tol)}.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _is_fitted_by_free_columns(problem: Problem) -> bool:
    """Then the optimum is 0 but for rounding, and no relative gap can be proved."""
    return len(problem.model.free) > 0 and bool(problem.data.fitted_at_start.all())


def why_open(problem: Problem, solution: Solution, tol: float) -> str:
    """Why the gap is open. Where doubles are too coarse to close it, no setting would help."""
    norms = problem.design.stored_norms
    column = int(norms.argmax())
    # One rounding of U moves X_jᵀU/lam by EPS times this.
    ratio = norms[column] * column_norms(problem.data.guess_at_start).max() / problem.lam
    if solution.status is Status.DIVERGED or solution.status is Status.CALLBACK:
        return _ADVICE[solution.status]
    if _is_fitted_by_free_columns(problem):
        return "the free columns fit Y to its last digits, so what is left is rounding"
    if solution.gap <= tol and (
        limit := hidden_responses.limit(PrimalPoint.of(problem, solution.B), tol)
    ):
        beyond = "double precision cannot close it further"
        return (
            f"that is {solution.objective - solution.lower_bound:.1e} in absolute terms, "
            f"and response {limit.response} needs {limit.gap:.1e}, as it is so small a part of the "
            f"objective; {_ADVICE.get(solution.status, beyond).split(';')[0]}. Put the responses "
            "in comparable units, and cut back any huge outlier"
        )
    if ratio > RESOLVED and solution.gap <= 100 * EPS * ratio:
        return (
            f"the norm of column {column} of X is {norms[column] / problem.lam:.0e} times lam, so "
            "rounding in XᵀU leaves a gap of this order; centre or rescale X, or raise lam or tol"
        )
    if tol <= 4 * problem.data.last_digits:
        return f"double precision cannot prove a gap of {tol:g}; raise tol"
    return _ADVICE[solution.status]


def _starting_point(problem: Problem, start: WarmStart, tol: float) -> Certificate:
    given, U = (start.B, start.U) if isinstance(start, Solution | Certificate) else (start, None)
    if given is None or not (B := problem.as_coefficients("start", given)).any():
        return Certificate.at_start(problem)
    lambda_max = math.inf if len(problem.model.free) else problem.data.strengths_at_start.max()
    if problem.lam >= lambda_max * (1 - 4 * EPS):
        return Certificate.at_start(problem)  # from lambda_max on, this is the proof already
    if U is not None and U.shape != problem.Y.shape:
        U = None  # it belongs to other samples
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(start, Certificate) and U is not None:
            point = start.carried_to(problem)
        else:
            point = Certificate.within_run(problem, B, U)
    if not point.objective < HOPELESS * problem.loss(problem.Y):
        return Certificate.at_start(problem)
    if U is None and point.gap <= tol:
        # No solver will run, and a conic solver's B has tiny numbers where U calls for zeros.
        # One short proximal gradient step removes them.
        eta = SHORT_STEP * problem.data.natural_step * problem.design.longest_step
        B = problem.prox_penalty(B + eta * point.dual.correlations, eta)
        return Certificate(PrimalPoint.of(problem, B), point.dual)
    return point
