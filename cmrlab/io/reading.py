"""The problem's data and the answer, from the user's files. Nothing is ever unpickled."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab.io import model_entries, names, sparse_parts
from cmrlab.io.answer_table import read_answer_table
from cmrlab.io.array_files import FORMATS, ArrayFile
from cmrlab.io.bad_cells import require_numbers
from cmrlab.io.data_table import read_data_table
from cmrlab.io.dataset import Dataset, Selection, summary, was_read
from cmrlab.io.files import FLOAT_BYTES, naming
from cmrlab.io.mat_file import NAME_LISTS
from cmrlab.io.totals import refuse_totals
from cmrlab.io.workbook import WORKBOOKS
from cmrlab.model import inputs
from cmrlab.model.model import Model
from cmrlab.model.problem import Problem

ARCHIVES = ".npz", ".mat"
NAME_BYTES = 80  # a short str, and its place in a list


@dataclass(frozen=True)
class Answer:
    B: Any
    U: Any
    origin: str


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
    problem = Problem(X, _upright(arrays["Y"], (X.shape[0], 1)), 1.0)  # checks them
    X, Y = X if inputs.is_sparse(X) else problem.X, problem.Y
    model = _saved_model(file, problem)
    if model is not None and (selection.ignore or selection.targets):
        raise ValueError(
            f"{path} is a certificate of {model}. That model is for all of its columns, so "
            "--ignore and --targets cannot be used."
        )
    features = _names(file, arrays, "feature_names", "x", problem.d, remarks)
    responses = _names(file, arrays, "target_names", "y", problem.m, remarks)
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
    return Dataset(X, Y, origin, features, responses, lam, p, model)


def read_answer(path: Path, problem: Problem) -> Answer:
    shape, U, what, remarks = (problem.d, problem.m), None, "B", list[str]()
    if path.suffix.lower() not in FORMATS:
        B, remarks = read_answer_table(path, *shape)
    elif len((file := ArrayFile(path)).headers) == 1:
        (name,) = file.headers
        B = _load_shaped(file, {name: shape})[name]
        what = "B" if name == "B" else f"B (its only array, {name})"
    else:
        arrays = _load_shaped(file, {"B": shape} | ({"U": problem.Y.shape} if "U" in file else {}))
        B, U = arrays["B"], _upright(arrays.get("U"), problem.Y.shape)
        what = "B" if U is None else "B and U"
    origin = was_read(f"{what} from {path.name}", remarks)
    try:
        return Answer(problem.as_coefficients("B", _upright(B, shape)), U, origin)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{origin} {error}") from None


def _table_as_it_is(path: Path, selection: Selection) -> Dataset:
    table = read_data_table(path, selection)
    used, d = table.others + table.targets, len(table.others)
    with naming(table.source):
        if not d:
            raise ValueError("no column is left to be a feature")
        require_numbers(table, used, complete=True)
        refuse_totals(numbers := table.grid.numbers[:, used], table.grid.lines)
    (X, Y), header = np.hsplit(numbers, [d]), [table.header[j] for j in used]
    return Dataset(X, Y, summary(table.source, X, Y, table.remarks), header[:d], header[d:])


def _load_data(file: ArrayFile) -> dict[str, Any]:
    """The arrays of a problem, once their headers show that they agree and fit in memory."""
    X_names, X_shape = _find_X(file)
    Y_shape = file.header("Y").shape
    (n, d), (rows, m) = _as_matrix_shape("X", X_shape), _as_matrix_shape("Y", Y_shape)
    if _is_on_its_side((rows, m), (n, 1)):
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


def _load_shaped(file: ArrayFile, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    """Matrices whose shapes are known. A sparse one of another shape is never made dense."""
    file.require_memory(shapes)
    for name, shape in shapes.items():
        stored = file.header(name).shape
        found = _as_matrix_shape(name, stored)
        if found != shape and not _is_on_its_side(found, shape):
            hint = f" Did you mean {name}.T?" if found == shape[::-1] else ""
            raise ValueError(
                f"{name} must have shape {shape}, with one column per response, "
                f"but its shape in {file.path} is {stored}.{hint}"
            )
    return file.load(shapes, besides=FLOAT_BYTES * sum(map(math.prod, shapes.values())))


def _names(
    file: ArrayFile, arrays: dict[str, Any], name: str, prefix: str, count: int, remarks: list[str]
) -> list[str]:
    """Those that are stored, or else x1, x2, ..."""
    if isinstance(stored := arrays.get(name), np.ndarray) and stored.size == count:
        texts = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in stored.flat)
        return [names.tidy(str(text)) for text in texts]
    if name in file:
        remarks.append(f"{name} not used, as it is not a plain array of {count} strings")
    return [f"{prefix}{j + 1}" for j in range(count)]


def _as_matrix_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    inputs.require_matrix_shape(name, shape)
    return (*shape, 1)[:2]


def _is_on_its_side(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """A vector that was saved as a row, as a .mat or a line of text has it, is still a vector."""
    return shape[-1] == 1 and found == shape[::-1]


def _upright(array: Any, shape: tuple[int, ...]) -> Any:
    return array.T if _is_on_its_side(np.shape(array), shape) else array
