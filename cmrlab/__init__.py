"""Calibrated multivariate regression, with a proof of optimality on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cmrlab.model.certificate import Certificate
from cmrlab.model.problem import Problem, lambda_max
from cmrlab.solvers.admm import ADMM
from cmrlab.solvers.apg import APG
from cmrlab.solvers.path import iter_path, lambda_grid, solve_path
from cmrlab.solvers.solution import ConvergenceWarning, Solution, Status
from cmrlab.solvers.solve import solve

if TYPE_CHECKING:
    from cmrlab import datasets, plot, strategies
    from cmrlab.verification.compare import compare

__all__ = [
    "ADMM",
    "APG",
    "Certificate",
    "ConvergenceWarning",
    "Problem",
    "Solution",
    "Status",
    "compare",
    "datasets",
    "iter_path",
    "lambda_grid",
    "lambda_max",
    "plot",
    "solve",
    "solve_path",
    "strategies",
]

# These bring in heavy libraries, so they load on first use.
_LAZY_MODULES = ("datasets", "plot", "strategies")
_LAZY_NAMES = {
    "compare": "cmrlab.verification.compare",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"cmrlab.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(_LAZY_NAMES[name]), name)
    raise AttributeError(f"module 'cmrlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
