"""The linear system of one interior-point step."""

from typing import Any, NamedTuple

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.linear_algebra import product
from cmrlab.solvers.fast.cholesky import cholesky, inverse, lower_times, solve, triangular_root
from cmrlab.solvers.fast.fast_solver import MAX_STEP_COST
from cmrlab.solvers.goal import Goal

# Woodbury's identity subtracts large numbers, unless D is raised by this share of v². Conjugate
# gradients undo the damage. They need more steps for a larger share, and for a smaller one too.
REGULARISATION = 1e-11
MAX_CG_STEPS = 25
SINGLE_PRECISION_LIMIT = 1e6  # while v²/D is below this, single precision suits the preconditioner
SMALL_SYSTEM = 500  # up to this many unknowns, one factorisation of the whole is quick, and stabler
BATCH = 2_000_000  # entries that are formed between two checks of the deadline


class TooExpensive(Exception):
    """The system cannot be factorised in time."""


class Linearised(NamedTuple):
    """The map from each row dg to (diag D + vvᵀ) dg."""

    D: Array
    v: Array

    def __call__(self, G: Array) -> Array:
        return self.D * G + self.v * np.add.reduce(self.v * G, axis=1, keepdims=True)


class NormalEquations:
    """The equation X·rows(XᵀU) + losses(Uᵀ)ᵀ = A, in the unknown U.

    Its matrix has a block M_k for each response, plus ZZᵀ, where Z has a column for each row's v.
    """

    def __init__(
        self, X: Array, rows: Linearised, losses: Linearised, goal: Goal, by_qr: bool
    ) -> None:
        """`by_qr` asks for QR in a small system, which near-duplicate columns need."""
        self.X, self.rows, self.losses = X, rows, losses
        (n, w), m, is_coupled = X.shape, len(losses.D), bool(rows.v.any())
        self._directions: Array = np.zeros((0, n * m))
        self._images = self._directions
        self.inverse_factor: Array | None = None
        self.capacitance_factor: Array | None = None  # for Woodbury's identity
        if is_coupled and n * m <= max(w, SMALL_SYSTEM) and (n * m) ** 2 * w <= MAX_STEP_COST:
            self._factorise_at_once(by_qr and n * m <= SMALL_SYSTEM)
        elif is_coupled and w**3 / 2 > MAX_STEP_COST:
            raise TooExpensive
        else:
            self._factorise_by_blocks(is_coupled, goal, by_qr and n <= SMALL_SYSTEM)

    def _factorise_at_once(self, by_qr: bool) -> None:
        (n, w), m, D = self.X.shape, len(self.losses.D), self.rows.D
        Z = (self.X * self.rows.v.T[:, None]).reshape(n * m, w)
        if by_qr:
            triangles = triangular_root(self._roots(slice(None), D))
            root = _plus_blocks(np.zeros((n * m, n * m)), triangles)
            self.inverse_factor = inverse(triangular_root(np.c_[Z, root]))
        else:
            matrix = _plus_blocks(Z @ Z.T, self._blocks(slice(None), D))
            self.inverse_factor = inverse(cholesky(matrix))

    def _factorise_by_blocks(self, is_coupled: bool, goal: Goal, by_qr: bool) -> None:
        """Factorise each M_k⁻¹ = W_kᵀW_k, and Woodbury's capacitance matrix I + Σ Z_kᵀM_k⁻¹Z_k."""
        X, v = self.X, self.rows.v
        (n, w), m = X.shape, v.shape[1]
        self.W, step = np.empty((m, n, n)), max(BATCH // (n * max(n, w)), 1)
        D, capacitance = self.rows.D + REGULARISATION * v**2, np.eye(w if is_coupled else 0)
        is_mild = (v**2 / D).sum(axis=1).max() < SINGLE_PRECISION_LIMIT
        precision: Any = np.float32 if is_mild else np.float64
        for some in (slice(k, k + step) for k in range(0, m, step)):
            if goal.is_overdue:
                raise TooExpensive
            if by_qr:
                self.W[some] = inverse(triangular_root(self._roots(some, D)))
            else:
                self.W[some] = inverse(cholesky(self._blocks(some, D)))
            if is_coupled:
                Z = lower_times(self.W[some].astype(precision), X.astype(precision))
                Z *= v.T[some, None].astype(precision)
                capacitance += Z.reshape(-1, w).T @ Z.reshape(-1, w)
        if is_coupled:
            self.capacitance_factor = cholesky(capacitance)

    def solve(self, A: Array, accuracy: float) -> Array:
        """Solve by preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

        The preconditioner is the factorisation. Its few poor directions are the same for every A,
        so the search directions of earlier calls are kept.
        """
        best = U = self._precondition(A)
        R = A - self._times(U)
        least = np.linalg.norm(R)
        for refinement in range(MAX_CG_STEPS):
            if not least > accuracy:
                break
            if refinement or not len(self._directions):
                self._add_direction(self._precondition(R))
            along = self._directions @ R.ravel()
            U = U + (along @ self._directions).reshape(A.shape)
            R = R - (along @ self._images).reshape(A.shape)
            if (size := np.linalg.norm(R)) < least:
                best, least = U, size
        return best

    def _add_direction(self, P: Array) -> None:
        """Keep P, made conjugate to the others and of length 1 in the matrix's own norm."""
        P = P - (self._images @ P.ravel() @ self._directions).reshape(P.shape)
        image = self._times(P)
        if (square := np.vdot(P, image)) > 0:
            self._directions = np.vstack([self._directions, P.ravel() / square**0.5])
            self._images = np.vstack([self._images, image.ravel() / square**0.5])

    def _times(self, U: Array) -> Array:
        return product(self.X, self.rows(product(self.X.T, U))) + self.losses(U.T).T

    def _blocks(self, some: slice, D: Array) -> Array:
        scaled, v = self.X * np.sqrt(D.T[some, None], order="C"), self.losses.v[some]
        M = scaled @ scaled.swapaxes(1, 2) + v[:, :, None] * v[:, None]
        np.einsum("kii->ki", M)[:] += self.losses.D[some]
        return M

    def _roots(self, some: slice, D: Array) -> Array:
        """For each of these blocks an S with SSᵀ = M_k."""
        diagonal = np.sqrt(self.losses.D[some, None]) * np.eye(len(self.X))
        parts = self.X * np.sqrt(D.T[some, None]), self.losses.v[some, :, None], diagonal
        return np.concatenate(parts, axis=2)

    def _precondition(self, A: Array) -> Array:
        if self.inverse_factor is not None:
            return (self.inverse_factor @ A.T.ravel() @ self.inverse_factor).reshape(-1, len(A)).T
        U = self._by_blocks(A)
        if self.capacitance_factor is None:
            return U
        y = solve(self.capacitance_factor, np.einsum("jk,jk->j", self.rows.v, self.X.T @ U))
        return U - self._by_blocks(self.X @ (self.rows.v * y[:, None]))

    def _by_blocks(self, A: Array) -> Array:
        return ((self.W @ A.T[:, :, None]).swapaxes(1, 2) @ self.W)[:, 0].T


def _plus_blocks(A: Array, blocks: Array) -> Array:
    """Add the blocks along the diagonal of A, in place."""
    m, n, _ = blocks.shape
    np.einsum("kikj->kij", A.reshape(m, n, m, n))[:] += blocks
    return A
