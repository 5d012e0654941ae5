"""Which rows of a table belong together, as the visits of one patient do."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmrlab.io.column_kinds import FEWEST_GROUPS
from cmrlab.io.data_table import DataTable
from cmrlab.io.dataset import counted
from cmrlab.io.labels import NO_LEVEL, labelled


class Groups(NamedTuple):
    column: str
    codes: Any  # for each row, the number of its group, from 0
    remark: str

    @property
    def size(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1


def given_groups(table: DataTable, j: int, texts: Any) -> Groups:
    cells = labelled(texts)
    if len(lines := table.grid.lines[cells == NO_LEVEL]):
        raise ValueError(f"--groups needs a value in every row, and line {lines[0]} has none")
    codes = _codes(cells)
    return Groups(table.header[j], codes, f"{_in_groups(table, j, codes)}.")


def found_groups(table: DataTable, identifiers: Mapping[int, Any]) -> Groups | None:
    """By the coarsest of these columns of text in which enough values recur."""
    cells = {j: labelled(texts) for j, texts in identifiers.items()}
    codes = {j: _codes(cells[j]) for j in cells}
    recurring = [j for j in codes if np.sum(np.bincount(codes[j]) > 1) >= FEWEST_GROUPS]
    if not recurring:
        return None
    j = min(recurring, key=lambda j: codes[j].max())
    alone = " (a row with no value is a group of its own)" * (NO_LEVEL in cells[j])
    remark = (
        f"{_in_groups(table, j, codes[j])}, whose values recur{alone}. "
        "To overrule that, use --groups, --ignore or --keep."
    )
    return Groups(table.header[j], codes[j], remark)


def _codes(cells: Any) -> Any:
    is_missing, codes = cells == NO_LEVEL, np.empty(len(cells), int)
    codes[~is_missing], distinct = pd.factorize(cells[~is_missing], sort=True)
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return codes


def _in_groups(table: DataTable, j: int, codes: Any) -> str:
    return f"The rows are in {counted(int(codes.max()) + 1, 'group')}, by {table.header[j]!r}"
