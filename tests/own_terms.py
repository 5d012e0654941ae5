"""Terms as a user would write them."""

import cvxpy as cp
import numpy as np

import cmrlab


class Absolute(cmrlab.Norm):
    def value(self, A):
        return np.abs(A).sum()

    def prox(self, A, t):
        return A - A.clip(-t, t)

    def expression(self, A):
        return cp.sum(cp.abs(A))


class Quantile(cmrlab.Norm):
    takes_mask = True

    def __init__(self, theta):
        self.theta = theta

    def value(self, A):
        return np.maximum(self.theta * A, (self.theta - 1) * A).sum()

    def prox(self, A, t):
        return A - A.clip((self.theta - 1) * t, self.theta * t)

    def expression(self, A):
        return cp.sum(cp.maximum(self.theta * A, (self.theta - 1) * A))

    def smoothing_constant(self, observed):
        return observed.sum() * max(self.theta, 1 - self.theta) ** 2


class Frobenius(cmrlab.Norm):
    """By Moreau's identity, which leaves rounding where the prox should be zero."""

    def value(self, A):
        return np.linalg.norm(A)

    def prox(self, A, t):
        return A - t * (A / t / max(np.linalg.norm(A / t), 1))

    def expression(self, A):
        return cp.norm(A, "fro")


class Positive(cmrlab.Norm):
    """The lasso's penalty with B ≥ 0."""

    def value(self, A):
        return A.sum() if A.min() >= 0 else np.inf

    def prox(self, A, t):
        return np.maximum(A - t, 0)

    def expression(self, A):
        return cp.sum(A), [A >= 0]


class Ridge(cmrlab.Term):
    def value(self, A):
        return (A**2).sum() / 2

    def prox(self, A, t):
        return A / (1 + t)

    def gauge(self, W):
        return 0

    def conjugate(self, W):
        return (W**2).sum() / 2

    def expression(self, A):
        return cp.sum_squares(A) / 2


class OwnHuber(cmrlab.Term):
    def value(self, A):
        return np.where(abs(A) <= 1, A**2 / 2, abs(A) - 0.5).sum()

    def prox(self, A, t):
        return A - t * (A / (1 + t)).clip(-1, 1)

    def gauge(self, W):
        return abs(W).max()

    def conjugate(self, W):
        return (W**2).sum() / 2

    def expression(self, A):
        return cp.sum(cp.huber(A, 1)) / 2


def spoiled(base, **methods):
    """A term with these methods in the place of its own."""
    return type("Spoiled", (base,), methods)()
