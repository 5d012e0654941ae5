"""Excel's workbooks. calamine reads them, in a child process since it aborts without memory."""

import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from cmrlab.io import files
from cmrlab.io.child import call_in_child
from cmrlab.io.tables.sheet import MAX_CELLS, Sheet

MAX_WORKBOOK_BYTES = 512 * 2**20  # once unpacked
MAX_MEMORY = 4 * 2**30  # ample for MAX_CELLS


def read_workbook(path: Path, encoding: str | None) -> list[Sheet]:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is empty, cut short, locked by a password, or not a workbook")
    return call_in_child(_sheets, path, MAX_WORKBOOK_BYTES, MAX_CELLS, memory=MAX_MEMORY)


def _sheets(path: Path, max_bytes: int, max_cells: int) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        files.require_size(sum(member.file_size for member in archive.filelist), max_bytes)
        if part := archive.testzip():  # calamine would read damaged digits as they are
            raise ValueError(f"its part {part} is damaged")
    book = CalamineWorkbook.from_path(path)
    if not (titles := [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]):
        raise ValueError("it has no worksheet")
    return [_sheet(book.get_sheet_by_name(t, load_merged_cells=True), max_cells) for t in titles]


def _sheet(sheet: CalamineSheet, max_cells: int) -> Sheet:
    height, width = (index + 1 for index in sheet.end or (0, 0))
    if height * width > max_cells:
        raise ValueError(f"a sheet spans {height * width:,} cells, past the limit of {max_cells:,}")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if left < width else []:
            row[left] = rows[top][left]  # a cell that is merged downwards holds for all its rows
    return Sheet.from_rows(rows, title=sheet.name)
