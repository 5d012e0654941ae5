"""Reading .npy and MATLAB's .mat, with the size checked first and nothing unpickled."""

import struct
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from cmrlab import files
from cmrlab.model.inputs import is_sparse

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
MAT_NUMBERS = {"double", "single", "logical", "sparse", *INTEGERS}
NAME_LISTS = "feature_names", "target_names"
MAT_HEADER_BYTES, MAT_COMPRESSED = 128, 15


def read_npy(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            files.require_size(path.stat().st_size, files.MAX_ARRAY_BYTES)
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError, MemoryError) as error:
            raise ValueError(f"Cannot read {path} as an .npy: {error}.") from None


def read_mat(path: Path) -> dict[str, Any]:
    """The variables by name. Any but numbers and the lists of names are not loaded: None."""
    from scipy.io import loadmat, whosmat

    with path.open("rb") as file:
        try:
            files.require_size(_unpacked_size(file), files.MAX_ARRAY_BYTES)
            listed = [entry for entry in whosmat(file) if not entry[0].startswith("__")]
            numeric = [name for name, _, kind in listed if kind in MAT_NUMBERS]
            texts = [n for n, _, kind in listed if n in NAME_LISTS and kind in ("cell", "char")]
            arrays = loadmat(file, variable_names=numeric + texts)
            for name in texts:
                arrays[name] = np.array(["".join(np.ravel(x)) for x in arrays[name].ravel()])
            for array in filter(is_sparse, arrays.values()):
                array.tocsc().check_format(full_check=True)
        except Exception as error:  # SciPy meets a damaged file with errors of many types
            raise ValueError(f"Cannot read {path} as a .mat: {error}.") from None
    return {name: arrays.get(name) for name, _, _ in listed}


def _unpacked_size(file: IO[bytes]) -> int:
    """Each variable starts with its type and size, and so do the contents of a compressed one."""
    version_and_order = file.read(MAT_HEADER_BYTES)[MAT_HEADER_BYTES - 4 :]
    order = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(version_and_order)
    if order is None:
        found = "v7.3 (HDF5)" if version_and_order == b"\x00\x02IM" else "not v6 or v7"
        raise ValueError(f"its format is {found}. In MATLAB or Octave, save it with '-v7'")
    total = 0
    while tag := file.read(8):
        kind, size = struct.unpack(f"{order}II", tag)
        end = file.tell() + size
        if kind == MAT_COMPRESSED:
            _, size = struct.unpack(
                f"{order}II", zlib.decompressobj().decompress(file.read(1024), 8)
            )
        total += size
        file.seek(end)
    return total
