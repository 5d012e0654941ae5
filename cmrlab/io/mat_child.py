"""The child process of `read_mat`, which copies variables of a .mat to an .npz."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import io, sparse

from cmrlab.io import files
from cmrlab.io.arrays import sparse_parts
from cmrlab.io.arrays.mat_file import NAME_LISTS, PREFIX


def copy_variables(source: str, copy: str, names: Sequence[str]) -> None:
    with open(source, "rb") as file:
        variables = io.loadmat(file, variable_names=names)
    entries: dict[str, Any] = {}
    for name in names:
        value = variables[name]
        if isinstance(value, str):  # what SciPy puts in place of a variable that it cannot read
            raise ValueError(value)
        if sparse.issparse(value):
            value = value.tocsc()
        elif name.lower() in NAME_LISTS and value.dtype.kind in "OU":
            value = np.array(["".join(np.ravel(text)) for text in value.ravel()])
        entries |= sparse_parts.take_apart(PREFIX + name, value)
    np.savez(copy, **entries)


if __name__ == "__main__":
    try:
        copy_variables(**json.load(sys.stdin))
    except Exception as error:  # SciPy meets a damaged file with errors of many types
        if isinstance(error, MemoryError):
            cause = "it needs more memory than its headers say, or than this machine allows"
        elif isinstance(error, OSError) and error.errno:  # from the system, not from SciPy
            cause = f"it could not be copied to a temporary folder: {error.strerror}"
        else:
            cause = f"it seems damaged, as SciPy's reader stopped with: {files.cause_of(error)}"
        sys.exit(" ".join(cause.split()))
