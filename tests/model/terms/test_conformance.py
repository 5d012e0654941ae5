"""What every built-in term must satisfy. The reference's CVXPY form is the outside judge."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import examples

import cmrlab
import cmrlab_reference
from cmrlab import losses, penalties, strategies
from cmrlab.model.model import LOSSES, PENALTIES
from cmrlab.model.terms import checks
from cmrlab.model.terms.envelope import Envelope
from cmrlab.model.terms.partial import Masked
from cmrlab.verification.to_reference import reference_model

SHAPE = 5, 3
OBSERVED = np.arange(15).reshape(SHAPE) % 4 != 1
WEIGHTS = [1, 0.5, 2, 3, 1.5]

LOSS_CASES = [
    losses.Calibrated(),
    losses.Squared(),
    losses.Squared([0.5, 1, 4]),
    losses.Huber(0.7),
    losses.Huber([0.1, 1, 3]),
    losses.Nuclear(),
]
PENALTY_CASES = [
    *(penalties.Rows(p) for p in (1, 1.5, 2, np.inf)),
    *(penalties.Rows(p, WEIGHTS, nonnegative=True) for p in (1, 3, np.inf)),
    penalties.Rows(2, WEIGHTS),
    penalties.Groups(list("abaca")),
    penalties.Groups([2, 2, 0, 1, 1], [3, 3, 0.5, 1, 1]),
    *(penalties.SparseGroup(a) for a in (0, 0.3, 1)),
    *(penalties.ElasticNet(0.4, p) for p in (1, 2, np.inf)),
    penalties.Nuclear(),
]
CASES = [("loss", term) for term in LOSS_CASES] + [("penalty", term) for term in PENALTY_CASES]
every_term = pytest.mark.parametrize(("role", "term"), CASES, ids=str)
matrices = strategies.matrices(*SHAPE)
steps = st.sampled_from([1.0, 0.1, 0.4, 2.5])


def close(expected, scale=1.0):
    return pytest.approx(expected, rel=1e-9, abs=1e-9 * scale)


def test_no_built_in_term_is_left_out():
    assert {type(term) for term in LOSS_CASES} == set(LOSSES.values())
    assert {type(term) for term in PENALTY_CASES} == set(PENALTIES.values())


@every_term
@examples(1 / 4)
@given(A=matrices, other=matrices, t=steps)
def test_fenchel_young_moreau_and_the_gauge_from_the_prox(role, term, A, other, t):
    Z = term.prox(A, t)
    W = (A - Z) / t
    assert term.value(Z) + term.conjugate(W) == close(np.vdot(W, Z))
    assert term.value(other) + term.conjugate(W) >= np.vdot(W, other) - 1e-9
    assert term.gauge(W) <= 1 + 1e-9
    if term.homogeneous:
        assert term.gauge(W) == close(1) or not Z.any()
        assert term.gauge(A) == close(cmrlab.Norm.gauge(_OnlyValueAndProx(term), A))
        for unit in 1e-200, 1e200:
            assert term.value(unit * Z) / unit == close(term.value(Z))
            assert term.gauge(unit * A) / unit == close(term.gauge(A))


class _OnlyValueAndProx(cmrlab.Norm):
    def __init__(self, term):
        self.term = term

    def value(self, A):
        return self.term.value(A)

    def prox(self, A, t):
        return self.term.prox(A, t)


@every_term
def test_the_prox_is_cvxpys(role, term):
    """With X = I and a squared term on the other side, the optimum is the prox."""
    A, t = 2 * np.random.default_rng(0).normal(size=SHAPE), 0.8
    problem = cmrlab.Problem(np.eye(5), A, 1, **{role: term})
    twin, Z = reference_model(problem.model)[role], cp.Variable(SHAPE)
    h, constraints = twin.form(Z, 1.0, 1.0)
    proximal = cp.Problem(cp.Minimize(t * h + cp.sum_squares(Z - A) / 2), constraints)
    least, ours = cmrlab_reference.optimal_value(proximal, 1e-9), term.prox(A, t)
    assert t * term.value(ours) + ((ours - A) ** 2).sum() / 2 == pytest.approx(least, rel=1e-7)
    np.testing.assert_allclose(ours, Z.value, atol=1e-3)


@every_term
def test_it_passes_the_checks_of_a_users_term(role, term):
    checks.check(term, SHAPE, OBSERVED if term.takes_mask else None)
    assert type(term)(**term.settings) == term != losses.Squared(9)


@pytest.mark.parametrize(
    "f", LOSS_CASES + [Masked(f, OBSERVED) for f in LOSS_CASES if f.takes_mask], ids=str
)
@examples(1 / 4)
@given(R=matrices, other=matrices, mu=steps)
def test_a_losss_shortcuts_follow_from_its_prox(f, R, other, mu):
    Z, U = f.prox(R, mu), f.subgradient(R)
    np.testing.assert_allclose(f.smoothed_gradient(R, mu), (R - Z) / mu, atol=1e-9)
    assert f.smoothed(R, mu) == close(f.value(Z) + ((R - Z) ** 2).sum() / (2 * mu))
    assert f.value(R) + f.conjugate(U) == close(np.vdot(U, R))
    np.testing.assert_allclose(f.clip(U), U, atol=1e-9)
    assert max(f.gauge(U), f.gauge(f.clip(9 * other))) <= 1 + 1e-9

    errors = np.linalg.norm(other, axis=0)
    assert abs(f.value(R + other) - f.value(R)) <= f.most_change(R, errors) + 1e-9
    if f.curvature < np.inf:
        assert np.linalg.norm(f.subgradient(R + other) - U) <= close_above(f.curvature, other)
    if f.by_columns:
        ts = mu * np.array([1, 2, 3])
        for k, t in enumerate(ts):
            np.testing.assert_allclose(f.prox(R, ts)[:, k], f.prox(R, t)[:, k])
    if f.isotropic:
        assert f.value(np.linalg.qr(other, "complete")[0] @ R) == close(f.value(R))


def close_above(constant, move):
    return constant * np.linalg.norm(move) + 1e-9


@pytest.mark.parametrize(
    ("f", "K"),
    [
        (losses.Calibrated(), 3),
        (losses.Nuclear(), 3),
        (Masked(losses.Calibrated(), np.tile([True, False, True], (5, 1))), 2),
    ],
    ids=str,
)
def test_smoothing_costs_k_mu_over_two_far_from_the_corner(f, K):
    R = 100 * np.random.default_rng(0).normal(size=SHAPE)
    assert f.smoothing_constant(np.ones(SHAPE, bool)) == K
    assert f.value(R) - f.smoothed(R, 0.1) == close(K * 0.1 / 2)


@pytest.mark.parametrize("g", PENALTY_CASES, ids=str)
@examples(1 / 4)
@given(W=matrices, move=matrices)
def test_a_penaltys_strengths_say_where_its_rows_vanish(g, W, move):
    strengths = g.strengths(W)
    for t in strengths[strengths > 0]:
        assert not g.prox(W, t * (1 + 1e-9))[strengths <= t].any()
        assert g.prox(W, t * (1 - 1e-6))[strengths == t].any()
    most = g.sensitivity(abs(move).max(axis=1), SHAPE[1])
    assert (abs(g.strengths(W + move) - strengths) <= most + 1e-9).all()
    np.testing.assert_allclose(most, g.strengths(abs(move).max(axis=1)[:, None] * np.ones(3)))
    if g.separable:
        rows = g.whole_blocks(np.array([0, 3]))
        np.testing.assert_allclose(g.restricted(rows).prox(W[rows], 0.5), g.prox(W, 0.5)[rows])


@every_term
@pytest.mark.parametrize("rubbish", [np.nan, np.inf])
def test_an_iterate_that_has_diverged_stays_visible(role, term, rubbish):
    A = np.ones(SHAPE)
    A[1, 1] = rubbish
    with np.errstate(all="ignore"):
        assert not term.value(A) < np.inf
        if isinstance(term, losses.Nuclear):  # whose SVD would raise
            assert np.isnan(term.prox(A, 1.0)).all()
            assert term.prox(A, 1.0).shape == term.clip(A).shape == SHAPE


@every_term
def test_a_term_is_its_settings_and_nothing_else(role, term):
    assert len({term, type(term)(**term.settings)}) == 1
    assert "array(" not in repr(term)
    assert "None" not in repr(term)
    for name in *term.settings, "homogeneous":
        with pytest.raises(AttributeError):
            setattr(term, name, 1)


def test_terms_are_equal_only_if_their_settings_are():
    terms = LOSS_CASES + PENALTY_CASES[:-1]
    assert [terms.index(term) for term in terms] == list(range(len(terms)))
    assert repr(penalties.ElasticNet(1 / 3)) == "ElasticNet(ridge=0.333333, p=2)"
    assert repr(penalties.SparseGroup(1 / 3)) == "SparseGroup(a=0.333333)"


@pytest.mark.parametrize("f", LOSS_CASES, ids=str)
def test_a_loss_declares_no_less_than_is_true_of_it(f):
    rng = np.random.default_rng(0)
    R, turn = 3 * rng.normal(size=SHAPE), np.linalg.qr(rng.normal(size=(5, 5)))[0]
    turned = np.c_[turn @ R[:, 0], R[:, 1:]]
    assert f.isotropic == (f.value(turned) == close(f.value(R)))
    assert (f.gauge(R) == 0) == (abs(f.subgradient(1e9 * R)).max() > 1e6)
    if f.curvature < np.inf:  # each bends most at zero
        assert f.curvature == close(f.subgradient(np.full(SHAPE, 1e-6)).max() / 1e-6)


@pytest.mark.parametrize("g", PENALTY_CASES, ids=str)
def test_a_penalty_is_its_unweighted_form_on_weighted_rows(g):
    B = np.random.default_rng(0).random(SHAPE)
    assert g.unweighted.value(np.reshape(g.row_weights, (-1, 1)) * B) == close(g.value(B))


@pytest.mark.parametrize("f", [losses.Calibrated(), losses.Nuclear()], ids=str)
@examples(1 / 4)
@given(R=matrices, move=matrices, mu=steps)
def test_a_smoothed_loss_is_a_term_too(f, R, move, mu):
    smooth = Envelope(f, mu)
    Z = smooth.prox(R, 0.7)
    np.testing.assert_allclose((R - Z) / 0.7, smooth.subgradient(Z), atol=1e-9)
    most = smooth.most_change(R, np.linalg.norm(move, axis=0))
    assert abs(smooth.value(R + move) - smooth.value(R)) <= most + 1e-9


def test_the_rounding_in_a_tall_matrix_is_not_taken_for_rank():
    P = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 2)))[0]
    assert np.linalg.norm(losses.Nuclear().subgradient(P * [1, 1e-14]), "nuc") == close(1)


@pytest.mark.parametrize("f", [losses.Calibrated(), losses.Nuclear()], ids=str)
def test_a_smoothed_loss_passes_the_checks_and_bends_by_one_over_mu(f):
    smooth, tiny = Envelope(f, 0.3), np.full(SHAPE, 1e-6)
    checks.check(smooth, SHAPE)
    assert smooth.curvature == close(smooth.subgradient(tiny).max() / 1e-6)


def test_the_constant_counts_each_response_that_is_observed_at_all():
    assert Masked(losses.Calibrated(), OBSERVED).smoothing_constant(np.ones(SHAPE, bool)) == 3


@pytest.mark.parametrize("g", PENALTY_CASES, ids=str)
def test_a_penalty_declares_no_less_than_is_true_of_it(g):
    B, rows = np.random.default_rng(0).normal(size=SHAPE), g.whole_blocks(np.array([0]))
    part = abs(B) * np.isin(range(5), rows)[:, None]
    assert g.separable == (g.value(abs(B)) == close(g.value(part) + g.value(abs(B) - part)))
    assert (g.gauge(B) == 0) == (g.value(2 * part) > 2.001 * g.value(part))
    if isinstance(g, penalties.Rows):
        assert g.plain_rows == (g.value(B) == close(np.linalg.norm(B, g.p, axis=1).sum()))


def test_a_short_list_of_settings_is_shown_and_a_long_one_counted():
    assert repr(losses.Squared([1] * 6)) == "Squared(sigma=[1.0, 1.0, 1.0, 1.0, 1.0, 1.0])"
    assert repr(losses.Squared([1] * 7)) == "Squared(sigma=[7 values])"
