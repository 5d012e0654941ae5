"""Reading archives of arrays without unpickling, and writing files whole or not at all."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

MAX_ARRAY_BYTES = 4 * 2**30  # once unpacked
_SPARSE_PARTS = "data", "indices", "indptr", "shape"


class DamagedArchive(ValueError):
    """An archive whose bytes do not match its own checksums."""


def unpacked_size(path: Path) -> int:
    """Of a zip archive, from its index alone."""
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def require_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it holds {size:,} bytes, past the limit of {limit:,}")


def read_npz(path: Path) -> dict[str, Any]:
    try:
        require_size(unpacked_size(path), MAX_ARRAY_BYTES)
        with np.load(path, allow_pickle=False) as archive:
            # Names stored beside the numbers are often objects, and nothing here needs them.
            return {name: _unless_pickled(archive, name) for name in archive.files}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        damaged = isinstance(error, zipfile.BadZipFile | zlib.error) and zipfile.is_zipfile(path)
        kind = DamagedArchive if damaged else ValueError
        raise kind(f"Cannot read {path} as an .npz: {error}.") from None


def entries_for(X: Any) -> dict[str, Any]:
    """How an archive holds X: as itself or, if it is sparse, by compressed columns."""
    return {f"X_{n}": getattr(X, n) for n in _SPARSE_PARTS} if hasattr(X, "indptr") else {"X": X}


def sparse_X(arrays: Any) -> Any:
    """The sparse X that `entries_for` took apart."""
    from scipy.sparse import csc_array

    *parts, shape = (arrays[f"X_{name}"] for name in _SPARSE_PARTS)
    try:
        X = csc_array(tuple(parts), shape=tuple(shape))
        X.check_format(full_check=True)  # compiled code trusts the indices
    except ValueError as error:
        raise ValueError(f"X is not in compressed columns: {error}.") from None
    return X


def _unless_pickled(archive: Any, name: str) -> Any:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it has been written in full."""
    with TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)
