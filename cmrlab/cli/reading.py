"""Reading the user's files. Nothing is ever unpickled."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

MAX_BYTES = 4 * 2**30  # once unpacked


@dataclass(frozen=True)
class Data:
    X: Any
    Y: Any
    origin: str  # what was read, in words
    lam: Any = None
    p: Any = None


def read_data(path: Path) -> Data:
    arrays = _read_npz(path, wanted=("X", "Y", "lam", "p"))
    lam, p = (_scalar(path, name, arrays.get(name)) for name in ("lam", "p"))
    return Data(arrays["X"], arrays["Y"], f"Read X and Y from {path.name}.", lam, p)


def _read_npz(path: Path, wanted: tuple[str, ...]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes, past the limit of {MAX_BYTES:,}")
        with np.load(path, allow_pickle=False) as file:
            keys = {name: _key(name, file.files) for name in wanted}
            if missing := [name for name in ("X", "Y") if not keys[name]]:
                raise ValueError(f"it has no array {missing[0]}, only {', '.join(file.files)}")
            return {name: file[key] for name, key in keys.items() if key}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as an .npz: {error}.") from None


def _key(name: str, keys: list[str]) -> str | None:
    """The key that is this name, in another letter case if need be."""
    return name if name in keys else next((k for k in keys if k.lower() == name.lower()), None)


def _scalar(path: Path, name: str, array: Any) -> Any:
    if array is not None and array.size != 1:
        raise ValueError(f"{name} in {path} must be one number, but its shape is {array.shape}.")
    return None if array is None else array.item()
