"""How small a mistake the checks of a user's term find, and what rounding they let pass."""

import re
from contextlib import nullcontext

import numpy as np
import pytest
from own_terms import Absolute, OwnHuber, Positive, Quantile, Ridge, spoiled

from cmrlab import InvalidTerm
from cmrlab.model.terms import checks


@pytest.mark.parametrize("second", [0.7, 0.95, 0.995, 0.9995])
def test_the_audit_finds_a_breach_in_an_entry_that_is_not_the_largest(second):
    # The prox is that of the unweighted norm, and the value forgives a little of the second entry.
    W = np.array([[1, second, 2 * second - 1]])
    term = spoiled(Absolute, value=lambda _, A: (abs(A) * [1, second - (1 - second) / 3, 9]).sum())
    with pytest.raises(InvalidTerm, match="exceeds"):
        checks.audit(term, W)


def test_the_audit_quotes_both_sides():
    with pytest.raises(InvalidTerm) as caught:
        checks.audit(term := OwnHuber(), np.array([[1.5, -0.5]]))
    W, Z = caught.value.example["W"], caught.value.example["Z"]
    sides = [float(x) for x in re.findall(r"\S = ([\d.e+]+)", str(caught.value))]
    assert sides == pytest.approx([np.vdot(W, Z), term.value(Z) + term.conjugate(W)])


@pytest.mark.parametrize(("low", "high"), [(0, 0.1), (0.1, 0.5), (0.8, 1)])
def test_a_mistake_at_short_or_long_steps_alone_is_caught(low, high):
    def prox(_, A, t):
        t *= 1.001 if low * np.vdot(A, A) < t * abs(A).sum() < high * np.vdot(A, A) else 1
        return A - A.clip(-t, t)

    with pytest.raises(InvalidTerm, match="must equal"):
        checks.check(spoiled(Absolute, prox=prox, gauge=lambda _, W: abs(W).max()), (5, 2))


@pytest.mark.parametrize(("bad_value", "words"), [(1.0, "zero at zero"), (np.nan, "finite array")])
def test_one_wrong_entry_is_enough(bad_value, words):
    term = spoiled(Absolute, prox=lambda _, A, t: A - A.clip(-t, t) + [0, bad_value])
    with pytest.raises(InvalidTerm, match=words):
        checks.check(term, (1, 2))


@pytest.mark.parametrize("side", [1, -1])
def test_a_distant_constraint_on_one_side_suits_a_penalty_and_not_a_loss(side):
    term = spoiled(
        Ridge,
        value=lambda _, A: (A**2).sum() / 2 if (side * A).max() <= 50 else np.inf,
        prox=lambda _, A, t: side * np.minimum(side * A / (1 + t), 50),
        conjugate=lambda _, W: (W**2 - np.maximum(side * W - 50, 0) ** 2).sum() / 2,
    )
    checks.check(term, (1, 1))
    with pytest.raises(InvalidTerm, match="a loss must be finite"):
        checks.check_loss(term, (1, 1), None)


@pytest.mark.parametrize(("leak", "caught"), [(1e-11, False), (1e-7, True), (-1e-7, True)])
def test_a_mask_allows_rounding_in_the_missing_entries_and_little_more(leak, caught):
    def prox(_, A, t):
        return A - A.clip(-t, t) + leak * abs(A).max() * (A == 0) * [0, 1, 0]

    with pytest.raises(InvalidTerm, match="fills in") if caught else nullcontext():
        checks.check(spoiled(Absolute, prox=prox), (1, 3), np.array([[True, False, False]]))


def test_rounding_where_a_prox_should_be_zero_is_not_taken_for_the_boundary():
    def prox(_, A, t):
        return np.maximum(A - t, 0) + 1e-16 * abs(A)

    for shape in (1, 1), (2, 1), (1, 2):
        checks.check(spoiled(Positive, prox=prox, gauge=lambda _, W: max(W.max(), 0)), shape)


def test_a_gauge_is_held_to_the_boundary_on_the_negative_cone():
    term = spoiled(
        Absolute,
        value=lambda _, A: Positive().value(-A),
        prox=lambda _, A, t: -Positive().prox(-A, t),
        gauge=lambda _, W: 0.999 * max(-W.min(), 0),
    )
    with pytest.raises(InvalidTerm, match="must be 1"):
        checks.check(term, (5, 2))


@pytest.mark.parametrize("theta", [1e-9, 1 - 1e-9])
def test_a_very_asymmetric_norm_is_not_taken_for_a_mistake(theta):
    for shape in (5, 2), (2, 1), (3, 1):
        checks.check(Quantile(theta), shape)
