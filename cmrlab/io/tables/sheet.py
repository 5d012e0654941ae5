"""The cells of a table, as the reader of any format hands them over."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

MAX_CELLS, MAX_COLUMNS = 50_000_000, 1_000_000


class TableRow(NamedTuple):
    line: int  # its line in the file, counted from 1
    cells: list[str]  # up to the last that holds anything
    width: int = 0  # the count of cells, with any empty last ones

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet(NamedTuple):
    """The cells are held as delimited text, which is compact and which pandas parses quickly."""

    content: bytes  # UTF-8, with \n between lines
    separator: str
    title: str = ""  # set if the format allows several sheets in a file
    remarks: Sequence[str] = ()  # these tell the user how the file was read
    nominal: Sequence[int] = ()  # the columns that the file declares to be categories

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[object]], **fields: Any) -> Self:
        """Take values of any type, with None for an empty cell. Row i counts as line i."""
        writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
        writer.writerows(map(_as_text, row) for row in rows)
        return cls(text.getvalue().encode(), "\t", **fields)

    def rows(self, line: int = 1, keep_empty: bool = False) -> Iterator[TableRow]:
        """Yield the rows that hold anything, or also those of empty cells, but no blank line.

        `line` is the number of the first line.
        """
        first, blank = line, " \t\n".replace(self.separator, "")
        lines = io.TextIOWrapper(io.BytesIO(self.content), "utf-8")
        text = (written if written.strip(blank) else "\n" for written in lines)
        # Unless it is strict, a quote that is never closed swallows the rows below it.
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for written in reader:
                if len(written) > MAX_COLUMNS:
                    require_cells(1, len(written))
                cells = list(map(str.strip, written))
                while cells and not cells[-1]:
                    cells.pop()
                if cells or (keep_empty and written):
                    yield TableRow(line, cells, len(written))
                line = first + reader.line_num
        except csv.Error as error:
            raise ValueError(f"check the quotes in line {line} ({error})") from None


def require_cells(height: int, width: int) -> None:
    if width > MAX_COLUMNS or height * width > MAX_CELLS:
        limit = f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns"
        raise ValueError(
            f"it spans {height:,} rows by {width:,} columns, past the limit of {limit}"
        )


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else " ".join(str(value).replace("\0", " ").split())
