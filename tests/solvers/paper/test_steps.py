"""Each step of the paper's solvers, against CVXPY's solution of that step's own subproblem.

The solvers are seen only through the (B, U) that they yield, and no closed form is used here.
"""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from support import gaussian_problem, iterates, norms_of_rows, smoothed_loss, smoothed_objective

from cmrlab import ADMM, APG, Certificate, Problem, lambda_max, strategies

# A conic solver finds a value to 1e-10 or so, and hence a point to about the root of that.
CLOSE = 2e-4

# Clarabel says "inaccurate" of a run that just misses its tight tolerances. A point that is really
# off cannot match the solver's, so it fails the test.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:cvxpy", "ignore:Solution may be")


@st.composite
def starts(draw):
    """A small problem of unit scale, and any B and U to start from."""
    rng = np.random.default_rng(draw(strategies.seeds()))
    n, d, m = draw(st.sampled_from([(5, 3, 3), (3, 5, 2), (4, 4, 1)]))  # d = m hides a transpose
    X, Y, B, U = (rng.normal(size=shape) for shape in [(n, d), (n, m), (d, m), (n, m)])
    p = draw(st.sampled_from([2, 1, np.inf, 3]))
    problem = Problem(X, Y, draw(st.sampled_from([0.1, 0.4])) * lambda_max(X, Y, p), p)
    return problem, Certificate.of(problem, B, U)


def argmin(shape, cost, constraints=lambda A: []):
    A = cp.Variable(shape)
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
    subproblem = cp.Problem(cp.Minimize(cost(A)), constraints(A))
    try:
        subproblem.solve(cp.CLARABEL, max_step_fraction=0.8, **tight)
    except cp.SolverError:  # so near to rounding, Clarabel gives up on rare draws
        subproblem.solve(cp.CLARABEL, max_step_fraction=0.6, **tight)
    return A.value


def penalty(problem, B):
    if problem.p == 3:  # CVXPY takes an axis only for 1, 2 and ∞
        return problem.lam * sum(cp.pnorm(B[j], 3) for j in range(problem.d))
    return problem.lam * cp.sum(cp.norm(B, problem.p, axis=1))


def proximal_step(problem, V, eta):
    """The B that minimises η·λ‖B‖₁,ₚ + ½‖B − V‖²_F."""
    return argmin(V.shape, lambda B: eta * penalty(problem, B) + cp.sum_squares(B - V) / 2)


def close(A, B):
    return np.allclose(A, B, rtol=0, atol=CLOSE)


def backtrack(eta, safe_eta, trial):
    """Halve η until the model lies above the loss, or η is safe. Yield (η, point) where that ends.

    `trial(η)` is the point and the model's excess there. If that is 0 to within the conic solver's
    error, the search may end or go on, so there can be several ends.
    """
    while True:
        point, excess, error = trial(eta)
        if eta <= safe_eta or excess >= -error:
            yield eta, point
        if eta <= safe_eta or excess > error:
            return
        eta = max(eta / 2, safe_eta)


def exact_step(problem, Y_tilde, rho):
    """(A.8)."""
    return argmin(
        (problem.d, problem.m),
        lambda B: penalty(problem, B) / rho + cp.sum_squares(Y_tilde - problem.X @ B) / 2,
    )


def linearized_steps(problem, B, Y_tilde, rho, eta):
    """(A.12), for a search that begins at η."""
    X = problem.X

    def trial(eta):
        new = proximal_step(problem, B - eta * X.T @ (X @ B - Y_tilde), eta / rho)
        return new, norm(new - B) - np.sqrt(eta) * norm(X @ (new - B)), CLOSE

    return backtrack(eta, 1 / norm(X, 2) ** 2, trial)


def residual_step(R_tilde, rho):
    """(A.9)."""
    return argmin(
        R_tilde.shape,
        lambda R: cp.sum(cp.norm(R, 2, axis=0)) / rho + cp.sum_squares(R_tilde - R) / 2,
    )


@pytest.mark.parametrize("b_step", ["exact", "linearized", "backtracking"])
@given(case=starts(), rho=st.sampled_from([0.3, 3.0]))
def test_each_step_of_admm(b_step, case, rho):
    problem, start = case
    X, Y = problem.X, problem.Y
    B_old, R, U_old = start.B, Y - X @ start.B, start.U
    etas = {1 / (norm(X, axis=0).max() if b_step == "backtracking" else norm(X, 2)) ** 2}
    for B, U in iterates(ADMM(rho=rho, b_step=b_step), problem, start, 3):
        Y_tilde = U_old / rho + Y - R
        if b_step == "exact":  # B need not be unique, but XB and the penalty are
            best = exact_step(problem, Y_tilde, rho)
            assert close(X @ B, X @ best), "(A.8)"
            assert close(problem.penalty(B) / rho, problem.penalty(best) / rho), "(A.8)"
        else:
            ends = [
                end for eta in etas for end in linearized_steps(problem, B_old, Y_tilde, rho, eta)
            ]
            etas = {eta for eta, new in ends if close(B, new)}
            assert etas, "(A.12)"
        # ADMM keeps R to itself. It shows in this U, and again in the next B.
        R = Y - X @ B - (U - U_old) / rho  # (A.10)
        assert close(R, residual_step(U_old / rho + Y - X @ B, rho)), "(A.9) and (A.10)"
        B_old, U_old = B, U


def smoothed(R, mu):
    """The maximiser U of ⟨U, R⟩ − (μ/2)‖U‖²_F over ‖U_k‖₂ ≤ 1."""
    return argmin(
        R.shape,
        lambda U: mu / 2 * cp.sum_squares(U) - cp.sum(cp.multiply(U, R)),
        lambda U: [cp.norm(U, 2, axis=0) <= 1],
    )


def gradient_steps(problem, V, U, mu, eta):
    """The proximal gradient step from V, for a search that begins at η."""
    G = -problem.X.T @ U

    def trial(eta):
        H = proximal_step(problem, V - eta * G, eta)
        model = smoothed_loss(problem, V, mu) + np.vdot(G + (H - V) / (2 * eta), H - V)
        return H, model - smoothed_loss(problem, H, mu), CLOSE

    return backtrack(eta, mu / norm(problem.X, 2) ** 2, trial)


def feasible(problem, U):
    return U / max(1, norms_of_rows(problem.X.T @ U, problem.q).max() / problem.lam)


def follow_apg(problem, start, mu, step, steps):
    """Check each step, and return those at which B stayed where it was."""
    X, Y = problem.X, problem.Y
    longest = max(mu, norm(Y, axis=0).max()) / norm(X, axis=0).max() ** 2
    etas = {longest if step == "backtracking" else mu / norm(X, 2) ** 2}
    B_old, A, stayed = start.B, start.B, []

    def F_mu(B):
        return smoothed_objective(problem, B, mu)

    for t, (B, U) in enumerate(iterates(APG(mu=mu, step=step), problem, start, steps), 1):
        theta = 2 / (t + 1)
        V = (1 - theta) * B_old + theta * A
        best = smoothed(Y - X @ V, mu)
        assert close(feasible(problem, U), feasible(problem, best)), "the gradient"
        ends = [end for eta in etas for end in gradient_steps(problem, V, best, mu, eta)]
        if np.array_equal(B, B_old):
            ends = [(eta, H) for eta, H in ends if F_mu(H) >= F_mu(B) - CLOSE]
            stayed.append(t)
        else:
            ends = [(eta, B) for eta, H in ends if close(B, H)]
        assert ends, "the proximal step"
        assert F_mu(B) <= F_mu(B_old) + 1e-12, "the monotone step"
        etas, H = {eta for eta, _ in ends}, ends[0][1]
        A, B_old = B_old + (H - B_old) / theta, B
    return stayed


@pytest.mark.parametrize("step", ["fixed", "backtracking"])
@given(case=starts(), mu=st.sampled_from([0.3, 3.0]))  # residuals lie on both sides of these
def test_each_step_of_apg(step, case, mu):
    follow_apg(*case, mu, step, steps=3)  # the third is the first with momentum


def test_apg_goes_on_rightly_after_a_step_that_it_refused():
    problem = gaussian_problem(n=6, d=3, m=2)
    stayed = follow_apg(problem, Certificate.at_start(problem), mu=0.3, step="fixed", steps=30)
    assert 0 < len(stayed) < 30 - stayed[0]
