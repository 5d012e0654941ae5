"""From cells to numbers. A table has one decimal mark, and an unclear one is never guessed."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from cmrlab.cli.cells import Row
from cmrlab.model.inputs import Array

NUMERAL = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+−]?[0-9]+)?", re.IGNORECASE)
NOT_FINITE = re.compile(r"[-+−]?(nan|inf|infinity)|#?n/?a|#[a-z/0]+[!?]", re.IGNORECASE)
GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 may be over a thousand


def is_text(cell: str) -> bool:
    """Whether the cell holds a word, as opposed to a value or the lack of one."""
    return bool(cell) and not NUMERAL.fullmatch(cell) and not NOT_FINITE.fullmatch(cell)


def to_numbers(rows: Sequence[Row], columns: Sequence[int], separator: str) -> tuple[Array, str]:
    """The finite numbers in these columns (from 0), and the decimal mark that they use."""
    numbers, first_with, surely_decimal = [], dict[str, str](), set()
    for line, column, cell in _cells(rows, columns):
        valid = NUMERAL.fullmatch(cell)
        numbers.append(float(cell.replace(",", ".").replace("−", "-")) if valid else math.nan)
        if not math.isfinite(numbers[-1]):
            raise ValueError(f"{_quote(line, column, cell)}, where a finite number is needed")
        if mark := "." if "." in cell else "," if "," in cell else "":
            if mark not in first_with:
                first_with[mark] = _quote(line, column, cell)
            if mark not in surely_decimal and not GROUPED.fullmatch(cell):
                surely_decimal.add(mark)

    if len(first_with) > 1:
        raise ValueError(
            f"{first_with['.']} but {first_with[',']}. "
            "Use one decimal mark, and no separator of thousands"
        )
    usual = "," if separator == ";" else "."
    mark = next(iter(first_with), ".")
    if first_with and mark != usual and not surely_decimal:
        raise ValueError(
            f"{first_with[mark]}, in which {mark!r} may mark decimals or thousands. "
            f"Write decimals with {usual!r}, and no separator of thousands"
        )
    return np.reshape(numbers, (len(rows), len(columns))), mark


def _cells(rows: Sequence[Row], columns: Sequence[int]) -> Iterator[tuple[int, int, str]]:
    for line, cells in rows:
        for column in columns:
            yield line, column, cells[column] if column < len(cells) else ""


def _quote(line: int, column: int, cell: str) -> str:
    return f"line {line}, column {column + 1} " + (f"has {cell[:40]!r}" if cell else "is empty")
