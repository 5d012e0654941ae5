"""Time series as they might have been, with other signs on their nearly independent parts.

The cosine coefficients of a stationary series are nearly independent where its rows are not (Ahmed,
Natarajan and Rao, 1974). A series that wanders, like a random walk, leaks into all of them. Its
steps do not, so it is differenced first, as often as it takes.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import fft

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.norms import column_products, unit_columns

# A random walk's autocorrelation is above 1 − 20/n in 99 cases of 100 (Dickey and Fuller, 1979).
UNIT_ROOT, MIN_CORRELATION = 20, 0.5
MIN_LENGTH = 10  # rows; fewer say too little about that

Signs: TypeAlias = Callable[[int], Array]  # gives a column of so many random signs
Draw: TypeAlias = Callable[[Signs], Array]  # all columns of a series share the signs


def cosine_sampler(series: Array) -> Draw:
    """A sign for each cosine wave. A trend is spread over many, so it has a sign of its own."""
    line = unit_columns(np.linspace(-1, 1, len(series))[:, None] * (len(series) > 1))
    trend = line @ (line.T @ series)
    cosines = fft.dct(series - trend, axis=0, norm="ortho")

    def draw(signs: Signs) -> Array:
        return fft.idct(signs(len(series)) * cosines, axis=0, norm="ortho") + signs(1) * trend

    return draw


def differenced_sampler(series: Array) -> Draw:
    """The same, but a smooth column is the running total of its steps, from its first value."""
    draw_cosines, integrated = cosine_sampler(series), has_unit_root(series)
    if not integrated.any():
        return draw_cosines
    draw_differences = differenced_sampler(np.diff(series[:, integrated], axis=0))

    def draw(signs: Signs) -> Array:
        drawn = draw_cosines(signs)
        drawn[:, integrated] = np.vstack(
            [signs(1) * series[:1, integrated], draw_differences(signs)]
        ).cumsum(0)
        return drawn

    return draw


def has_unit_root(series: Array) -> Mask:
    """For each column, whether neighbouring rows are as strongly correlated as in a random walk."""
    centred, least = (
        series - series.mean(axis=0),
        max(1 - UNIT_ROOT / len(series), MIN_CORRELATION),
    )
    alike = column_products(centred[1:], centred[:-1]) > least * column_products(centred, centred)
    return alike & (len(series) >= MIN_LENGTH)


def interpolated(values: Array, observed: Mask) -> Array:
    """Zeros in the gaps would make a smooth series look rough."""
    times, filled = np.arange(len(values)), values.copy()
    for column, seen in zip(filled.T, observed.T, strict=True):
        if seen.any() and not seen.all():
            column[:] = np.interp(times, times[seen], column[seen])
    return filled
