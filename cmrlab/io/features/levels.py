"""The cells of a category or an identifier. A label is its text, and is never made a number."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from cmrlab.io.features.column_kinds import level_key
from cmrlab.io.tables.data_table import DataTable
from cmrlab.io.tables.numerals import MISSING

NO_LEVEL = "(missing)"  # a level of its own, since an empty cell often means something


def labelled(cells: Any, known: Collection[str] = ()) -> Any:
    """The cells, with NO_LEVEL for those that are missing. A `known` label never is.

    A program writes all its missing cells in one way. So beside empty cells, NA is a label.
    """
    spellings = set(cells).intersection(MISSING).difference(known)
    return np.where(np.isin(cells, list(spellings) if len(spellings) == 1 else ""), NO_LEVEL, cells)


def category_cells(table: DataTable, j: int, texts: Any, known: Collection[str] = ()) -> Any:
    """As `labelled`, and also missing where the cell holds a value that was given in --missing."""
    has_no_value = np.isnan(table.grid.numbers[:, j]) & (table.grid.words.get(j, "") == "")
    is_usual = np.isin(texts, [text for text in MISSING if text not in table.missing])
    return labelled(np.where(has_no_value & ~is_usual, NO_LEVEL, texts), known)


def levels_of(cells: Any) -> list[str]:
    """Each in its commonest spelling."""
    spellings = sorted(Counter(cells).items(), key=lambda item: item[::-1])
    return sorted({level_key(cell): cell for cell, _ in spellings}.values())
