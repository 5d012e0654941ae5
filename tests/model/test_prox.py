import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import norms_of_rows

from cmrlab import strategies
from cmrlab.losses import Calibrated
from cmrlab.model.norms import conjugate, row_norms
from cmrlab.model.prox import prox_penalty

any_p = strategies.exponents() | st.floats(1, 1e4)
matrices = st.integers(1, 6).flatmap(lambda m: strategies.matrices(5, m))


@given(matrices, any_p, st.floats(1e-6, 10), st.integers(-8, 8), st.integers(0, 3))
def test_moreaus_identity(V, p, t, scale, spread):
    """V − prox(V) is the projection on the dual ball: it lies in it, and supports it at prox(V)."""
    V, t = V * 10.0 ** (scale - spread * np.arange(V.shape[1])), t * 10.0**scale
    B = prox_penalty(V, t, p)
    Z, size = V - B, abs(V).sum(axis=1)
    assert (norms_of_rows(Z, conjugate(p)) <= t + 1e-12 * size).all()
    assert (abs((Z * B).sum(axis=1) - t * norms_of_rows(B, p)) <= 1e-12 * size**2).all()


@given(matrices, any_p)
def test_a_row_inside_the_dual_ball_becomes_exactly_zero(V, p):
    t = 1.000001 * norms_of_rows(V, conjugate(p)) + 1e-300
    assert not prox_penalty(V, t, p).any()


@given(matrices, any_p)
def test_rows_are_independent_and_may_have_their_own_threshold(V, p):
    t = np.array([0.1, 0.5, 1, 2, 9])
    one_by_one = np.vstack([prox_penalty(V[[j]], t[j], p) for j in range(5)])
    np.testing.assert_allclose(prox_penalty(V, t, p), one_by_one, atol=1e-12)


@pytest.mark.parametrize(
    ("p", "expected"), [(1, [2, -3, 0]), (2, [2.4, -3.2, 0]), (np.inf, [3, -3, 0])]
)
def test_closed_forms(p, expected):
    np.testing.assert_allclose(prox_penalty(np.array([[3.0, -4, 0]]), 1.0, p), [expected])


def test_the_loss_soft_thresholds_columns():
    R = np.array([[3.0, 0.1, 0], [4, 0.1, 0]])
    np.testing.assert_allclose(Calibrated().prox(R, 1.0), [[2.4, 0, 0], [3.2, 0, 0]])


@pytest.mark.parametrize(("row", "p"), [([1e8, 1], 100), ([0.3, 0.1], 1001)])
def test_norms_neither_overflow_nor_underflow(row, p):
    assert row_norms(np.array([row]), p) == pytest.approx([row[0]])
