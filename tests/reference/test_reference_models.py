"""The reference on every built-in model, and on terms that a user writes."""

import os
import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from instances import INSTANCES
from numpy.linalg import norm
from numpy.testing import assert_allclose

import cmrlab_reference as reference
from cmrlab_reference import backends, bounds, losses, norms, penalties
from cmrlab_reference.model import checked_model

rng = np.random.default_rng(0)
X0 = np.column_stack([np.ones(9), rng.normal(size=(9, 5))])
Y0 = X0[:, 2:4] @ [[2, -1, 1], [1, 1, -2]] + rng.normal(size=(9, 3)) / 2
OBSERVED = np.arange(27).reshape(9, 3) % 5 != 0
WEIGHTS = np.array([3, 1, 0.5, 2, 1, 1.5])

# Each is given the units of X and Y. A loss also gives its degree, so that lam can follow them.
LOSSES = {
    "calibrated": lambda y: (losses.Calibrated(), 1),
    "squared": lambda y: (losses.Squared([1, 2, 0.5]), 2),
    "Huber": lambda y: (losses.Huber(y * np.array([0.3, 0.5, 1])), 2),
    "nuclear": lambda y: (losses.Nuclear(), 1),
}
PENALTIES = {
    "rows": lambda b: penalties.Rows(),
    "weighted, B ≥ 0": lambda b: penalties.Rows(np.inf, WEIGHTS, nonnegative=True),
    "groups": lambda b: penalties.Groups(list("abacba")),
    "sparse-group": lambda b: penalties.SparseGroup(0.3),
    "elastic net": lambda b: penalties.ElasticNet(0.7 / b, 1),
    "elastic net, p = 3": lambda b: penalties.ElasticNet(0.7 / b, 3),
    "nuclear": lambda b: penalties.Nuclear(),
}


def custom(expression, value, gauge, conjugate=lambda W: 0, homogeneous=True, **more):
    more = {"pull_in": lambda A: A, **more}
    return reference.Custom(expression, value, gauge, conjugate, homogeneous, **more)


def quantile(theta, times=1, **changes):
    parts = {
        "expression": lambda A: times * cp.sum(cp.maximum(theta * A, (theta - 1) * A)),
        "value": lambda A: times * np.maximum(theta * A, (theta - 1) * A).sum(),
        "gauge": lambda W: np.maximum(W / theta, W / (theta - 1)).max() / times,
    }
    return custom(**{**parts, **changes})


def absolute(**changes):
    return quantile(0.5, 2, **changes)


def backends_for(loss=None, penalty=None, **_):
    """All that have the cones. ECOS has no wheel on some platforms, but CI must have it."""
    why = {n: reference.why_unavailable(n, loss=loss, penalty=penalty) for n in reference.BACKENDS}
    excuse = "ECOS lacks" if os.environ.get("CI") else "ECOS"
    return [name for name, reason in why.items() if not (reason or "").startswith(excuse)]


@pytest.mark.parametrize("name", INSTANCES)
def test_exact_instances(name):
    i = INSTANCES[name]
    model = i.keywords(losses, penalties, Absolute=absolute, Quantile=quantile)
    data = bounds.Centred(checked_model(i.X, i.Y, i.lam, 2, **model))
    assert_allclose(bounds.objective(data.model, i.B), i.F, rtol=1e-13)
    assert_allclose(bounds.dual_objective(data, bounds.feasible(data, i.U)), i.F, rtol=1e-13)
    for solver in backends_for(**model):
        r = reference.solve(i.X, i.Y, i.lam, solver=solver, **model)
        assert r.closed
        assert r.lower_bound <= i.F * (1 + 1e-15)
        assert r.objective >= i.F * (1 - 1e-15)
        assert_allclose(r.B, i.B, atol=5e-3)
        assert_allclose(r.U, i.U, atol=5e-3)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_pair_closes_on_every_backend_in_any_units(loss, penalty):
    halves = [  # of the four cases, each pair takes two, which differ in everything
        [(1e-8, 1e8, [], False), (1e8, 1e-8, [0, 1], True)],
        [(1e8, 1e8, [], True), (1e-8, 1e-8, [0, 1], False)],
    ]
    for x, y, free, masked in halves[([*LOSSES].index(loss) + [*PENALTIES].index(penalty)) % 2]:
        masked &= loss != "nuclear"
        Y = np.where(OBSERVED, Y0, np.nan) if masked else Y0
        rest = {"free": free, "observed": OBSERVED if masked else None}
        unscaled = reference.primal(
            X0, Y, 0.6, loss=LOSSES[loss](1)[0], penalty=PENALTIES[penalty](1), **rest
        )
        f, degree = LOSSES[loss](y)
        optimum = reference.optimal_value(unscaled.problem, 1e-8) * y**degree
        model = {"loss": f, "penalty": PENALTIES[penalty](y / x), **rest}
        for solver in backends_for(**model):
            r = reference.solve(x * X0, y * Y, 0.6 * x * y ** (degree - 1), solver=solver, **model)
            assert r.closed, (solver, x, y)
            assert_allclose([r.lower_bound, r.objective], optimum, rtol=1.1e-6)
            assert not (masked and r.U[~OBSERVED].any())
            assert_allclose(X0[:, free].T @ r.U, 0, atol=1e-13 * y ** (degree - 1))


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [*((loss, "rows") for loss in LOSSES), *(("squared", penalty) for penalty in [*PENALTIES][1:])],
)
def test_a_lying_backend_leaves_a_true_open_bracket(monkeypatch, loss, penalty):
    model = {"loss": LOSSES[loss](1)[0], "penalty": PENALTIES[penalty](1), "free": [0]}
    model["observed"] = None if loss == "nuclear" else OBSERVED
    truth, noise = reference.solve(X0, Y0, 0.6, **model), np.random.default_rng(1)

    def lie(program, *args, real_run=backends.run):
        real_run(program, *args)
        B = next(v for v in program.problem.variables() if v.name() == "B")
        B.value = B.value - 0.003
        U = program.problem.constraints[0].dual_variables[0]
        U.value = 1.05 * U.value + 0.01 * noise.normal(size=U.shape)
        return 1

    monkeypatch.setattr(backends, "run", lie)
    monkeypatch.setitem(backends.ATTEMPTS, "CLARABEL", backends.ATTEMPTS["CLARABEL"][:1])
    r = reference.solve(X0, Y0, 0.6, solver="CLARABEL", **model)
    assert not r.closed
    assert truth.objective / 2 < r.lower_bound < truth.lower_bound
    assert truth.objective < r.objective < 1.2 * truth.objective


def test_b_is_projected_on_its_constraints_but_free_rows_are_not():
    r = reference.solve(
        X0, Y0 - 9, 0.6, 2, "SCS", penalty=PENALTIES["weighted, B ≥ 0"](1), free=[0]
    )
    assert r.B[1:].min() >= 0 > r.B[0].max()


def test_a_default_group_weight_counts_the_rows_that_are_not_free():
    groups = penalties.Groups([7, 7, 7])
    r = reference.solve(np.eye(3), [9, 3, 4], 1, loss=losses.Squared(), penalty=groups, free=[0])
    assert_allclose(r.objective, 5 * 2**0.5 - 1, rtol=1e-8)


@pytest.mark.parametrize("offset", [0, 1e8, 1e12])
@pytest.mark.parametrize("mean", [0, 1e6])
@pytest.mark.parametrize("free", [[0, 1], [0, 1, 2]], ids=["a row penalised", "all free"])
def test_free_columns_with_large_means_are_true_in_exact_arithmetic(offset, mean, free):
    X, y = np.column_stack([X0[:, 0], X0[:, 1] + mean, X0[:, 2]]), Y0[:, 0] + offset
    rest = np.vectorize(Fraction)(np.column_stack([X[:, free], y]))
    while rest.shape[1] > 1:  # lam is so large that the optimum is least squares on free columns
        first = rest[:, :1]
        rest = rest[:, 1:] - first * (first.T @ rest[:, 1:]) / (first.T @ first)
    r = reference.solve(X, y, 1e3, loss=losses.Squared(), free=free)
    assert Fraction(r.lower_bound) <= (rest**2).sum() / 2 <= Fraction(r.objective)
    assert r.gap <= (1e-6 if offset < 1e12 else 1e-2)  # there an intercept has few digits left


def test_the_lower_bound_pays_for_what_is_left_along_the_free_columns():
    # The optimum is 1/2. U = (0.1, 1) would be worth more if the residual were taken for (1, 1).
    model = checked_model([[1], [0]], [1, 1], 1, 2, losses.Squared(), free=[0])
    data = bounds.Centred(model)
    data.Y = np.ones((2, 1))
    assert bounds.dual_objective(data, np.array([[0.1], [1]])) <= 0.5


@pytest.mark.parametrize("solver", backends_for())
def test_huber_closes_with_delta_far_from_the_residuals(solver):
    for delta, lam, limit, factor in [
        (1e-9, 1e-9, absolute(), 1e-9),
        (1e9, 1, losses.Squared(), 1),
    ]:
        r = reference.solve(X0, Y0, lam, solver=solver, loss=losses.Huber(delta))
        assert r.closed
        assert_allclose(
            r.objective, factor * reference.solve(X0, Y0, 1, loss=limit).objective, 2e-6
        )


@pytest.mark.parametrize("p", [1, 1.01, 1.5, 2, 3, 100, np.inf])
def test_the_elastic_nets_conjugate_is_attained(p):
    # At W = a subgradient of ‖·‖_p at B, plus B, the distance to the dual ball is ‖B‖₂.
    B = np.abs(Y0)
    slope = B.max(axis=1, keepdims=True) == B
    if p < np.inf:
        slope = (B / norm(B, p, axis=1, keepdims=True)) ** (p - 1)
    distances = norms.distances_to_ball(np.vstack([slope + B, slope / 2]), norms.dual_exponent(p))
    assert_allclose(distances, [*norm(B, axis=1), *[0] * len(B)], rtol=1e-10)


@pytest.mark.parametrize("shape", [(23, 3), (3, 23), (2, 2), (1, 1), (11, 10)])
def test_the_nuclear_norm_needs_only_the_small_cones_that_it_announces(shape):
    A = np.random.default_rng(0).normal(size=shape)
    cost, cones = losses.Nuclear().form(cp.Constant(A), 1, 1)
    value = reference.optimal_value(cp.Problem(cp.Minimize(cost), cones), 1e-8)
    assert_allclose(value, norm(A, "nuc"), rtol=1e-6)
    side = reference.largest_cone(shape[0], 99, shape[1], loss=losses.Nuclear())
    assert side == max(cone.shape[0] for cone in cones) <= 1.5 * min(shape) + 4
    assert side == reference.largest_cone(99, *shape, penalty=penalties.Nuclear())
    assert reference.largest_cone(99, *shape) == 0


USERS_NUCLEAR = custom(cp.normNuc, lambda A: norm(A, "nuc"), lambda W: norm(W, 2))


def test_ecos_names_the_cone_that_it_lacks():
    def power(A):
        return cp.sum(cp.abs(A)), [cp.PowCone3D(A[0, 0], A[1, 0], A[0, 1], 0.3)]

    for term, cone in [
        (penalties.Nuclear(), "semidefinite"),
        (USERS_NUCLEAR, "semidefinite"),
        (penalties.ElasticNet(1, 3), "power"),
        (absolute(expression=power), "power"),
    ]:
        assert f"lacks the {cone} cone" in reference.why_unavailable("ECOS", penalty=term)
        assert reference.why_unavailable("SCS", penalty=term) is None
    with pytest.raises(reference.BackendUnavailable, match="semidefinite"):
        reference.solve(X0, Y0, 1, solver="ECOS", loss=USERS_NUCLEAR)
    assert reference.largest_cone(5000, 7, 3, loss=USERS_NUCLEAR) == 5003


def users_huber(delta):
    return custom(
        lambda A: cp.sum(cp.huber(A, delta)) / 2,
        lambda A: np.where(abs(A) < delta, A**2 / 2, delta * abs(A) - delta**2 / 2).sum(),
        lambda W: abs(W).max() / delta,
        lambda W: np.sum(W**2) / 2,
        homogeneous=False,
        takes_mask=True,
    )


USERS_NONNEGATIVE = custom(
    lambda A: (WEIGHTS[1:] @ cp.max(A, axis=1), [A >= 0]),
    lambda A: WEIGHTS[1:] @ A.max(axis=1),
    lambda W: np.max(np.maximum(W, 0).sum(axis=1) / WEIGHTS[1:]),
    pull_in=lambda A: np.maximum(A, 0),
)


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
@pytest.mark.parametrize(
    ("role", "mine", "built_in", "unit"),
    [
        ("loss", USERS_NUCLEAR, losses.Nuclear(), 1e8),
        ("loss", users_huber(0.5), losses.Huber(0.5), 1),
        ("penalty", USERS_NUCLEAR, penalties.Nuclear(), 1e-8),
        ("penalty", USERS_NONNEGATIVE, PENALTIES["weighted, B ≥ 0"](1), 1e8),
    ],
)
def test_a_users_copy_of_a_built_in_term_agrees_with_it(role, mine, built_in, unit, solver):
    data = X0, unit * Y0, 0.6, 2, solver
    rest = {"free": [0], "observed": OBSERVED if mine.takes_mask else None}
    ours, theirs = (reference.solve(*data, **{role: term}, **rest) for term in (built_in, mine))
    assert theirs.closed
    assert_allclose(theirs.objective, ours.objective, rtol=2e-6)


@pytest.mark.parametrize("solver", backends_for())
def test_a_users_term_may_need_exponential_cones(solver):
    log_cosh = custom(
        lambda A: cp.sum(cp.logistic(2 * A) - A - np.log(2)),
        lambda A: np.sum(np.logaddexp(A, -A) - np.log(2)),
        lambda W: abs(W).max(),
        lambda W: np.sum((1 + W) * np.log1p(W) + (1 - W) * np.log1p(-W)) / 2,
        homogeneous=False,
    )
    r = reference.solve([[1]], [3], 0.6, solver=solver, loss=log_cosh)
    assert r.closed  # tanh(3 − B) = 0.6 at 3 − B = log 2, where cosh is 5/4
    assert_allclose(r.objective, np.log(1.25) + 0.6 * (3 - np.log(2)), rtol=1e-6)


@pytest.mark.parametrize("role", ["loss", "penalty"])
@pytest.mark.parametrize(
    "wrong",
    [lambda A: 1 + 1e-6, lambda A: 1 + (abs(A).max() > 1e5), lambda A: np.nan],
    ids=["everywhere", "only near the answer", "NaN"],
)
def test_an_expression_that_is_not_the_value_is_caught(role, wrong):
    term = absolute(value=lambda A: abs(A).sum() * wrong(A))
    with pytest.raises(reference.ExpressionMismatch) as caught:
        reference.solve(X0, 1e8 * Y0, 0.6, **{role: term})
    error = pickle.loads(pickle.dumps(caught.value))
    assert wrong(error.point) != 1
    assert repr(float(abs(error.point).sum() * wrong(error.point))) in str(error)


def test_a_gauge_that_is_too_small_makes_the_bounds_cross():
    with pytest.raises(ValueError, match="exceeds the objective"):
        reference.solve(X0, Y0, 1e3, loss=absolute(gauge=lambda W: abs(W).max() / 9))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"loss": losses.Nuclear(), "observed": OBSERVED},
            ValueError,
            "Nuclear loss takes no mask",
        ),
        ({"loss": absolute(), "observed": OBSERVED}, ValueError, "takes no mask"),
        ({"Y": np.where(OBSERVED, np.nan, Y0), "observed": OBSERVED}, ValueError, "Y contains NaN"),
        ({"observed": OBSERVED.T}, ValueError, "observed must have Y's shape"),
        ({"observed": 1 * OBSERVED}, TypeError, "observed must be an array of booleans"),
        ({"free": [6]}, ValueError, "free must list columns of X, which has 6"),
        ({"free": [True]}, TypeError, "free must list the numbers"),
        ({"X": X0 + 1e9, "free": [0, 1]}, ValueError, "dependent or nearly so"),
        ({"X": 0 * X0, "free": [0]}, ValueError, "dependent or nearly so"),
        (
            {"X": X0 + 1e9 * OBSERVED[:, [1]], "free": [0, 1], "observed": OBSERVED},
            ValueError,
            "nearly so",
        ),
        ({"loss": "squared"}, TypeError, "loss must be from"),
        ({"penalty": "rows"}, TypeError, "penalty must be from"),
        ({"loss": penalties.Rows(nonnegative=True)}, ValueError, "Only a penalty"),
        ({"p": 1, "penalty": penalties.Rows()}, ValueError, "only one of the two"),
        ({"loss": losses.Huber([1, 2])}, ValueError, "2 entries for 3 responses"),
        ({"penalty": penalties.Rows(weights=[1, 2])}, ValueError, "weights needs one entry per"),
        ({"penalty": penalties.Groups([1, 2])}, ValueError, "labels needs one entry per"),
        ({"loss": absolute(expression=cp.abs)}, ValueError, "must be a scalar"),
        ({"loss": absolute(expression=lambda A: -cp.norm1(A))}, ValueError, "must be convex"),
        ({"loss": absolute(expression=lambda A: 1)}, TypeError, "must return a CVXPY"),
        ({"loss": absolute(expression=lambda A: cp.Variable())}, ValueError, "no variable but"),
    ],
)
def test_a_bad_model_is_named(change, error, message):
    with pytest.raises(error, match=message):
        reference.solve(**{"X": X0, "Y": Y0, "lam": 0.6, **change})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: losses.Squared([1, 0]), "sigma must be positive"),
        (lambda: penalties.SparseGroup(1.1), "between 0 and 1"),
        (lambda: penalties.ElasticNet(-1), "ridge must be positive"),
        (lambda: penalties.Groups([0, 0], [1, 2]), "differ in group 0"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
