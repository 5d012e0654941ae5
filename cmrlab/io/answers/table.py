"""Find the d×m answer in a table that may also have a title, a header and row labels.

Words, and an empty corner, show that a row or column is not data. Labels that are themselves
numbers (0, 1, 2, ..., or the data's names) are taken as such only where the table is otherwise too
large.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cmrlab.io import names
from cmrlab.io.answers.labels import Answer, Axis, by_name
from cmrlab.io.arrays.problem_arrays import is_row_vector
from cmrlab.io.files import errors_about
from cmrlab.io.tables.delimited import read_delimited, separated_by
from cmrlab.io.tables.numerals import decimal_mark, is_numeral, is_text, to_number
from cmrlab.io.tables.sheet import Sheet, TableRow, require_cells
from cmrlab.model.inputs import Array

INTEGER = re.compile(r"-?[0-9]+")


def read_answer_table(path: Path, features: Axis, responses: Axis) -> Answer:
    """B is transposed if it is a vector written as a row, or if its header names the features."""
    with errors_about(f"B from {path}"):
        (sheet,) = read_delimited(path, None)
        B, rows, columns, remarks = _find(sheet, features, responses)
    names_features = by_name(columns, features) and not by_name(columns, responses)
    is_vector = is_row_vector(B.shape, (len(features.names), len(responses.names)))
    if B.size > 1 and (names_features or is_vector):
        B, rows, columns = B.T, columns, rows
        remarks.append("a column for each feature")
    return Answer(f"B from {path.name}", B, rows, columns, remarks)


def _find(
    sheet: Sheet, features: Axis, responses: Axis
) -> tuple[Array, list[str], list[str], list[str]]:
    """Return the numbers as the file has them, their row and column labels, and the remarks."""
    d, m = len(features.names), len(responses.names)
    rows, separator = list(sheet.rows()), sheet.separator
    start = next((i for i, row in enumerate(rows) if not _is_heading(row.cells)), None)
    if start is None:
        raise ValueError(
            f"it has no row of numbers; line {rows[-1].line} ends it" if rows else "it is empty"
        )
    height, top = len(rows) - start - 1, rows[start]
    if (
        (height == d and by_name(top.cells[-m:], responses))
        or (height == m and by_name(top.cells[-d:], features))
        or (height == d and _is_numbered_header(top, rows[-d:]))
    ):
        start += 1
    header, body = rows[start - 1].cells if start else [], rows[start:]
    if m == 1 and separator == "," and len(header) < 2 and _was_split_at_decimal_commas(body):
        body, separator = [TableRow(row.line, [",".join(row.cells)]) for row in body], ""

    width = max(len(row.cells) for row in body)
    require_cells(len(body), width)
    first = [row.cells[0] for row in body]
    has_names = width == m + 1 and by_name(first, features) is not None
    labelled = width > 1 and (has_names or _has_labels(header, body, width, m))
    cells = [(row.line, row.cell(j)) for row in body for j in range(labelled, width)]
    mark = decimal_mark(cells, "," if separator == ";" else ".")
    B = np.reshape([to_number(cell, mark) for _, cell in cells], (len(body), -1))
    if len(bad := np.flatnonzero(np.isnan(B))):
        (line, cell), column = cells[bad[0]], bad[0] % B.shape[1] + labelled + 1
        found = f"line {line}, column {column} " + (f"has {cell[:40]!r}" if cell else "is empty")
        raise ValueError(f"{found}, where a finite number is needed, with one decimal mark for all")
    remarks = {
        separated_by(sheet.separator): width > 1,
        "decimal commas": mark == "," and any("," in cell for _, cell in cells),
        f"headings up to line {rows[start - 1].line}": start > 0,
        "row labels in column 1": labelled,
    }
    notes = [remark for remark, applies in remarks.items() if applies]
    column_labels = _column_labels(header, B.shape[1], labelled, [features, responses])
    return B, first if labelled else [], column_labels, notes


def _column_labels(header: list[str], count: int, labelled: bool, axes: list[Axis]) -> list[str]:
    """Return the header's labels, or none if it is only a title or a comment."""
    if header and header[0].startswith("#"):  # NumPy writes a header as a comment
        cells = header[1:] if header[0] == "#" else [header[0].lstrip("# "), *header[1:]]
        known = {names.key(name) for axis in axes for name in axis.names}
        header = cells if known & set(map(names.key, cells)) else []
    return header[-count:] if count <= len(header) <= count + labelled else []


def _is_heading(cells: Sequence[str]) -> bool:
    words = sum(map(is_text, cells))
    is_comment = cells[0].startswith("#") and is_text(cells[0])
    is_numbering = not cells[0] and _count_up(cells[1:])
    return is_comment or is_numbering or 2 * words > sum(map(bool, cells))


def _is_numbered_header(row: TableRow, body: Sequence[TableRow]) -> bool:
    labels = row.cells[is_text(row.cells[0]) :]
    if len(labels) > 1:
        return _count_up(labels)
    # pandas calls a lone column 0, and writes a value of zero as 0.0.
    if labels == ["0"] and any(INTEGER.fullmatch(other.cells[-1]) for other in body):
        raise ValueError(
            f"it has one row too many, and the 0 in line {row.line} may be a header or a value. "
            "Remove that line, or give the column a name"
        )
    return labels == ["0"]


def _was_split_at_decimal_commas(body: Sequence[TableRow]) -> bool:
    """A single column has no semicolons to show that its commas are decimal."""
    if not all(len(row.cells) <= 2 and is_numeral(",".join(row.cells)) for row in body):
        return False
    if all(len(row.cells) == 2 for row in body) and _count_up([row.cells[0] for row in body]):
        raise ValueError(
            f"{','.join(body[0].cells)!r} in line {body[0].line} may be one number, or a row's "
            "label and its value. Write the numbers with decimal points"
        )
    return True


def _has_labels(header: Sequence[str], body: Sequence[TableRow], width: int, m: int) -> bool:
    first = [row.cells[0] for row in body]
    if all(map(is_text, first)) or (len(header) == width and not header[0]):
        return True
    is_from_r = len(header) == width - 1 and first[0] == "1"  # write.table leaves out the corner
    return _count_up(first) and (width == m + 1 or (is_from_r and len(body) > 1))


def _count_up(cells: Sequence[str]) -> bool:
    """Whether these are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, first)) for first in (0, 1))
