"""The arrays of a file by name, whose shapes and sizes are known before they are loaded."""

import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from cmrlab.io import files

NAME_LISTS = "feature_names", "target_names"


class DamagedArchive(ValueError):
    """An archive that contradicts itself: it fails its own checksums, or has a name twice."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    memory: int  # bytes, as stored and as converted for use
    loadable: bool = True  # whether it holds numbers or text; nothing else is ever loaded


@dataclass(frozen=True)
class ArrayFile:
    """A name matches in any letter case. A key is a name as the file spells it."""

    path: Path
    headers: dict[str, Header]  # by key
    read: Callable[[Collection[str]], dict[str, Any]]  # takes keys, and does not check the memory

    def __contains__(self, name: str) -> bool:
        return self._key(name) is not None

    def is_loadable(self, name: str) -> bool:
        return (key := self._key(name)) is not None and self.headers[key].loadable

    def header(self, name: str) -> Header:
        """Return the header of an array, and refuse one that is absent or cannot be loaded."""
        if (key := self._key(name)) is None:
            others = f", only {', '.join(self.headers)}" if self.headers else ""
            raise ValueError(f"{self.path} has no array {name}{others}.")
        if not self.headers[key].loadable:
            raise ValueError(
                f"{key} in {self.path} is not a plain array of numbers. "
                "Objects, cells and structs are never loaded."
            )
        return self.headers[key]

    def require_memory(self, names: Iterable[str], extra: int = 0) -> None:
        files.require_memory(self.path, sum(self.header(name).memory for name in names) + extra)

    def load(self, names: Collection[str], extra: int = 0) -> dict[str, Any]:
        """Load these arrays, if they fit in memory with `extra` bytes more."""
        self.require_memory(names, extra)
        keys = {name: str(self._key(name)) for name in names}
        arrays = self.read(keys.values())
        return {name: arrays[key] for name, key in keys.items()}

    def _key(self, name: str) -> str | None:
        keys = [key for key in self.headers if key.lower() == name.lower()]
        if len(keys) > 1:
            raise ValueError(
                f"{self.path} has both {keys[0]} and {keys[1]}, and names match in any letter "
                "case. Keep only the one that you mean."
            )
        return keys[0] if keys else None


@contextmanager
def reading(path: Path, kind: str) -> Iterator[IO[bytes]]:
    """Open the file. Whatever goes wrong while it is read becomes a ValueError that names it."""
    with path.open("rb") as file:
        try:
            yield file
        except Exception as error:  # libraries meet a damaged file with errors of many types
            damaged = isinstance(error, DamagedArchive | zipfile.BadZipFile | zlib.error)
            failure = DamagedArchive if damaged and zipfile.is_zipfile(path) else ValueError
            raise failure(f"Cannot read {path} as {kind}: {files.cause_of(error)}.") from None
