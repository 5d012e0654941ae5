"""The arrays of an .npy, .npz or .mat by name, with their shapes known before they are loaded."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from cmrlab.io import files
from cmrlab.io.arrays.mat_file import mat_headers, read_mat
from cmrlab.io.files import Header


class Format(NamedTuple):
    headers: Callable[[Path], dict[str, Header]]
    read: Callable[[Path, Collection[str]], dict[str, Any]]


FORMATS = {
    ".npz": Format(files.npz_headers, files.read_npz),
    ".mat": Format(mat_headers, read_mat),
    ".npy": Format(
        lambda path: {"B": files.npy_header(path)}, lambda path, _: {"B": files.read_npy(path)}
    ),
}


class ArrayFile:
    """Names match in any letter case. Arrays that nobody asks for are never loaded."""

    def __init__(self, path: Path) -> None:
        self.path, self._format = path, FORMATS[path.suffix.lower()]
        self.headers = self._format.headers(path)

    def __contains__(self, name: str) -> bool:
        return self._key(name) is not None

    def is_plain(self, name: str) -> bool:
        return (key := self._key(name)) is not None and self.headers[key].plain

    def header(self, name: str) -> Header:
        """Of an array that has to be there, and plain."""
        if (key := self._key(name)) is None:
            others = f", only {', '.join(self.headers)}" if self.headers else ""
            raise ValueError(f"{self.path} has no array {name}{others}.")
        if not self.headers[key].plain:
            raise ValueError(
                f"{key} in {self.path} is not a plain array of numbers. "
                "Objects, cells and structs are never loaded."
            )
        return self.headers[key]

    def require_memory(self, names: Iterable[str], besides: int = 0) -> None:
        files.require_memory(self.path, sum(self.header(name).memory for name in names) + besides)

    def load(self, names: Collection[str], besides: int = 0) -> dict[str, Any]:
        """These arrays, if they fit in memory with `besides` bytes more. Sparse ones stay so."""
        self.require_memory(names, besides)
        keys = {name: str(self._key(name)) for name in names}
        arrays = self._format.read(self.path, keys.values())
        return {name: arrays[key] for name, key in keys.items()}

    def _key(self, name: str) -> str | None:
        keys = [key for key in self.headers if key.lower() == name.lower()]
        if len(keys) > 1:
            raise ValueError(
                f"{self.path} has both {keys[0]} and {keys[1]}, and names match in any letter "
                "case. Keep only the one that you mean."
            )
        return keys[0] if keys else None
