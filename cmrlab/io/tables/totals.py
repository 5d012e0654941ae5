"""Find a row of totals by its numbers."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cmrlab.model.inputs import Array

MIN_TERMS = 3  # a sum of fewer is too often a coincidence
SUM_ROUNDING = 1e-3  # as a share of the sum
# These limits on the rows of a subtotal and on the candidates keep a large table quick.
MAX_BLOCK_ROWS, MAX_CANDIDATES = 5000, 20


@np.errstate(all="ignore")  # huge numbers overflow, and then match nothing
def find_total(columns: Array) -> int | None:
    """Find a row that is a sum in two columns and in a third of them, as rates do not add up."""
    found = Counter(i for column in columns for i in _sums(column))
    return next((i for i, n in found.most_common(1) if n >= max(2, len(columns) / 3)), None)


def _sums(column: Array) -> Iterator[int]:
    """Yield the rows that are the sum of those above them, below them or both."""
    size = np.abs(column)
    if len(nonzero := np.flatnonzero(size > 0)) <= MIN_TERMS:
        return
    total = np.nansum(column)
    sums = set(np.flatnonzero(np.abs(2 * column - total) < SUM_ROUNDING * abs(total) / 2))
    for rows in nonzero[:MAX_BLOCK_ROWS], nonzero[::-1][:MAX_BLOCK_ROWS]:
        is_sum = np.abs(column[rows].cumsum() - 2 * column[rows]) < SUM_ROUNDING * size[rows]
        sums.update(rows[MIN_TERMS:][is_sum[MIN_TERMS:]])
    for i in map(int, sorted(sums)[:MAX_CANDIDATES]):
        # Small whole numbers add up by chance, and so does the last of 1, 2, 4, 8, ...
        is_doubling = np.isin(column[i] / np.array([2, 4, 8]), column).all()
        if (np.sum(size >= size[i]) == 1 or _is_precise(column[i])) and not is_doubling:
            yield i


def _is_precise(value: float) -> bool:
    return float(f"{value:.2g}") != value
