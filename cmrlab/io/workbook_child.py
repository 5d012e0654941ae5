"""The child process of `read_workbook`. It imports no NumPy, so as to start quickly."""

import csv
import io
import json
import sys
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum


def as_texts(path: str, max_cells: int) -> dict[str, str]:
    book = CalamineWorkbook.from_path(path)
    if not (titles := [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]):
        raise ValueError("it has no worksheet")
    return {
        t: as_text(book.get_sheet_by_name(t, load_merged_cells=True), max_cells) for t in titles
    }


def as_text(sheet: CalamineSheet, max_cells: int) -> str:
    height, width = (index + 1 for index in sheet.end or (0, 0))
    if height * width > max_cells:
        raise ValueError(f"a sheet spans {height * width:,} cells, past the limit of {max_cells:,}")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if left < width else []:
            row[left] = rows[top][left]  # a cell that is merged downwards holds for all its rows
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows(map(as_shown, row) for row in rows)
    return text.getvalue()


def as_shown(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = value.value if isinstance(value, CellError) else str(value)
    return " ".join(text.replace("\0", " ").split())


if __name__ == "__main__":
    try:
        print(json.dumps(as_texts(**json.load(sys.stdin))))
    except Exception as error:  # calamine meets a damaged file with errors of many types
        cause = as_shown(error)[:200]
        sys.exit(f"it is damaged or too large ({cause}). Copy the table to a new workbook")
