"""MATLAB's .mat files. SciPy reads the arrays, in a child process since damage can crash it.

The headers are read here because SciPy's `whosmat` fails on a file that holds a MATLAB string,
gives no sizes in bytes, and does not tell a sparse logical array from a dense one.
"""

import io
import math
import struct
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np

from cmrlab.io.arrays import sparse_parts
from cmrlab.io.arrays.array_file import NAME_LISTS, ArrayFile, Header, reading
from cmrlab.io.child import call_in_child
from cmrlab.io.files import FLOAT_BYTES, errors_about

FILE_HEADER_BYTES, TAG_BYTES = 128, 8
VARIABLE_HEADER_BYTES = 4096  # ample for its flags, dimensions and name, packed or not
MATRIX, COMPRESSED = 14, 15  # the types of a variable's tag
CELL, CHAR, SPARSE, NUMBERS, OPAQUE = 1, 4, 5, range(6, 16), 17  # the classes of a variable
CELL_BYTES = 300  # SciPy makes an array of each cell
# Sizes deep inside a variable may be far larger than its header says, so the child has a limit.
CHILD_BYTES = 2**30  # ample for Python, NumPy and SciPy
COPIES = 4  # a variable is held this many times while it is unpacked, read and converted


def open_mat(path: Path) -> ArrayFile:
    headers = _headers(path)

    def read(keys: Collection[str]) -> dict[str, Any]:
        memory = CHILD_BYTES + COPIES * sum(headers[key].memory for key in keys)
        with errors_about(f"{path} as a .mat"):
            return call_in_child(_load, path, list(keys), memory=memory)

    return ArrayFile(path, headers, read)


def _load(path: Path, keys: list[str]) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.sparse import issparse

    with path.open("rb") as file:
        variables = loadmat(file, variable_names=keys)
    for key in keys:
        value = variables[key]
        if isinstance(value, str):  # SciPy puts its error in place of a variable it cannot read
            raise ValueError(value)
        if issparse(value):  # rebuilding it checks its indices
            parts = sparse_parts.to_entries(key, value.tocsc())
            variables[key] = sparse_parts.from_entries(key, parts)
        elif key.lower() in NAME_LISTS and value.dtype.kind in "OU":
            variables[key] = np.array(["".join(np.ravel(text)) for text in value.ravel()])
    return {key: variables[key] for key in keys}


def _headers(path: Path) -> dict[str, Header]:
    headers = {}
    with reading(path, "a .mat") as file:
        order, length = _byte_order(file), path.stat().st_size
        while tag := file.read(TAG_BYTES):
            kind, size = struct.unpack(f"{order}II", tag.ljust(TAG_BYTES, b"\xff"))
            if (end := file.tell() + size) > length:
                raise ValueError("it is cut short or damaged: a variable runs past its end")
            start = file.read(min(size, VARIABLE_HEADER_BYTES))
            try:
                if kind == COMPRESSED:
                    start = zlib.decompressobj().decompress(start, VARIABLE_HEADER_BYTES)
                name, header = _variable(start if kind == COMPRESSED else tag + start, order)
            except (struct.error, zlib.error, ValueError):
                raise ValueError("the header of a variable is damaged") from None
            if name in headers:
                raise ValueError(f"it has two variables named {name}")
            if name and not name.startswith("__"):  # those are MATLAB's own
                headers[name] = header
            file.seek(end)
    return headers


def _byte_order(file: IO[bytes]) -> str:
    version_and_order = file.read(FILE_HEADER_BYTES)[FILE_HEADER_BYTES - 4 :]
    order = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(version_and_order)
    if order is None:
        found = "v7.3 (HDF5)" if version_and_order == b"\x00\x02IM" else "not v6 or v7"
        raise ValueError(f"its format is {found}. In MATLAB or Octave, save it with '-v7'")
    return order


def _variable(start: bytes, order: str) -> tuple[str, Header]:
    """A variable is a tag and then elements, of which the first are flags, dimensions and name."""
    stream = io.BytesIO(start)
    kind, stored = struct.unpack(f"{order}II", stream.read(TAG_BYTES))
    flags, n_nonzero = struct.unpack(f"{order}II", _element(stream, order))
    category = flags & 0xFF
    dimensions = b"" if category == OPAQUE else _element(stream, order)
    shape = struct.unpack(f"{order}{len(dimensions) // 4}i", dimensions)
    name, count = _element(stream, order).decode("latin1"), math.prod(shape)
    if kind != MATRIX or min(shape, default=0) < 0 or not name.isprintable():
        raise ValueError("not a variable")
    if category in NUMBERS:  # MATLAB stores a double as a smaller type where that loses nothing
        converted = 0 if stored >= count * FLOAT_BYTES else count * FLOAT_BYTES
    elif category == SPARSE:
        converted = min(n_nonzero, stored // 4) * FLOAT_BYTES  # each entry has a row index
    elif category in (CELL, CHAR) and name.lower() in NAME_LISTS:
        converted = count * (CELL_BYTES if category == CELL else FLOAT_BYTES)
    else:
        return name, Header(shape, 0, loadable=False)
    return name, Header(shape, stored + converted)


def _element(stream: IO[bytes], order: str) -> bytes:
    """Read an element, which is padded to 8 bytes. Up to 4 bytes may sit in the tag itself."""
    tag = stream.read(TAG_BYTES)
    kind, size = struct.unpack(f"{order}II", tag)
    if small_size := kind >> 16:
        return tag[4 : 4 + small_size]
    return stream.read(size + -size % 8)[:size]
