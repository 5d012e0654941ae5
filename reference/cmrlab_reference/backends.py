"""The conic solvers: which of them can run, and with which settings."""

import sys
import warnings
from contextlib import redirect_stdout
from typing import Any

import cvxpy as cp

from .formulations import WITHOUT_POWER_CONE
from .inputs import exponent

BACKENDS = ("CLARABEL", "ECOS", "SCS")

_CLARABEL = {
    "tol_gap_abs": 1e-11,
    "tol_gap_rel": 1e-11,
    "tol_feas": 1e-11,
    "accept_unknown": True,  # a stalled run still has a point worth verifying
    # Power cones with p near 1 or ∞ pass through short steps, at which the defaults give up.
    "min_switch_step_length": 1e-3,
    "min_terminate_step_length": 1e-8,
    "direct_solve_method": "qdldl",  # several times faster than the default on real data
}

# A backend's settings, in the order in which they are tried. SCS pays for every digit, so it
# starts loose and resumes from its last point only while the bracket is open.
ATTEMPTS: dict[str, list[dict[str, Any]]] = {
    "CLARABEL": [
        {**_CLARABEL, "max_step_fraction": 0.8},
        {**_CLARABEL, "max_step_fraction": 0.99},
        {**_CLARABEL, "max_step_fraction": 0.95, "equilibrate_enable": False},
    ],
    "ECOS": [{"abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11, "max_iters": 200}],
    "SCS": [{"eps": eps, "max_iters": 10_000, "warm_start": True} for eps in (1e-7, 1e-9, 1e-11)],
}

_TIME_LIMIT = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}


class BackendUnavailable(RuntimeError):
    """The named backend is not installed, or lacks a cone that the problem needs."""


def why_unavailable(solver: str, p: float) -> str | None:
    """Why this backend cannot solve problems with this p, or None if it can."""
    solver, p = _backend_name(solver), exponent(p)
    if solver not in cp.installed_solvers():
        return f"{solver} is not installed"
    if solver == "ECOS" and p not in WITHOUT_POWER_CONE:
        return f"ECOS lacks the power cone that p = {p} needs"
    return None


def choose(solver: str | None, p: float) -> list[str]:
    """The backends to try: the one named, or else all that are available."""
    if solver is None:
        return [name for name in BACKENDS if not why_unavailable(name, p)]
    if reason := why_unavailable(solver, p):
        raise BackendUnavailable(reason)
    return [_backend_name(solver)]


def run(problem: cp.Problem, backend: str, settings: dict[str, Any], seconds: float | None) -> int:
    """Leave the backend's answer, if it finds one, in the variables; count its iterations."""
    options = {"warm_start": False, **settings}  # a warm Clarabel keeps its previous settings
    if seconds is not None and backend in _TIME_LIMIT:
        options[_TIME_LIMIT[backend]] = max(seconds, 1e-6)  # to SCS, 0 means no limit
    # The bracket says how accurate the answer is. SCS prints its failures, even when not verbose.
    with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
        try:
            problem.solve(solver=backend, **options)
        except (cp.SolverError, ValueError):  # SCS reports a failed factorisation as a ValueError
            return 0
    return int(problem.solver_stats.num_iters or 0)


def _backend_name(solver: str) -> str:
    if not isinstance(solver, str):
        raise TypeError(f"solver must be the name of a backend, got {solver!r}.")
    if solver.upper() not in BACKENDS:
        raise ValueError(f"solver must be one of {', '.join(BACKENDS)}, got {solver!r}.")
    return solver.upper()
