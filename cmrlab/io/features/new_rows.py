"""The table whose rows are to be predicted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab.io import names
from cmrlab.io.dataset import Selection, counted, was_read
from cmrlab.io.features.column_kinds import Kind, is_named_as_identifier, kind_of
from cmrlab.io.features.levels import NO_LEVEL, category_cells, level_places
from cmrlab.io.features.missing_codes import refuse_missing_codes
from cmrlab.io.features.preparation import Prepared, listed_counts, missing_counts
from cmrlab.io.files import errors_about
from cmrlab.io.reading import is_table
from cmrlab.io.tables.bad_cells import require_numbers
from cmrlab.io.tables.data_table import DataTable, read_data_table
from cmrlab.io.tables.totals import find_total
from cmrlab.model import inputs
from cmrlab.model.inputs import Array


@dataclass(frozen=True)
class NewRows:
    X: Array  # with NaN for the estimator to fill
    identifiers: list[tuple[str, Any]]  # the name and the cells of each column that names the rows
    origin: str


def read_new_table(path: Path, prepared: Prepared, selection: Selection) -> DataTable:
    """Read the table as `selection` read the fitted one. Its `targets` are the fit's columns."""
    if not is_table(path, Selection()):
        raise ValueError(f"--predict needs a table with named columns, and {path} holds arrays.")
    columns = prepared.feature_map.columns
    asked = replace(selection, targets=columns, ignore=(), sheet=None)
    table = read_data_table(path, asked, to_predict=True)
    with errors_about(table.source):
        if len(table.targets) < len(columns):
            raise ValueError("two columns of the fit match the same one here; name them exactly")
    return table


def new_rows(table: DataTable, prepared: Prepared, selected: Collection[int]) -> NewRows:
    """Only the columns of the `selected` features must make sense, as no other has any effect."""
    feature_map = prepared.feature_map
    column_names = dict(zip(table.targets, feature_map.columns, strict=True))
    levels = {j: feature_map.levels[n] for j, n in column_names.items() if n in feature_map.levels}
    texts = table.grid.texts(levels)
    cells = {j: category_cells(table, j, texts[j], levels[j]) for j in levels}
    owners = np.array(table.targets)[feature_map.labels]
    needed = {int(owners[i]): i for i in selected}  # a feature of each such column
    numeric = [j for j in needed if j not in levels]
    with errors_about(table.source):
        require_numbers(table, numeric)
        to_check = [j for j in numeric if column_names[j] not in prepared.kept]
        refuse_missing_codes(
            table, {j: _with_fitted_values(table, j, prepared, needed[j]) for j in to_check}
        )
        _require_known_levels(table, cells, {j: levels[j] for j in needed if j in levels})
        X = feature_map.encoded(table, table.targets, cells)
    notes = [was_read(f"{table.source}: {counted(len(X), 'row')}", table.remarks)]
    if missing := missing_counts(table, list(needed), cells):
        notes.append(f"Missing cells, filled from the rows of the fit: {listed_counts(missing)}.")
    if len(empty := table.grid.lines[np.isnan(X).all(axis=1)]):
        notes.append(
            f"Rows with no value, predicted by the mean: {len(empty):,}, the first in line "
            f"{empty[0]}."
        )
    if (total := find_total(table.grid.numbers[:, numeric].T)) is not None:
        notes.append(
            f"Line {table.grid.lines[total]} is the sum of other rows. It was predicted as a "
            "sample, so its prediction is not their total."
        )
    identifiers = table.grid.texts(next(filter(None, _identifying_columns(table, prepared)), []))
    return NewRows(X, [(table.header[j], identifiers[j]) for j in identifiers], "\n".join(notes))


def _with_fitted_values(table: DataTable, j: int, prepared: Prepared, feature: int) -> Array:
    """Add the fitted values, since a few new rows cannot show that one is far from the rest."""
    X = prepared.data.X
    fitted = X[:, [feature]].toarray() if inputs.is_sparse(X) else X[:, feature]
    return np.append(fitted, table.grid.numbers[:, j])


def _require_known_levels(
    table: DataTable, cells: dict[int, Any], levels: dict[int, list[str]]
) -> None:
    unseen = []
    for j, known in levels.items():
        is_new = (level_places(cells[j], known) < 0) & (cells[j] != NO_LEVEL)
        new, rows = np.unique(cells[j][is_new], return_index=True)
        if first := sorted(zip(table.grid.lines[is_new][rows], new, strict=True)):
            found = names.joined([f"{level[:40]!r} in line {line}" for line, level in first])
            unseen.append(
                f"  column {table.header[j]!r} has {found}; the fit saw only {names.listed(known)}"
            )
    if unseen:
        advice = "Mend those cells, empty them to have them filled, or --ignore the column"
        raise ValueError("\n".join(["some levels are new to the fit.", *unseen, advice]))


def _identifying_columns(table: DataTable, prepared: Prepared) -> Iterator[list[int]]:
    """Yield the candidates, best first: identifiers, row names, other names, and dates."""
    responses = set(map(names.key, prepared.data.responses))
    others = [j for j in table.others if names.key(table.header[j]) not in responses]
    # The fitted table is the better judge, since the new one may be very short.
    fitted = {names.key(name): kind for name, kind in prepared.left_out.items()}
    if prepared.groups is not None:
        fitted[names.key(prepared.groups.column)] = Kind.IDENTIFIER
    kinds = {j: fitted.get(names.key(table.header[j])) or kind_of(table, j) for j in others}
    yield [
        j
        for j in others
        if kinds[j] in (Kind.IDENTIFIER, Kind.COUNTER) or is_named_as_identifier(table.header[j])
    ]
    unnamed = [j for j in table.grid.words if j not in (*table.others, *table.targets)]
    yield unnamed[:1]
    yield [j for j in others if kinds[j] in (Kind.TEXT, Kind.MANY_LEVELS)][:1]
    yield [j for j in others if kinds[j] is Kind.DATE]
