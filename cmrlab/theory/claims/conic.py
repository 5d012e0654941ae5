"""Optimal values from their definitions, by a conic solver, to hold the closed forms against."""

import cvxpy as cp

import cmrlab_reference
from cmrlab.model.inputs import Array

ACCURACY = 1e-6  # the error of a value, relative to 1 + value


def smoothed_norm(R: Array, mu: float) -> float:
    """The maximum of ⟨U, R⟩ − (μ/2)‖U‖²_F over ‖U_k‖₂ ≤ 1."""
    U = cp.Variable(R.shape)
    gain = cp.sum(cp.multiply(U, R)) - mu / 2 * cp.sum_squares(U)
    return _value(cp.Problem(cp.Maximize(gain), [cp.norm(U, 2, axis=0) <= 1]))


def proximal_value(V: Array, t: float) -> float:
    """The minimum of t·Σ_j ‖A_j·‖₂ + ½‖A − V‖²_F over A."""
    A = cp.Variable(V.shape)
    cost = t * cp.sum(cp.norm(A, 2, axis=1)) + cp.sum_squares(A - V) / 2
    return _value(cp.Problem(cp.Minimize(cost)))


def _value(problem: cp.Problem) -> float:
    """The optimal value by SCS, which unlike an interior-point method copes with zero columns."""
    return cmrlab_reference.optimal_value(problem, ACCURACY / 1000, first="SCS")
