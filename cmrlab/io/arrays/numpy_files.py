"""NumPy's .npy and .npz files.

They are read in this process. A child would take longer to start, and to hand over its arrays,
than the reading itself takes.
"""

import ast
import io
import math
import operator
import re
import sys
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from cmrlab.io.arrays.array_file import ArrayFile, DamagedArchive, Header, reading
from cmrlab.io.files import FLOAT_BYTES

HEADER_BYTES = 2**14  # more than NumPy accepts in the header of an .npy
LOADABLE_TYPES = r"[<>|=]?[biufcSU]\d+"  # numbers and text, as that header names them


def open_npy(path: Path) -> ArrayFile:
    with reading(path, "an .npy") as file:
        header = _header("the array", file.read(HEADER_BYTES), path.stat().st_size)
        if not header.loadable:
            raise ValueError("it is not a plain array of numbers. Object arrays are never loaded")

    def read(keys: Collection[str]) -> dict[str, Any]:
        with reading(path, "an .npy") as file:
            return {key: _array("the array", file) for key in keys}

    return ArrayFile(path, {"B": header}, read)


def open_npz(path: Path) -> ArrayFile:
    headers = {}
    with _members(path) as (archive, members):
        for name, member in members.items():
            with archive.open(member) as stream:
                start = stream.read(HEADER_BYTES)
            if member.filename.endswith(".npy") or start.startswith(npy.MAGIC_PREFIX):
                headers[name] = _header(name, start, member.file_size)
            else:
                headers[name] = Header((), 0, loadable=False)

    def read(keys: Collection[str]) -> dict[str, Any]:
        with _members(path) as (archive, members):
            return {key: _array(key, archive.open(members[key])) for key in keys}

    return ArrayFile(path, headers, read)


@contextmanager
def _members(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """Open the archive, and list its members under the names that `np.load` gives them."""
    with reading(path, "an .npz") as file:
        if file.read(2) != b"PK":  # zipfile would look further, and np.load would not
            raise ValueError("it is not a zip file")
        if not zipfile.is_zipfile(file):
            raise ValueError("it is cut short, or its index is damaged")
        with zipfile.ZipFile(file) as archive:
            members = {}
            for member in archive.infolist():
                if (name := member.filename.removesuffix(".npy")) in members:
                    raise DamagedArchive(f"it has two arrays named {name}")
                if member.flag_bits & 1:
                    raise ValueError(f"{name} is encrypted")
                # zipfile lacks Deflate64, and unpacks the other methods with no bound on memory.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError(
                        f"{name} has a compression method that NumPy does not write, such as "
                        "Deflate64. Save it with np.savez_compressed"
                    )
                members[name] = member
            yield archive, members


def _header(name: str, start: bytes, length: int) -> Header:
    """Read the header of an .npy that starts with these bytes, and is `length` bytes long."""
    try:
        shape, dtype = _shape_and_type(stream := io.BytesIO(start))
    except Exception:  # the words of Python's parser would tell a user nothing
        raise ValueError(f"the header of {name} is damaged or missing") from None
    if dtype is None:
        return Header(shape, 0, loadable=False)
    count = math.prod(shape)
    stored, present = count * dtype.itemsize, length - stream.tell()
    if stored != present or min(shape, default=0) < 0:
        raise ValueError(
            f"{name} is cut short or damaged: its header says {dtype} of shape {shape}, "
            f"and {present:,} bytes follow"
        )
    is_index = name.endswith(("_indices", "_indptr")) and dtype in (np.int32, np.int64)
    converted = 0 if dtype == np.float64 or is_index else count * FLOAT_BYTES
    return Header(shape, stored + converted)


def _shape_and_type(start: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any] | None]:
    """NumPy's own parser is not used, since a type such as m8[Y/0] crashes the interpreter."""
    major, _ = npy.read_magic(start)
    text = start.read(int.from_bytes(start.read(2 if major == 1 else 4), "little"))
    fields = ast.literal_eval(re.sub(r"(?<=\d)L", "", text.decode("latin1")))  # Python 2 wrote 3L
    shape, descr = tuple(map(operator.index, fields["shape"])), fields["descr"]
    return shape, np.dtype(descr) if re.fullmatch(LOADABLE_TYPES, str(descr)) else None


def _array(name: str, stream: IO[bytes]) -> Any:
    with stream:
        array = npy.read_array(stream, allow_pickle=False)
    if array.dtype.kind == "U" and array.nbytes:  # NumPy makes a str of any 32 bits, unchecked
        letters = array.ravel().view(np.dtype(np.uint32).newbyteorder(array.dtype.byteorder))
        if letters.max() > sys.maxunicode:
            raise ValueError(f"the text in {name} is damaged")
    return array
