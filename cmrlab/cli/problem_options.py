"""From FILE, --lam and --p to a Problem."""

from argparse import ArgumentParser, Namespace

import cmrlab
from cmrlab.cli.reading import Data, read_data
from cmrlab.model.problem import Problem

DEFAULT_FRACTION = 0.1  # of lambda_max


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--lam", type=float, help="the penalty's weight, for X as it is")
    parser.add_argument("--p", type=float, help="the norm of each row of B, 1 to inf (default 2)")
    add_tolerance(parser)


def add_tolerance(parser: ArgumentParser) -> None:
    parser.add_argument("--tol", type=float, default=1e-6, help="relative accuracy (default 1e-6)")


def names(text: str) -> list[str]:
    """A comma-separated list."""
    return [name.strip() for name in text.split(",") if name.strip()]


def load(options: Namespace, require_lam: bool = False) -> tuple[Problem, str]:
    """The problem, and where its data and its lam came from, in words."""
    if options.file is None:
        X, Y = cmrlab.datasets.digits()
        data = Data(X, Y, "Handwritten digits: each lower half from the standardised upper half.")
    else:
        data = read_data(options.file)
    p = next(p for p in (options.p, data.p, 2) if p is not None)
    problem = Problem(data.X, data.Y, 1.0, p)
    if options.lam is not None:
        lam, source = options.lam, "from --lam"
    elif data.lam is not None:
        lam, source = data.lam, "from the file"
    elif require_lam:
        raise ValueError(f"{options.file} has no lam. Give the one that the answer is for: --lam.")
    elif problem.lambda_max > 0:
        lam = DEFAULT_FRACTION * problem.lambda_max
        source = f"{DEFAULT_FRACTION:g} * lambda_max, as --lam was not given"
    else:
        raise ValueError("lambda_max is 0, so B = 0 is optimal for every lam. Is X or Y all zero?")
    problem = problem.with_lam(lam)
    return problem, f"{data.origin}\nlam = {problem.lam:.6g} ({source}) applies to X as it is."
