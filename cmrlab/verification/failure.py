"""A solver that raises is a finding about that solver, and must not end the others' runs."""

from cmrlab.model.certificate import CrossedBounds
from cmrlab.model.problem import Problem, require_problem
from cmrlab.model.terms.checks import InvalidTerm

RAISED = "raised"
NOT_FINITE = "its B or U held NaN or infinity"
MAX_MESSAGE_LENGTH = 300


def blame_solver(error: Exception, problem: Problem) -> str:
    """Describe a solver's error. If the problem itself is at fault, raise the error instead."""
    if isinstance(error, InvalidTerm | CrossedBounds):
        raise error
    require_problem(problem)
    message = " ".join(str(error).split())
    if len(message) > MAX_MESSAGE_LENGTH:
        message = message[:MAX_MESSAGE_LENGTH] + "…"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
