"""The magnitudes at which solvers neither overflow nor underflow. Bounds hold beyond them."""

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import SMALLEST, Array, Indices

MIN_LAM = SMALLEST**2


def require_workable_responses(Y: Array) -> None:
    sizes = np.abs(Y).max(axis=0)
    for k in np.flatnonzero(sizes < SMALLEST):
        inputs.require_workable_size(f"column {k} of Y", sizes[k])


def require_workable_lam(lam: float) -> None:
    if lam < MIN_LAM:
        raise ValueError(f"lam must be at least {MIN_LAM:g}, got {lam:g}.")


def require_tiny_columns_out(norms: Array, free: Indices, U: Array, lam: float) -> None:
    """Refuse a tiny column of X unless lam keeps it out of the fit. U is that of the start."""
    can_enter = norms * U.shape[1] * max(float(np.linalg.norm(U)), 1) > lam
    can_enter[free] = True
    for j in np.flatnonzero(can_enter & (norms > 0) & (norms < SMALLEST)):
        raise inputs.out_of_range(f"column {j} of X", norms[j])
