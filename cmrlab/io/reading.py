"""The problem's data, from the user's file. Nothing is ever unpickled."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab.io import model_entries, names
from cmrlab.io.arrays import sparse_parts
from cmrlab.io.arrays.array_file import ArrayFile
from cmrlab.io.arrays.mat_file import NAME_LISTS
from cmrlab.io.dataset import Dataset, Selection, summary
from cmrlab.io.files import FLOAT_BYTES, naming
from cmrlab.io.tables.bad_cells import require_numbers
from cmrlab.io.tables.data_table import read_data_table
from cmrlab.io.tables.summary_rows import refuse_summaries
from cmrlab.io.tables.workbook import WORKBOOKS
from cmrlab.model import inputs
from cmrlab.model.model import Model
from cmrlab.model.problem import Problem

ARCHIVES = ".npz", ".mat"
NAME_BYTES = 80  # a short str, and its place in a list


def is_table(path: Path, selection: Selection) -> bool:
    suffix = path.suffix.lower()
    if selection.sheet is not None and suffix not in WORKBOOKS:
        raise ValueError(f"--sheet is for an .xlsx, and {path} is not one.")
    if suffix == ".npy":
        raise ValueError(f"{path} holds one array. Save X and Y together, with np.savez.")
    return suffix not in ARCHIVES


def read_data(path: Path, selection: Selection) -> Dataset:
    """X and Y as they are, with their names, from a table or from arrays."""
    if is_table(path, selection):
        return _table_as_it_is(path, selection)
    file, remarks = ArrayFile(path), list[str]()
    arrays = _load_data(file)
    X = arrays["X"] if "X" in arrays else sparse_parts.put_together("X", arrays)
    problem = Problem(X, upright(arrays["Y"], (X.shape[0], 1)), 1.0)  # checks them
    X, Y = X if inputs.is_sparse(X) else problem.X, problem.Y
    model = _saved_model(file, problem)
    if model is not None and (selection.ignore or selection.targets):
        raise ValueError(
            f"{path} is a certificate of {model}. That model is for all of its columns, so "
            "--ignore and --targets cannot be used."
        )
    sizes = {"feature_names": problem.d, "target_names": problem.m}
    stored = {name: stored_names(arrays, name, count) for name, count in sizes.items()}
    for name in (name for name in sizes if name in file and not stored[name]):
        remarks.append(f"{name} not used, as it is not a plain array of {sizes[name]} strings")
    features = stored["feature_names"] or [f"x{j + 1}" for j in range(problem.d)]
    responses = stored["target_names"] or [f"y{k + 1}" for k in range(problem.m)]
    with naming(path.name):
        ignored = names.positions("--ignore", selection.ignore, features)
        targets = names.positions("--targets", selection.targets, responses)
    if ignored:
        remarks.append(f"{names.listed(features[j] for j in ignored)} left out")
        kept = np.delete(np.arange(problem.d), ignored)
        X, features = X[:, kept], [features[j] for j in kept]
    if targets:
        remarks.append(f"{len(targets)} of the {problem.m} columns of Y")
        Y, responses = Y[:, targets], [responses[k] for k in targets]
    origin = summary(f"X and Y from {path.name}", X, Y, remarks)
    lam, p = (inputs.as_matrix(k, arrays[k]).item() if k in arrays else None for k in ("lam", "p"))
    are_named = bool(stored["feature_names"]), bool(stored["target_names"])
    return Dataset(X, Y, origin, features, responses, lam, p, model, *are_named)


def _table_as_it_is(path: Path, selection: Selection) -> Dataset:
    table = read_data_table(path, selection)
    used, d = table.others + table.targets, len(table.others)
    with naming(table.source):
        if not d:
            raise ValueError("no column is left to be a feature")
        require_numbers(table, used, complete=True)
        refuse_summaries(numbers := table.grid.numbers[:, used], table.grid.lines)
    (X, Y), header = np.hsplit(numbers, [d]), [table.header[j] for j in used]
    return Dataset(X, Y, summary(table.source, X, Y, table.remarks), header[:d], header[d:])


def _load_data(file: ArrayFile) -> dict[str, Any]:
    """The arrays of a problem, once their headers show that they agree and fit in memory."""
    X_names, X_shape = _find_X(file)
    Y_shape = file.header("Y").shape
    (n, d), (rows, m) = as_matrix_shape("X", X_shape), as_matrix_shape("Y", Y_shape)
    if is_on_its_side((rows, m), (n, 1)):
        rows, m = n, 1
    if rows != n:
        hint = " Did you mean Y.T?" if m == n else ""
        raise ValueError(
            f"X and Y need one row per sample, but in {file.path} X is {X_shape} "
            f"and Y is {Y_shape}.{hint}"
        )
    numbers = [name for name in ("lam", "p") if name in file]
    for name in numbers:
        if math.prod(shape := file.header(name).shape) != 1:
            raise ValueError(f"{name} in {file.path} must be one number, but its shape is {shape}.")
    # A small file can ask for much: the problem has its own dense Y, a B, and a name per column.
    besides = FLOAT_BYTES * (n + d) * m + NAME_BYTES * (d + m)
    arrays = file.load([*X_names, "Y", *numbers, *filter(file.is_plain, NAME_LISTS)], besides)
    return arrays | {name: arrays[name].reshape(1, 1) for name in numbers}


def _saved_model(file: ArrayFile, problem: Problem) -> Model | None:
    """That of a certificate, unless it is CMR. Its Y means nothing without its mask."""
    label = file.headers.get("format")
    if file.path.suffix.lower() != ".npz" or label is None or label.shape:
        return None
    if model_entries.version_of(file.path) in (None, 1):
        return None
    entries = list(filter(model_entries.is_entry, file.headers))
    arrays = file.load(entries)
    try:
        model = model_entries.put_together(arrays, (problem.n, problem.d, problem.m))
    except (TypeError, ValueError) as error:
        cause = str(error).rstrip(".")
        raise ValueError(f"Cannot read the model of {file.path.name}: {cause}.") from None
    return None if model.is_cmr else model


def _find_X(file: ArrayFile) -> tuple[list[str], tuple[int, ...]]:
    """The names of the arrays that hold X, and its shape."""
    parts = sparse_parts.part_names("X")
    if not (present := [name for name in parts if name in file]):
        return ["X"], file.header("X").shape
    if "X" in file:
        raise ValueError(
            f"{file.path} has both X and {present[0]}, which is part of a sparse X. "
            "Keep only the one that you mean."
        )
    return parts, sparse_parts.as_shape("X", file.load(["X_shape"])["X_shape"])


def stored_names(arrays: dict[str, Any], name: str, count: int) -> list[str]:
    """Empty unless this array is there, and is `count` names."""
    if not isinstance(stored := arrays.get(name), np.ndarray) or stored.size != count:
        return []
    texts = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in stored.flat)
    return [names.tidy(str(text)) for text in texts]


def as_matrix_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    inputs.require_matrix_shape(name, shape)
    return (*shape, 1)[:2]


def is_on_its_side(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """A vector that was saved as a row, as a .mat or a line of text has it, is still a vector."""
    return shape[-1] == 1 and found == shape[::-1]


def upright(array: Any, shape: tuple[int, ...]) -> Any:
    return array.T if is_on_its_side(np.shape(array), shape) else array
