"""The two bounds on the optimum, in exact arithmetic. rounding.py says what doubles add to them.

    primal:  minimise over B   F(B) = f(Y − XB) + lam·g(B)
    dual:    maximise over U   D(U) = ⟨Y, U⟩ − f*(U) − lam·g*(XᵀU/lam)

The Fenchel–Young inequality gives f(R) ≥ ⟨U, R⟩ − f*(U) and g(B) ≥ ⟨W, B⟩ − g*(W). Add them at
R = Y − XB and W = XᵀU/lam, and B cancels: F(B) ≥ D(U) for every B and U. This is weak duality, and
F(B) − D(U) is the duality gap. It is zero at an optimal pair (Rockafellar, 1970, section 31).

For CMR, f* and g* are 0 on the unit balls of the dual norms and infinite outside. So D(U) = ⟨Y, U⟩
if each ‖U_k‖₂ ≤ 1 and each ‖(XᵀU)_j·‖_q ≤ lam, and any U can be scaled down until that holds.
"""

from collections.abc import Callable

from cmrlab.model.inputs import Array
from cmrlab.model.norms import inner_product
from cmrlab.model.problem import Problem


def primal_value(problem: Problem, B: Array, R: Array) -> float:
    """F(B), given the residual R = Y − XB."""
    return problem.f.value(R) + problem.lam * problem.g.value(B)


def dual_scale(problem: Problem, U: Array, G: Array) -> float:
    """The least s ≥ 1 for which U/s is dual feasible, given the correlations G = XᵀU."""
    return max(problem.g.gauge(G) / problem.lam, problem.f.gauge(U), 1.0)


def dual_value(
    problem: Problem, U: Array, G: Array, inner: Callable[[Array, Array], float] = inner_product
) -> float:
    """D(U) for a feasible U, given G = XᵀU. `inner` computes inner products."""
    f, g, lam = problem.f, problem.g, problem.lam
    Y = problem.start.residual  # Y less its fit by any free columns, to which U is orthogonal
    return inner(Y, U) - f.conjugate(U) - lam * g.conjugate(G / lam)
