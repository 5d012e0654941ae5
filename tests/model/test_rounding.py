"""The margins that the bounds leave for rounding: enough for the worst case, and little more.

Real rounding seldom comes near its worst case, so here the products are spoiled by that much.
"""

from pathlib import Path
from unittest import mock

import exact
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import gaussian_problem

import cmrlab
from cmrlab import Certificate, Problem, losses, penalties, strategies
from cmrlab.model import accurate_products, rounding
from cmrlab.model.design import DenseDesign
from cmrlab.model.design_input import as_design
from cmrlab.model.free import FreeSpan
from cmrlab.model.projected import Projected

U_ROUND = np.finfo(float).eps / 2
N, D = 40, 6
DATA = gaussian_problem(N, D - 1, 2)
X, Y = np.c_[np.ones(N), DATA.X + 1e3], DATA.Y - DATA.Y.mean(axis=0)  # the means cancel

MODELS = {
    "CMR": {},
    "squared, elastic net": {"loss": losses.Squared(0.1), "penalty": penalties.ElasticNet(1e-2)},
    "squared, uneven": {"loss": losses.Squared([1, 1e3]), "penalty": penalties.Rows(np.inf)},
    "Huber, free": {"loss": losses.Huber(0.01), "free": [0]},
    "groups, free, missing": {
        "penalty": penalties.Groups([0, 0, 0, 1, 1, 2]),
        "free": [0, 1],
        "observed": np.arange(2 * N).reshape(N, 2) % 7 > 0,
    },
}


@pytest.fixture(scope="module", params=MODELS)
def optimum(request):
    model = MODELS[request.param]
    problem = Problem(X, Y, 0.1 * cmrlab.lambda_max(X, Y, **model), **model)
    s = cmrlab.solve(problem, tol=1e-7)
    return problem, s.B, s.U


def least_objective(c):
    return rounding.least_objective(c.primal.problem, c.B, c.primal.value, c.primal.margin)


def spoiled(name, worst):
    """The product, with each entry wrong by `worst` times the sum of its terms' magnitudes."""
    product = getattr(DenseDesign, name)

    def wrong(design, A):
        size = product(DenseDesign(abs(design.matrix)), abs(A))
        return product(design, A) + worst(product(design, A)) * size

    return mock.patch.object(DenseDesign, name, wrong)


def test_the_bounds_survive_the_worst_rounding_in_both_products(optimum):
    problem, B, U = optimum
    R, terms = problem.residual(B), np.count_nonzero(B.any(axis=1))
    shorter_residuals = spoiled("times", lambda XB: np.sign(R) * (terms - 1) * U_ROUND)
    weaker_correlations = spoiled("transpose_times", lambda G: -np.sign(G) * (N - 2) * U_ROUND)
    with shorter_residuals, weaker_correlations:
        certificate = Certificate.of(problem, B, 1.001 * U)
    exact.assert_true_for_any_model(problem, certificate)


def test_extended_precision_removes_most_of_the_margin_and_says_how_much_there_was(optimum):
    problem, B, U = optimum
    usual = Certificate.of(problem, B, 1.0001 * U)
    accurate = usual.in_extended_precision()
    exact.assert_true_for_any_model(problem, accurate)
    assert 0 < usual.margin < 1e-3 * usual.objective
    assert accurate.margin < usual.margin / 10
    assert 0.1 < (usual.absolute_gap - accurate.absolute_gap) / usual.margin < 10


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_on_ordinary_data_the_margin_is_a_tiny_relative_error(model):
    problem = Problem(np.c_[np.ones(N), DATA.X], Y, 0.5, **model)
    s = cmrlab.solve(problem, tol=1e-10)
    c, F = Certificate.of(problem, s.B, s.U), problem.objective(s.B)
    assert F * (1 - 1e-13) < least_objective(c) < F < c.objective < F * (1 + 1e-13)
    assert c.margin < 1e-10 * F
    assert c.gap == (c.objective - c.lower_bound) / c.objective < 2e-10


@pytest.mark.parametrize(
    "loss", [losses.Calibrated(), losses.Squared(), losses.Huber(0.1)], ids=str
)
def test_the_bound_pays_for_all_that_a_projection_has_left(loss):
    problem = Problem(np.c_[1e-3 * np.ones(N), DATA.X], Y, 0.5, loss=loss, free=[0])
    s = cmrlab.solve(problem)
    for leftover in 1e-4, -1e-4:
        with mock.patch.object(FreeSpan, "project", lambda self, U: U):
            certificate = Certificate.of(problem, s.B, s.U + leftover * np.array([1, 2]))
        exact.assert_true_for_any_model(problem, certificate)
        assert 1e-5 < certificate.gap < 0.2


def test_free_columns_are_fitted_and_projected_on_each_responses_own_rows():
    observed = MODELS["groups, free, missing"]["observed"]
    X_0 = X[:, :2] * [5, 1e-3]
    free, seen = FreeSpan(X_0, observed), np.where(observed, Y, 0)
    for k, rows in enumerate(observed.T):
        B = np.linalg.lstsq(X_0[rows], Y[rows, k])[0]
        np.testing.assert_allclose(free.fit(seen)[:, k], B, rtol=1e-8)
        np.testing.assert_allclose(
            free.project(seen)[rows, k], Y[rows, k] - X_0[rows] @ B, atol=1e-9
        )
    moved = np.linalg.norm(free.project(seen) - seen, axis=0).max()
    assert moved <= free.distance(X_0.T @ seen, np.zeros(2))


def test_an_objective_that_overflows_still_has_its_penalty_below_it():
    problem = Problem([[1e40]], [1], 0.5)
    with np.errstate(over="ignore"):
        c = Certificate.of(problem, [[1e300]], [[1]])
    assert (c.objective, c.gap, least_objective(c)) == (np.inf, 1, pytest.approx(5e299))
    assert Certificate.of(Problem([1], [0], 1), [[0]]).gap == 0


def test_the_margin_is_the_worst_case_and_no_more():
    """Where one product cancels, and lam is small enough for it to be all that counts."""
    u, columns = U_ROUND, np.c_[np.ones(N), np.ones(N)]
    swings = np.tile([[1.0, 0], [-1, 0]], (N // 2, 1))
    problem = Problem(columns, swings, 1e-14)
    c = Certificate.of(problem, 1e13 * np.array([[1, 0], [-1, 0]]), swings)
    assert c.primal.margin == pytest.approx(2 * u * 2e13 * N**0.5, rel=1e-3)
    assert c.in_extended_precision().primal.margin < 1e-4 * c.primal.margin

    problem = Problem(columns, swings, 1e-16)
    c = Certificate.of(problem, np.zeros((2, 2)), swings)
    most_ratio = (N * u + U_ROUND) * N**0.5 * 2**0.5 / problem.lam
    assert 1 + c.dual.scaling_margin == pytest.approx(most_ratio, rel=1e-3)
    assert c.lower_bound == pytest.approx(N**0.5 / most_ratio, rel=1e-3)
    assert c.dual.margin == pytest.approx(N**0.5 - c.lower_bound, rel=1e-3)
    accurate = c.in_extended_precision().dual  # what is left is the rounding of U
    assert 1 + accurate.scaling_margin == pytest.approx(most_ratio / (N + 1), rel=1e-3)


def test_the_distance_from_the_projection_is_sharp_for_one_free_column():
    free, U = FreeSpan(np.full((N, 1), 3.0), None), np.c_[np.full(N, 0.1), np.zeros(N)]
    exactly = np.linalg.norm(U - free.project(U))
    assert free.distance(np.full((N, 1), 3.0).T @ U, np.zeros(1)) == pytest.approx(exactly, 0.02)
    assert free.distance(np.full((1, 2), -3 * N**0.5), np.array([3 * N**0.5])) == pytest.approx(
        2, 0.02
    )


def test_a_b_with_few_rows_is_multiplied_by_their_columns_alone():
    problem = gaussian_problem(d=40)
    for count, expected in (4, 4), (5, 40):
        B = np.ones((40, 3)) * (np.arange(40) < count)[:, None]
        with mock.patch.object(
            DenseDesign, "times", autospec=True, side_effect=DenseDesign.times
        ) as spy:
            Certificate.of(problem, B)
        assert spy.call_args.args[0].shape[1] == expected


def test_the_margin_where_the_dual_objective_cancels():
    """U is shrunk a thousandfold, and ⟨Y, U⟩ is 0 but for rounding."""
    swings = np.tile([[1.0, 0, 0], [-1, 0, 0]], (N // 2, 1))
    problem = Problem(np.ones(N), 1e20 * swings, 1e-3 * N**0.5)
    c = Certificate.of(problem, np.zeros((1, 3)), abs(swings))
    assert c.lower_bound == pytest.approx(-(N + 3 + 2) * U_ROUND * 1e20 * N**0.5 / 1000, rel=0.01)


def test_products_that_underflow_prove_nothing():
    problem = Problem.without_limits(np.diag([1, 1e-320]), [0, 1], 1e-322)
    c = Certificate.of(problem, [[0], [0]], [[0], [1e-10]])  # XᵀU rounds to 0, and is 1e-330
    assert 0 <= c.lower_bound < 1e-12
    with np.errstate(under="ignore"):
        tiny = Certificate.of(Problem([1], [0], 0.1), [[1e-320]])
    assert least_objective(tiny) <= 1e-320


def test_the_exact_projection_of_u_is_feasible_too():
    """Centring (1, 1, 1, −1) takes its last entry out of Huber's box."""
    ones, U = np.ones((4, 1)), np.c_[[1.0, 1, 1, -1]]
    problem = Problem(np.c_[ones, U], [1, 2, 3, -9], 100.0, loss=losses.Huber(1), free=[0])
    with mock.patch.object(FreeSpan, "project", lambda self, U: U):
        shrunk = Certificate.of(problem, np.zeros((2, 1)), U).U
    assert abs(shrunk - shrunk.mean()).max() <= 1


def test_what_a_projection_has_left_shrinks_with_u():
    problem = Problem(np.c_[np.ones(N), DATA.X], Y, 1e-3, free=[0])
    with mock.patch.object(FreeSpan, "project", lambda self, U: U):
        first, second = (
            Certificate.of(problem.with_lam(lam), np.zeros((D, 2)), Y + 1e-3).lower_bound
            for lam in (1e-3, 1e-6)
        )
    assert first == pytest.approx(1000 * second)


def test_an_entry_of_xb_sums_one_term_for_each_row_of_b():
    problem = Problem(np.ones((N, 2)), Y, 1e-14)
    c = Certificate.of(problem, 1e13 * np.array([[1, 1], [-1, -1]]))
    assert c.primal.margin == pytest.approx(2 * U_ROUND * 4e13 * N**0.5, rel=1e-3)


def test_a_large_group_declares_the_error_of_its_long_sum():
    g, B = penalties.Groups(np.zeros(100_000), 1.0), np.full((100_000, 1), 0.3)
    problem = Problem(np.zeros((1, 100_000)), [0], 1.0, penalty=g)
    assert abs(g.value(B) / (0.3 * 100_000**0.5) - 1) > 100 * U_ROUND
    for sign in 1, -1:
        c = Certificate.of(problem, sign * B)
        assert least_objective(c) <= 0.3 * 100_000**0.5 <= c.objective


def test_the_largest_group_sets_that_error():
    first, second = (
        rounding.relative_error(
            Problem(np.ones((1, len(labels))), [1], 1, penalty=penalties.Groups(labels))
        )
        for labels in (np.arange(1000) > 0, np.zeros(999))
    )
    assert first == second > 999 * U_ROUND


def test_centring_a_sparse_x_adds_its_terms_to_the_margin():
    usual = as_design(sparse.csc_array(np.ones((N, 2))))[0]
    swings = np.tile([[1.0], [-1]], (N // 2, 1))
    u = np.tile([1.0, 1, -1, -1], N // 4) / N**0.5  # orthogonal to the rest, so nothing else moves
    first, second = (
        Certificate.of(Problem(design, swings, 1e-17), [[1e13], [-1e13]], swings)
        for design in (usual, Projected(usual, u[:, None]))
    )
    assert second.primal.margin / first.primal.margin == pytest.approx((N + 5) / 2, rel=0.01)
    assert second.dual.scaling_margin / first.dual.scaling_margin == pytest.approx(
        (2 * N + 4) / (N + 1), rel=0.01
    )


def test_an_objective_that_is_all_penalty_is_bracketed_too():
    c = Certificate.of(Problem([[1]], [1], 0.1), [[1]])
    assert least_objective(c) < 0.1 < c.objective


def test_the_margin_is_positive_where_the_dual_objective_is_negative():
    swings = np.tile([[1.0], [-1]], (N // 2, 1))
    c = Certificate.of(Problem(np.ones(N), swings, 1e-16), [[0]], -swings)
    assert c.dual.margin == pytest.approx(N**0.5 + c.lower_bound, rel=1e-3)


def test_the_margin_beside_a_free_column_does_not_depend_on_its_units():
    margins = [
        Certificate.of(Problem(np.full(N, unit), Y, 1.0, free=[0]), np.zeros((1, 2)), Y).dual.margin
        for unit in (2.0**-20, 1, 2.0**20)
    ]
    assert margins == pytest.approx([margins[1]] * 3, rel=1e-6, abs=0)


def test_a_certificate_cannot_be_given_another_half():
    c = Certificate.at_start(DATA)
    with pytest.raises(AttributeError):
        c.dual = Certificate.at_start(DATA.with_lam(9)).dual


@given(exact.ill_scaled_problems(), st.data(), st.sampled_from(["dense", "sparse", "centred"]))
def test_accurate_products_are_within_their_error_bounds(problem, data, form):
    (n, d), X, Y = problem.X.shape, problem.X, problem.Y
    B = (
        data.draw(strategies.matrices(d, problem.m))
        / np.maximum(abs(X).max(axis=0), 1e-60)[:, None]
    )
    design, X_exact = (
        as_design(X if form == "dense" else sparse.csc_array(X))[0],
        exact.fractions(X),
    )
    norms, rank = design.column_norms, form == "centred"
    if rank:
        Q = exact.fractions(u := np.full((n, 1), n**-0.5))
        design, X_exact = Projected(design, u), X_exact - Q @ (Q.T @ X_exact)

    def assert_within(found, truth, bounds):
        errors = (exact.fractions(found) - truth).astype(float)
        allowed = bounds + 3 * U_ROUND * np.linalg.norm(found, axis=0)
        assert (np.linalg.norm(errors, axis=0) <= allowed).all()

    share = U_ROUND * ((2 * n + d + 8) * accurate_products.error_factor(n, d) + 7 * rank)
    R = exact.fractions(Y) - X_exact @ exact.fractions(B)
    assert_within(accurate_products.residual(Y, design, B), R, share * (norms @ abs(B)))
    G, truth = accurate_products.transpose_times(design, Y), X_exact.T @ exact.fractions(Y)
    for j in range(d):
        assert_within(G[[j]], truth[[j]], share * norms[j] * np.linalg.norm(Y, axis=0))


@pytest.mark.parametrize("free", [[0], [0, 1]])
def test_a_raw_year_on_many_rows_is_certified_with_doubles_alone(free):
    """Nothing here uses np.longdouble, which is a double on Windows and on Apple's processors."""
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(20_000), rng.integers(1990, 2025, 20_000), rng.normal(size=(20_000, 5))]
    Y = X[:, 1:4] @ rng.normal(size=(3, 3)) + rng.normal(size=(20_000, 3))
    lam = 0.01 * cmrlab.lambda_max(X, Y, free=free)
    assert cmrlab.solve(Problem(X, Y, lam, free=free), max_time=20).converged
    sources = Path(cmrlab.__file__).parent.rglob("*.py")
    assert not [path for path in sources if "longdouble" in path.read_text("utf-8")]
