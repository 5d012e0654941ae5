"""Reading .npy and .npz files: the headers first, then only what fits, and never a pickle."""

import ast
import io
import math
import operator
import re
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

MAX_ARRAY_BYTES = 4 * 2**30  # in memory, for the arrays that are taken from one file
FLOAT_BYTES = 8
WORKING_BYTES = 2**30  # kept free beside large arrays: BLAS and FLINT hang or abort without it
HEADER_BYTES = 2**14  # more than NumPy accepts in the header of an .npy
PLAIN_TYPES = r"[<>|=]?[biufcSU]\d+"  # numbers and text, as that header names them
# Where Linux states a container's memory, in versions 2 and 1 of its control groups.
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class TooLarge(ValueError):
    """Past a stated limit, or past what this machine has."""


class DamagedArchive(ValueError):
    """An archive that contradicts itself: it fails its own checksums, or has a name twice."""


@dataclass(frozen=True)
class Header:
    """What is known of an array before it is loaded."""

    shape: tuple[int, ...]
    memory: int  # bytes, as stored and as converted for use
    plain: bool = True  # numbers or text; nothing else is ever loaded


def require_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it holds {size:,} bytes, past the limit of {limit:,}")


def require_memory(path: Path, size: int) -> None:
    need = f"{path} is too large: it needs {size:,} bytes of memory as float64"
    if size > MAX_ARRAY_BYTES:
        raise ValueError(f"{need}, past the limit of {MAX_ARRAY_BYTES:,}.")
    if not has_room_for(size):
        raise ValueError(f"{need}, past the limit that this machine's memory sets.")


def has_room_for(size: int) -> bool:
    """Whether this process may take so many bytes, and still have some to work in."""
    size += min(size, WORKING_BYTES)
    try:
        np.empty(min(size, sys.maxsize), np.uint8)  # costs nothing, as no page is touched
    except MemoryError:
        return False
    # A container grants any request, and kills the process when the pages are used.
    limits = (path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists())
    return all(size < int(limit) for limit in limits if limit != "max")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Say which file a ValueError is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {source}: {cause_of(error)}.") from None


@contextmanager
def reading(path: Path, kind: str) -> Iterator[IO[bytes]]:
    """The open file. Whatever goes wrong while it is read is a ValueError that names it."""
    with path.open("rb") as file:
        try:
            yield file
        except Exception as error:  # libraries meet a damaged file with errors of many types
            damaged = isinstance(error, DamagedArchive | zipfile.BadZipFile | zlib.error)
            failure = DamagedArchive if damaged and zipfile.is_zipfile(path) else ValueError
            raise failure(f"Cannot read {path} as {kind}: {cause_of(error)}.") from None


def cause_of(error: Exception) -> str:
    """Some errors come with no words."""
    unsaid = "there is not enough memory" if isinstance(error, MemoryError) else "it is cut short"
    return str(error).rstrip(".") or unsaid


def npy_header(path: Path) -> Header:
    with reading(path, "an .npy") as file:
        header = _header("the array", file, path.stat().st_size)
        if not header.plain:
            raise ValueError("it is not a plain array of numbers. Object arrays are never loaded")
        return header


def read_npy(path: Path) -> Any:
    require_memory(path, npy_header(path).memory)
    with reading(path, "an .npy") as file:
        return _array("the array", file)


def npz_headers(path: Path) -> dict[str, Header]:
    headers = {}
    with _members(path) as (archive, members):
        for name, member in members.items():
            with archive.open(member) as stream:
                if member.filename.endswith(".npy") or _starts_with(stream, npy.MAGIC_PREFIX):
                    headers[name] = _header(name, stream, member.file_size)
                else:
                    headers[name] = Header((), 0, plain=False)
    return headers


def read_npz(path: Path, names: Collection[str] | None = None) -> dict[str, Any]:
    """The arrays with these names, or all. One that is not plain is None."""
    headers = {name: h for name, h in npz_headers(path).items() if names is None or name in names}
    require_memory(path, sum(header.memory for header in headers.values()))
    arrays = dict.fromkeys(headers)
    with _members(path) as (archive, members):
        for name, header in headers.items():
            if header.plain:
                with archive.open(members[name]) as stream:
                    arrays[name] = _array(name, stream)
    return arrays


@contextmanager
def _members(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """The archive, and its members under the names that `np.load` gives them."""
    with reading(path, "an .npz") as file:
        if not _starts_with(file, b"PK"):  # zipfile would look further, and np.load would not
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


def _starts_with(stream: IO[bytes], prefix: bytes) -> bool:
    start = stream.read(len(prefix))
    stream.seek(0)
    return start == prefix


def _header(name: str, stream: IO[bytes], length: int) -> Header:
    """Of an .npy that is `length` bytes long."""
    start = io.BytesIO(stream.read(HEADER_BYTES))
    try:
        shape, dtype = _shape_and_type(start)
    except Exception:  # from Python's parser, in words that would tell a user nothing
        raise ValueError(f"the header of {name} is damaged or missing") from None
    if dtype is None:
        return Header(shape, 0, plain=False)
    count = math.prod(shape)
    stored, present = count * dtype.itemsize, length - start.tell()
    if stored != present or min(shape, default=0) < 0:
        raise ValueError(
            f"{name} is cut short or damaged: its header says {dtype} of shape {shape}, "
            f"and {present:,} bytes follow"
        )
    is_index = name.endswith(("_indices", "_indptr")) and dtype in (np.int32, np.int64)
    converted = 0 if dtype == np.float64 or is_index else count * FLOAT_BYTES
    return Header(shape, stored + converted)


def _shape_and_type(start: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any] | None]:
    """NumPy gets to see only plain types, as some others, such as m8[Y/0], crash its parser."""
    major, _ = npy.read_magic(start)
    text = start.read(int.from_bytes(start.read(2 if major == 1 else 4), "little"))
    fields = ast.literal_eval(re.sub(r"(?<=\d)L", "", text.decode("latin1")))  # Python 2 wrote 3L
    shape, descr = tuple(map(operator.index, fields["shape"])), fields["descr"]
    return shape, np.dtype(descr) if re.fullmatch(PLAIN_TYPES, str(descr)) else None


def _array(name: str, stream: IO[bytes]) -> Any:
    array = npy.read_array(stream, allow_pickle=False)
    if array.dtype.kind == "U" and array.nbytes:  # NumPy makes a str of any 32 bits, unchecked
        letters = array.ravel().view(np.dtype(np.uint32).newbyteorder(array.dtype.byteorder))
        if letters.max() > sys.maxunicode:
            raise ValueError(f"the text in {name} is damaged")
    return array
