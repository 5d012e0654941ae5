"""Every built-in model on the real grid, and a sample of them beside CVXPY."""

import math
import statistics
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from real import FRACTIONS, standardised
from timing import Timed, limited, note, table, timed

import cmrlab
import cmrlab_reference
from cmrlab import losses, penalties
from cmrlab.verification.to_reference import reference_model, reference_terms

TOL = 1e-6
OUR_LIMIT, THEIR_LIMIT = 20.0, 5.0  # seconds; each later backend only has to beat the best so far
SAMPLE = 25

Maker = Callable[[np.ndarray, np.ndarray], cmrlab.Term]
LOSSES: dict[str, Maker] = {
    "calibrated": lambda X, Y: losses.Calibrated(),
    "squared": lambda X, Y: losses.Squared(),
    "Huber": lambda X, Y: losses.Huber(Y.std(axis=0) / 2),
    "nuclear": lambda X, Y: losses.Nuclear(),
}
PENALTIES: dict[str, Maker] = {
    "rows, p = 2": lambda X, Y: penalties.Rows(2),
    "rows, p = 1": lambda X, Y: penalties.Rows(1),
    "rows, p = ∞": lambda X, Y: penalties.Rows(math.inf),
    "weighted rows": lambda X, Y: penalties.Rows(2, 2.0 ** np.sin(np.arange(X.shape[1]))),
    "rows, B ≥ 0": lambda X, Y: penalties.Rows(2, nonnegative=True),
    "groups of 5": lambda X, Y: penalties.Groups(np.arange(X.shape[1]) // 5),
    "sparse-group": lambda X, Y: penalties.SparseGroup(0.5),
    "elastic net": lambda X, Y: penalties.ElasticNet(1 / Y.std()),
    "nuclear": lambda X, Y: penalties.Nuclear(),
}


class Case(NamedTuple):
    file: Path
    loss: str
    penalty: str
    missing: bool
    free: bool
    fraction: float

    def arguments(self) -> tuple[np.ndarray, np.ndarray, float, dict[str, Any]]:
        X, Y = standardised(self.file)
        model: dict[str, Any] = {}
        if self.free:  # an intercept, and the first, middle and last features that vary
            varying = 1 + np.flatnonzero(X.any(axis=0))
            X, model["free"] = np.c_[np.ones(len(X)), X], [0, *varying[[0, len(varying) // 2, -1]]]
        if self.missing:
            model["observed"] = np.random.default_rng(0).random(Y.shape) >= 0.2
        model |= {"loss": LOSSES[self.loss](X, Y), "penalty": PENALTIES[self.penalty](X, Y)}
        return X, Y, self.fraction * cmrlab.lambda_max(X, Y, **model), model

    def __str__(self) -> str:
        extras = [word for word, on in (("missing", self.missing), ("free", self.free)) if on]
        return "; ".join([f"{self.file.stem} at {self.fraction}", self.loss, self.penalty, *extras])


def cases(files: list[Path]) -> Iterator[Case]:
    """All but the nuclear loss under a mask, which is refused."""
    both = False, True
    every = (Case(*x) for x in product(files, LOSSES, PENALTIES, both, both, FRACTIONS))
    return (case for case in every if not (case.missing and case.loss == "nuclear"))


def solved(case: Case, budget: float = 0) -> Timed:
    """Time one solve from the arrays, so that validating them counts."""
    X, Y, lam, model = case.arguments()

    def work() -> cmrlab.Solution:
        return cmrlab.solve(cmrlab.Problem(X, Y, lam, **model), tol=TOL, max_time=OUR_LIMIT)

    if budget:
        return timed(work, budget)
    began, solution = perf_counter(), work()
    return Timed(perf_counter() - began, solution)


def fastest_backend(case: Case) -> Timed:
    """The best time of any backend at its default accuracy, with the backend's name as result."""
    import peers

    X, Y, lam, arguments = case.arguments()
    model, best = cmrlab.Problem(X, Y, lam, **arguments).model, Timed(THEIR_LIMIT, None)
    for backend, settings in peers.CONIC.items():
        if cmrlab_reference.why_unavailable(backend, **reference_terms(model)):
            continue
        if "nuclear" in (case.loss, case.penalty):
            settings = {}  # on semidefinite cones, Clarabel's own choice is the quicker

        def work(backend: str = backend, settings: dict[str, str] = settings) -> str:
            formulation = cmrlab_reference.primal(X, Y, lam, **reference_model(model))
            formulation.problem.solve(solver=backend, **settings)
            return backend

        if (run := limited(work, best.seconds, 0.1)).result and run.seconds < best.seconds:
            best = run
    return best


def report(files: list[Path]) -> str:
    cmrlab.solve(cmrlab.Problem(*cmrlab.datasets.simulated(), 6.0))  # loads the kernel
    runs = {}
    for case in cases(files):
        seconds, solution = solved(case)
        runs[case] = Timed(seconds, (solution.converged, solution.gap, solution.status))
        if seconds > 2:
            note(case, runs[case], solution)

    def cell(loss: str, penalty: str) -> str:
        own = [run for case, run in runs.items() if (case.loss, case.penalty) == (loss, penalty)]
        median = Timed(statistics.median(run.seconds for run in own), ())
        return f"{sum(run.result[0] for run in own)} of {len(own)}, {median}"

    ratios, cut_off = [], 0
    for place in np.random.default_rng(0).choice(len(runs), min(SAMPLE, len(runs)), replace=False):
        case = list(runs)[place]
        ours, theirs = solved(case, budget=0.1), fastest_backend(case)
        ratios.append(theirs.seconds / ours.seconds)
        cut_off += theirs.result is None
        note(case, ours, theirs, theirs.result)

    missed = {case: run for case, run in runs.items() if not run.result[0]}
    certified, slowest = len(runs) - len(missed), max(run.seconds for run in runs.values())
    summary = [
        (
            f"certified to 1e-6 within {OUR_LIMIT:g} s",
            f"{certified:,} of {len(runs):,} ({certified / len(runs):.1%})",
        ),
        (
            "runs that take over a second",
            f"{sum(run.seconds > 1 for run in runs.values())}; the longest {slowest:.0f} s",
        ),
        (
            f"{len(ratios)} drawn at random, against CVXPY's fastest backend",
            f"{statistics.median(ratios):.0f}× faster at the median, {min(ratios):.2g}× at the "
            f"least; faster on {sum(ratio > 1 for ratio in ratios)}; CVXPY was cut off at "
            f"{THEIR_LIMIT:g} s on {cut_off}",
        ),
    ]
    rows = [[penalty, *(cell(loss, penalty) for loss in LOSSES)] for penalty in PENALTIES]
    blocks = [
        table(["work", "measured"], summary),
        "Each cell is the number of runs certified, and their median time.",
        table(["penalty", *(f"{loss} loss" for loss in LOSSES)], rows),
    ]
    if missed:
        lines = [(case, f"{run.result[1]:.0e}", run.result[2]) for case, run in missed.items()]
        blocks.append(table(["not certified", "gap reached", "status"], lines))
    return "\n\n".join(blocks)
