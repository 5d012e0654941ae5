"""The orders in which the dates of a table put its rows."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cmrlab.io.column_kinds import DATE, TIME_OF_DAY
from cmrlab.io.data_table import DataTable
from cmrlab.model.inputs import Array

FEWEST_DATES = 10  # fewer are batches, and not a series
DAY_AND_MONTH = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d(?:\d\d)?)\b")  # in either order
WEEK = re.compile(r"^(\d{4})[- ]?w(\d\d?)$", re.IGNORECASE)
QUARTER = re.compile(r"^(\d{4})[- ]?q([1-4])$", re.IGNORECASE)
MONTH_AND_YEAR = re.compile(r"^([a-z]+)\.?[- ]*(\d\d)$", re.IGNORECASE)  # as in Jan-24


class TimeOrder(NamedTuple):
    column: str
    rows: Any  # from the earliest to the latest, and then those with no date
    # The orders in which to look for dependence. Rows of one date are never in the file's order
    # there, in which they may be alike for some other reason.
    sequences: Sequence[Any]


def time_orders(
    table: DataTable, dates: Mapping[int, Any], series: Collection[Any]
) -> Iterator[TimeOrder]:
    """One for each column of dates, or two if its day and month can be read either way.

    `dates` and `series` are columns of text. Each of `series` may part the rows into several
    series that share their dates, as the stations of a survey do.
    """
    readings = {j: _readings(table, j, texts) for j, texts in dates.items()}
    clocks = [j for j in dates if all(map(TIME_OF_DAY.fullmatch, dates[j][:20]))]
    days = [j for j in dates if j not in clocks]
    hours = readings[clocks[0]][0] if clocks and days else np.zeros(len(table.grid.lines))
    for j in days or clocks:
        for times in readings[j]:
            rows, moments = np.lexsort([hours, times]), pd.DataFrame({"day": times, "hour": hours})
            if len(moments[~np.isnan(times)].drop_duplicates()) >= FEWEST_DATES:
                yield TimeOrder(table.header[j], rows, list(_sequences(moments, series)))


def _sequences(moments: pd.DataFrame, series: Collection[Any]) -> Iterator[Any]:
    dated = moments.sample(frac=1, random_state=0).dropna(subset="day")
    yield dated.sort_values(["day", "hour"], kind="stable").index.to_numpy()
    for labels in series if dated.duplicated().any() else ():
        panel = dated.assign(series=labels[dated.index])
        if not panel.duplicated().any():
            yield panel.sort_values(["series", "day", "hour"]).index.to_numpy()


def _readings(table: DataTable, j: int, texts: Any) -> list[Array]:
    """Numbers that rise with time, and NaN where a cell is no date."""
    if j not in table.grid.words:
        return [table.grid.numbers[:, j]]
    codes, distinct = pd.factorize(texts)
    cells = [_with_a_day(cell) if DATE.fullmatch(cell) else "" for cell in distinct]
    pairs = [match for cell in cells if (match := DAY_AND_MONTH.match(cell))]
    # pandas would choose for each cell alone, and so read one column in both ways.
    no_month = {place: sum(int(pair[place]) > 12 for pair in pairs) for place in (2, 1)}
    months = [place for place in no_month if no_month[place] == min(no_month.values())]
    return [
        _seconds([DAY_AND_MONTH.sub(rf"\{month}/\{3 - month}/\3", cell) for cell in cells])[codes]
        for month in (months if pairs else [1])
    ]


def _with_a_day(cell: str) -> str:
    """A week, month or quarter as a day in it. pandas takes Jan-24 for a day with no year."""
    if quarter := QUARTER.match(cell):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    if week := WEEK.match(cell):
        return str(np.datetime64(week[1], "D") + 7 * (int(week[2]) - 1))
    return MONTH_AND_YEAR.sub(r"1 \1 \2", cell)


def _seconds(cells: Sequence[str]) -> Array:
    moments = pd.to_datetime(pd.Series(cells), format="mixed", errors="coerce", utc=True)
    return (moments - moments.min()).dt.total_seconds().to_numpy()
