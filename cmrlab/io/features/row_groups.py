"""Find which rows of a table belong together, as the visits of one patient do."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmrlab.io import names
from cmrlab.io.dataset import counted
from cmrlab.io.features.column_kinds import MIN_GROUPS
from cmrlab.io.features.levels import NO_LEVEL, mark_missing
from cmrlab.io.tables.data_table import DataTable


class Groups(NamedTuple):
    column: str
    codes: Any  # for each row, the number of its group, from 0
    unlabelled: int  # rows that have no value, each of which is a group of its own

    @property
    def size(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1

    @property
    def recurring(self) -> int:
        """The number of groups that have more than one row."""
        return int(np.sum(np.bincount(self.codes) > 1))


def groups_by(table: DataTable, j: int, texts: Any) -> Groups:
    is_missing, codes = mark_missing(texts) == NO_LEVEL, np.empty(len(texts), int)
    codes[~is_missing], distinct = pd.factorize(texts[~is_missing], sort=True)
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return Groups(table.header[j], codes, int(is_missing.sum()))


def given_groups(table: DataTable, j: int, texts: Any) -> tuple[Groups, str]:
    """Group the rows by the column that --groups names, and return a sentence that says so."""
    if len(lines := table.grid.lines[mark_missing(texts) == NO_LEVEL]):
        raise ValueError(f"--groups needs a value in every row, and line {lines[0]} has none")
    groups = groups_by(table, j, texts)
    return groups, f"The rows are in {counted(groups.size, 'group')}, by {groups.column!r}."


def found_groups(table: DataTable, identifiers: Mapping[int, Any]) -> tuple[Groups | None, str]:
    """Group the rows by the coarsest identifier in which enough values recur, and say so."""
    found = [groups_by(table, j, texts) for j, texts in identifiers.items()]
    if enough := [groups for groups in found if groups.recurring >= MIN_GROUPS]:
        groups = min(enough, key=lambda groups: groups.size)
        alone = " (a row with no value is a group of its own)" if groups.unlabelled else ""
        return groups, (
            f"The rows are in {groups.size:,} groups, by {groups.column!r}, whose values "
            f"recur{alone}. To overrule that, use --groups, --ignore or --keep."
        )
    if few := [groups.column for groups in found if groups.recurring and groups.size > 1]:
        return None, (
            f"Fewer than {MIN_GROUPS} values recur in {names.listed(few)}, so the rows count as "
            "independent. If rows that share a value are alike, use --groups."
        )
    return None, ""
