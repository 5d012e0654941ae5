"""How the columns of a table become features, alike for the rows of a fit and for new rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

from cmrlab.io import files, names
from cmrlab.io.column_kinds import level_key
from cmrlab.io.data_table import DataTable
from cmrlab.model.inputs import Array

NO_LEVEL = "(missing)"  # a level of its own: an empty cell, or NA, often means something


@dataclass
class FeatureMap:
    """A number is one feature, and a category has one for each level.

    No level is dropped as a baseline, since the penalty would then depend on which it was.
    """

    columns: Sequence[str]
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each category

    @property
    def features(self) -> list[str]:
        return [
            feature
            for name in self.columns
            for feature in [f"{name}={level}" for level in self.levels.get(name, [])] or [name]
        ]

    @property
    def labels(self) -> Any:
        """For each feature, the position of its column."""
        sizes = [len(self.levels.get(name, [name])) for name in self.columns]
        return np.repeat(np.arange(len(sizes)), sizes)

    def encoded(self, table: DataTable, columns: Sequence[int]) -> Array:
        """With NaN where a value is missing, for the estimator to fill."""
        size = files.FLOAT_BYTES * len(table.grid.lines) * len(self.labels)
        files.require_memory(Path(table.source), size)
        blocks, unseen = [], []
        for name, j in zip(self.columns, columns, strict=True):
            if name not in self.levels:
                blocks.append(table.grid.numbers[:, j])
                continue
            cells = as_text(table, j)
            blocks.append(block := _indicators(cells, self.levels[name]))
            is_new = np.ravel(block.sum(axis=1) == 0)
            block[is_new] = np.nan
            if len(new := cells[(cells != NO_LEVEL) & is_new].drop_duplicates()):
                found = names.joined([f"{x[:40]!r} in line {line}" for line, x in new.items()])
                known = names.listed(self.levels[name])
                unseen.append(f"  column {name!r} has {found}; the fit saw only {known}")
        if unseen:
            advice = "Mend those cells, empty them to have them filled, or --ignore the column"
            raise ValueError("\n".join(["some levels are new to the fit.", *unseen, advice]))
        return np.column_stack(blocks)


def as_text(table: DataTable, j: int) -> "pd.Series[str]":
    """A column's cells, by line. A number is written in one way, so that 1.0 is the level 1."""
    values, codes = np.unique(table.grid.numbers[:, j], return_inverse=True)
    texts = [NO_LEVEL if np.isnan(x) else repr(x).removesuffix(".0") for x in values.tolist()]
    words = table.grid.words.get(j, "")
    cells = np.where(words != "", words, np.array(texts, object)[codes])
    return pd.Series(cells, table.grid.lines, dtype=object)


def levels_of(table: DataTable, j: int) -> list[str]:
    """Each in its commonest spelling."""
    spellings = sorted(Counter(as_text(table, j)).items(), key=lambda item: item[::-1])
    return sorted({level_key(cell): cell for cell, _ in spellings}.values())


def _indicators(cells: "pd.Series[str]", levels: Sequence[str]) -> Array:
    """A cell that is none of the levels gives a row of zeros."""
    codes, distinct = pd.factorize(cells)
    encoder = OneHotEncoder(
        categories=[list(map(level_key, levels))], handle_unknown="ignore", sparse_output=False
    )
    return encoder.fit_transform(np.array([[level_key(x)] for x in distinct], object))[codes]
