"""The paper's problem and its larger relatives."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import hard
import numpy as np
from scipy import sparse
from timing import Timed, note, table, timed

import cmrlab
from cmrlab.datasets import lambda_0, simulated

LIMIT = 30.0  # seconds for each run of a peer

Run = tuple[str, str, Timed, str]  # work, solver, time, what it reached
Result = tuple[str, str]  # what was measured, and the figure


def ours(X: np.ndarray, Y: np.ndarray) -> Timed:
    """Validate and solve from nothing, at λ0."""

    def work() -> cmrlab.Solution:
        return cmrlab.solve(cmrlab.Problem(X, Y, lambda_0(X.shape[1], Y.shape[1])))

    if not work().converged:  # also loads the kernel
        raise RuntimeError("cmrlab did not certify 1e-8.")
    return timed(work, budget=2)


def reached(gap: float, n_rows: int) -> str:
    return f"{gap:.0e}, {n_rows} rows"


def our_run(work: str, run: Timed) -> Run:
    return work, "cmrlab", run, reached(run.result.gap, len(run.result.selected))


def paper(runs: list[Run]) -> Iterator[Result]:
    import peers

    work, (X, Y) = "200×800×13", simulated()
    one = ours(X, Y)
    lams = lambda_0() * 2 ** (np.arange(40, -19, -1) / 4)
    path = timed(lambda: cmrlab.solve_path(X, Y, lams, progress=False), budget=3)
    conic: dict[str, Timed] = {}
    for backend in peers.CONIC:  # each later one only has to beat the best so far
        limit = min((run.seconds for run in conic.values()), default=LIMIT)
        conic[backend] = peers.conic(cmrlab.Problem(X, Y, lambda_0()), backend, limit)
    runs.append(our_run(work, one))
    runs.append((work, "cmrlab, all 59 lams", path, f"{max(s.gap for s in path.result):.0e}"))
    for name, run in conic.items():
        runs.append((work, f"CVXPY, {name}", run, f"{run.result:.0e}" if run.result else ""))
    best = min(run.seconds for run in conic.values())
    yield f"{work}, against CVXPY's fastest backend", f"{best / one.seconds:,.0f}× faster"
    yield "its 59-value grid, against one such CVXPY solve", f"1/{best / path.seconds:.1f} the time"


def against_lassos(runs: list[Run], n: int, d: int, m: int) -> Iterator[Result]:
    import peers

    work, (X, Y) = f"{n:,}×{d:,}×{m}", simulated(n, d, m)
    for order in "C", "F":  # the peers get F, which they prefer
        X = np.asarray(X, order=order)
        one = ours(X, Y)
        product = min(timed(lambda X=X: X.T @ Y).seconds, timed(lambda X=X: Y.T @ X).seconds)
        if d >= 50_000:
            yield f"{work}, X in order {order}", f"{one.seconds / product:.1f} products XᵀY"
    runs += [our_run(work, one), (work, "one product XᵀY", Timed(product, ()), "")]
    lassos = list(peers.lassos(peers.matching_lasso(X, Y, len(one.result.selected)), LIMIT))
    runs += [
        (work, name, run, reached(*run.result) if run.result else "") for name, _, run in lassos
    ]
    tight, loose = (
        min(run.seconds for _, aimed, run in lassos if aimed == wanted) / one.seconds
        for wanted in (True, False)
    )
    figure = f"{tight:.1f}× faster ({loose:.1f}× at their default tol)"
    yield f"{work}, against the faster of skglm and scikit-learn", figure


def scaling() -> Iterator[Result]:
    def cost(n: int, d: int) -> tuple[float, int, int]:
        X, Y = simulated(n, d, 13)
        run = ours(X, Y)
        tracemalloc.start()
        cmrlab.solve(cmrlab.Problem(X, Y, lambda_0(d, 13)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return run.seconds, peak, len(run.result.selected)

    base = cost(1000, 5000)
    for name, larger in ("d", cost(1000, 50_000)), ("n", cost(10_000, 5000)):
        yield (
            f"ten times {name}, from 1,000×5,000×13 ({base[2]} and {larger[2]} rows selected)",
            f"{larger[0] / base[0]:.1f}× the time, {larger[1] / base[1]:.1f}× the memory beside X",
        )


def sparse_scaling() -> Iterator[Result]:
    def cost(n: int) -> tuple[float, int]:
        problem = hard.Regime(hard.WORDS, (n, 10 * n, 5), 0.001, 2).problem()
        cmrlab.solve(problem, max_time=0.1)  # loads the kernel
        tracemalloc.start()
        solution = cmrlab.solve(problem, tol=1e-6, max_time=100)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        if not solution.converged:
            raise RuntimeError("cmrlab did not certify 1e-6.")
        return solution.seconds, peak

    time, memory = np.divide(cost(20_000), cost(2000))
    yield (
        "ten times n and d, from sparse word counts 2,000×20,000×5 at 0.001·lambda_max, to 1e-6",
        f"{time:.1f}× the time, {memory:.1f}× the memory beside X",
    )


def first_solve() -> Iterator[Result]:
    for p in 2, 1:  # so low a lam needs two kernels
        program = f"import cmrlab as c; c.solve(c.Problem(*c.datasets.simulated(), 0.2, {p}))"
        with tempfile.TemporaryDirectory() as empty:
            run = partial(subprocess.run, check=True, env=os.environ | {"NUMBA_CACHE_DIR": empty})
            seconds = timed(partial(run, [sys.executable, "-c", program]), budget=1e-9).seconds
        yield f"the first solve after installing, p = {p}, with all compilation", f"{seconds:.0f} s"


def solve_sparse(fraction: float) -> str:
    """Solve a large sparse problem. The process's peak memory includes making the data."""
    n, d, m, rng = 20_000, 200_000, 8, np.random.default_rng(0)
    X = sparse.random_array(
        (n, d), density=1e-3, format="csc", rng=rng, data_sampler=rng.standard_normal
    )
    Y = X[:, :100] @ rng.normal(size=(100, m)) + 0.3 * rng.normal(size=(n, m))
    s = cmrlab.solve(cmrlab.Problem(X, Y, fraction * cmrlab.lambda_max(X, Y)))
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1e3
    return f"{reached(s.gap, len(s.selected))}, {s.seconds:.1f} s, {peak:.0f} MB"


def sparse_designs() -> Iterator[Result]:
    for fraction in 0.2, 0.1:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            figure = fresh.submit(solve_sparse, fraction).result()
        yield f"sparse 20,000×200,000×8, 0.1% filled, at {fraction}·lambda_max", figure


def new_process() -> Iterator[Result]:
    def seconds(program: str) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-c", program], check=True), 3).seconds

    cvxpy = seconds("import cvxpy")
    for shape, remark in ((30, 50, 4), "nothing is compiled"), ((200, 800, 13), "kernel cached"):
        program = f"import cmrlab as c; c.solve(c.Problem(*c.datasets.simulated{shape}, 6.0))"
        work = f"a new process solves {'×'.join(map(str, shape))} ({remark})"
        yield work, f"{seconds(program) / cvxpy:.2f}× the time of `import cvxpy`"


def draw(runs: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure

    works = list(dict.fromkeys(run[0] for run in runs))
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    for work, ax in zip(works, figure.subplots(len(works), sharex=True), strict=True):
        names, times = zip(*[(name, t) for w, name, t, _ in runs if w == work], strict=True)
        colours = ["C0" if name.startswith("cmrlab") else "0.65" for name in names]
        bars = ax.barh(names, [t.seconds for t in times], color=colours, log=True)
        ax.bar_label(bars, [str(t) for t in times], padding=3)
        ax.set(title=f"n×d×m = {work}", xlim=(3e-4, 200))
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("seconds")
    figure.savefig(path, dpi=110)


def report(figure: Path) -> str:
    runs: list[Run] = []
    results = []
    large, brain = against_lassos(runs, 1000, 50_000, 50), against_lassos(runs, 60, 2000, 500)
    sizes = scaling(), sparse_scaling(), sparse_designs()
    for part in paper(runs), large, brain, *sizes, new_process(), first_solve():
        for result in part:
            note(*result)
            results.append(result)
    draw(runs, figure)
    return "\n\n".join(
        [
            table(["work (n×d×m)", "measured"], results),
            f"![Time of each solver](images/{figure.name})",
            table(["n×d×m", "solver", "time", "gap reached"], runs),
        ]
    )
