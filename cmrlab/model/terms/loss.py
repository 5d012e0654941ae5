"""What solvers ask of a term that serves as the loss: its gradients, and its smoothing.

All of it follows from the proximal map. A built-in loss replaces these with closed forms.
"""

import math
from abc import abstractmethod

import numpy as np

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.terms.term import Norm, Term

TINY_MU = 1e-8  # relative to A; this balances the bias of smoothing against rounding
SMALL_ENTRIES = 10.0 ** -np.arange(3, 31, 3)  # shares of the largest entry that get their own μ
AGREEMENT = 1e-4  # the gradients for two values of μ must agree this well to be trusted


class Loss(Term):
    """A term f of the residual. `problem.f` is always one of these."""

    takes_mask = False  # whether f ignores signs or is a sum over entries, as `observed` needs
    curvature = math.inf  # the Lipschitz constant of its gradient, if f is differentiable

    def smoothing_constant(self, observed: Mask) -> float | None:
        """K, the largest ‖U‖²_F in the domain of f*, for U that is zero where not observed."""
        return None

    def smoothed(self, A: Array, mu: float) -> float:
        """The Moreau envelope f_μ(A): the least f(Z) + ‖Z − A‖²_F/(2μ). It is within Kμ/2 of f."""
        U = self.smoothed_gradient(A, mu)
        return float(np.vdot(U, A - mu / 2 * U)) - self.conjugate(U)

    def smoothed_gradient(self, A: Array, mu: float) -> Array:
        """The gradient of f_μ, which is the U that maximises ⟨U, A⟩ − f*(U) − (μ/2)‖U‖²_F."""
        if isinstance(self, Norm):
            return self.into_dual_domain(A / mu)
        return (A - self.prox(A, mu)) / mu

    def into_dual_domain(self, U: Array) -> Array:
        """A nearby point at which f* is finite. For a norm, the projection on the dual ball."""
        if isinstance(self, Norm):
            return U - self.prox(U, 1.0)  # by Moreau's identity
        return U / max(self.gauge(U), 1)

    def subgradient(self, A: Array) -> Array:
        """A subgradient of f at A, as the gradient of f_μ for a tiny μ.

        Entries far below the largest need a smaller μ still, which would drown the others in
        rounding. So they are computed again, and kept where two such μ agree.
        """
        if not 0 < (value := self.value(A)) < math.inf:
            return np.zeros(A.shape)
        mu, size = TINY_MU * float(np.vdot(A, A)) / value, np.abs(A).max()
        U = self.smoothed_gradient(A, mu)
        for share in SMALL_ENTRIES:
            if not (small := (A != 0) & (np.abs(A) < share * size)).any():
                break
            again, check = (self.smoothed_gradient(A, share * mu / x) for x in (1, 3))
            U = np.where(small & (abs(again - check) < AGREEMENT * abs(again)), again, U)
        return U


class ColumnSeparable(Loss):
    """A loss that is a sum over the responses. Its prox also takes one t for each of them."""

    takes_mask = True

    @abstractmethod
    def column_values(self, A: Array) -> Array:
        """Each column's part of f(A)."""

    def column_conjugates(self, W: Array) -> Array:
        """Each column's part of f*(W)."""
        return np.zeros(W.shape[1])

    def value(self, A: Array) -> float:
        return float(self.column_values(A).sum())

    def conjugate(self, W: Array) -> float:
        return float(self.column_conjugates(W).sum())


class Isotropic(ColumnSeparable):
    """A loss that depends only on the 2-norm of each column, and so is invariant to rotations.

    Least squares is then the best fit of any free columns, and the samples may be rotated.
    """
