"""Costs that should be small, each beside a simpler case that it should resemble."""

import tracemalloc
from collections.abc import Callable

import numpy as np
from timing import table, timed

import cmrlab
from cmrlab import Problem, losses

LIMIT = 0.1  # seconds


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_limit(rng: np.random.Generator) -> list[str]:
    X, Y = rng.normal(size=(20_000, 30)), rng.normal(size=(20_000, 10))

    def seconds(free: list[int]) -> float:
        model = {"loss": losses.Huber(1), "free": free, "max_time": LIMIT, "progress": False}
        return timed(lambda: cmrlab.solve_path(X, Y, **model)).seconds

    ours, baseline = seconds([0, 1, 2]), seconds([])
    work = f"a Huber path with three free columns and `max_time={LIMIT}`, 20,000×30×10"
    return [work, f"{ours:.2f} s", f"no free column, {baseline:.2f} s", f"{ours / baseline:.1f}"]


def printed_verdict(rng: np.random.Generator) -> list[str]:
    def megabytes(m: int) -> float:
        problem = Problem(rng.normal(size=(8, 3)), rng.normal(size=(8, m)), 1.0)
        judgement = cmrlab.certify(problem, np.ones((3, m)))
        return peak_megabytes(judgement.__repr__)

    tenth, ours = megabytes(3_000), megabytes(30_000)
    work = "printing a verdict of `certify` on 30,000 responses"
    return [work, f"{ours:.1f} MB", f"a tenth of them, {tenth:.1f} MB", f"{ours / tenth:.1f}"]


def one_missing_entry(rng: np.random.Generator) -> list[str]:
    X, Y = rng.normal(size=(2000, 60)), rng.normal(size=(2000, 200))
    observed = np.ones(Y.shape, bool)
    observed[0, 0] = False
    ours = peak_megabytes(lambda: Problem(X, Y, 1.0, free=range(50), observed=observed))
    baseline = peak_megabytes(lambda: Problem(X, Y, 1.0, free=range(50)))
    work = "a `Problem` with 50 free columns and one missing entry, 2,000×60×200"
    return [work, f"{ours:.1f} MB", f"none missing, {baseline:.1f} MB", f"{ours / baseline:.1f}"]


def report() -> str:
    cases = time_limit, printed_verdict, one_missing_entry
    rows = [case(np.random.default_rng(0)) for case in cases]
    return table(["work", "cost", "beside", "ratio"], rows)
