"""Proximal maps of p-norms, from which the terms build theirs.

The prox of t·f at v is the minimiser over x of t·f(x) + ½‖x − v‖².

For a norm, the identity of Moreau (1965) gives prox(v) = v − (projection of v on the dual ball of
radius t). So the result is exactly zero when the dual norm of v is at most t. For p = 2 this is
block soft-thresholding, and for p = 1 soft-thresholding (Parikh and Boyd, 2014, section 6.5).
"""

import math

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.norms import conjugate, row_norms

TINY = float(np.finfo(float).tiny)  # spares a zero row with t = 0 a division by zero


def prox_penalty(V: Array, t: float | Array, p: float) -> Array:
    """The prox of t·‖V‖₁,ₚ for 1 ≤ p ≤ ∞, where t > 0 is one number or one for each row.

    >>> prox_penalty(np.array([[3.0, 4.0], [0.3, 0.4]]), 1.0, p=2)
    array([[2.4, 3.2],
           [0. , 0. ]])
    """
    if p == 2:
        lengths = np.maximum(row_norms(V, 2), t + TINY)
        return V * ((lengths - t) / lengths)[:, None]
    radius = np.reshape(t, (-1, 1))
    if p == 1 or V.shape[1] == 1:
        return V - np.minimum(np.maximum(V, -radius), radius)

    B = np.zeros_like(V, float)
    survives = row_norms(V, conjugate(p)) > t
    if survives.any():
        V, radius = V[survives], radius[survives] if len(radius) > 1 else radius
        if conjugate(p) == 1:
            size = _prox_max_norm(np.abs(V), radius)
        else:
            size = radius * _prox_p_norm(np.abs(V) / radius, p)
        B[survives] = np.copysign(size, V)
    return B


def _prox_max_norm(v: Array, t: Array) -> Array:
    """The prox of t·‖·‖_∞ at rows v ≥ 0, which caps each row at the level that removes t in all.

    If the i largest entries are capped, the level is (their sum − t)/i, and the right i gives the
    highest. What is removed is the projection on the ℓ₁ ball, found by sorting as in Duchi,
    Shalev-Shwartz, Singer and Chandra (2008).
    """
    descending = -np.sort(-v, axis=1)
    levels = (descending.cumsum(axis=1) - t) / np.arange(1, v.shape[1] + 1)
    return np.minimum(v, np.maximum(levels.max(axis=1, keepdims=True), 0))


def _prox_p_norm(v: Array, p: float) -> Array:
    """The prox of ‖·‖_p at rows v ≥ 0 with ‖v‖_q > 1, for 1 < p < ∞.

    The answer x and the projection z = v − x satisfy x = s·z^(q−1) and ‖z‖_q = 1, where s = ‖x‖_p.
    Given s, each z_k solves an equation of its own, and ‖z‖_q falls as s grows. So we find the root
    of log ‖z‖_q in log s by Newton's method, and bisect whenever a step leaves the bracket.
    Working in logarithms throughout keeps the powers in range for p near 1 and for large p.
    """
    q, m = conjugate(p), v.shape[1]
    log_v = np.log(np.maximum(v, TINY))
    # Shrinking v along its own direction gives s to within a factor m.
    excess = np.maximum(1 - 1 / row_norms(v, q), np.finfo(float).eps)
    log_s = np.log(excess * row_norms(v, p))[:, None]
    low, high = log_s - math.log(2 * m), log_s + math.log(2 * m)
    log_z = log_v
    for _ in range(100):
        log_z, share = _solve_entries(log_v, log_s, 1 / (p - 1), log_z)
        top = log_z.max(axis=1, keepdims=True)
        weights = np.exp(q * (log_z - top))
        total = weights.sum(axis=1, keepdims=True)
        log_norm = top + np.log(total) / q
        rate = share / (1 - share + share / (p - 1))  # −d log z / d log s
        slope = (weights * rate).sum(axis=1, keepdims=True) / total
        found = np.abs(log_norm) <= 2e-15 * (1 + slope * (1 + np.abs(log_s)))
        found |= high - low <= 1e-14 * (1 + np.abs(log_s))
        if found.all():
            break
        low, high = np.where(log_norm > 0, log_s, low), np.where(log_norm > 0, high, log_s)
        newton = log_s + log_norm / np.maximum(slope, 1e-300)
        inside = (low < newton) & (newton < high)
        log_s = np.where(found, log_s, np.where(inside, newton, (low + high) / 2))
    # The smaller of x and z is the more accurate, so the other comes by subtraction.
    return np.where(share < 0.5, v * share, v - np.exp(log_z))


def _solve_entries(log_v: Array, log_s: Array, power: float, log_z: Array) -> tuple[Array, Array]:
    """Solve z + s·z^power = v entry by entry. Return log z and the second term's share of v.

    In log z the left side's logarithm is convex and increasing, so Newton's method cannot fail.
    """
    ceiling = np.minimum(log_v, (log_v - log_s) / power)  # neither term can exceed v
    for _ in range(100):
        log_z = np.minimum(log_z, ceiling)
        log_x = log_s + power * log_z
        log_sum = np.logaddexp(log_z, log_x)
        share = np.exp(log_x - log_sum)
        step = (log_sum - log_v) / (1 - share + power * share)
        log_z = log_z - step
        if np.abs(log_sum - log_v).max() <= 1e-8 / (1 + power) + 1e-12:  # the error is now squared
            break
    return log_z, np.exp(np.minimum(log_s + power * log_z - log_v, 0))
