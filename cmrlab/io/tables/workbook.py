"""From an .xlsx to sheets of delimited text, so that it is read like any other table."""

import json
import zipfile
from pathlib import Path

from cmrlab.io import files
from cmrlab.io.child import run_child
from cmrlab.io.tables.cells import MAX_CELLS, Sheet

WORKBOOKS = ".xlsx", ".xlsm"
MAX_WORKBOOK_BYTES = 512 * 2**20  # once unpacked
MAX_MEMORY = 4 * 2**30  # ample for MAX_CELLS


def read_workbook(path: Path) -> dict[str, Sheet]:
    """The sheets by name. calamine aborts when it lacks memory, so it runs in a child process."""
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is empty, cut short, locked by a password, or not an .xlsx")
        try:
            with zipfile.ZipFile(file) as archive:
                files.require_size(sum(m.file_size for m in archive.filelist), MAX_WORKBOOK_BYTES)
                if part := archive.testzip():  # calamine would read damaged digits as they are
                    raise ValueError(f"its part {part} is damaged")
        except Exception as error:  # zipfile meets a damaged file with errors of many types
            raise ValueError(f"it cannot be unpacked: {files.cause_of(error)}") from None
    texts = run_child("workbook_child.py", MAX_MEMORY, path=str(path), max_cells=MAX_CELLS)
    return {title: Sheet(text.encode(), "\t") for title, text in json.loads(texts).items()}
