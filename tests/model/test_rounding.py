"""The room that the bounds leave for rounding: enough for the worst case, and little more.

Real rounding seldom comes near its worst case, so here the products are spoiled by that much.
"""

from unittest import mock

import exact
import numpy as np
import pytest
from scipy import sparse
from support import gaussian_problem

import cmrlab
from cmrlab import Certificate, Problem, losses, penalties
from cmrlab.model.data import Data
from cmrlab.model.design import DenseDesign
from cmrlab.model.free import Free
from cmrlab.model.sparse_design import as_sparse_design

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


def spoiled(name, worst):
    """The product, with each entry wrong by `worst` times the sum of its terms' magnitudes."""
    product = getattr(DenseDesign, name)

    def wrong(design, A):
        size = product(DenseDesign(abs(design.matrix), None), abs(A))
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


def test_sharpening_removes_most_of_the_room_and_says_how_much_there_was(optimum):
    problem, B, U = optimum
    plain = Certificate.of(problem, B, 1.0001 * U)
    sharp = plain.sharpened()
    exact.assert_true_for_any_model(problem, sharp)
    assert 0 < plain.rounding < 1e-3 * plain.objective
    if np.finfo(np.longdouble).eps < U_ROUND:
        assert sharp.rounding < plain.rounding / 10
        assert 0.1 < (plain.absolute_gap - sharp.absolute_gap) / plain.rounding < 10


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_on_ordinary_data_the_room_is_in_the_last_digits(model):
    problem = Problem(np.c_[np.ones(N), DATA.X], Y, 0.5, **model)
    s = cmrlab.solve(problem, tol=1e-10)
    c, F = Certificate.of(problem, s.B, s.U), problem.objective(s.B)
    assert F * (1 - 1e-13) < c.primal.least_objective < F < c.objective < F * (1 + 1e-13)
    assert c.rounding < 1e-10 * F
    assert c.gap == (c.objective - c.lower_bound) / c.objective < 2e-10


@pytest.mark.parametrize(
    "loss", [losses.Calibrated(), losses.Squared(), losses.Huber(0.1)], ids=str
)
def test_the_bound_pays_for_all_that_a_projection_has_left(loss):
    problem = Problem(np.c_[1e-3 * np.ones(N), DATA.X], Y, 0.5, loss=loss, free=[0])
    s = cmrlab.solve(problem)
    for leftover in 1e-4, -1e-4:
        with mock.patch.object(Free, "project", lambda self, U: U):
            certificate = Certificate.of(problem, s.B, s.U + leftover * np.array([1, 2]))
        exact.assert_true_for_any_model(problem, certificate)
        assert 1e-5 < certificate.gap < 0.2


def test_free_columns_are_fitted_and_projected_on_each_responses_own_rows():
    observed = MODELS["groups, free, missing"]["observed"]
    X_0 = X[:, :2] * [5, 1e-3]
    free, seen = Free(X_0, observed), np.where(observed, Y, 0)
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
    assert (c.objective, c.gap, c.primal.least_objective) == (np.inf, 1, pytest.approx(5e299))
    assert Certificate.of(Problem([1], [0], 1), [[0]]).gap == 0


@pytest.mark.parametrize("precision", [np.float64, np.longdouble])
def test_the_room_is_the_worst_case_and_no_more(precision):
    """Where one product cancels, and lam is small enough for it to be all that counts."""
    u, columns = float(np.finfo(precision).eps) / 2, np.c_[np.ones(N), np.ones(N)]
    swings = np.tile([[1.0, 0], [-1, 0]], (N // 2, 1))
    problem = Problem(columns, swings, 1e-14)
    c = Certificate.of(problem, 1e13 * np.array([[1, 0], [-1, 0]]), swings)
    if precision is np.longdouble:
        c = c.sharpened()
    assert c.primal.rounding == pytest.approx(2 * u * 2e13 * N**0.5, rel=1e-3)

    problem = Problem(columns, swings, 1e-16)
    c = Certificate.of(problem, np.zeros((2, 2)), swings)
    if precision is np.longdouble:
        c = c.sharpened()
    most_pressure = (N * u + U_ROUND) * N**0.5 * 2**0.5 / problem.lam
    assert 1 + c.dual.room == pytest.approx(most_pressure, rel=1e-3)
    assert c.lower_bound == pytest.approx(N**0.5 / most_pressure, rel=1e-3)
    assert c.dual.rounding == pytest.approx(N**0.5 - c.lower_bound, rel=1e-3)


def test_the_distance_from_the_projection_is_sharp_for_one_free_column():
    free, U = Free(np.full((N, 1), 3.0), None), np.c_[np.full(N, 0.1), np.zeros(N)]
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


def test_the_room_where_the_dual_objective_cancels():
    """U is shrunk a thousandfold, and ⟨Y, U⟩ is 0 but for rounding."""
    swings = np.tile([[1.0, 0, 0], [-1, 0, 0]], (N // 2, 1))
    problem = Problem(np.ones(N), 1e20 * swings, 1e-3 * N**0.5)
    c = Certificate.of(problem, np.zeros((1, 3)), abs(swings))
    assert c.lower_bound == pytest.approx(-(N + 3 + 2) * U_ROUND * 1e20 * N**0.5 / 1000, rel=0.01)


def test_products_that_underflow_prove_nothing():
    problem = Problem.on(Data.of(np.diag([1, 1e-320]), [0, 1]), 1e-322)
    c = Certificate.of(problem, [[0], [0]], [[0], [1e-10]])  # XᵀU rounds to 0, and is 1e-330
    assert 0 <= c.lower_bound < 1e-12
    with np.errstate(under="ignore"):
        tiny = Certificate.of(Problem([1], [0], 0.1), [[1e-320]])
    assert tiny.primal.least_objective <= 1e-320


def test_the_exact_projection_of_u_is_feasible_too():
    """Centring (1, 1, 1, −1) takes its last entry out of Huber's box."""
    ones, U = np.ones((4, 1)), np.c_[[1.0, 1, 1, -1]]
    problem = Problem(np.c_[ones, U], [1, 2, 3, -9], 100.0, loss=losses.Huber(1), free=[0])
    with mock.patch.object(Free, "project", lambda self, U: U):
        shrunk = Certificate.of(problem, np.zeros((2, 1)), U).U
    assert abs(shrunk - shrunk.mean()).max() <= 1


def test_what_a_projection_has_left_shrinks_with_u():
    problem = Problem(np.c_[np.ones(N), DATA.X], Y, 1e-3, free=[0])
    with mock.patch.object(Free, "project", lambda self, U: U):
        first, second = (
            Certificate.of(problem.with_lam(lam), np.zeros((D, 2)), Y + 1e-3).lower_bound
            for lam in (1e-3, 1e-6)
        )
    assert first == pytest.approx(1000 * second)


def test_an_entry_of_xb_sums_one_term_for_each_row_of_b():
    problem = Problem(np.ones((N, 2)), Y, 1e-14)
    c = Certificate.of(problem, 1e13 * np.array([[1, 1], [-1, -1]]))
    assert c.primal.rounding == pytest.approx(2 * U_ROUND * 4e13 * N**0.5, rel=1e-3)


def test_a_large_group_declares_the_error_of_its_long_sum():
    g, B = penalties.Groups(np.zeros(100_000), 1.0), np.full((100_000, 1), 0.3)
    assert 100 * U_ROUND < abs(g.value(B) / (0.3 * 100_000**0.5) - 1) <= g.relative_error


def test_the_largest_group_sets_that_error():
    g = penalties.Groups(np.arange(1000) > 0)
    assert g.relative_error == penalties.Groups(np.zeros(999)).relative_error


def test_centring_a_sparse_x_adds_its_terms_to_the_room():
    plain = as_sparse_design(sparse.csc_array(np.ones((N, 2))))
    swings = np.tile([[1.0], [-1]], (N // 2, 1))
    u = np.tile([1.0, 1, -1, -1], N // 4) / N**0.5  # orthogonal to the rest, so nothing else moves
    first, second = (
        Certificate.of(Problem(design, swings, 1e-17), [[1e13], [-1e13]], swings)
        for design in (plain, plain.centred(u))
    )
    assert second.primal.rounding / first.primal.rounding == pytest.approx((N + 5) / 2, rel=0.01)
    assert second.dual.room / first.dual.room == pytest.approx((2 * N + 4) / (N + 1), rel=0.01)


def test_an_objective_that_is_all_penalty_is_bracketed_too():
    c = Certificate.of(Problem([[1]], [1], 0.1), [[1]])
    assert c.primal.least_objective < 0.1 < c.objective


def test_the_room_is_positive_where_the_dual_objective_is_negative():
    swings = np.tile([[1.0], [-1]], (N // 2, 1))
    c = Certificate.of(Problem(np.ones(N), swings, 1e-16), [[0]], -swings)
    assert c.dual.rounding == pytest.approx(N**0.5 + c.lower_bound, rel=1e-3)


def test_the_room_beside_a_free_column_does_not_depend_on_its_units():
    rooms = [
        Certificate.of(
            Problem(np.full(N, unit), Y, 1.0, free=[0]), np.zeros((1, 2)), Y
        ).dual.rounding
        for unit in (2.0**-20, 1, 2.0**20)
    ]
    assert rooms == pytest.approx([rooms[1]] * 3, rel=1e-6, abs=0)


def test_a_certificate_cannot_be_given_another_half():
    c = Certificate.at_start(DATA)
    with pytest.raises(AttributeError):
        c.dual = Certificate.at_start(DATA.with_lam(9)).dual
