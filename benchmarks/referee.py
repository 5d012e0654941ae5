"""What `cmrlab.verify` finds in other people's solvers."""

import math
from functools import partial

import numpy as np
from timing import table

import cmrlab


def plain_cvxpy(X: np.ndarray, Y: np.ndarray, lam: float, p: float) -> np.ndarray:
    """The problem as one would first write it down, with every default."""
    import cvxpy as cp

    B = cp.Variable((X.shape[1], Y.shape[1]))
    penalty = cp.sum(cp.norm(B, "inf" if p == math.inf else int(p), axis=1))
    cp.Problem(cp.Minimize(cp.sum(cp.norm(Y - X @ B, 2, axis=0)) + lam * penalty)).solve()
    return B.value


def sqrt_lasso(X: np.ndarray, Y: np.ndarray, lam: float, p: float, **settings: float) -> np.ndarray:
    from skglm.experimental import SqrtLasso

    return SqrtLasso(alpha=lam, fit_intercept=False, **settings).fit(X, Y[:, 0]).coef_


def report() -> str:
    tight = partial(sqrt_lasso, tol=1e-10, max_iter=1000)
    reports = {
        "CVXPY at its defaults": cmrlab.verify(plain_cvxpy, p=[2, 1, math.inf]),
        "`SqrtLasso`, defaults": cmrlab.verify(sqrt_lasso, p=2, max_m=1),
        "`SqrtLasso(tol=1e-10)`": cmrlab.verify(tight, p=2, max_m=1),
    }
    rows = []
    for tallies in zip(*(report.tallies for report in reports.values()), strict=True):
        cells = [tallies[0].family]
        for tally in tallies:
            cell = tally.result
            if failure := tally.failure:
                trial, problem = failure.trial, failure.problem
                cell = f"off by {trial.error:.0e}" if trial.B is not None else str(trial.outcome)
                cell += f" at {problem.n}×{problem.d}×{problem.m}"
                cell += " with Y = 0" * (not problem.Y.any())
                cell += f" ({failure.diagnosis.kind})" if failure.diagnosis else ""
            cells.append(cell)
        rows.append(cells)
    return table(["family", *reports], rows)
