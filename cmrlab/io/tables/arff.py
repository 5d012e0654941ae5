"""Weka's ARFF files.

SciPy reads the declarations. The rows below them are CSV, and are left to the `csv` module, because
SciPy drops the surplus cells of a row in silence and cannot hold a level with an accent.
"""

import csv
import io
import re
from itertools import chain
from pathlib import Path

from scipy.io.arff import loadarff

from cmrlab.io.tables.sheet import Sheet
from cmrlab.io.tables.text import read_text

DATA_LINE = re.compile(r"^[ \t]*@data\b.*\n?", re.IGNORECASE | re.MULTILINE)


def read_arff(path: Path, encoding: str | None) -> list[Sheet]:
    text, remarks = read_text(path, encoding)
    if not (start := DATA_LINE.search(text)):
        raise ValueError("it has no line @data, as an ARFF file must")
    declarations, data = text[: start.start()], text[start.end() :]
    header, nominal = _attributes(declarations)
    above = [()] * declarations.count("\n")  # so that each row keeps the number of its line
    lines = enumerate(data.split("\n"), len(above) + 2)
    rows = (_cells(line.strip(), number, len(header)) for number, line in lines)
    return [Sheet.from_rows(chain(above, [header], rows), remarks=remarks, nominal=nominal)]


def _attributes(declarations: str) -> tuple[list[str], list[int]]:
    """Return the names of the columns, and the positions of the nominal ones."""
    try:
        _, attributes = loadarff(io.StringIO(f"{declarations}@data\n"))
    except NotImplementedError:
        raise ValueError("it has a string attribute. Remove that, or save it as CSV") from None
    except Exception as error:  # SciPy meets a damaged file with errors of many types
        raise ValueError(f"its ARFF header cannot be read ({str(error).strip()[:200]})") from None
    if not (names := attributes.names()):
        raise ValueError("it has no line @attribute, as an ARFF file must")
    nominal = [j for j, kind in enumerate(attributes.types()) if kind == "nominal"]
    return [name.strip("'\"") for name in names], nominal


def _cells(line: str, number: int, width: int) -> list[str]:
    if not line or line.startswith("%"):
        return []
    if line.startswith("{"):
        raise ValueError(f"line {number} is a sparse row. Save it as dense ARFF, or as CSV")
    quote = '"' if re.search(r'(^|,) *"', line) else "'"
    try:
        (cells,) = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"check the quotes in line {number} ({error})") from None
    if len(cells) != width:
        raise ValueError(f"line {number} has {len(cells)} values for {width} attributes")
    return cells
