"""Newton's method for p = 2, on the variational form of the norms of the rows and the residuals.

That form is ‖v‖ = min over t of ‖v‖²/(2t) + t/2 (Bach, Jenatton, Mairal and Obozinski, 2012).
Divide X by λ, and use it with a t_j for each row of B and a σ_k for each residual. What is left is
a ridge regression, whose minimum is

    φ(t, σ) = ½ Σ_k Y_kᵀU_k + ½ Σ t_j + ½ Σ σ_k,    U_k = (K + σ_k)⁻¹Y_k,    K = X diag(t) Xᵀ,

at B_j· = t_j·G_j·, where G = XᵀU. This φ is smooth and convex on t, σ ≥ 0, with the gradient
(1 − ‖G_j·‖²)/2 and (1 − ‖U_k‖²)/2. A zero row or a vanished residual is just a bound that is met.
Under the squared loss σ is given. From a nearby answer, as on a path, two or three steps will do.
It stalls where fewer rows than samples fit a response exactly, since U is then not unique.

Poon and Peyré (2021) also eliminate B from this form. Here each step minimises a
quadratic model within the bounds, and is followed by an Armijo line search.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.norms import column_norms, column_products, row_norms
from cmrlab.model.points import DualPoint, PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.cholesky import cholesky, inverse
from cmrlab.solvers.fast.fast_solver import MAX_STEP_COST, PYTHON_OVERHEAD, FastSolver
from cmrlab.solvers.fast.group_lasso import group_lasso

MAX_STEPS = 60
MAX_IDLE_STEPS = 4  # steps that do not lower φ beyond rounding
ROUNDING = 1e-13  # the relative error of φ
MIN_SIGMA = 0.5  # K may be singular, so σ is kept as far from 0 as this share of tol allows
VANISHING = 100  # a residual has vanished once σ is within this factor of that bound
MIN_SIGMA_RATIO = 0.1  # the share of σ that a step must keep, while too few rows fit Y
MIN_ENTERING = 8  # this many rows may always enter; beyond them, the support at most doubles

# The Hessian's diagonal is raised in proportion to the gradient, as in Levenberg–Marquardt.
MAX_DAMPING = 0.01
MIN_DAMPING = 1e-11
DAMPING_DECREASE = 0.01  # after a full step, or damping would hide flat directions among duplicates
DAMPING_INCREASE = 30  # after backtracking

BACKTRACKING = 1 / 3  # the line search multiplies the step by this
MAX_BACKTRACKS = 8
BLOCK_PIVOTS = 12  # single pivots follow these; five are usually enough
MAX_PIVOTS = 40
EIGEN_COST = 20  # the cost of an eigendecomposition, over the cube of its side
ENTRY_COST = 50  # the cost of forming one entry for a product
SAME_INVERSE = 1e-9  # inverses that differ by less are formed once
BATCH = 50_000  # entries that are formed at a time, so that they stay in the cache


@dataclass(frozen=True, kw_only=True)
class Newton(FastSolver):
    @staticmethod
    def cost_of_digit(problem: Problem, active: int) -> float:
        """The cost of a tenfold fall of the gap, a quarter of a step; infinite if that is long."""
        step = _cost_of_step(problem, min(problem.d, 1.2 * active + MIN_ENTERING))
        return step / 4 if step <= MAX_STEP_COST else math.inf

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[Certificate]:
        lam, Y, given_sigma = problem.lam, problem.Y, group_lasso(problem).sigma
        share = MIN_SIGMA * self.goal.tol / problem.m
        min_sigma = np.full(problem.m, share * start.objective)
        sigma = np.maximum(column_norms(start.primal.residual), min_sigma)
        if given_sigma is not None:
            sigma = given_sigma
        rows, values = start.primal.support, start.B[start.primal.support]
        X = problem.design.columns(rows).dense() / lam
        at, idle_steps = _Ridge(rows, X, Y, lam * row_norms(values, 2), sigma), 0
        damping = MAX_DAMPING
        with suppress(np.linalg.LinAlgError):
            for _ in range(MAX_STEPS):
                primal = at.primal(problem, at.U)
                if given_sigma is None and (vanishes := at.sigma < VANISHING * min_sigma).any():
                    # The residual is σU, which only the bound on σ keeps from 0. Fit that too.
                    closer = at.primal(problem, at.U + at.solve(vanishes * primal.residual))
                    primal = min(primal, closer, key=lambda point: point.objective)
                yield (point := Certificate(primal, DualPoint.of(problem, at.U)))

                if given_sigma is None:
                    min_sigma = np.minimum(min_sigma, share * at.phi)
                ratios = point.dual.kkt_ratios.copy()
                ratios[at.rows] = np.inf
                size = min(int(np.count_nonzero(ratios > 1)), 2 * len(at.rows) + MIN_ENTERING)
                if _cost_of_step(problem, size) > MAX_STEP_COST:
                    return
                rows = np.sort(np.argsort(-ratios)[:size])
                X = problem.design.columns(rows).dense() / lam
                before = at
                bound = min_sigma if given_sigma is None else None
                at, was_full = _step(at, rows, X, bound, damping)
                damping *= DAMPING_DECREASE if was_full else DAMPING_INCREASE
                damping = max(min(damping, MAX_DAMPING), MIN_DAMPING)
                idle_steps += not at.phi < before.phi * (1 - ROUNDING)
                if at is before or idle_steps > MAX_IDLE_STEPS:
                    return


def _cost_of_step(problem: Problem, w: float) -> float:
    n, r = problem.n, min(problem.n, w)
    hessian = problem.m * r * w * (w / 2 + ENTRY_COST) + 3 * n * w * w
    return PYTHON_OVERHEAD + hessian + 2 * (w + problem.m) ** 3 + EIGEN_COST * r**3


class _Ridge:
    """φ at one point. One eigendecomposition serves every response:

    (K + σ_k)⁻¹ = a_k + W diag(ω_k) Wᵀ.
    """

    def __init__(self, rows: Indices, X: Array, Y: Array, t: Array, sigma: Array) -> None:
        self.rows, self.X, self.t = rows[t > 0], X[:, t > 0], t[t > 0]
        self.Y, self.sigma = Y, sigma
        Z = self.X * np.sqrt(self.t)
        self.is_tall = len(self.t) < len(Y)
        e, V = np.linalg.eigh(Z.T @ Z if self.is_tall else Z @ Z.T)
        self.W, self.a, self.omega = V, 0 * sigma, 1 / (np.maximum(e, 0)[:, None] + sigma)
        if self.is_tall:  # by Woodbury's identity
            self.W, self.a, self.omega = Z @ V, 1 / sigma, -self.omega / sigma
        U = self.solve(Y)
        # Iterative refinement, since K squares the condition number of X.
        self.U = U + self.solve(Y - sigma * U - Z @ (Z.T @ U))
        self.phi = float(column_products(Y, self.U).sum() + self.t.sum() + sigma.sum()) / 2

    def solve(self, A: Array) -> Array:
        return self.a * A + self.W @ (self.omega * (self.W.T @ A))

    def primal(self, problem: Problem, U: Array) -> PrimalPoint:
        B = np.zeros((problem.d, problem.m))
        B[self.rows] = self.t[:, None] / problem.lam * (self.X.T @ U)
        return PrimalPoint.of(problem, B)

    def hessian(self, X: Array, G: Array) -> Array:
        """The Hessian in (t, σ). Its block for t is Σ_k diag(G_k) Xᵀ(K + σ_k)⁻¹X diag(G_k)."""
        (w, m), T = G.shape, self.W.T @ X
        H = np.zeros((w + m, w + m))
        if self.is_tall:
            H[:w, :w] = (X.T @ X) * ((G * self.a) @ G.T)
            H.flat[:: w + m + 1] *= 1 + ROUNDING  # what follows may cancel nearly all of it
        # Responses that have the same σ share the middle factor.
        same = self.sigma.argmin()
        alike = abs(self.omega / self.omega[:, [same]] - 1).max(axis=0, initial=0) <= SAME_INVERSE
        H[:w, :w] += (T.T @ (self.omega[:, [same]] * T)) * (G[:, alike] @ G[:, alike].T)
        others, step = np.flatnonzero(~alike), max(BATCH // max(T.size, 1), 1)
        for some in (others[k : k + step] for k in range(0, len(others), step)):
            Z = np.sqrt(abs(self.omega.T[some, :, None])) * T * G.T[some, None]
            Z = Z.reshape(len(some) * len(T), w)
            H[:w, :w] += -(Z.T @ Z) if self.is_tall else Z.T @ Z
        V = self.solve(self.U)
        H[:w, w:] = G * (X.T @ V)
        H[w:, :w], H[w:, w:] = H[:w, w:].T, np.diag(column_products(self.U, V))
        return H


def _step(
    at: _Ridge, rows: Indices, X: Array, min_sigma: Array | None, damping: float
) -> tuple[_Ridge, bool]:
    """Take one Newton step in x = (t, σ). Return the new point, and whether the step was full.

    If φ cannot be lowered, the point is `at` itself. Without `min_sigma`, σ stays as it is.
    """
    G, w = X.T @ at.U, len(rows)
    x = np.concatenate([np.zeros(w), at.sigma])
    x[np.searchsorted(rows, at.rows)] = at.t
    low = np.concatenate([np.zeros(w), at.sigma if min_sigma is None else min_sigma])
    if min_sigma is not None and at.is_tall:
        low[w:] = np.maximum(min_sigma, MIN_SIGMA_RATIO * at.sigma)
    size = np.concatenate([row_norms(G, 2), column_norms(at.U)])
    gradient = (1 - size**2) / 2
    free = np.flatnonzero(((x > low) | (gradient < 0)) & (size > 0))
    free = free[free < w] if min_sigma is None else free
    if not len(free):
        return at, False
    H = at.hessian(X, G)[free][:, free]
    H.flat[:: len(H) + 1] *= 1 + MIN_DAMPING + damping * min(abs(gradient[free]).max(), 1)
    W = inverse(cholesky(H))
    H_inverse = W.T @ W

    # Along one variable 1/size is linear, so the first of these gradients would make it 1 in one
    # step.
    for model_gradient in np.where(size > 1, size**2 * (1 - size), gradient), gradient:
        move = np.zeros(len(x))
        move[free] = _solve_bounded_qp(H_inverse, model_gradient[free], (low - x)[free])
        for trial in range(MAX_BACKTRACKS if gradient @ move < 0 else 0):
            y = np.maximum(x + BACKTRACKING**trial * move, low)
            candidate = _Ridge(rows, X, at.Y, y[:w], y[w:])
            if candidate.phi <= at.phi * (1 + ROUNDING) + 1e-4 * gradient @ (y - x):
                return candidate, trial == 0
    return at, False


def _solve_bounded_qp(H_inverse: Array, gradient: Array, low: Array) -> Array:
    """Minimise the quadratic model above its bounds, by block principal pivoting.

    A bound is wrongly inactive if it is broken, and wrongly active if its multiplier is negative.
    Exchanging all such bounds at once may cycle. Exchanging only the last, which is Murty's rule,
    cannot (Júdice and Pires, 1994).
    """
    unbounded = -H_inverse @ gradient
    is_active = unbounded < low
    for pivot in range(MAX_PIVOTS):
        at = np.flatnonzero(is_active)
        multipliers = np.linalg.solve(H_inverse[np.ix_(at, at)], (low - unbounded)[at])
        move = unbounded + multipliers @ H_inverse[at]
        move[at] = low[at]
        is_wrong = move < low
        is_wrong[at] = multipliers < 0
        if not len(wrong := np.flatnonzero(is_wrong)):
            break
        is_active[wrong if pivot < BLOCK_PIVOTS else wrong[-1]] ^= True
    return np.maximum(move, low)
