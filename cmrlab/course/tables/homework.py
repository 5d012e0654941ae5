"""The exercises of notebook 9."""

from itertools import product

import numpy as np

from cmrlab.course.marking import Function, Number
from cmrlab.model.inputs import Array


def _excess(delta: Array, rho: float) -> float:
    covariance = np.where(np.eye(len(delta)), 1, rho)
    return float(delta @ covariance @ delta)


def _sums(lead: Array) -> Array:
    """The sum of the leads under every choice of signs."""
    return np.array(list(product([-1, 1], repeat=len(lead)))) @ lead


def _share(lead: Array, beyond: np.ufunc) -> float:
    return float(beyond(abs(_sums(lead)), abs(lead.sum())).mean())


adjusted_error = Number(
    label="9.1a",
    right=13.697 / 13,
    mistakes={
        "That is the published figure. Work out what the P.E. implies, and compare.": 1.0486,
        "That is the mean excess. A.P.E. counts the noise too.": 0.697 / 13,
        "A.P.E. averages the excess over the 13 responses, where P.E. adds it up.": 1.697,
    },
    hint="Put σ_k = 1 into both formulas of section 1, and give four decimals.",
    rtol=1e-4,
)

repetitions = Number(
    label="9.1b",
    right=100,
    mistakes={
        "The standard error falls as 1/√N, not as 1/N.": 10,
        "You took a root where a square belongs.": 10**0.5,
        "That brings two standard errors down to 2.5%. We ask for one.": 400,
    },
    hint="Solve s/√N = 2.5% for N.",
)

excess = Function(
    label="9.2",
    right=_excess,
    inputs=[
        {"delta": np.array([1.0, 2.0]), "rho": 0.2},
        {"delta": np.array([1.0, -3.0, 0.5]), "rho": 0.9},
    ],
    mistakes={
        "The square of the sum holds each Δ_j² too, so they now count 1 + ρ times.": (
            lambda delta, rho: delta @ delta + rho * delta.sum() ** 2
        ),
        "The weights are swapped: at ρ = 0 the excess must be ‖Δ‖².": (
            lambda delta, rho: _excess(delta, 1 - rho)
        ),
        "That is the formula for ρ = 1/2 alone.": lambda delta, rho: _excess(delta, 0.5),
        "Errors of opposite signs cancel in the sum: take no absolute values.": (
            lambda delta, rho: _excess(abs(delta), rho)
        ),
    },
    hint="Write Σ as a multiple of I plus a multiple of the matrix of ones, and expand ΔᵀΣΔ.",
)

signs = Function(
    label="9.3",
    right=lambda lead: _share(lead, np.greater_equal),
    inputs=[  # halves add up exactly, so rounding breaks no tie
        {"lead": np.array([3.0, 1.0, 2.0])},
        {"lead": np.array([4.0, -1.0, 2.0, 8.0, -2.5])},
        {"lead": np.array([-4.0, 1.0, -0.5, -2.0])},
        {"lead": np.array([1.0, 2.0, -3.0])},  # no lead at all, so every choice counts
    ],
    mistakes={
        "Count ties too. The observed signs are one of the choices, so the share is never 0.": (
            lambda lead: _share(lead, np.greater)
        ),
        "That is one side only. Compare the absolute values of the sums.": (
            lambda lead: np.mean(_sums(lead) >= lead.sum())
        ),
        "That is the count. Divide by the number of choices, 2^N.": (
            lambda lead: _share(lead, np.greater_equal) * 2 ** len(lead)
        ),
    },
    hint="itertools.product([-1, 1], repeat=len(lead)) lists every choice of signs.",
)
