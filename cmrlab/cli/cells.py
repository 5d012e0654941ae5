"""From a file of delimited text to rows of cells. What the cells mean is decided elsewhere."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cmrlab import files

MAX_TEXT_BYTES = 128 * 2**20
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
SAMPLE_LINES = 40  # from which the separator is found


class Row(NamedTuple):
    line: int  # in the file, from 1
    cells: list[str]


class Sheet(NamedTuple):
    rows: list[Row]  # those that hold anything, each up to its last cell that does
    separator: str  # empty if there is one column


def read_sheet(path: Path) -> Sheet:
    try:
        files.require_size(path.stat().st_size, MAX_TEXT_BYTES)
        with path.open("rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)  # a pipe has no size until it is read
        files.require_size(len(content), MAX_TEXT_BYTES)
        text = _decode(content)
        separator = _separator(text)
        reader = csv.reader(_lines(text), delimiter=separator or "\0", skipinitialspace=True)
        rows = [Row(reader.line_num, _trimmed(cells)) for cells in reader]
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read {path} as a table: {error}.") from None
    return Sheet([row for row in rows if row.cells], separator)


def _decode(content: bytes) -> str:
    import chardet

    if (encoding := chardet.detect(content)["encoding"]) is None:
        raise ValueError("it is not text")
    return content.decode(encoding)


def _separator(text: str) -> str:
    import clevercsv

    # Empty rows and the spaces that align columns say nothing about the separator.
    filled = (line for line in _lines(text) if re.search(r"\w", line))
    sample = "\n".join(re.sub(" +", " ", x.strip(" \n")) for x in islice(filled, SAMPLE_LINES))
    if not sample:
        raise ValueError("it is empty")
    # Titles and names hold spaces too, so these separate only where nothing else could.
    candidates = [",", ";", "\t"] + [" "] * (not re.search("[,;\t]", sample.rpartition("\n")[2]))
    dialect = clevercsv.Detector().detect(sample, candidates, method="consistency")
    if dialect is None:
        raise ValueError("its separator is unclear; save it with commas between the columns")
    return dialect.delimiter or ""


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline=None)  # every kind of line ending becomes \n


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
