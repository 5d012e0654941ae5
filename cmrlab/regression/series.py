"""The wild bootstrap for time series, with random signs on their nearly uncorrelated components.

The discrete cosine transform (Ahmed, Natarajan and Rao, 1974) nearly decorrelates a stationary
series. A series with a unit root, such as a random walk, leaks into all of its coefficients, so
such a series is differenced first, as often as it takes.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import fft

from cmrlab.model.inputs import Array, Mask
from cmrlab.model.norms import column_products, unit_columns

# A random walk's autocorrelation is above 1 − UNIT_ROOT/n in 98 or 99 cases of 100. This is the
# statistic of the unit-root test of Dickey and Fuller (1979).
UNIT_ROOT = 20
MIN_CORRELATION = 0.5  # the limit for a short series
MIN_LENGTH = 10  # fewer rows say too little about a unit root

Signs: TypeAlias = Callable[[int], Array]  # gives a column of so many random signs
Draw: TypeAlias = Callable[[Signs], Array]  # all columns of a series share the signs


def cosine_sampler(series: Array) -> Draw:
    """Draws a sign for each cosine coefficient, and one for the trend, which spreads over many."""
    line = unit_columns(np.linspace(-1, 1, len(series))[:, None] * (len(series) > 1))
    trend = line @ (line.T @ series)
    cosines = fft.dct(series - trend, axis=0, norm="ortho")

    def draw(signs: Signs) -> Array:
        return fft.idct(signs(len(series)) * cosines, axis=0, norm="ortho") + signs(1) * trend

    return draw


def differenced_sampler(series: Array) -> Draw:
    """Like `cosine_sampler`, but a column with a unit root is summed from drawn differences."""
    draw_cosines, integrated = cosine_sampler(series), has_unit_root(series)
    if not integrated.any():
        return draw_cosines
    draw_differences = differenced_sampler(np.diff(series[:, integrated], axis=0))

    def draw(signs: Signs) -> Array:
        drawn = draw_cosines(signs)
        first = signs(1) * series[:1, integrated]
        drawn[:, integrated] = np.vstack([first, draw_differences(signs)]).cumsum(0)
        return drawn

    return draw


def has_unit_root(series: Array) -> Mask:
    """For each column, whether neighbouring rows are as strongly correlated as in a random walk."""
    centred = series - series.mean(axis=0)
    least = max(1 - UNIT_ROOT / len(series), MIN_CORRELATION)
    alike = column_products(centred[1:], centred[:-1]) > least * column_products(centred, centred)
    return alike & (len(series) >= MIN_LENGTH)


def interpolated(values: Array, observed: Mask) -> Array:
    """Interpolate missing values, since zeros in their place would hide a unit root."""
    times, filled = np.arange(len(values)), values.copy()
    for column, seen in zip(filled.T, observed.T, strict=True):
        if seen.any() and not seen.all():
            column[:] = np.interp(times, times[seen], column[seen])
    return filled
