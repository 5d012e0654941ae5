"""The model in units in which the optimum, the residual and B are all near 1.

A backend's tolerances are absolute. With the objective divided by s, a guess at the optimal value,
they become relative. Each term says in which unit its own argument then is.
"""

import cvxpy as cp
import numpy as np

from .bounds import Centred
from .formulations import Primal, fitted
from .inputs import Matrix


class Rescaled:
    """Y = R_unit∘Y′ and B = B_unit∘B′, with an orthonormal basis in place of the free columns."""

    def __init__(self, data: Centred, s: float) -> None:
        model = data.model
        self.data, self.s = data, s
        d, m = data.X.shape[1], data.Y.shape[1]
        self.R_unit = model.loss.unit(s, model.Y.shape)
        self.B_unit = model.penalty.unit(s / model.lam, (d, m)) if d else 1.0
        # The residual may have a unit for each response, and B one for each feature, but no other.
        if np.ndim(self.R_unit) == 2:
            self.R_unit = float(np.max(self.R_unit))
        if np.ndim(self.B_unit) == 1:
            self.B_unit = float(np.max(self.B_unit))
        self._largest = np.max(self.R_unit)
        self.X: Matrix = (data.X * np.ravel(self.B_unit) / self._largest).astype(float)
        self.Y: Matrix = (data.Y / self.R_unit).astype(float)
        if not (all(np.isfinite(A).all() for A in (s, self.X, self.Y)) and np.all(self.B_unit)):
            raise ValueError(f"X, Y and lam = {model.lam} overflow double precision when rescaled.")

    def primal(self) -> Primal:
        """The problem over B′, whose first rows are the penalised ones."""
        model, (d, m) = self.data.model, (self.X.shape[1], self.Y.shape[1])
        B = cp.Variable((len(model.penalised), m), name="B")
        parts = []
        if d:
            per_response = np.full(self.Y.shape, self._largest / self.R_unit)
            parts.append(cp.multiply(per_response, self.X @ B[:d]))
        if self.data.free.count:
            parts.append(self.data.free.span.Q.astype(float) @ B[d:])
        R, fit = fitted(self.Y, sum(parts[1:], parts[0]), model.observed)
        cost, constraints = model.loss.form(R, self.R_unit, self.s)
        if d:
            penalty, more = model.penalty.form(B[:d], self.B_unit, self.s / model.lam)
            cost, constraints = cost + penalty, constraints + more
        return Primal(cp.Problem(cp.Minimize(cost), [fit, *constraints]), B, fit)

    def restored(self, B: Matrix, U: Matrix) -> tuple[Matrix, Matrix]:
        """The model's B and U from those of the rescaled problem."""
        d = self.X.shape[1]
        B_free = self.data.free.span.T @ (B[d:] * self.R_unit)
        return self.data.restored(B[:d] * self.B_unit, B_free), U * (self.s / self.R_unit)
