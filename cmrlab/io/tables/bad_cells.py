"""Refuse the cells of a table that should be numbers and are not, all in one message."""

import shlex
from collections.abc import Sequence

import numpy as np

from cmrlab.io.tables.data_table import DataTable
from cmrlab.io.tables.numerals import is_numeral

MAX_LISTED_COLUMNS, MAX_LISTED_CELLS = 20, 10  # any more are only counted


def require_numbers(table: DataTable, columns: Sequence[int], complete: bool = False) -> None:
    """Unless the columns must be `complete`, a cell may be missing."""
    grid, lacking, shown, words = table.grid, np.isnan(table.grid.numbers), [], set[str]()
    if not complete:
        columns = [j for j in columns if j in grid.words and j not in grid.booleans]
    if not (bad := sorted({*columns} & {*np.flatnonzero(lacking.any(axis=0)).tolist()})):
        return
    for j in bad[:MAX_LISTED_COLUMNS]:
        cells = grid.words.get(j, np.full(len(lacking), ""))
        rows = np.flatnonzero(lacking[:, j] & (complete | (cells != "")))
        words.update(cells[rows[:MAX_LISTED_CELLS]])
        for i in rows[:MAX_LISTED_CELLS]:
            found = f"has {cells[i][:40]!r}" if cells[i] else "is empty or NA"
            shown.append(f"  line {grid.lines[i]}, column {j + 1} ({table.listed([j])}) {found}")
        if len(rows) > MAX_LISTED_CELLS:
            shown.append(f"  and {len(rows) - MAX_LISTED_CELLS:,} more in that column")
    if len(bad) > MAX_LISTED_COLUMNS:
        shown.append(f"  and cells in {len(bad) - MAX_LISTED_COLUMNS:,} more of its columns")
    advice = "Write plain numbers" + ("" if complete else " and leave a missing value empty")
    advice += ", or remove a row that holds units, totals or notes"
    if any(map(is_numeral, words)):
        advice += f". Use one decimal mark, which here is {grid.mark!r}"
    if "" in words and ", sheet " in table.source:
        advice += ". A formula has no value until a spreadsheet program has saved it"
    if features := [table.header[j] for j in bad[:MAX_LISTED_COLUMNS] if j not in table.targets]:
        advice += f". To leave a column out, add --ignore {shlex.quote(','.join(features))}"
        advice += "" if complete else "; to take it as a category, name it in --category"
    if not complete:
        advice += ". If a word stands for a missing value, give it in --missing"
    raise ValueError("\n".join(["these cells are not finite numbers.", *shown, advice]))
