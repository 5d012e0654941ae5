"""Vector p-norms in NumPy, and the floats in which the bounds are formed."""

import numpy as np

from .inputs import Matrix

# Y − XB and XᵀU cancel when lam is tiny, so they are formed in extended precision.
EXTENDED = np.longdouble
EPS, EXTENDED_EPS = np.finfo(float).eps, np.finfo(EXTENDED).eps

_BISECTIONS = 40  # the projection on a q-ball may be rough, as the distance is stationary there
_NEWTON_STEPS = 8  # for each bisection


def dual_exponent(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    return np.inf if p == 1 else 1.0 if p == np.inf else p / (p - 1)


def row_norms(A: Matrix, p: float) -> Matrix:
    """‖A_j·‖_p for each row j. Dividing by the largest entry first keeps the powers in range."""
    largest = np.abs(A).max(axis=1)
    unit = A / np.where(largest > 0, largest, 1)[:, None]
    return largest * np.linalg.norm(unit, p, axis=1)


def column_lengths(A: Matrix) -> Matrix:
    return row_norms(A.T, 2)


def distances_to_ball(A: Matrix, q: float) -> Matrix:
    """For each row of A ≥ 0, its distance to the unit q-ball, or slightly more."""
    outside = row_norms(A, q) > 1
    Z = A.copy()
    if q == np.inf:
        Z = np.minimum(A, 1)
    elif q != 2 and outside.any():
        Z[outside] = _nearest_in_ball(A[outside].astype(float), q)
    # Any point of the ball bounds the distance, so this line alone makes the answer safe.
    Z /= np.maximum(1, row_norms(Z, q) * (1 + (A.shape[1] + 4) * EXTENDED_EPS))[:, None]
    return row_norms(A - Z, 2)


def _nearest_in_ball(A: Matrix, q: float) -> Matrix:
    """Solve Z + nu·Z^(q−1) = A, bisecting each row's log nu until its Z has norm 1."""
    log_A = np.log(np.maximum(A, EPS**2))

    def shrunk(log_nu: Matrix) -> Matrix:
        if q == 1:
            return np.maximum(A - np.exp(log_nu), 0)
        log_Z = np.minimum(log_A, (log_A - log_nu) / (q - 1))
        for _ in range(_NEWTON_STEPS):  # the equation is convex in log Z, and this starts above
            total = np.logaddexp(log_Z, log_nu + (q - 1) * log_Z)
            share = np.exp(log_Z - total)
            log_Z -= (total - log_A) / (share + (q - 1) * (1 - share))
        return np.exp(log_Z)

    high = np.log(A.sum(axis=1, keepdims=True))
    low = np.full_like(high, np.log(EPS))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        outside = row_norms(shrunk(middle), q)[:, None] > 1
        low, high = np.where(outside, middle, low), np.where(outside, high, middle)
    return shrunk(low)
