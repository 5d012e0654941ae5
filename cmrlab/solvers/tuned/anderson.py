"""Anderson acceleration of a fixed-point iteration x ← T(x) (Anderson, 1965)."""

import math

import numpy as np

from cmrlab.model.inputs import Array


class Anderson:
    """Combine the last few T(x) with the weights that make the residuals T(x) − x cancel best.

    Extrapolation can fail, so as a safeguard, a point whose residual has grown is replaced by the
    last unaccelerated step.
    """

    def __init__(self, size: int, memory: int) -> None:
        self.images = np.empty((memory, size))
        self.residuals = np.empty((memory, size))
        self.gram = np.empty((memory, memory))
        self.stored = 0
        self.relative_residual = math.inf  # ‖T(x) − x‖/‖T(x)‖ at the last x

    def restart(self) -> None:
        self.stored = 0

    def next_point(self, x: Array, image: Array) -> Array:
        """Where to evaluate T next, given that T(x) = image."""
        memory, residual = len(self.gram), image - x
        size, previous = residual @ residual, (self.stored - 1) % memory
        image_norm = np.sqrt(image @ image)
        self.relative_residual = float(np.sqrt(size) / image_norm) if image_norm else 0.0
        if self.stored > 1 and not size <= self.gram[previous, previous]:
            self.restart()
            return self.images[previous].copy()

        new, self.stored = self.stored % memory, self.stored + 1
        k = min(self.stored, memory)
        self.images[new], self.residuals[new] = image, residual
        self.gram[new, :k] = self.gram[:k, new] = products = self.residuals[:k] @ residual
        if k == 1 or size == 0:
            return image
        # Least squares in the differences from the new residual. The ridge favours T(x) itself.
        slope = size - products
        curvature = self.gram[:k, :k] - products + slope[:, None]
        curvature.flat[:: k + 1] += 1e-10 * (size + curvature.diagonal())
        try:
            weights = np.linalg.solve(curvature, slope)
        except np.linalg.LinAlgError:  # the residuals are so small that the ridge underflows
            self.restart()
            return image
        weights[new] -= weights.sum()
        jump = weights @ self.images[:k]
        # Far from the answer the residual may level off, so it would not show a wild jump.
        length = np.sqrt(jump @ jump)
        return image + (jump if length <= image_norm else jump * (image_norm / length))
