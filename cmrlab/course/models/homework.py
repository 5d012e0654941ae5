"""The exercises of notebook 12."""

from collections.abc import Callable

import numpy as np

from cmrlab.course.marking import Function, Number
from cmrlab.model.inputs import Array
from cmrlab.penalties import Nuclear

_A = np.array([[2.0, -0.3], [-4.0, 0.5]])


def _remade(A: Array, change: Callable[[Array], Array]) -> Array:
    """A, with its singular values changed."""
    left, values, right = np.linalg.svd(A, full_matrices=False)
    return left * change(values) @ right


least_lam = Number(
    label="12.1",
    right=3,
    mistakes={
        "That is the nuclear norm of Y. We need its dual, the largest singular value.": 5,
        "That is the length of a row of Y, which would be right for the penalty on rows.": 8**0.5,
        "That removes only the smaller singular value. They are the eigenvalues' sizes.": 2,
        "That is the largest sum along a row. The nuclear norm sees singular values.": 4,
    },
    hint="With this X and this loss, B̂ is the proximal map of Y. Find Y's singular values.",
)

quantile_gauge = Function(
    label="12.2",
    right=lambda W, a: np.maximum(W / a, -W / (1 - a)).max(),
    inputs=[{"W": _A, "a": 0.9}, {"W": _A, "a": 0.2}, {"W": -_A, "a": 0.6}],
    mistakes={
        "That is the absolute loss's. Here the slopes are a and −(1 − a).": (
            lambda W, a: abs(W).max()
        ),
        "The two sides are swapped: positive entries of W are limited by a.": (
            lambda W, a: np.maximum(W / (1 - a), -W / a).max()
        ),
        "Divide by the slopes: a gentler slope allows less W.": (
            lambda W, a: np.maximum(W * a, -W * (1 - a)).max()
        ),
        "Every entry must pass the test, so take the largest and not the sum.": (
            lambda W, a: np.maximum(W / a, -W / (1 - a)).sum()
        ),
    },
    hint="Try an R with a single entry, 1 or −1. Between which limits must that entry of W/c lie?",
)

quantile_prox = Function(
    label="12.3",
    right=lambda A, t, a: A - A.clip(-(1 - a) * t, a * t),
    inputs=[{"A": _A, "t": 1.0, "a": 0.9}, {"A": _A, "t": 3.0, "a": 0.2}],
    mistakes={
        "The two sides are swapped: a positive entry falls by a·t.": (
            lambda A, t, a: A - A.clip(-a * t, (1 - a) * t)
        ),
        "That is the projection. Subtract it from A.": (
            lambda A, t, a: A.clip(-(1 - a) * t, a * t)
        ),
        "That is the slip of section 5: the large entries must move too.": (
            lambda A, t, a: np.where(np.maximum(A / a, -A / (1 - a)) > t, A, 0)
        ),
        "A small entry must stop at zero, and not cross it.": (
            lambda A, t, a: A - t * np.where(A > 0, a, a - 1)
        ),
    },
    hint="Each entry moves towards zero by t times the slope on its side, and stops there.",
)

nuclear_prox = Function(
    label="12.4",
    right=lambda A, t: Nuclear().prox(A, t),
    inputs=[
        {"A": _A, "t": 1.0},
        {"A": np.array([[3.0, 1], [0, 2], [-1, 1]]), "t": 2.5},
        {"A": np.array([[3.0, 1, 0, 2], [0, 2, -1, 1], [1, -2, 4, 0]]), "t": 0.5},  # all three stay
    ],
    mistakes={
        "That shrinks the entries. Shrink the singular values.": lambda A, t: A - A.clip(-t, t),
        "A singular value below t must stop at zero.": lambda A, t: _remade(A, lambda s: s - t),
        "The singular values that stay must fall by t as well.": (
            lambda A, t: _remade(A, lambda s: s * (s > t))
        ),
    },
    hint="np.linalg.svd(A, full_matrices=False) gives left, s, right, with A = left * s @ right.",
)
