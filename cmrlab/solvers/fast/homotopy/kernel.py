"""The compiled part of the homotopy: from one kink of the lasso's path to the next."""

import numpy as np

from cmrlab.model.inputs import Array, Indices, Mask
from cmrlab.solvers.fast.compiler import helper, kernel

DEPENDENT = 1e-9  # a column with no more than this share outside the support's span stays out
FITTED = 1e-13  # a residual below this share of ‖y‖ is rounding


@kernel
def follow(
    XT: Array,
    y: Array,
    sigma: float,
    QT: Array,
    T: Array,
    support: Indices,
    signs: Array,
    size: int,
    mu: float,
    max_kinks: int,
) -> tuple[int, float, bool, Array, Array]:
    """Lower μ along the path, and update the support and its QR factors X_A = Q·T in place.

    Returns the new size and μ, whether the end was reached, and the b and U at that μ.
    """
    (d, n), done = XT.shape, False
    r, u, b, slope = np.empty(n), np.empty(n), np.empty(len(T)), np.empty(len(T))
    work = np.empty(n)
    excluded, left = np.empty(d, np.bool_), -1  # `left` is the column that has just left
    _exclude_only(support, size, excluded)
    for kink in range(max_kinks + 1):
        _piece(y, QT, T, signs, size, r, u, b, slope)
        slack = 1 - _norm(u) ** 2
        end = sigma if sigma else _norm(r) / np.sqrt(slack) if slack > 0 else mu
        lower, leaving, rounding = min(end, mu), -1, FITTED * _norm(y)
        for i in range(size):
            if signs[i] * slope[i] < 0 and b[i] / slope[i] > max(lower, rounding):
                lower, leaving = b[i] / slope[i], i
        lower, entering, sign = _first_to_enter(XT, r, u, excluded, left, lower, mu)

        done = entering < 0 and leaving < 0
        if done or kink == max_kinks:  # a stage ends between two kinks
            mu = lower if done else (mu + min(lower, mu)) / 2
            break
        mu, left = min(lower, mu), -1
        if entering >= 0:
            excluded[entering] = True
            if _append(QT, T, size, XT, entering, work):
                support[size], signs[size], size = entering, sign, size + 1
        else:
            left, size = support[leaving], size - 1
            _delete(QT, T, size, leaving)
            for i in range(leaving, size):
                support[i], signs[i] = support[i + 1], signs[i + 1]
            _exclude_only(support, size, excluded)  # what depended on that column may now enter
    for i in range(size):
        b[i] -= mu * slope[i]
    for t in range(n):
        u[t] += r[t] / mu if mu else 0.0
    return size, mu, done, b, u


@helper
def _piece(
    y: Array, QT: Array, T: Array, s: Array, size: int, r: Array, u: Array, b: Array, slope: Array
) -> None:
    """Fill in the present piece, on which the coefficients are b − μ·slope and the residual r + μu.

    With w = T⁻ᵀs these are r = y − QQᵀy, u = Qw, b = T⁻¹Qᵀy and slope = T⁻¹w.
    """
    w = slope
    for t in range(len(y)):
        r[t], u[t] = y[t], 0.0
    for i in range(size):
        w[i] = s[i]
    for i in range(size):
        w[i] = w_i = w[i] / T[i, i]
        for j in range(i + 1, size):
            w[j] -= T[i, j] * w_i
        b[i] = _project_out(QT, i, r)
        for t in range(len(y)):
            u[t] += w_i * QT[i, t]
    for i in range(size - 1, -1, -1):
        b_i, w_i = b[i], w[i]
        for j in range(i + 1, size):
            b_i -= T[i, j] * b[j]
            w_i -= T[i, j] * slope[j]
        b[i], slope[i] = b_i / T[i, i], w_i / T[i, i]
    if size == len(y) or _norm(r) <= FITTED * _norm(y):
        for t in range(len(y)):
            r[t] = 0.0


@helper
def _first_to_enter(
    XT: Array, r: Array, u: Array, excluded: Mask, left: int, lower: float, mu: float
) -> tuple[float, int, float]:
    """The highest μ above `lower` at which some |X_jᵀ(r + μu)| reaches μ, with that j and sign."""
    entering, sign = -1, 0.0
    for j in range(len(XT)):
        if not excluded[j]:
            c = e = 0.0
            for t in range(len(r)):
                c += XT[j, t] * r[t]
                e += XT[j, t] * u[t]
            margin = 1 - e if c > 0 else 1 + e
            reenters = j == left and abs(c) >= mu * margin * (1 - DEPENDENT)  # by rounding alone
            if margin > 0 and abs(c) > lower * margin and not reenters:
                lower, entering, sign = abs(c) / margin, j, 1.0 if c > 0 else -1.0
    return lower, entering, sign


@helper
def _exclude_only(support: Indices, size: int, excluded: Mask) -> None:
    for j in range(len(excluded)):
        excluded[j] = False
    for i in range(size):
        excluded[support[i]] = True


@helper
def _norm(v: Array) -> float:
    total = 0.0
    for t in range(len(v)):
        total += v[t] * v[t]
    return np.sqrt(total)


@helper
def _project_out(QT: Array, i: int, v: Array) -> float:
    """Remove from v its component along Q_i, and return that component's coefficient."""
    along = 0.0
    for t in range(len(v)):
        along += QT[i, t] * v[t]
    for t in range(len(v)):
        v[t] -= along * QT[i, t]
    return along


@helper
def _append(QT: Array, T: Array, size: int, XT: Array, j: int, v: Array) -> bool:
    """Add column j to the QR factors, by Gram–Schmidt with reorthogonalisation (Björck, 1994).

    Returns False if the column depends on the others. v is scratch space.
    """
    if size == len(T):
        return False
    for t in range(len(v)):
        v[t] = XT[j, t]
    whole = _norm(v)
    for i in range(size):
        T[i, size] = _project_out(QT, i, v)
    for i in range(size if _norm(v) < whole / 2 else 0):
        T[i, size] += _project_out(QT, i, v)
    T[size, size] = _norm(v)
    for t in range(len(v)):
        QT[size, t] = v[t] / T[size, size]
    return T[size, size] > DEPENDENT * whole


@helper
def _delete(QT: Array, T: Array, size: int, column: int) -> None:
    """Delete a column from the QR factors, and make T triangular again by Givens rotations."""
    for i in range(size + 1):
        for j in range(max(column, i - 1), size):
            T[i, j] = T[i, j + 1]
    for i in range(column, size):
        length = np.sqrt(T[i, i] ** 2 + T[i + 1, i] ** 2)
        c, s = T[i, i] / length, T[i + 1, i] / length
        for j in range(i, size):
            T[i, j], T[i + 1, j] = c * T[i, j] + s * T[i + 1, j], c * T[i + 1, j] - s * T[i, j]
        for t in range(QT.shape[1]):
            QT[i, t], QT[i + 1, t] = (
                c * QT[i, t] + s * QT[i + 1, t],
                c * QT[i + 1, t] - s * QT[i, t],
            )
