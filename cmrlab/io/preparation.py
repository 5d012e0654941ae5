"""From an ordinary table to the X and Y of a fit: encode and leave out, and say so."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab.io import names
from cmrlab.io.bad_cells import require_numbers
from cmrlab.io.column_kinds import Kind, kind_of
from cmrlab.io.data_table import DataTable, read_data_table
from cmrlab.io.dataset import Dataset, Selection, counted, summary, was_read
from cmrlab.io.feature_map import NO_LEVEL, FeatureMap, as_text, levels_of
from cmrlab.io.files import naming
from cmrlab.io.reading import is_table, read_data
from cmrlab.io.totals import refuse_totals
from cmrlab.model.inputs import Array


@dataclass(frozen=True)
class Prepared:
    data: Dataset  # its X and Y have NaN for what is missing
    feature_map: FeatureMap
    groups: Any = None  # a label for each row
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column
    missing: dict[str, int] = field(default_factory=dict)  # the count of cells, by column


def prepare(
    path: Path, selection: Selection, keep: Sequence[str] = (), groups: str | None = None
) -> Prepared:
    """An array file is taken as it is."""
    if is_table(path, selection):
        table = read_data_table(path, selection)
        with naming(table.source):
            return _prepare_table(table, keep, groups)
    if keep or groups is not None:
        raise ValueError(f"--keep and --groups are for a table, and {path} holds arrays.")
    data = read_data(path, selection)
    return Prepared(data, FeatureMap(data.features))


def prepare_new(path: Path, feature_map: FeatureMap, encoding: str | None) -> tuple[Array, str]:
    """The features of the rows of another table, and what was read, in words."""
    if not is_table(path, Selection()):
        raise ValueError(f"--predict needs a table with named columns, and {path} holds arrays.")
    table = read_data_table(path, Selection(feature_map.columns, encoding=encoding), "the fit")
    with naming(table.source):
        if len(table.targets) < len(feature_map.columns):
            raise ValueError("two columns of the fit match the same one here; name them exactly")
        pairs = zip(feature_map.columns, table.targets, strict=True)
        numeric = [j for name, j in pairs if name not in feature_map.levels]
        require_numbers(table, numeric)
        X = feature_map.encoded(table, table.targets)
    origin = was_read(f"{table.source}: {counted(len(X), 'row')}", table.remarks)
    if missing := _missing(table, table.targets):
        origin += f"\nMissing cells, filled from the rows of the fit: {_counts(missing)}."
    return X, origin


def _prepare_table(table: DataTable, keep: Sequence[str], groups: str | None) -> Prepared:
    header, targets = table.header, table.targets
    kept = names.positions("--keep", keep, header)
    grouping = names.positions("--groups", [] if groups is None else [groups], header)
    if both := {*grouping} & {*targets} | {*kept} - ({*table.others} - {*grouping}):
        raise ValueError(f"the options give {table.listed(sorted(both))} two roles; choose one")
    kinds = {j: kind_of(table, j, j in kept) for j in table.others if j not in grouping}
    numeric = [j for j in kinds if kinds[j] is Kind.NUMBER]
    wordy = [j for j in targets if np.isnan(table.grid.numbers[:, j]).all()]
    if texts := [j for j in wordy if kind_of(table, j) is Kind.CATEGORY]:
        raise ValueError(f"a response must be numbers, but {table.listed(texts)} holds categories")
    require_numbers(table, numeric + targets)
    refuse_totals(table.grid.numbers[:, numeric + targets], table.grid.lines)

    table, idle_lines = _rows_with_a_response(table)
    levels = {j: levels_of(table, j) for j in kinds if kinds[j] is Kind.CATEGORY}
    kinds |= {j: Kind.CONSTANT for j in levels if len(levels[j]) == 1}
    kinds |= {j: Kind.EMPTY for j in numeric if np.isnan(table.grid.numbers[:, j]).all()}
    used = [j for j in kinds if kinds[j] in (Kind.NUMBER, Kind.CATEGORY)]
    levels = {j: levels[j] for j in used if j in levels}
    left_out = {header[j]: kinds[j] for j in sorted(kinds.keys() - used)}
    if not used:
        raise ValueError(" ".join(["no column is left to be a feature.", *_why(left_out)])[:-1])

    feature_map = FeatureMap([header[j] for j in used], {header[j]: levels[j] for j in levels})
    X, Y = feature_map.encoded(table, used), table.grid.numbers[:, targets]
    missing, responses = _missing(table, used + targets), [header[j] for j in targets]
    said = [
        summary(table.source, X, Y, table.remarks),
        *_why(left_out),
        *_about_categories(table, levels),
        *_about_missing(missing, feature_map.levels, responses, idle_lines),
    ]
    if (labels := _group_labels(table, grouping[0]) if grouping else None) is not None:
        said.append(f"The rows are in {counted(len(set(labels)), 'group')}, by {groups!r}.")
    data = Dataset(X, Y, "\n".join(said), feature_map.features, responses)
    return Prepared(data, feature_map, labels, {n: k.value for n, k in left_out.items()}, missing)


def _rows_with_a_response(table: DataTable) -> tuple[DataTable, Any]:
    """The table without the rows that have none, and the lines of those."""
    grid = table.grid
    observed = ~np.isnan(grid.numbers[:, table.targets])
    if scarce := [j for j, n in zip(table.targets, observed.sum(axis=0), strict=True) if n < 2]:
        raise ValueError(f"a fit needs at least 2 rows with a value of {table.listed(scarce)}")
    rows = observed.any(axis=1)
    words = {j: cells[rows] for j, cells in grid.words.items()}
    kept = grid._replace(lines=grid.lines[rows], numbers=grid.numbers[rows], words=words)
    return replace(table, grid=kept), grid.lines[~rows]


def _group_labels(table: DataTable, j: int) -> Any:
    cells = as_text(table, j)
    if len(lines := cells.index[cells == NO_LEVEL]):
        raise ValueError(f"--groups needs a value in every row, and line {lines[0]} has none")
    return cells.factorize(sort=True)[0]


def _missing(table: DataTable, columns: Sequence[int]) -> dict[str, int]:
    lacking = np.isnan(table.grid.numbers)
    for j, words in table.grid.words.items():
        lacking[:, j] &= words == ""
    counts = lacking.sum(axis=0).tolist()
    return {table.header[j]: counts[j] for j in columns if counts[j]}


def _why(left_out: dict[str, Kind]) -> Iterator[str]:
    if kinds := dict.fromkeys(left_out.values()):
        reasons = [
            f"{names.listed(name for name in left_out if left_out[name] is kind)} ({kind.value})"
            for kind in kinds
        ]
        can_keep = kinds.keys() - {Kind.EMPTY, Kind.CONSTANT}
        remedy = " To use one, name it in --keep." if can_keep else ""
        yield f"Left out: {'; '.join(reasons)}.{remedy}"


def _about_categories(table: DataTable, levels: dict[int, list[str]]) -> Iterator[str]:
    if levels:
        sizes = _counts({table.header[j]: len(found) for j, found in levels.items()}, " levels")
        yield f"Categories, each selected as a whole: {sizes}."
    for j, found in levels.items():
        if others := sorted(set(as_text(table, j)) - set(found)):
            yield f"In {table.listed([j])}, read as the commoner spelling: {names.listed(others)}."


def _about_missing(
    missing: dict[str, int], categories: Collection[str], responses: Collection[str], lines: Any
) -> Iterator[str]:
    numbers = missing.keys() - {*categories, *responses}
    fates = {
        "Missing numbers, filled with the column's mean": numbers,
        f"Missing categories, filled with the level {NO_LEVEL}": categories,
        "Missing responses, masked": responses,
    }
    for fate, columns in fates.items():
        if counts := {name: count for name, count in missing.items() if name in columns}:
            yield f"{fate}: {_counts(counts)}."
    if len(lines):
        yield f"Rows with no response, left out: {len(lines):,}, the first in line {lines[0]}."


def _counts(counts: dict[str, int], unit: str = "") -> str:
    return names.joined([f"{name!r} ({count:,}{unit})" for name, count in counts.items()])
