"""The problem's data and the answer, from the user's files. Nothing is ever unpickled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab import files
from cmrlab.cli.answer_table import read_answer_table
from cmrlab.cli.array_files import read_mat, read_npy
from cmrlab.model import inputs
from cmrlab.model.problem import Problem

ARCHIVES = {".npz": files.read_npz, ".mat": read_mat}


@dataclass(frozen=True)
class Data:
    X: Any
    Y: Any
    origin: str  # what was read, in words
    lam: Any = None
    p: Any = None


@dataclass(frozen=True)
class Answer:
    B: Any
    U: Any
    origin: str


class Archive:
    """The named arrays of an .npz or a .mat."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in ARCHIVES:
            raise ValueError(f"Cannot read {path}: its name must end in {' or '.join(ARCHIVES)}.")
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


def read_data(path: Path) -> Data:
    archive = Archive(path)
    X = files.sparse_X(archive) if "X_indptr" in archive.arrays else archive["X"]
    Y = _upright(archive["Y"], (*np.shape(X)[:1], 1))
    lam, p = archive.scalar("lam"), archive.scalar("p")
    return Data(X, Y, f"Read X and Y from {path.name}.", lam, p)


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
