"""From a file of delimited text to rows of cells. What the cells mean is decided elsewhere."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cmrlab.io import files
from cmrlab.io.tables.numerals import is_numeral

MAX_TEXT_BYTES = 128 * 2**20
MAX_CELLS, MAX_COLUMNS = 50_000_000, 1_000_000
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}
DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*(?=\n)', re.IGNORECASE)  # for Excel
SAMPLE_LINES, SAMPLE_CHARACTERS = 400, 2**21  # from which the separator is found
QUOTED = re.compile(r'"(?<![^,;|\t \n]")[^"]*"')  # from the start of a cell
OTHER_FORMAT = "Save another format as CSV or .xlsx"
OTHER_ENCODING = "save it as UTF-8, or give its encoding, as in --encoding cp1251"
# After a byte-order mark, the first that fits. A table has too few words for a detector, which
# takes Windows-1252, and even UTF-8, for something else. Latin-1 fits all that is left.
CODE_PAGES = "cp1252", "latin-1"
ENCODINGS = "utf-8", *CODE_PAGES
# Another script comes out as control codes, or as runs of accents and signs that are no ruled line.
GARBLED = re.compile(r"[\x80-\x9f]|[À-ÿ]{3}|([^\0-\x7f])(?!\1)[^\0-\x7f]{3}")


class TableRow(NamedTuple):
    line: int  # in the file, from 1
    cells: list[str]  # up to the last that holds anything
    width: int = 0  # the count of cells, with any empty last ones

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet(NamedTuple):
    content: bytes  # UTF-8, with \n between lines
    separator: str
    is_guess: bool = False  # whether the code page is

    @property
    def separated_by(self) -> str:
        return f"separated by {SEPARATORS.get(self.separator, repr(self.separator))}"

    def rows(self, line: int = 1, keep_empty: bool = False) -> Iterator[TableRow]:
        """Those that hold anything, or also those of empty cells. A blank line is never a row.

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


def read_sheet(path: Path, encoding: str | None = None) -> Sheet:
    text, is_guess = read_text(path, encoding)
    if declared := DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _separator(text)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.split("\n"))
    return Sheet(text.encode(), separator, is_guess)


def read_text(path: Path, encoding: str | None) -> tuple[str, bool]:
    """The text with \\n between its lines, and whether its code page is a guess."""
    files.require_size(path.stat().st_size, MAX_TEXT_BYTES)
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)  # a pipe has no size until it is read
    files.require_size(len(content), MAX_TEXT_BYTES)
    text, is_guess = _decoded(content, encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    require_cells(text.count("\n"), 1)
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ValueError(
            f"line {line} has a NUL byte, so it is damaged or is not text. {OTHER_FORMAT}. "
            "For UTF-16 with no byte-order mark, give --encoding utf-16-le or utf-16-be"
        )
    return text, is_guess


def require_cells(height: int, width: int) -> None:
    if width > MAX_COLUMNS or height * width > MAX_CELLS:
        limit = f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns"
        raise ValueError(
            f"it spans {height:,} rows by {width:,} columns, past the limit of {limit}"
        )


def _decoded(content: bytes, encoding: str | None) -> tuple[str, bool]:
    """The text, and whether its code page is a guess."""
    from bs4 import UnicodeDammit  # slow to import

    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), False
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not read it ({error})") from None
    if not content.strip(codecs.BOM_UTF8 + codecs.BOM_UTF32):
        raise ValueError("it is empty")
    found = UnicodeDammit(content, user_encodings=ENCODINGS)
    text, is_guess = str(found.unicode_markup), found.original_encoding in CODE_PAGES
    if is_guess and (garbled := GARBLED.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        raise ValueError(
            f"line {line} is not UTF-8 or Windows-1252. {OTHER_FORMAT}. For text, {OTHER_ENCODING}"
        )
    return text, is_guess


def _separator(text: str) -> str:
    sample = QUOTED.sub("0", text[:SAMPLE_CHARACTERS]).split("\n", SAMPLE_LINES)
    lines = [line.strip(" ") for line in sample[:SAMPLE_LINES] if re.search(r"\w", line)]

    def evidence(separator: str) -> tuple[bool, int]:
        # Commas occur within cells too, so an even count of them proves less.
        is_even = separator != "," and len({line.count(separator) for line in lines}) == 1
        cells = (cell for line in lines[-20:] for cell in line[:500].split(separator))
        return is_even, sum(is_numeral(cell.strip()) for cell in cells)

    common = [
        s for s in SEPARATORS if 2 * sum(s in line for line in lines[-20:]) > len(lines[-20:])
    ]
    # Titles and names hold spaces too, so these separate only where nothing else could.
    return max([s for s in common if s != " "] or common or [","], key=evidence)
