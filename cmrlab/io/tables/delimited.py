"""Delimited text, such as CSV, whose separator is found from the text itself."""

import re
from pathlib import Path

from cmrlab.io.tables.numerals import is_numeral
from cmrlab.io.tables.sheet import Sheet
from cmrlab.io.tables.text import read_text

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}
DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*(?=\n)', re.IGNORECASE)  # for Excel
SAMPLE_LINES, SAMPLE_CHARACTERS = 400, 2**21  # the separator is found from this much text
QUOTED = re.compile(r'"(?<![^,;|\t \n]")[^"]*"')  # a quote counts only at the start of a cell


def read_delimited(path: Path, encoding: str | None) -> list[Sheet]:
    text, remarks = read_text(path, encoding)
    if declared := DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _separator(text)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.split("\n"))
    return [Sheet(text.encode(), separator, remarks=[separated_by(separator), *remarks])]


def separated_by(separator: str) -> str:
    return f"separated by {SEPARATORS.get(separator, repr(separator))}"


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
