"""The orders in which the dates of a table put its rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmrlab.io.features.column_kinds import DATE, TIME_OF_DAY
from cmrlab.io.features.row_groups import Groups, groups_by
from cmrlab.io.tables.data_table import DataTable
from cmrlab.model.inputs import Array

MIN_DATES = 10  # fewer dates are batches, and not a series
MIN_SERIES_ROWS = 5  # a series must have this many rows on average
DAY_AND_MONTH = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d(?:\d\d)?)\b")  # in either order
WEEK = re.compile(r"^(\d{4})[- ]?w(\d\d?)$", re.IGNORECASE)
QUARTER = re.compile(r"^(\d{4})[- ]?q([1-4])$", re.IGNORECASE)
MONTH_AND_YEAR = re.compile(r"^([a-z]+)\.?[- ]*(\d\d)$", re.IGNORECASE)  # as in Jan-24


class Arrangement(NamedTuple):
    """An order in which to look for dependence between neighbours."""

    rows: Any
    series: Any = None  # the series of each row, if they come one series after another


class TimeOrder(NamedTuple):
    column: str
    rows: Any  # from the earliest to the latest, and then those with no date
    arrangements: Sequence[Arrangement]
    series: Groups | None  # set if several share the dates, as a survey's stations do


def time_orders(
    table: DataTable, dates: Mapping[int, Any], labels: Mapping[int, Any]
) -> Iterator[TimeOrder]:
    """Yield an order for each column of dates, or two if its day and month may be swapped.

    `dates` and `labels` are columns of text. One of `labels` may tell several series apart.
    """
    parsed = {j: _parsed_times(table, j, texts) for j, texts in dates.items()}
    clocks = [j for j in dates if all(map(TIME_OF_DAY.fullmatch, dates[j][:20]))]
    days = [j for j in dates if j not in clocks]
    hours = parsed[clocks[0]][0] if clocks and days else np.zeros(len(table.grid.lines))
    for j in days or clocks:
        for times in parsed[j]:
            moments = pd.DataFrame({"day": times, "hour": hours}).dropna(subset="day")
            if len(moments.drop_duplicates()) >= MIN_DATES:
                series = _series(table, moments, labels)
                keys = [hours, times] if series is None else [series.codes, hours, times]
                arrangements = list(_arrangements(moments, series))
                yield TimeOrder(table.header[j], np.lexsort(keys), arrangements, series)


def _series(table: DataTable, moments: pd.DataFrame, labels: Mapping[int, Any]) -> Groups | None:
    """Find the coarsest labels that tell apart all the rows which share a moment."""
    if not moments.duplicated().any():
        return None
    found = [groups_by(table, j, texts) for j, texts in labels.items()]
    found = [
        groups
        for groups in found
        if MIN_SERIES_ROWS * groups.size <= len(moments)
        and not moments.assign(series=groups.codes[moments.index]).duplicated().any()
    ]
    return min(found, key=lambda groups: groups.size, default=None)


def _arrangements(moments: pd.DataFrame, series: Groups | None) -> Iterator[Arrangement]:
    # Rows of one date are shuffled, since in the file's order they may be alike for another reason.
    shuffled = moments.sample(frac=1, random_state=0)
    rows = shuffled.sort_values(["day", "hour"], kind="stable").index.to_numpy()
    yield Arrangement(rows)
    if series is not None:
        rows = rows[np.argsort(series.codes[rows], kind="stable")]
        yield Arrangement(rows, series.codes[rows])


def _parsed_times(table: DataTable, j: int, texts: Any) -> list[Array]:
    """For each way to read the dates, return numbers that rise with time, or NaN for no date."""
    if j not in table.grid.words:
        return [table.grid.numbers[:, j]]
    codes, distinct = pd.factorize(texts)
    cells = [_with_a_day(cell) if DATE.fullmatch(cell) else "" for cell in distinct]
    pairs = [match for cell in cells if (match := DAY_AND_MONTH.match(cell))]
    # pandas would choose for each cell alone, and so read one column in both ways.
    no_month = {place: sum(int(pair[place]) > 12 for pair in pairs) for place in (2, 1)}
    months = [place for place in no_month if no_month[place] == min(no_month.values())]
    return [
        _ranks([DAY_AND_MONTH.sub(rf"\{month}/\{3 - month}/\3", cell) for cell in cells])[codes]
        for month in (months if pairs else [1])
    ]


def _with_a_day(cell: str) -> str:
    """Replace a week, month or quarter by a day in it. pandas takes Jan-24 for a day."""
    if quarter := QUARTER.match(cell):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    if week := WEEK.match(cell):
        return str(np.datetime64(week[1], "D") + 7 * (int(week[2]) - 1))
    return MONTH_AND_YEAR.sub(r"1 \1 \2", cell)


def _ranks(cells: Sequence[str]) -> Array:
    moments = pd.to_datetime(pd.Series(cells), format="mixed", errors="coerce", utc=True)
    return moments.rank(method="dense").to_numpy(float)
