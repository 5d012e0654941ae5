"""Block coordinate descent on  Σ_k ‖M_k‖²/(2σ_k) + λ‖B‖₁,ₚ,  where M is Y − XB or a shift of it.

There is a kernel for each way to hold X. Each changes B and its form of M in place, and returns the
largest move: the change that an update made in its own row's gradient, divided by λ. `a` holds the
‖X_j‖², and `weight` the 1/σ_k. Tseng (2001) gives the method for a separable penalty.
"""

from typing import Any

import numpy as np

from cmrlab.model.inputs import Array, Indices
from cmrlab.solvers.fast.compiler import helper, kernel

UNRELAXED_EPOCHS = 3  # easy problems are done in this many
OVER_RELAXATION = 1.5  # this saves a third of the later epochs; any factor below 2 still descends
# Momentum needs 3 to 10 times fewer epochs on collinear features, but twice as many on easy ones.
# So it starts once the largest move keeps more than this share from one full epoch to the next.
SLOW_RATE = 0.3
UNDER_RELAXATION = 0.85  # this damps the noise of the random order, which momentum magnifies
FULL_EVERY = 5  # the epochs between two full ones skip the rows that did not move
# Newton's method for a row ends at this relative step, and its error is then the square of that.
# The error vanishes as the epochs converge, since each search starts from the old row.
ROOT_TOL = 1e-3
MAX_ROOT_STEPS = 50


@kernel
def gram_epochs(
    gram: Array,
    C: Array,
    B: Array,
    r2: Array,
    least_sigma: Array,
    lam: float,
    p: float,
    target: float,
    orders: Indices,
    count: int,
) -> float:
    """Run up to `count` epochs, in these orders by turns, until no move exceeds `target`.

    C is RᵀX. Before each epoch, σ_k becomes the root of r2_k = ‖R_k‖², or least_sigma if that is
    more. Once progress is slow, each epoch starts from the extrapolation of Nesterov (1983), which
    is restarted when it points uphill (O'Donoghue and Candès, 2015).
    """
    (d, m), move, earlier_move = B.shape, np.inf, np.inf
    c, change, work, weight = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    B_old, C_old, is_active = np.empty((d, m)), np.empty((m, d)), np.ones(d, np.bool_)
    is_slow, t = False, 0  # t counts the epochs since the momentum was last restarted
    for epoch in range(count):
        if epoch % FULL_EVERY == 0 and epoch:
            is_slow, earlier_move = is_slow or move > SLOW_RATE * earlier_move, move
        if is_slow:
            _extrapolate(B, C, r2, B_old, C_old, max(t - 1, 0) / (t + 2))
        for k in range(m):
            weight[k] = 1 / (np.sqrt(r2[k]) if r2[k] > least_sigma[k] ** 2 else least_sigma[k])
        visits_all = epoch % FULL_EVERY == 0 or not move > target
        omega = (
            UNDER_RELAXATION if is_slow else 1.0 if epoch < UNRELAXED_EPOCHS else OVER_RELAXATION
        )
        move = progress = 0.0
        for place in range(d):
            j = orders[epoch % len(orders), place]
            if not (visits_all or is_active[j]):
                continue
            for k in range(m):
                c[k] = C[k, j]
            moved = _update_row(B, j, c, gram[j, j] / omega, weight, lam, p, change, work)
            is_active[j] = moved != 0
            if is_active[j]:
                move = max(move, moved)
                for k in range(m):
                    step = change[k]
                    r2[k] += step * (gram[j, j] * step - 2 * c[k])
                    for i in range(d):
                        C[k, i] -= gram[j, i] * step
                for k in range(m if is_slow else 0):
                    progress += gram[j, j] * weight[k] * change[k] * (B[j, k] - B_old[j, k])
        if visits_all and not move > target:
            break
        t = t + 1 if is_slow and progress > 0 else int(is_slow)
    return move


@helper
def _extrapolate(B: Array, C: Array, r2: Array, B_old: Array, C_old: Array, beta: float) -> None:
    """Move B to B + β·(B − B_old), with C and r2 to match, and save the old B and C."""
    for k in range(len(C)):
        rise = 0.0
        for j in range(len(B)):
            dB = beta * (B[j, k] - B_old[j, k]) if beta else 0.0
            dC = beta * (C[k, j] - C_old[k, j]) if beta else 0.0
            rise -= dB * (2 * C[k, j] + dC)
            B_old[j, k], C_old[k, j] = B[j, k], C[k, j]
            B[j, k], C[k, j] = B[j, k] + dB, C[k, j] + dC
        r2[k] += rise


@kernel
def dense_epoch(
    XT: Array, MT: Array, B: Array, a: Array, weight: Array, lam: float, p: float, order: Indices
) -> float:
    """Run one epoch, given the transposes of X and M.

    Reading M is what takes the time, so four rows share one pass for their c and one for their
    changes. In between, each row corrects the c of those that follow it.
    """
    (m, n), move = MT.shape, 0.0
    c, change, work = np.empty((4, m)), np.empty((4, m)), np.empty(m)
    for first in range(0, len(order), 4):
        rows = order[first : first + 4]
        last = len(rows) - 1
        x0, x1, x2, x3 = XT[rows[0]], XT[rows[min(1, last)]], XT[rows[min(2, last)]], XT[rows[last]]
        for k in range(m):
            c0 = c1 = c2 = c3 = 0.0
            for i in range(n):
                r = MT[k, i]
                c0, c1, c2, c3 = c0 + x0[i] * r, c1 + x1[i] * r, c2 + x2[i] * r, c3 + x3[i] * r
            c[0, k], c[1, k], c[2, k], c[3, k] = c0, c1, c2, c3
            change[0, k] = change[1, k] = change[2, k] = change[3, k] = 0.0
        largest = 0.0
        for s, j in enumerate(rows):
            moved = _update_row(B, j, c[s], a[j], weight, lam, p, change[s], work)
            largest = max(largest, moved)
            for t in range(s + 1, len(rows) if moved else 0):
                overlap = 0.0
                for i in range(n):
                    overlap += XT[j, i] * XT[rows[t], i]
                for k in range(m):
                    c[t, k] -= overlap * change[s, k]
        move = max(move, largest)
        for k in range(m if largest else 0):
            c0, c1, c2, c3 = change[0, k], change[1, k], change[2, k], change[3, k]
            for i in range(n):
                MT[k, i] -= x0[i] * c0 + x1[i] * c1 + x2[i] * c2 + x3[i] * c3
    return move


@kernel
def sparse_epoch(
    S: Any, M: Array, B: Array, a: Array, weight: Array, lam: float, p: float, order: Indices
) -> float:
    """Run one epoch for X = S − u·tᵀ, given the compressed columns of S, then t and u."""
    starts, samples, entries, t, u = S
    (n, m), move = M.shape, 0.0
    c, change, work = np.empty(m), np.empty(m), np.empty(m)
    along, deferred = np.zeros(m), np.zeros(m)
    for i in range(n):
        for k in range(m):
            along[k] += u[i] * M[i, k]
    for j in order:  # the dense part of each update, u·deferred, is added at the end
        for k in range(m):
            c[k] = t[j] * (deferred[k] - along[k])
        for at in range(starts[j], starts[j + 1]):
            for k in range(m):
                c[k] += entries[at] * M[samples[at], k]
        moved = _update_row(B, j, c, a[j], weight, lam, p, change, work)
        if moved != 0:
            move = max(move, moved)
            for k in range(m):
                deferred[k] += t[j] * change[k]
            for at in range(starts[j], starts[j + 1]):
                for k in range(m):
                    M[samples[at], k] -= entries[at] * change[k]
    for i in range(n):
        for k in range(m):
            M[i, k] += u[i] * deferred[k]
    return move


@helper
def _update_row(
    B: Array,
    j: int,
    c: Array,
    a: float,
    weight: Array,
    lam: float,
    p: float,
    change: Array,
    work: Array,
) -> float:
    """Make row j the minimiser of Σ_k (h_k b_k²/2 − g_k b_k) + λ‖b‖_p.

    Here h_k = a/σ_k and g_k = (c_k + a·B_jk)/σ_k, with c = X_jᵀM.
    """
    b = g = change  # one buffer holds g, then b, and then the change
    squares = absolutes = old_squares = 0.0
    for k in range(len(b)):
        g[k] = (c[k] + a * B[j, k]) * weight[k]
        squares += g[k] * g[k]
        absolutes += abs(g[k])
        old_squares += B[j, k] * B[j, k]

    if a == 0 or (squares <= lam * lam if p <= 2 else absolutes <= lam):  # so ‖g‖_q ≤ λ
        for k in range(len(b)):
            b[k] = 0.0
        if old_squares == 0:
            return 0.0
    elif p == 1:
        for k in range(len(b)):
            b[k] = (g[k] - min(max(g[k], -lam), lam)) / (a * weight[k])
    elif p == 2:
        _prox_2_norm(g, a, weight, lam, np.sqrt(old_squares))
    elif p == np.inf:
        _prox_max_norm(g, a, weight, lam)
    else:
        for k in range(len(b)):
            work[k] = B[j, k]
        _prox_p_norm(g, a, weight, lam, p, work)

    moved = 0.0
    for k in range(len(b)):
        change[k], B[j, k] = b[k] - B[j, k], b[k]
        moved += (change[k] * weight[k]) ** 2
    return a * np.sqrt(moved) / lam


@helper
def _prox_2_norm(g: Array, a: float, weight: Array, lam: float, t: float) -> None:
    """Set b_k = g_k·t/(h_k·t + λ), where t = ‖b‖₂ solves φ(t) = Σ g_k²/(h_k·t + λ)² = 1.

    1/√φ is concave and nearly linear, so Newton's method on it takes a step or two from the old t.
    This is the secular equation of a trust-region step (Moré and Sorensen, 1983).
    """
    for _ in range(MAX_ROOT_STEPS):
        phi = slope = 0.0
        for k in range(len(g)):
            inverse = 1 / (a * weight[k] * t + lam)
            term = (g[k] * inverse) ** 2
            phi += term
            slope += term * inverse * weight[k]
        step = (np.sqrt(phi) - 1) * phi / (a * slope)
        t = max(t + step, 0.0)
        if abs(step) <= ROOT_TOL * t:
            break
    for k in range(len(g)):
        g[k] *= t / (a * weight[k] * t + lam)


@helper
def _prox_max_norm(g: Array, a: float, weight: Array, lam: float) -> None:
    """Set b to g/h, capped at the level t that solves Σ (|g_k| − h_k·t)₊ = λ.

    Newton's method is exact once it has found which entries are capped.
    """
    t = 0.0
    for _ in range(len(g) + 1):
        total = slope = 0.0
        for k in range(len(g)):
            if abs(g[k]) >= a * weight[k] * t:
                total += abs(g[k])
                slope += a * weight[k]
        if not slope > 0 or (total - lam) / slope <= t:
            break
        t = (total - lam) / slope
    for k in range(len(g)):
        g[k] = min(max(g[k] / (a * weight[k]), -t), t)


@helper
def _prox_p_norm(g: Array, a: float, weight: Array, lam: float, p: float, y: Array) -> None:
    """|b_k| = t·x_k, where h_k·t·x_k + λ·z_k = |g_k| with z = x^(p−1), and t solves Σ x_k·z_k = 1.

    That sum falls as t grows. Newton's method finds t, from the old row, which comes in y. It
    bisects if it leaves the bracket. Then y holds x or z, whichever the equations are convex in.
    """
    q, low, high, largest, total = p / (p - 1), 0.0, 0.0, 0.0, 0.0
    for k in range(len(g)):
        total += min(abs(g[k]) / lam, 2.0) ** q if total <= 1 else 0.0
        high += abs(g[k]) / (a * weight[k])
        largest = max(largest, abs(y[k]))
    if total <= 1:
        for k in range(len(g)):
            g[k] = 0.0
        return
    total = 0.0
    for k in range(len(g)):
        share = abs(y[k]) / largest if largest else 1.0
        z = share ** (p - 1)
        total, y[k] = total + share * z, share if p > 2 else z
    t = largest * total ** (1 / p) if 0 < largest < high else high / 2
    scale = total ** (-1 / max(p, q))
    for k in range(len(g)):
        y[k] *= scale

    for _ in range(MAX_ROOT_STEPS):
        total = slope = 0.0
        for k in range(len(g)):
            h = a * weight[k]
            x, z = _solve_entry(abs(g[k]), h * t, lam, p, y[k])
            total, y[k] = total + x * z, x if p > 2 else z
            if x * z > 0:
                slope += h * x * x * z / (h * t * x + lam * (p - 1) * z)
        low, high = (t, high) if total > 1 else (low, t)
        step = (total ** (1 / min(p, q)) - 1) * total * min(p, q) / (p * slope)
        t = t + step if low <= t + step <= high else (low + high) / 2
        if abs(step) <= ROOT_TOL * t:
            break
    for k in range(len(g)):
        g[k] = np.copysign(t * _solve_entry(abs(g[k]), a * weight[k] * t, lam, p, y[k])[0], g[k])


@helper
def _solve_entry(g: float, ht: float, lam: float, p: float, y: float) -> tuple[float, float]:
    """Solve ht·x + λ·z = g with z = x^(p−1), by Newton's method from y. Neither term exceeds g."""
    linear, curved, power = (ht, lam, p - 1) if p > 2 else (lam, ht, 1 / (p - 1))
    y, y_power = min(y, g / linear) if y > 0 else g / linear, 0.0
    for _ in range(MAX_ROOT_STEPS if y > 0 else 0):
        y_power = y**power
        if curved * y_power > g:
            y, y_power = (g / curved) ** (1 / power), g / curved
        share = (linear * y + curved * y_power - g) / (linear * y + power * curved * y_power)
        y, y_power = y * (1 - share), y_power * (1 - power * share)
        if abs(power * share) <= ROOT_TOL:
            break
    return (y, y_power) if p > 2 else (y_power, y)
