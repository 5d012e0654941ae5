"""No claim is false, whatever the magnitudes and whatever happens to X."""

import pickle
from fractions import Fraction
from tempfile import TemporaryDirectory
from unittest import mock

import exact
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import BASE_X, BASE_Y, assert_converged_when_due, base_problem, may_not_converge

import cmrlab
import cmrlab_reference
from cmrlab import Certificate, CrossedBounds, Problem, certify, solve


@may_not_converge
@given(
    exact.ill_scaled_problems(),
    st.sampled_from(["auto", "admm", "apg", "admm-linearized", "apg-backtracking"]),
    st.booleans(),
)
def test_solve_is_true_in_exact_arithmetic(problem, solver, as_sparse):
    if as_sparse:
        problem = Problem(sparse.csc_array(problem.X), problem.Y, problem.lam, problem.p)
    s = solve(problem, solver, max_iter=2 if solver == "auto" else 100, max_time=0.1)
    exact.assert_exactly_true(problem, s)
    assert_converged_when_due(problem, s, 1e-8)


@given(exact.ill_scaled_problems(), st.sampled_from([0, 1e-15, 1e-9, 1e-3, 1e200]), st.booleans())
def test_certify_and_recheck_are_true_in_exact_arithmetic(problem, error, rigorous):
    # Least squares cancels as far as doubles allow, and is nearly optimal at a tiny lam.
    units = np.maximum(abs(problem.X).max(axis=0), 1e-60)
    B = np.linalg.lstsq(problem.X / units, problem.Y, rcond=1e-18)[0] / units[:, None]
    c = certify(problem, B * (1 + min(error, 1)) + (error > 1) * error, None, 1e-6, rigorous, 0.02)
    with TemporaryDirectory() as folder:
        c.save(f"{folder}/proof.npz")
        again = cmrlab.recheck(f"{folder}/proof.npz")
    assert again.verdict == c.verdict
    for claim in c, again:
        exact.assert_exactly_true(problem, claim)
        assert claim.tol <= 1e-6  # it is less where 1e-6 would hide a response
        assert (claim.verdict == "optimal") == (claim.gap <= claim.tol)
        if claim.verdict == "suboptimal":
            better, F = (exact.objective(problem, B) for B in (claim.better, claim.B))
            assert better < (1 - Fraction(claim.tol)) * F


@may_not_converge
def test_rounding_in_the_correlations_counts():
    problem = Problem([[1, 1], [1e-17, 0], [-1, -1]], [1, 1, 1], 1e-19)
    s = solve(problem, max_iter=3)
    assert not s.converged
    assert s.lower_bound <= exact.objective(problem, [[1e17], [-1e17]]) < 1.435
    assert certify(problem, [0, 0], max_time=0.05).verdict != "optimal"


def test_the_rounding_margin_of_a_long_sum_does_not_keep_the_gap_open():
    """In doubles, the most that rounding could do to XᵀU is 5e-8 of lam."""
    X = np.repeat([[3e4, 1], [3e4, 0]], 500, axis=0)
    problem = Problem(X, np.repeat([1, -1.0], 500) + np.tile([0.3, -0.3], 500), 2)
    exact.assert_exactly_true(problem, solve(problem, tol=1e-8))


def test_where_large_means_keep_the_gap_open_the_warning_says_so():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(50, 5)) + 1.7e9, rng.normal(size=(50, 2))
    Y -= Y.mean(axis=0)
    problem = Problem(X, Y, 0.5 * cmrlab.lambda_max(X, Y))
    with pytest.warns(cmrlab.ConvergenceWarning, match="column . of X is .* times lam.* centre"):
        exact.assert_exactly_true(problem, solve(problem, max_iter=2, max_time=0.3))


def test_a_tol_past_double_precision_is_named():
    with pytest.warns(cmrlab.ConvergenceWarning, match="double precision cannot prove"):
        solve(base_problem(), start=[7, 0], tol=1e-17, max_iter=0)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    ("X", "Y", "lam", "message"),
    [
        (np.diag([1, 1e-170]), [0, 1], 1e-171, "column 1 of X is 1e-170"),
        (np.diag([1, 1e51]), [0, 1], 1, r"column 1 of X is 1e\+51"),
        (np.eye(2), [[1, 1e-170], [0, 0]], 1, "column 1 of Y is 1e-170"),
        (np.eye(2), [0, 1], 1e-171, "lam must be at least 1e-100"),
    ],
)
def test_what_would_underflow_or_overflow_is_refused_by_column(X, Y, lam, message, form):
    with pytest.raises(ValueError, match=message):
        Problem(form(X), Y, lam)
    with pytest.raises(ValueError, match=message):
        Problem(form(X), Y, 1).with_lam(lam)


def test_a_tiny_column_that_cannot_enter_does_no_harm():
    assert solve(Problem(BASE_X * [1, 1e-170], BASE_Y, 0.6)).objective == pytest.approx(9.2)
    assert cmrlab.lambda_max(np.diag([1, 1e-170]), [0, 1]) == 1e-170


def test_norms_of_b_neither_overflow_nor_underflow():
    assert Problem([[0, 1]], [[0, 0]], 1e-100).objective([[3e170, 4e170], [0, 0]]) == pytest.approx(
        5e70
    )
    assert certify(Problem([1], [0], 0.1), [1e-320]).verdict != "optimal"


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r+")


@pytest.mark.parametrize(
    "form",
    [
        lambda X, folder: X,
        lambda X, folder: np.asfortranarray(X),
        lambda X, folder: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X, folder: sparse.csc_array(X),
        mapped,
    ],
    ids=["by rows", "by columns", "strided", "sparse", "mapped"],
)
@pytest.mark.parametrize("factor", [10, -1, 1 + 2e-16])
def test_no_claim_is_made_once_x_has_changed(form, factor, tmp_path):
    X = form(np.eye(2), tmp_path)
    problem, path = Problem(X, [3, 4], 1.0), cmrlab.iter_path(X, [3, 4], [1.0, 0.9])
    judgement, _, _ = certify(problem, [0, 0]), solve(problem), next(path)
    X *= factor
    for claim in [
        lambda: solve(problem),
        lambda: solve(problem.with_lam(2)),
        lambda: next(path),
        lambda: certify(problem, [0, 0]),
        lambda: Certificate.of(problem, np.zeros((2, 1))),
        lambda: cmrlab.compare(problem),
        lambda: cmrlab.race("admm", problem),
        lambda: judgement.save(tmp_path / "proof.npz"),
    ]:
        with pytest.raises(ValueError, match="X has been changed"):
            claim()
    if factor == 10:
        assert solve(Problem(X, [3, 4], 1.0)).objective == pytest.approx(0.7)


def test_a_pickled_problem_has_not_changed_though_its_layout_has():
    X = np.asfortranarray(np.repeat(BASE_X, 2, axis=0))[::2]
    problem = pickle.loads(pickle.dumps(Problem(X, BASE_Y, 0.6)))
    assert solve(problem).objective == pytest.approx(9.2)


def test_a_solver_cannot_write_to_the_products_that_bounds_rest_on():
    problem = base_problem()
    for certificate in Certificate.at_start(problem), Certificate.of(problem, [[1], [0]]):
        with pytest.raises(ValueError, match="read-only"):
            certificate.dual.correlations *= 0.5


def test_no_claim_is_made_if_a_callback_changes_x():
    X = np.eye(2)
    with pytest.raises(ValueError, match="X has been changed"):
        solve(Problem(X, [3, 4], 1.0), callback=lambda s: X.fill(10))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("entry", [True, np.int8(100), np.float32(0.1)], ids=repr)
def test_repeated_sparse_entries_mean_what_toarray_says(form, entry):
    X = form((np.full(3, entry), [0, 0, 0], [0, 3]), shape=(1, 1))
    assert Problem(X, [1], 1).X.toarray() == X.toarray()


def test_a_problem_cannot_be_subclassed():
    with pytest.raises(TypeError, match="cannot be subclassed"):

        class LowRank(Problem):
            def penalty(self, B):
                return self.lam * np.linalg.norm(B, "nuc")


@pytest.mark.parametrize(
    "claim",
    [
        lambda problem, path: solve(problem),
        lambda problem, path: Certificate.of(problem, [[7], [0]]),
        lambda problem, path: certify(problem, [7, 0]),
        lambda problem, path: certify(problem, [7, 0], rigorous=True),
        lambda problem, path: cmrlab.recheck(path),
    ],
    ids=["solve", "Certificate", "certify", "rigorous", "recheck"],
)
def test_bounds_that_cross_raise(claim, tmp_path):
    certify(base_problem(), [7, 0]).save(tmp_path / "proof.npz")
    too_small = mock.patch("cmrlab.penalties.Rows.value", lambda g, B: abs(B).sum() / 2)
    with too_small, pytest.raises((CrossedBounds, cmrlab.InvalidCertificate), match="exceeds"):
        claim(base_problem(), tmp_path / "proof.npz")


@given(exact.ill_scaled_problems())
def test_the_reference_is_true_in_exact_arithmetic(problem):
    data = problem.X, problem.Y, problem.lam, problem.p
    exact.assert_exactly_true(problem, cmrlab_reference.solve(*data, "CLARABEL"))


def test_the_references_bounds_may_not_cross_either():
    too_large = mock.patch("cmrlab_reference.bounds.dual_objective", return_value=9.3)
    with too_large, pytest.raises(ValueError, match="exceeds the objective"):
        cmrlab_reference.solve(BASE_X, BASE_Y, 0.6)
