"""Paths of 50 lams beside the fastest lasso packages, and cross-validation beside its peer."""

import math
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
from real import standardised
from sklearn.linear_model import MultiTaskLassoCV, lasso_path
from sklearn.preprocessing import scale
from timing import Timed, limited, note, timed

import cmrlab

SQUARED, TRUE_GAP = cmrlab.losses.Squared(), 1e-4
REAL, SMALL = ("atp1d", "cookie", "mice"), ("slump", "jura", "enb", "edm", "sf1")

Data = tuple[np.ndarray, np.ndarray]


def path_set(folder: Path) -> Iterator[tuple[str, Data]]:
    def correlated(n: int, d: int, correlation: float) -> Data:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, d)) + math.sqrt(correlation / (1 - correlation)) * rng.normal(
            size=(n, 1)
        )
        return X, scale(X[:, :50]) @ rng.normal(size=(50, 10)) + rng.normal(size=(n, 10))

    simulated = {
        "paper, 200×800×13": cmrlab.datasets.simulated(),
        "wide, 500×5,000×10": correlated(500, 5000, 0.2),
        "tall, 10,000×300×10": correlated(10_000, 300, 0.5),
    }
    yield from ((name, (scale(X), Y - Y.mean(axis=0))) for name, (X, Y) in simulated.items())
    yield from ((name, standardised(folder / f"{name}.npz")) for name in REAL)


def lasso_lams(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return cmrlab.lambda_grid(cmrlab.lambda_max(X, Y, loss=SQUARED))


def largest_gap(X: np.ndarray, Y: np.ndarray, path: np.ndarray) -> float:
    problem, lams = cmrlab.Problem(X, Y, 1.0, loss=SQUARED), lasso_lams(X, Y)
    if len(path) < len(lams):
        return 1.0
    pairs = zip(lams, path, strict=True)
    return max(cmrlab.Certificate.of(problem.with_lam(lam), B).gap for lam, B in pairs)


def adelie(python: Path, X: np.ndarray, Y: np.ndarray, limit: float, *tol: float) -> Timed:
    """Time adelie's lasso path, which is returned as the result."""
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, X=X, Y=Y, lams=lasso_lams(X, Y))
        script = Path(__file__).with_name("adelie_path.py")
        child = subprocess.run([python, script, given, answer, *map(str, (limit, *tol))])
        if child.returncode == -signal.SIGALRM:
            return Timed(limit, None)
        child.check_returncode()
        with np.load(answer) as saved:
            return Timed(float(saved["seconds"]), saved["B"])


def calibrated(X: np.ndarray, Y: np.ndarray, n_rows: int) -> tuple[Timed, Timed]:
    """Our path, certified to 1e-6: until it has this many rows, and to its end."""
    parts = []

    def work() -> bool:
        began, until = perf_counter(), None
        for solution in cmrlab.iter_path(X, Y, tol=1e-6):
            if not solution.converged:
                raise RuntimeError("cmrlab did not certify 1e-6.")
            if until is None and len(solution.selected) >= n_rows:
                until = perf_counter() - began
        parts.append(until or perf_counter() - began)
        return True

    whole = timed(work, budget=2)
    return Timed(float(np.median(parts)), True), whole


def squared(python: Path, X: np.ndarray, Y: np.ndarray) -> dict[str, Timed]:
    """Time each lasso path at the loosest tolerance that gives a duality gap of 1e-4 throughout."""
    import skglm
    from celer.homotopy import mtl_path

    lams, (XF, YF) = lasso_lams(X, Y), map(np.asfortranarray, (X, Y))
    ours = timed(lambda: cmrlab.solve_path(XF, Y, lams, tol=TRUE_GAP, loss=SQUARED, progress=False))
    alphas, limit = lams / len(X), max(4 * ours.seconds, 2)

    def by_skglm(tol: float, alphas: np.ndarray = alphas) -> np.ndarray:
        model = skglm.MultiTaskLasso(tol=tol * alphas[-1], fit_intercept=False, max_iter=500)
        return model.path(XF, YF, alphas)[1].T

    def by_celer(tol: float) -> np.ndarray:
        return mtl_path(XF, YF, alphas=alphas, tol=tol, max_iter=500)[1].T

    def by_scikit_learn(selection: str) -> Callable[[float], np.ndarray]:
        settings = {"selection": selection, "random_state": 0, "max_iter": 10**6, "copy_X": False}
        return lambda tol: lasso_path(XF, YF, alphas=alphas, tol=tol, **settings)[1].T

    def loosest(run: Callable[[float], Timed], tols: list[float]) -> Timed:
        for tol in tols:
            seconds, path = run(tol)
            if path is None or largest_gap(X, Y, path) <= TRUE_GAP:
                return Timed(seconds, None if path is None else tol)
        return Timed(seconds, None)

    def in_process(path: Callable[[float], np.ndarray]) -> Timed:
        tols = [1e-3, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 1e-8, 1e-9]
        return loosest(lambda tol: limited(lambda: path(tol), limit, 0.1), tols)

    by_skglm(1e-3, alphas[:3])  # compiles
    by_celer(1.0)  # here an error would show, and not pass for a run that was cut off
    orders = (in_process(by_scikit_learn(selection)) for selection in ("random", "cyclic"))
    runs = {
        "cmrlab": ours,
        "adelie": loosest(
            lambda tol: adelie(python, X, Y, limit, tol), [10.0**-k for k in range(11, 17)]
        ),
        "skglm": in_process(by_skglm),
        "celer": in_process(by_celer),
        "scikit-learn": min(orders, key=lambda run: run.seconds),
    }
    note({name: str(run) for name, run in runs.items()})
    return runs


def cross_validated(file: Path) -> tuple[Timed, Timed]:
    """CMRCV, and MultiTaskLassoCV on raw or standardised X, whichever is quicker. All 48 lams."""
    with np.load(file) as data:
        X, Y = data["X"], data["Y"]
    lams = cmrlab.lambda_grid(cmrlab.CMR(lam=1.0).fit(X, Y).lambda_max_, 48, 1e-3)
    theirs = (timed(lambda A=A: MultiTaskLassoCV(alphas=48).fit(A, Y)) for A in (X, scale(X)))
    return timed(lambda: cmrlab.CMRCV(lams=lams).fit(X, Y)), min(theirs, key=lambda x: x.seconds)
