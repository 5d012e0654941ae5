import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmrlab import strategies
from cmrlab.model.smoothing import smoothed_gradient, smoothed_norm

residuals, mus = strategies.matrices(3, 4), st.floats(0.01, 10)


@given(residuals, mus)
def test_the_sandwich_a2(R, mu):
    loss = np.linalg.norm(R, axis=0).sum()
    assert loss - 4 * mu / 2 - 1e-12 <= smoothed_norm(R, mu) <= loss + 1e-12


@given(residuals, mus, residuals)
def test_the_closed_form_is_the_maximum_that_defines_it(R, mu, other):
    def value(U):
        return (U * R).sum() - mu / 2 * (U**2).sum()

    U, other = smoothed_gradient(R, mu), other / np.maximum(np.linalg.norm(other, axis=0), 1)
    assert np.linalg.norm(U, axis=0).max() <= 1 + 1e-12
    assert smoothed_norm(R, mu) == pytest.approx(value(U))
    assert all(value(U + t * (other - U)) <= value(U) + 1e-12 for t in (1e-3, 1))


@given(residuals, mus, residuals)
def test_the_gradient_matches_differences(R, mu, direction):
    h = 1e-7
    slope = (smoothed_norm(R + h * direction, mu) - smoothed_norm(R - h * direction, mu)) / (2 * h)
    assert slope == pytest.approx((smoothed_gradient(R, mu) * direction).sum(), abs=1e-3)
