"""The public entry: check the arguments, pick the solver, run it, and warn if the gap is open."""

import warnings

from numpy.typing import ArrayLike

from cmrlab.model import inputs
from cmrlab.model.certificate import EPS, Certificate
from cmrlab.model.problem import Regression, require_problem
from cmrlab.solvers.admm import ADMM
from cmrlab.solvers.apg import APG
from cmrlab.solvers.driver import Callback, Solver, run
from cmrlab.solvers.solution import ConvergenceWarning, Solution, Status
from cmrlab.solvers.tuned_admm import TunedADMM
from cmrlab.solvers.tuned_apg import TunedAPG
from cmrlab.solvers.working_sets import WorkingSets

NAMED_SOLVERS: dict[str, Solver] = {
    "auto": WorkingSets(),
    "admm": TunedADMM(),
    "apg": TunedAPG(),
    "admm-exact": ADMM(b_step="exact"),
    "admm-linearized": ADMM(b_step="linearized"),
    "admm-backtracking": ADMM(b_step="backtracking"),
    "apg-fixed": APG(),
    "apg-backtracking": APG(step="backtracking"),
}

_ADVICE = {
    Status.MAX_ITER: "it used up its iterations; raise max_iter or tol",
    Status.MAX_TIME: "it used up its time; raise max_time or tol",
    Status.DIVERGED: "an iterate held NaN or infinity; its step may be too long",
    Status.SOLVER_STOPPED: "the solver stopped by a rule of its own, which proves nothing",
    Status.CALLBACK: "the callback stopped it",
}


def solve(
    problem: Regression,
    solver: str | Solver = "auto",
    tol: float = 1e-8,
    max_iter: int | None = None,
    max_time: float | None = None,
    start: ArrayLike | Solution | None = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> Solution:
    """Minimise the problem's objective until the relative gap is certified to be at most tol.

    solver    a name such as "auto", "admm" or "apg", or any object with an `iterate` method
    max_iter  None means the solver's own finite budget
    max_time  in seconds
    start     a d×m array, or an earlier Solution, whose U is then used as well
    trace     keep a Step for each iterate, the start included
    callback  gets each iterate as a Solution, and stops the run by returning True

    A run that ends unconverged returns its best bounds, says why in `status`, and warns.

    >>> from cmrlab import Problem
    >>> solve(Problem(X=[[1, 0], [0, 1], [0, 0]], Y=[10, 2.4, 3.2], lam=0.6)).B.round(2)
    array([[7.],
           [0.]])
    """
    solution = solve_quietly(problem, solver, tol, max_iter, max_time, start, trace, callback)
    if not solution.converged:
        warnings.warn(
            f"The run on {problem} ended at a gap of {solution.gap:.1e} after "
            f"{solution.n_iter} iterations: {_ADVICE[solution.status]}.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution


def solve_quietly(
    problem: Regression,
    solver: str | Solver = "auto",
    tol: float = 1e-8,
    max_iter: int | None = None,
    max_time: float | None = None,
    start: ArrayLike | Solution | None = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> Solution:
    """`solve` without the warning, for callers that report the status themselves."""
    require_problem(problem, Regression)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, got {callback!r}.")
    return run(
        problem,
        as_solver(solver),
        _starting_point(problem, start),
        inputs.as_positive("tol", tol),
        None if max_iter is None else inputs.as_count("max_iter", max_iter),
        None if max_time is None else inputs.as_positive("max_time", max_time),
        trace,
        callback,
    )


def as_solver(solver: str | Solver) -> Solver:
    if isinstance(solver, str):
        if solver.lower() not in NAMED_SOLVERS:
            raise ValueError(f"solver must be one of {', '.join(NAMED_SOLVERS)}; got {solver!r}.")
        return NAMED_SOLVERS[solver.lower()]
    if isinstance(solver, type):
        raise TypeError(f"solver must be an instance. Did you mean {solver.__name__}()?")
    if not hasattr(solver, "iterate"):
        raise TypeError(f"solver must be a name or have an `iterate` method, got {solver!r}.")
    return solver


def _starting_point(problem: Regression, start: ArrayLike | Solution | None) -> Certificate:
    B, U = (start.B, start.U) if isinstance(start, Solution) else (start, None)
    if B is not None:
        B = problem.as_coefficients("start", B)
    if B is None or not B.any() or problem.lam >= problem.lambda_max * (1 - 4 * EPS):
        return Certificate.at_zero(problem)  # from lambda_max on, this is the proof already
    # The U of a solution for other samples says nothing here.
    return Certificate.of(problem, B, U if U is not None and U.shape == problem.Y.shape else None)
