"""The data of a problem, from the arrays X and Y and what a file stores beside them."""

import math
from typing import Any

import numpy as np

from cmrlab.io import names
from cmrlab.io.arrays import sparse_parts
from cmrlab.io.arrays.array_file import NAME_LISTS, ArrayFile
from cmrlab.io.dataset import Dataset, Selection, summary
from cmrlab.io.files import FLOAT_BYTES, errors_about
from cmrlab.model import inputs
from cmrlab.model.problem import Problem

NAME_BYTES = 80  # a short str, and its place in a list


def read_problem_arrays(file: ArrayFile, selection: Selection) -> Dataset:
    arrays, remarks = _load(file), list[str]()
    X = arrays["X"] if "X" in arrays else sparse_parts.from_entries("X", arrays)
    problem = Problem(X, as_column(arrays["Y"], (X.shape[0], 1)), 1.0)  # this checks X and Y
    X, Y = X if inputs.is_sparse(X) else problem.X, problem.Y
    sizes = {"feature_names": problem.d, "target_names": problem.m}
    stored = {name: stored_names(arrays, name, count) for name, count in sizes.items()}
    for name in (name for name in sizes if name in file and not stored[name]):
        remarks.append(f"{name} not used, as it is not a plain array of {sizes[name]} strings")
    features = stored["feature_names"] or [f"x{j + 1}" for j in range(problem.d)]
    responses = stored["target_names"] or [f"y{k + 1}" for k in range(problem.m)]
    with errors_about(file.path.name):
        ignored = names.positions("--ignore", selection.ignore, features)
        targets = names.positions("--targets", selection.targets, responses)
    if ignored:
        remarks.append(f"{names.listed(features[j] for j in ignored)} left out")
        kept = np.delete(np.arange(problem.d), ignored)
        X, features = X[:, kept], [features[j] for j in kept]
    if targets:
        remarks.append(f"{len(targets)} of the {problem.m} columns of Y")
        Y, responses = Y[:, targets], [responses[k] for k in targets]
    origin = summary(f"X and Y from {file.path.name}", X, Y, remarks)
    lam, p = (inputs.as_matrix(k, arrays[k]).item() if k in arrays else None for k in ("lam", "p"))
    are_named = bool(stored["feature_names"]), bool(stored["target_names"])
    return Dataset(X, Y, origin, features, responses, lam, p, *are_named)


def problem_shape(file: ArrayFile) -> tuple[int, int, int]:
    """Return n, d and m, as the headers of X and Y give them."""
    X_shape, Y_shape = _shape_of_X(file), file.header("Y").shape
    (n, d), (rows, m) = as_matrix_shape("X", X_shape), as_matrix_shape("Y", Y_shape)
    if is_row_vector((rows, m), (n, 1)):
        rows, m = n, 1
    if rows != n:
        hint = " Did you mean Y.T?" if m == n else ""
        raise ValueError(
            f"X and Y need one row per sample, but in {file.path} X is {X_shape} "
            f"and Y is {Y_shape}.{hint}"
        )
    return n, d, m


def _load(file: ArrayFile) -> dict[str, Any]:
    """Load the arrays of a problem, once their headers show that they agree and fit in memory."""
    n, d, m = problem_shape(file)
    X_names = ["X"] if "X" in file else sparse_parts.part_names("X")
    numbers = [name for name in ("lam", "p") if name in file]
    for name in numbers:
        if math.prod(shape := file.header(name).shape) != 1:
            raise ValueError(f"{name} in {file.path} must be one number, but its shape is {shape}.")
    # A small file can ask for much: the problem has its own dense Y, a B, and a name per column.
    extra = FLOAT_BYTES * (n + d) * m + NAME_BYTES * (d + m)
    arrays = file.load([*X_names, "Y", *numbers, *filter(file.is_loadable, NAME_LISTS)], extra)
    return arrays | {name: arrays[name].reshape(1, 1) for name in numbers}


def _shape_of_X(file: ArrayFile) -> tuple[int, ...]:
    if not (present := [name for name in sparse_parts.part_names("X") if name in file]):
        return file.header("X").shape
    if "X" in file:
        raise ValueError(
            f"{file.path} has both X and {present[0]}, which is part of a sparse X. "
            "Keep only the one that you mean."
        )
    return sparse_parts.as_shape("X", file.load(["X_shape"])["X_shape"])


def stored_names(arrays: dict[str, Any], name: str, count: int) -> list[str]:
    """Return the names in this array, or none unless it is there and has `count` entries."""
    if not isinstance(stored := arrays.get(name), np.ndarray) or stored.size != count:
        return []
    texts = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in stored.flat)
    return [names.tidy(str(text)) for text in texts]


def as_matrix_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    inputs.require_matrix_shape(name, shape)
    return (*shape, 1)[:2]


def is_row_vector(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """A vector that was saved as a row, as a .mat or a line of text has it, is still a vector."""
    return shape[-1] == 1 and found == shape[::-1]


def as_column(array: Any, shape: tuple[int, ...]) -> Any:
    return array.T if is_row_vector(np.shape(array), shape) else array
