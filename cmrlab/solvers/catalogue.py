"""The ways to name a solver: by a string, as an object, or as a plain function."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, cast

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.working_sets import WorkingSets
from cmrlab.solvers.method import Method, Solver, State
from cmrlab.solvers.paper.admm import ADMM
from cmrlab.solvers.paper.apg import APG
from cmrlab.solvers.paper.pdhg import PDHG
from cmrlab.solvers.paper.subgradient import Subgradient
from cmrlab.solvers.tuned.admm import TunedADMM
from cmrlab.solvers.tuned.apg import TunedAPG

SolverFunction: TypeAlias = Callable[[Array, Array, float, float], Any]
AnySolver: TypeAlias = str | Solver | SolverFunction
Solvers: TypeAlias = AnySolver | Iterable[AnySolver] | Mapping[str, AnySolver]

NAMED_SOLVERS: dict[str, Method] = {
    "auto": WorkingSets(),
    "admm": TunedADMM(),
    "apg": TunedAPG(),
    "admm-exact": ADMM(b_step="exact"),
    "admm-linearized": ADMM(b_step="linearized"),
    "admm-backtracking": ADMM(b_step="backtracking"),
    "admm-auto-rho": ADMM(rho="auto"),
    "apg-fixed": APG(),
    "apg-backtracking": APG(step="backtracking"),
    "subgradient": Subgradient(),
    "pdhg": PDHG(),
}


@dataclasses.dataclass(frozen=True)
class OneCall(Method):
    """A function (X, Y, lam, p) -> B, as a solver of one step. It gets copies of X and Y."""

    function: SolverFunction

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        yield self.answer(problem), None

    def answer(self, problem: Problem) -> Array:
        observed = problem.model.observed
        Y = problem.Y.copy() if observed is None else np.where(observed, problem.Y, np.nan)
        B = self.function(problem.X.copy(), Y, problem.lam, problem.p)
        return inputs.as_matrix(f"the B from {label_of(self.function)}", B)


@dataclasses.dataclass(frozen=True)
class UsersSolver(Method):
    """Any object that has `iterate`."""

    solver: Solver

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        states = self.solver.iterate(problem, start)
        for state in states if isinstance(states, Iterable) else [states]:
            if not (isinstance(state, Certificate) or _is_pair(state)):
                raise TypeError(
                    f"{label_of(self.solver)}.iterate must yield the pair B, U after each step, "
                    f"not return it; U may be None. It gave {type(state).__name__}."
                )
            yield state


def _is_pair(state: object) -> bool:
    return isinstance(state, tuple | list) and len(state) == 2


def as_solver(solver: AnySolver) -> Method:
    if isinstance(solver, str):
        if solver.lower() not in NAMED_SOLVERS:
            raise ValueError(f"solver must be one of {', '.join(NAMED_SOLVERS)}; got {solver!r}.")
        return NAMED_SOLVERS[solver.lower()]
    if isinstance(solver, type):
        raise TypeError(f"solver must be an instance. Did you mean {solver.__name__}()?")
    if hasattr(solver, "iterate"):
        return solver if isinstance(solver, Method) else UsersSolver(cast(Solver, solver))
    if inspect.isgeneratorfunction(solver):
        raise TypeError(
            f"{label_of(solver)} yields its steps, so make it the method `iterate(self, problem, "
            "start)` of a class. A plain function takes (X, Y, lam, p) and returns B."
        )
    if callable(solver):
        return OneCall(solver)
    raise TypeError(f"solver must be a name, a function, or have `iterate`; got {solver!r}.")


def labelled(solvers: Solvers) -> dict[str, Method]:
    """Several solvers, each under a label of its own."""
    return {label: as_solver(solver) for label, solver in by_label(solvers).items()}


def by_label(solvers: object) -> dict[str, Any]:
    """The same, with each solver as it was given."""
    if isinstance(solvers, Mapping):
        result = {str(label): solver for label, solver in solvers.items()}
    else:
        several = isinstance(solvers, Iterable) and not isinstance(solvers, str)
        result = {}
        for place, solver in enumerate(cast(Any, solvers if several else [solvers]), 1):
            label = label_of(solver)
            result[f"{label} ({place})" if label in result else label] = solver
    if not result:
        raise ValueError("solvers is empty.")
    return result


def label_of(solver: AnySolver) -> str:
    """Its name, with the settings that are not the defaults."""
    if isinstance(solver, str):
        return solver
    name = getattr(solver, "__name__", type(solver).__name__)
    fields = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else ()
    settings = [
        f"{field.name}={value:g}" if isinstance(value, float) else f"{field.name}={value}"
        for field in fields
        if isinstance(value := getattr(solver, field.name), int | float | str)
        and value != field.default
    ]
    return f"{name}({', '.join(settings)})" if settings else name
