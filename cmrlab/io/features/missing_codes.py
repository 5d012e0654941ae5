"""Refuse a number such as -9999 that seems to stand for a missing value. Only the user can know."""

import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from cmrlab.io import names
from cmrlab.io.dataset import counted
from cmrlab.io.tables.data_table import DataTable
from cmrlab.model.inputs import Array

NINES = re.compile(r"-9|-?99+(\.9+)?|-?99+[78]")
MAX_CODES = 3  # one end of a column may have several codes, such as 997, 998 and 999
MIN_VALUES = 10  # beside this many distinct values, a code need not be made of nines
FAR = 10  # an outlying code lies this many times the range of the other values from them


@np.errstate(all="ignore")  # the range of huge numbers overflows, and then nothing is beyond it
def refuse_missing_codes(table: DataTable, columns: Mapping[int, Array]) -> None:
    """`columns` has the values to judge each column by, which may include those of the fit."""
    found = dict[float, list[int]]()
    for j, values in columns.items():
        for code in _codes(values[~np.isnan(values)]):
            if code in table.grid.numbers[:, j]:
                found.setdefault(code, []).append(j)
    if not found:
        return
    shown = ["a number lies far from the rest of its column, and may stand for a missing value."]
    for code, places in list(found.items())[: names.MAX_LISTED]:
        cells = table.grid.numbers[:, places] == code
        shown.append(
            f"  {_written(code)} is in {counted(int(cells.sum()), 'cell')} of "
            f"{table.listed(places)}, first in line {table.grid.lines[cells.any(axis=1)][0]}"
        )
    options = " ".join(f"--missing {_written(code)}" for code in list(found)[: names.MAX_LISTED])
    suspected = dict.fromkeys(table.header[j] for places in found.values() for j in places)
    keep = shlex.quote(",".join(suspected))
    shown.append(f"If it does, add {options}. If it is a measurement, add --keep {keep}")
    raise ValueError("\n".join(shown))


def _codes(values: Array) -> Iterator[float]:
    """Yield the values at either end that look like codes, and are far from all the others."""
    distinct, counts = np.unique(values, return_counts=True)
    low = _candidates(distinct, counts, sign=-1)
    high = _candidates(distinct[::-1], counts[::-1], sign=1)
    for candidates, opposite in (low, high), (high, low):
        for count in range(len(candidates), 0, -1):
            others = distinct[~np.isin(distinct, candidates[:count] + opposite)]
            if _is_apart(candidates[count - 1], others):
                yield from candidates[:count]
                break


def _candidates(values: Array, counts: Any, sign: int) -> list[float]:
    """Return the leading runs of nines, or else the first value if it is whole and recurs."""
    first = [value for value in values[:MAX_CODES].tolist() if sign * value >= 9]
    recurs = bool(first) and counts[0] > 1 and first[0] % 1 == 0
    return list(takewhile(_is_nines, first)) or (first[:1] if recurs else [])


def _is_apart(code: float, others: Array) -> bool:
    """`others` are the column's other values, distinct and rising."""
    if len(others) < 2:
        return False
    gap, spread = np.abs(others[[0, -1]] - code).min(), others[-1] - others[0]
    if code < 0 <= others[0]:  # the only negative value, where there should be none
        return bool(gap > spread or code <= -99)
    if _is_nines(code):
        return bool(gap > max(spread, abs(code) / 2))
    return len(others) >= MIN_VALUES and gap > (FAR if code > 0 else 1) * spread


def _is_nines(value: float) -> bool:
    return bool(NINES.fullmatch(_written(value)))


def _written(value: float) -> str:
    """Write a number with no exponent, since argparse would take -1e+04 for an option."""
    return np.format_float_positional(value, trim="-")
