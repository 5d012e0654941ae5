"""The cells of a category or an identifier. A label is its text, and is never made a number."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cmrlab.io.tables.data_table import DataTable
from cmrlab.io.tables.numerals import MISSING

NO_LEVEL = "(missing)"  # a level of its own, since an empty cell often means something
WHOLE_NUMBER = re.compile(r"(-?[0-9]+)([.,]0)?")


def mark_missing(cells: Any, known: Collection[str] = ()) -> Any:
    """Put NO_LEVEL in the cells that are missing. A `known` label is never missing.

    A program writes all its missing cells in one way. So beside empty cells, NA is a label.
    """
    spellings = set(cells).intersection(MISSING).difference(known)
    return np.where(np.isin(cells, list(spellings) if len(spellings) == 1 else ""), NO_LEVEL, cells)


def category_cells(table: DataTable, j: int, texts: Any, known: Collection[str] = ()) -> Any:
    """Mark the missing cells of a category, including those that hold a value of --missing."""
    is_empty = np.isnan(table.grid.numbers[:, j]) & (table.grid.words.get(j, "") == "")
    is_usual = np.isin(texts, [text for text in MISSING if text not in table.missing])
    return mark_missing(np.where(is_empty & ~is_usual, NO_LEVEL, texts), known)


def levels_of(cells: Any) -> list[str]:
    """Return the distinct levels, each in its commonest spelling."""
    spellings = sorted(Counter(cells).items(), key=lambda item: item[::-1])
    return sorted({_key(cell): cell for cell, _ in spellings}.values())


def level_places(cells: Any, levels: Sequence[str]) -> Any:
    """Return the position of each cell's level, or -1 for a cell that has none."""
    places = {_key(level): i for i, level in enumerate(levels)}
    # Once a column has an empty cell, pandas writes its level 2 as 2.0.
    for i, level in enumerate(levels):
        if whole := WHOLE_NUMBER.fullmatch(level):
            for ending in "", ".0", ",0":
                places.setdefault(whole[1] + ending, i)
    codes, distinct = pd.factorize(cells)
    return np.array([places.get(_key(cell), -1) for cell in distinct])[codes]


def _key(level: str) -> str:
    """'North', 'north' and 'North.' are one level, but codes such as 'Aa' and 'aa' are two."""
    folded = unicodedata.normalize("NFKC", level).casefold().removesuffix(".")
    return folded if folded == "no" or len(set(filter(str.isalpha, folded))) > 2 else level
