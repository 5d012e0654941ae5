"""How the columns of a table become features, alike for the rows of a fit and for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cmrlab.io import files
from cmrlab.io.features.levels import level_places
from cmrlab.io.tables.data_table import DataTable
from cmrlab.model.inputs import Array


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

    def encoded(self, table: DataTable, columns: Sequence[int], cells: Mapping[int, Any]) -> Array:
        """Build X, with the categories one-hot encoded from their `cells`.

        A missing number, and a cell that is none of its column's levels, give NaN for the
        estimator to fill.
        """
        size = files.FLOAT_BYTES * len(table.grid.lines) * len(self.labels)
        files.require_memory(table.source, size)
        blocks = []
        for name, j in zip(self.columns, columns, strict=True):
            if levels := self.levels.get(name):
                places = level_places(cells[j], levels)[:, None]
                blocks.append(np.where(places < 0, np.nan, places == np.arange(len(levels))))
            else:
                blocks.append(table.grid.numbers[:, j])
        return np.column_stack(blocks)
