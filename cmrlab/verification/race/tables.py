"""A race's results as a table: to read, or for LaTeX."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import pandas as pd

from cmrlab import latex
from cmrlab.display import Table
from cmrlab.model import inputs
from cmrlab.solvers.solution import Status
from cmrlab.verification.arguments import listed
from cmrlab.verification.failure import RAISED
from cmrlab.verification.race.run import AT_START

Record: TypeAlias = dict[Hashable, Any]

NOT_COUNTED = "not counted"
HEADINGS = {
    "iteration": "iterations",
    "products": "products",
    "factorisations": "SVDs",
    "seconds": "seconds",
    "cpu_seconds": "CPU seconds",
    "error": "error",
    "gap": "gap",
    "status": "status",
    "settings": "settings",
}
COUNTS, TIMES = ("iteration", "products", "factorisations"), ("seconds", "cpu_seconds")
FOR_READING = *COUNTS, *TIMES, "error", "status", "settings"
FOR_A_PAPER = *COUNTS, "seconds", "error"


def for_reading(results: pd.DataFrame, tol: float, repeats: int) -> Iterator[str | Table]:
    records, columns = results.to_dict("records"), _in_use(results, FOR_READING)
    yield f"Until the objective is within {tol:g} of the certified optimum:"
    yield Table(
        ["problem", "solver", *map(HEADINGS.__getitem__, columns)],
        [[r["problem"], r["solver"], *(_text_cell(r, c) for c in columns)] for r in records],
        "ll" + "".join("l" if c in ("status", "settings") else "r" for c in columns),
    )
    notes = [f"{r['solver']} on {r['problem']}: {r['note']}" for r in records if r["note"]]
    if repeats > 1:
        notes.append(f"Times are the median of {repeats} runs, with their range as a share of it.")
    if results["products"].isna().any():
        notes.append(
            f"{NOT_COUNTED.capitalize()}: it made no call to problem.times or "
            "problem.transpose_times, or used X in another way too."
        )
    if (results["status"] == AT_START).any():
        notes.append("A run that is within tol at the start tests nothing. Lower lam or tol.")
    if notes:
        yield "\n".join(notes)


def for_latex(
    results: pd.DataFrame, tol: float, repeats: int, columns: Sequence[str], digits: int
) -> str:
    digits = inputs.as_count("digits", digits, least=1)
    columns = listed(columns)
    for column in columns:
        inputs.require_choice("each of columns", column, tuple(HEADINGS))
    columns = _in_use(results, columns)
    groups = []
    for name, rows in results.groupby("problem", sort=False):
        title = f"{name} ({AT_START})" if (rows["status"] == AT_START).all() else str(name)
        cells = [_latex_row(r, columns, digits) for r in rows.to_dict("records")]
        groups.append((latex.text(title), cells))
    for_caption = f"% Costs to come within {tol:g} of the optimum; > marks a run that had not.\n"
    if repeats > 1:
        for_caption += f"% Times: the median of {repeats} runs (their range, as a share of it).\n"
    return for_caption + latex.tabular(["solver", *map(HEADINGS.__getitem__, columns)], groups)


def _in_use(results: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    return [c for c in columns if c != "settings" or (results["settings"] != "").any()]


def _text_cell(r: Record, column: str) -> str:
    value = r[column]
    if isinstance(value, str):
        return value
    if column in COUNTS:
        if math.isnan(value):
            return NOT_COUNTED if column == "products" else "–"
        return f"{value:.0f}" if value >= 10 else f"{value:.2g}"  # parts of X count as fractions
    return f"{value:#.3g}{_spread(r, column)}" if column in TIMES else f"{value:.1e}"


def _spread(r: Record, column: str) -> str:
    spread = r[f"{column}_spread"]
    return "" if math.isnan(spread) or not r[column] else f" ({spread / r[column]:.0%})"


def _latex_row(r: Record, columns: Sequence[str], digits: int) -> list[str]:
    remark = f" ({r['status']})" if r["status"] in (RAISED, Status.DIVERGED) else ""
    return [latex.text(r["solver"] + remark), *(_latex_cell(r, c, digits) for c in columns)]


def _latex_cell(r: Record, column: str, digits: int) -> str:
    if column == "settings":
        pairs = (pair.split("=") for pair in r[column].split(", ") if pair)
        return ", ".join(f"{latex.text(k)} = {latex.number(float(v), digits)}" for k, v in pairs)
    if column == "status":
        return latex.text(r[column])
    if r["status"] in (RAISED, Status.DIVERGED):
        return "--"
    if column in ("error", "gap"):
        return latex.number(r[column], digits)
    is_open = not (r["reached"] or column == "factorisations" or math.isnan(r[column]))
    if column in COUNTS:
        cell = latex.text(_text_cell(r, column))
    else:
        cell = latex.number(r[column], digits) + latex.text(_spread(r, column))
    return f"$>$\\,{cell}" if is_open else cell
