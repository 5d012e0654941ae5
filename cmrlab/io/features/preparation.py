"""Turn an ordinary table into the X and Y of a fit, and say what was encoded or left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab.io import names
from cmrlab.io.dataset import Dataset, Selection, summary
from cmrlab.io.features.column_kinds import Kind, holds_years, is_named_as_identifier, kind_of
from cmrlab.io.features.feature_map import FeatureMap
from cmrlab.io.features.levels import NO_LEVEL, category_cells, levels_of
from cmrlab.io.features.missing_codes import refuse_missing_codes
from cmrlab.io.features.row_groups import Groups, found_groups, given_groups
from cmrlab.io.features.time_order import TimeOrder, time_orders
from cmrlab.io.files import errors_about
from cmrlab.io.reading import is_table, read_data
from cmrlab.io.tables.bad_cells import require_numbers
from cmrlab.io.tables.data_table import DataTable, read_data_table
from cmrlab.io.tables.summary_rows import refuse_summaries

IDENTIFIERS = Kind.IDENTIFIER, Kind.MANY_LEVELS


@dataclass(frozen=True)
class Prepared:
    data: Dataset  # its X and Y have NaN for what is missing
    feature_map: FeatureMap
    groups: Groups | None = None
    time_orders: Sequence[TimeOrder] = ()
    left_out: dict[str, Kind] = field(default_factory=dict)  # the reason, for each such column
    missing: dict[str, int] = field(default_factory=dict)  # the count of cells, by column
    kept: Collection[str] = ()  # the columns that are taken whatever they look like


def prepare(
    path: Path,
    selection: Selection,
    keep: Sequence[str] = (),
    groups: str | None = None,
    categories: Sequence[str] = (),
) -> Prepared:
    """An array file is taken as it is."""
    if is_table(path, selection):
        table = read_data_table(path, selection)
        with errors_about(table.source):
            return _prepare_table(table, *_roles(table, keep, groups, categories))
    if groups is not None or categories or keep or selection.missing:
        raise ValueError(
            f"--keep, --category, --missing and --groups are for a table, and {path} holds arrays."
        )
    data = read_data(path, selection)
    return Prepared(data, FeatureMap(data.features), kept=data.features)


def missing_counts(
    table: DataTable, columns: Sequence[int], cells: Mapping[int, Any]
) -> dict[str, int]:
    """Count the missing cells of each column that has any. `cells` holds the categories."""
    counts = np.isnan(table.grid.numbers).sum(axis=0).tolist()
    for j in cells:
        counts[j] = int(np.sum(cells[j] == NO_LEVEL))
    return {table.header[j]: counts[j] for j in columns if counts[j]}


def listed_counts(counts: dict[str, int], unit: str = "") -> str:
    return names.joined([f"{name!r} ({count:,}{unit})" for name, count in counts.items()])


def _roles(
    table: DataTable, keep: Sequence[str], groups: str | None, categories: Sequence[str]
) -> tuple[list[int], list[int], list[int]]:
    """Find the columns that --keep, --groups and --category name."""
    kept = names.positions("--keep", keep, table.header)
    grouping = names.positions("--groups", [] if groups is None else [groups], table.header)
    categorical = names.positions("--category", categories, table.header)
    free = {*table.others} - {*grouping}
    both = {*grouping} & {*table.targets} | {*kept} - free - {*table.targets}
    if both := both | {*categorical} - free:
        raise ValueError(f"the options give {table.listed(sorted(both))} two roles; choose one")
    return kept, grouping, categorical


def _prepare_table(
    table: DataTable, kept: list[int], grouping: list[int], categorical: list[int]
) -> Prepared:
    header, targets = table.header, table.targets
    kinds = {j: kind_of(table, j, j in kept) for j in table.others if j not in grouping}
    kinds |= dict.fromkeys(categorical, Kind.CATEGORY)
    if not {Kind.NUMBER, Kind.CATEGORY} & {*kinds.values()}:  # 1, 2, 3, ... must then be the doses
        counters = [j for j in kinds if kinds[j] is Kind.COUNTER]
        kinds |= {j: Kind.NUMBER for j in counters if not is_named_as_identifier(header[j])}
    numeric = [j for j in kinds if kinds[j] is Kind.NUMBER]
    _check_numbers(table, numeric, kept)

    table, dropped_lines = _rows_with_a_response(table)
    labels = [j for j in kinds if kinds[j] in (Kind.CATEGORY, *IDENTIFIERS)]
    dates = [j for j in kinds if kinds[j] is Kind.DATE]
    dates += [j for j in numeric if j not in kept and holds_years(table, j)]
    texts = table.grid.texts([*labels, *grouping, *dates])
    groups, about_groups = (
        given_groups(table, grouping[0], texts[grouping[0]])
        if grouping
        else found_groups(table, {j: texts[j] for j in labels if kinds[j] in IDENTIFIERS})
    )
    series = {j: texts[j] for j in labels if groups is None}  # groups allow for series already
    orders = list(time_orders(table, {j: texts[j] for j in dates}, series))

    cells = {j: category_cells(table, j, texts[j]) for j in labels if kinds[j] is Kind.CATEGORY}
    levels = {j: levels_of(cells[j]) for j in cells}
    kinds |= {j: Kind.CONSTANT for j in levels if len(levels[j]) == 1}
    kinds |= {j: Kind.EMPTY for j in numeric if np.isnan(table.grid.numbers[:, j]).all()}
    used = [j for j in kinds if kinds[j] in (Kind.NUMBER, Kind.CATEGORY)]
    levels = {j: levels[j] for j in used if j in levels}
    left_out = {header[j]: kinds[j] for j in sorted(kinds.keys() - used)}
    if not used:
        sentences = ["no column is left to be a feature.", *_about_left_out(left_out)]
        raise ValueError(" ".join(sentences))

    feature_map = FeatureMap([header[j] for j in used], {header[j]: levels[j] for j in levels})
    X, Y = feature_map.encoded(table, used, cells), table.grid.numbers[:, targets]
    missing, responses = missing_counts(table, used + targets, cells), [header[j] for j in targets]
    notes = [
        summary(table.source, X, Y, table.remarks),
        *_about_left_out(left_out),
        *_about_categories(table, levels, cells),
        *_about_missing(missing, feature_map.levels, responses, dropped_lines),
        *filter(None, [about_groups]),
    ]
    data = Dataset(X, Y, "\n".join(notes), feature_map.features, responses)
    return Prepared(data, feature_map, groups, orders, left_out, missing, [header[j] for j in kept])


def _check_numbers(table: DataTable, features: list[int], kept: list[int]) -> None:
    """Refuse whatever is no measurement, in the responses and in these features."""
    numbers, columns = table.grid.numbers, features + table.targets
    without_numbers = [j for j in table.targets if np.isnan(numbers[:, j]).all()]
    if texts := [j for j in without_numbers if kind_of(table, j) is Kind.CATEGORY]:
        raise ValueError(f"a response must be numbers, but {table.listed(texts)} holds categories")
    require_numbers(table, columns)
    refuse_summaries(numbers[:, columns], table.grid.lines)
    refuse_missing_codes(table, {j: numbers[:, j] for j in columns if j not in kept})


def _rows_with_a_response(table: DataTable) -> tuple[DataTable, Any]:
    """Drop the rows that have no response, and return their line numbers too."""
    observed = ~np.isnan(table.grid.numbers[:, table.targets])
    if scarce := [j for j, n in zip(table.targets, observed.sum(axis=0), strict=True) if n < 2]:
        raise ValueError(f"a fit needs at least 2 rows with a value of {table.listed(scarce)}")
    rows = observed.any(axis=1)
    return replace(table, grid=table.grid.rows(rows)), table.grid.lines[~rows]


def _about_left_out(left_out: dict[str, Kind]) -> Iterator[str]:
    if kinds := dict.fromkeys(left_out.values()):
        reasons = [
            f"{names.listed(name for name in left_out if left_out[name] is kind)} ({kind.value})"
            for kind in kinds
        ]
        can_keep = kinds.keys() - {Kind.EMPTY, Kind.CONSTANT}
        remedy = " To use one, name it in --keep." if can_keep else ""
        yield f"Left out: {'; '.join(reasons)}.{remedy}"


def _about_categories(
    table: DataTable, levels: dict[int, list[str]], cells: dict[int, Any]
) -> Iterator[str]:
    if levels:
        sizes = {table.header[j]: len(found) for j, found in levels.items()}
        yield f"Categories, each selected as a whole: {listed_counts(sizes, ' levels')}."
    for j, found in levels.items():
        if others := sorted(set(cells[j]) - set(found)):
            yield f"In {table.listed([j])}, read as the commoner spelling: {names.listed(others)}."


def _about_missing(
    missing: dict[str, int], categories: Collection[str], responses: Collection[str], lines: Any
) -> Iterator[str]:
    numbers = missing.keys() - {*categories, *responses}
    treatments = {
        "Missing numbers, filled with the column's mean": numbers,
        f"Missing categories, filled with the level {NO_LEVEL}": categories,
        "Missing responses, masked": responses,
    }
    for treatment, columns in treatments.items():
        if counts := {name: count for name, count in missing.items() if name in columns}:
            yield f"{treatment}: {listed_counts(counts)}."
    if len(lines):
        yield f"Rows with no response, left out: {len(lines):,}, the first in line {lines[0]}."
