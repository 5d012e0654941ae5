"""The problem's data and the answer, from the user's files. Nothing is ever unpickled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab import files
from cmrlab.cli import names
from cmrlab.cli.answer_table import read_answer_table
from cmrlab.cli.array_files import read_mat, read_npy
from cmrlab.cli.data import Data, Selection, summary
from cmrlab.cli.data_table import read_data_table
from cmrlab.cli.workbook import WORKBOOKS
from cmrlab.model import inputs
from cmrlab.model.problem import Problem

ARCHIVES = {".npz": files.read_npz, ".mat": read_mat}


@dataclass(frozen=True)
class Answer:
    B: Any
    U: Any
    origin: str


class Archive:
    """The named arrays of an .npz or a .mat."""

    def __init__(self, path: Path) -> None:
        self.path, self.arrays = path, ARCHIVES[path.suffix.lower()](path)

    def get(self, name: str) -> Any:
        """The array of this name, in another letter case if need be, or None."""
        key = next((k for k in (name, *self.arrays) if k in self.arrays and _same(k, name)), None)
        if key is not None and self.arrays[key] is None:
            raise ValueError(
                f"{key} in {self.path} is not a plain array of numbers. "
                "Objects, cells and structs are never loaded."
            )
        return None if key is None else self.arrays[key]

    def __getitem__(self, name: str) -> Any:
        if (array := self.get(name)) is None:
            others = f", only {', '.join(self.arrays)}" if self.arrays else ""
            raise ValueError(f"{self.path} has no array {name}{others}.")
        return array

    def scalar(self, name: str) -> Any:
        if (array := self.get(name)) is None:
            return None
        if (matrix := inputs.as_matrix(name, np.atleast_1d(array))).size != 1:
            shape = np.shape(array)
            raise ValueError(f"{name} in {self.path} must be one number, but its shape is {shape}.")
        return matrix.item()

    def names(self, name: str, prefix: str, count: int, remarks: list[str]) -> list[str]:
        """Those that are stored, or else x1, x2, ..."""
        if name in self.arrays:
            stored = self.arrays[name]
            if stored is not None and np.size(stored) == count:
                texts = (x.decode() if isinstance(x, bytes) else str(x) for x in np.ravel(stored))
                return [names.tidy(text) for text in texts]
            remarks.append(f"{name} not used, as it is not a plain array of {count} strings")
        return [f"{prefix}{j + 1}" for j in range(count)]


def read_data(path: Path, selection: Selection) -> Data:
    """X and Y with their names, from a table or from arrays."""
    suffix = path.suffix.lower()
    if selection.sheet is not None and suffix not in WORKBOOKS:
        raise ValueError(f"--sheet is for an .xlsx, and {path} is not one.")
    if suffix not in ARCHIVES:
        return read_data_table(path, selection)
    archive, remarks = Archive(path), list[str]()
    X = files.sparse_X(archive) if "X_indptr" in archive.arrays else archive["X"]
    Y = _upright(archive["Y"], (*np.shape(X)[:1], 1))
    problem = Problem(X, Y, 1.0)  # checks them
    X, Y = X.tocsc() if inputs.is_sparse(X) else problem.X, problem.Y
    features = archive.names("feature_names", "x", problem.d, remarks)
    responses = archive.names("target_names", "y", problem.m, remarks)
    try:
        ignored = names.positions("--ignore", selection.ignore, features)
        targets = names.positions("--targets", selection.targets, responses)
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}.") from None
    if ignored:
        remarks.append(f"{names.listed(features[j] for j in ignored)} left out")
        kept = np.delete(np.arange(problem.d), ignored)
        X, features = X[:, kept], [features[j] for j in kept]
    if targets:
        remarks.append(f"{len(targets)} of the {problem.m} columns of Y")
        Y, responses = Y[:, targets], [responses[k] for k in targets]
    origin = summary(f"X and Y from {path.name}", X, Y, remarks)
    return Data(X, Y, origin, features, responses, archive.scalar("lam"), archive.scalar("p"))


def read_answer(path: Path, problem: Problem) -> Answer:
    shape, U, what, remarks = (problem.d, problem.m), None, "B", list[str]()
    if path.suffix.lower() == ".npy":
        B = read_npy(path)
    elif path.suffix.lower() not in ARCHIVES:
        B, remarks = read_answer_table(path, *shape)
    elif len((archive := Archive(path)).arrays) == 1:
        (name,) = archive.arrays
        B, what = archive[name], "B" if name == "B" else f"B (its only array, {name})"
    else:
        B, U = archive["B"], _upright(archive.get("U"), problem.Y.shape)
        what = "B" if U is None else "B and U"
    origin = f"Read {what} from {path.name}" + (f" ({'; '.join(remarks)})." if remarks else ".")
    try:
        return Answer(problem.as_coefficients("B", _upright(B, shape)), U, origin)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{origin} {error}") from None


def _same(key: str, name: str) -> bool:
    return key.lower() == name.lower()


def _upright(array: Any, shape: tuple[int, ...]) -> Any:
    """A vector that was saved as a row, as a .mat or a line of text has it, is still a vector."""
    return array.T if shape[-1] == 1 and np.shape(array) == shape[::-1] else array
