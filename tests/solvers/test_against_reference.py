"""Each hand-written solver against each of Clarabel, SCS and ECOS.

Who must converge where is decided by the data alone. No draw is discarded, an open bracket fails,
and so does a draw on which B = 0 would have passed.
"""

import math

import numpy as np
import pytest
from conic import CLOSED, MUST_CLOSE, WITHOUT_ECOS, assert_truthful, brackets, closed_bracket
from families import Family
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.linalg import norm
from support import base_problem, examples, iterates, may_not_converge, smoothed_objective

import cmrlab
import cmrlab_reference
from cmrlab import ADMM, APG
from cmrlab.theory.claims import instances

# X is tall, wide or short of rank, in any units, and residuals may vanish unless `noisy`.
HARD = Family(condition=1e4, least_lam=0.001, spread=1e4, noise=(0, 0.5, 0.1, 1e-3))
MODERATE = Family(condition=1e4, least_lam=0.03, spread=10, noise=(0, 0.5, 0.1))
MILD = Family(condition=1e4, least_lam=0.1, spread=3, noise=(0, 0.5, 0.1))
NOISY = Family(condition=1e4, least_lam=0.03, spread=3, noise=(0.5, 0.1), noisy=True)
# The subgradient method pays 1/tol² steps at a kink of the loss, and the condition squared.
GENTLE = Family(condition=10, least_lam=0.1, spread=3, noise=(0.5,), noisy=True)

# As many as APG has by default. Half the draws need under 200, but one in a hundred needs 10,000.
ADMM_STEPS = 1_000_000


def tuned(name):
    return lambda problem: name


def admm(b_step):
    return lambda problem: ADMM.for_problem(problem, b_step)


def apg_with_mu(step):
    """No residual is shorter than that of least squares, so a mu of that length has no bias."""

    def solver(problem):
        B = np.linalg.lstsq(problem.X, problem.Y, rcond=1e-10)[0]
        return APG(mu=norm(problem.residual(B), axis=0).min(), step=step)

    return solver


def epsilon_for(problem, share):
    """This share of the objective at B = 0, and never so much that B = 0 would pass."""
    at_zero = problem.loss(problem.Y)
    return min(share * at_zero, (at_zero - closed_bracket(problem).objective) / 2)


def apg_with_epsilon(step, share):
    return lambda problem: APG(epsilon=epsilon_for(problem, share), step=step)


# fmt: off
TABLE = {
    # name                       solver                                   tol   family    examples
    "auto":                     (tuned("auto"),                           1e-8, HARD,     1),
    "admm":                     (tuned("admm"),                           1e-6, HARD,     1),
    "apg":                      (tuned("apg"),                            1e-5, MODERATE, 1/2),
    "admm-exact":               (admm("exact"),                           1e-4, MILD,     1/4),
    "admm-linearized":          (admm("linearized"),                      1e-4, MODERATE, 1/2),
    "admm-backtracking":        (admm("backtracking"),                    1e-4, MODERATE, 1/2),
    "pdhg":                     (tuned("pdhg"),                           1e-4, MODERATE, 1/4),
    "subgradient":              (tuned("subgradient"),                    1e-2, GENTLE,   1/4),
    "apg-fixed":                (apg_with_mu("fixed"),                    1e-4, NOISY,    1/4),
    "apg-backtracking":         (apg_with_mu("backtracking"),             1e-4, NOISY,    1/2),
    "apg-fixed-epsilon":        (apg_with_epsilon("fixed", 0.01),         None, MODERATE, 1/4),
    "apg-backtracking-epsilon": (apg_with_epsilon("backtracking", 0.003), None, MODERATE, 1/2),
}
# fmt: on


@pytest.mark.parametrize("name", TABLE)
def test_each_backend_confirms(name):
    choose_solver, tol, family, share = TABLE[name]

    @examples(share)
    @given(family.problems())
    def confirm(problem):
        solver = choose_solver(problem)
        max_iter = ADMM_STEPS if name.startswith(("admm-", "pdhg", "subgradient")) else None
        s = cmrlab.solve(problem, solver, tol, max_iter)  # without a tol, epsilon decides
        assert s.converged

        def within_promise(F, bracket):
            least_optimum = F * (1 - tol) if tol else F - solver.epsilon
            return least_optimum * (1 - CLOSED) <= bracket.lower_bound

        for bracket in brackets(problem):
            assert_truthful(problem, s, bracket)
            assert within_promise(s.objective, bracket), f"{name} against {bracket.solver}"
            assert not within_promise(problem.loss(problem.Y), bracket), "B = 0 would pass"

    confirm()


@may_not_converge
def test_the_subgradient_method_closes_in_from_both_sides_at_a_kink():
    problem = cmrlab.planted(20, 10, 3, n_vanishing=2).problem
    optimum = closed_bracket(problem).objective
    early, late = (cmrlab.solve(problem, "subgradient", max_iter=t) for t in (200, 3200))
    assert late.objective - optimum < (early.objective - optimum) / 3  # 1/√t makes it a quarter
    assert late.lower_bound > 0.99 * optimum


@pytest.mark.parametrize("backend", cmrlab_reference.BACKENDS)
def test_the_backend_takes_part(backend):
    """Where ECOS is missing the other tests go on without it, and this one says so."""
    if backend == "ECOS" and WITHOUT_ECOS:
        pytest.skip(WITHOUT_ECOS)
    assert MUST_CLOSE[backend](2)
    assert backend in [bracket.solver for bracket in brackets(base_problem())]


@may_not_converge
@pytest.mark.parametrize("step", ["fixed", "backtracking"])
@examples(1 / 4)
@given(problem=MODERATE.problems(), share=st.sampled_from([0.5, 0.1]))
def test_apg_reaches_the_smoothed_optimum_of_each_backend(step, problem, share):
    mu, tol = share * norm(problem.Y, axis=0).max(), 1e-5
    targets = {b.solver: b.lower_bound for b in brackets(problem, mu)}

    def reached(s):
        return smoothed_objective(problem, s.B, mu) <= (1 + tol) * min(targets.values())

    seen = []
    cmrlab.solve(
        problem,
        APG(mu=mu, step=step),
        tol=1e-300,
        max_iter=20_000,
        callback=lambda s: seen.append(s) or reached(s),
    )
    assert not reached(seen[0]), "B = 0 would pass"
    F_mu = smoothed_objective(problem, seen[-1].B, mu)
    for backend, optimum in targets.items():
        assert F_mu == pytest.approx(optimum, rel=tol, abs=0), f"{step} APG against {backend}"


@examples(1 / 4)
@given(MODERATE.problems().map(lambda problem: (problem, epsilon_for(problem, 0.02))))
@example((instances.slow_for_apg(), 1.0))  # here the count as printed is too small
def test_apg_is_within_epsilon_after_the_corrected_theorems_count(case):
    problem, epsilon = case
    D = norm(closed_bracket(problem, mu=epsilon / (2 * problem.m)).B)
    steps = (
        math.ceil(4 / math.sqrt(3) * math.sqrt(problem.m) * norm(problem.X, 2) * D / epsilon) - 1
    )
    B, _ = iterates(APG(epsilon=epsilon), problem, cmrlab.Certificate.at_start(problem), steps)[-1]
    F = problem.objective(B)
    for bracket in brackets(problem):
        assert F - bracket.lower_bound <= epsilon, f"APG against {bracket.solver}"
        assert problem.loss(problem.Y) - bracket.objective > epsilon, "B = 0 would pass"
