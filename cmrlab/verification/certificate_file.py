"""A judgement as one .npz, and its recheck. The format is described in docs/certify.md."""

import hashlib
import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cmrlab import files
from cmrlab.model import inputs
from cmrlab.model.problem import Problem
from cmrlab.verification.judgement import Judgement, judge

FORMAT, VERSION = "cmrlab certificate", 1


class InvalidCertificate(ValueError):
    """The file has been changed, or does not prove what it claims."""


def save(judgement: Judgement, path: str | PathLike[str]) -> None:
    problem = judgement.problem
    entries = {"format": FORMAT, "version": VERSION, "Y": problem.Y}
    entries |= {"lam": problem.lam, "p": problem.p, "verdict": str(judgement.verdict)}
    entries |= files.entries_for(problem.X)
    for name in "B", "U", "better", "tol", "rigorous", "objective", "lower_bound":
        if getattr(judgement, name) is not None:
            entries[name] = getattr(judgement, name)
    arrays: dict[str, Any] = {name: np.asarray(value) for name, value in entries.items()}
    with files.replacing(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, sha256=digest(arrays), **arrays)


def recheck(path: str | PathLike[str], rigorous: bool = False) -> Judgement:
    """Recompute a saved verdict from the file's arrays, or raise InvalidCertificate.

    No solver runs. A file that was saved as rigorous is always rechecked so.
    """
    try:
        arrays = files.read_npz(Path(path))
    except files.DamagedArchive as error:
        raise InvalidCertificate(str(error)) from None
    if str(arrays.get("format")) != FORMAT:
        raise ValueError(f"{path} is not a cmrlab certificate.")
    if str(version := arrays.get("version")) != str(VERSION):
        raise ValueError(f"{path} has format version {version}; this cmrlab reads {VERSION}.")
    if str(arrays.pop("sha256", None)) != digest(arrays):
        raise InvalidCertificate(f"{path} has been changed: it does not match its checksum.")
    try:
        found = _judge(arrays, rigorous)
        # Anyone can compute a checksum, so the claims must also follow from the arrays.
        if found.verdict != str(arrays["verdict"]):
            raise ValueError(f"it says {arrays['verdict']}, but its arrays give {found.verdict}")
        for name in "objective", "lower_bound":
            stated, actual = float(arrays[name]), getattr(found, name)
            overflowed = min(stated, actual) > 1e150  # balls go on where floats do not
            if not overflowed and not math.isclose(
                stated, actual, rel_tol=1e-10, abs_tol=_slack(found)
            ):
                raise ValueError(f"its {name} is {actual!r}, not {stated!r}")
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InvalidCertificate(f"{path} does not prove its claim: {cause}.") from None
    return found


def digest(arrays: dict[str, Any]) -> str:
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        checksum.update(f"{name} {array.dtype.str} {array.shape}".encode())
        checksum.update(array.tobytes(order="C"))
    return checksum.hexdigest()


def _judge(arrays: dict[str, Any], rigorous: bool) -> Judgement:
    X = files.sparse_X(arrays) if "X_indptr" in arrays else arrays["X"]
    problem = Problem(X, arrays["Y"], arrays["lam"], arrays["p"])
    B = problem.as_coefficients("B", arrays["B"])
    U = inputs.as_shaped("U", arrays["U"], problem.Y.shape, "that of Y")
    better = problem.as_coefficients("better", arrays["better"]) if "better" in arrays else None
    rigorous = rigorous or bool(arrays["rigorous"])
    found = judge(problem, B, U, better, inputs.as_tolerance(arrays["tol"]), rigorous)
    if not np.allclose(found.U, U, rtol=max(1e-10, found.tol / 100), atol=0):
        raise ValueError("its U is not dual feasible")
    return found


def _slack(found: Judgement) -> float:
    """Another machine rounds differently, but not by enough to matter to the verdict."""
    return found.tol / 100 * min(found.objective, found.problem.loss(found.problem.Y))
