"""Read X and Y as they are, with their names, from a table or from a file of arrays."""

from pathlib import Path

import numpy as np

from cmrlab.io.arrays.problem_arrays import read_problem_arrays
from cmrlab.io.dataset import Dataset, Selection, summary
from cmrlab.io.files import errors_about
from cmrlab.io.formats import TABLE_FILES, Contents, format_of, listed_suffixes
from cmrlab.io.tables.bad_cells import require_numbers
from cmrlab.io.tables.data_table import read_data_table
from cmrlab.io.tables.summary_rows import refuse_summaries


def is_table(path: Path, selection: Selection) -> bool:
    contents = format_of(path).contents
    if selection.sheet is not None and contents is not Contents.TABLES:
        workbook = listed_suffixes(Contents.TABLES)
        raise ValueError(f"--sheet is for an {workbook}, and {path} is not one.")
    if contents is Contents.ARRAY:
        raise ValueError(f"{path} holds one array. Save X and Y together, with np.savez.")
    return contents in TABLE_FILES


def read_data(path: Path, selection: Selection) -> Dataset:
    if not is_table(path, selection):
        return read_problem_arrays(format_of(path).read(path), selection)
    table = read_data_table(path, selection)
    used, d = table.others + table.targets, len(table.others)
    with errors_about(table.source):
        if not d:
            raise ValueError("no column is left to be a feature")
        require_numbers(table, used, complete=True)
        refuse_summaries(numbers := table.grid.numbers[:, used], table.grid.lines)
    (X, Y), header = np.hsplit(numbers, [d]), [table.header[j] for j in used]
    return Dataset(X, Y, summary(table.source, X, Y, table.remarks), header[:d], header[d:])
