"""A model as the named arrays of a saved certificate, whose format is in docs/certify.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmrlab.model.model import Model, exponent_of
from cmrlab.model.terms.built_in import BuiltIn
from cmrlab.registry import TERMS

ROLES = "loss", "penalty"


def is_entry(name: str) -> bool:
    return name in ("p", "free", "observed") or name.partition("_")[0] in ROLES


def to_entries(model: Model) -> dict[str, Any]:
    """Only CMR has the entry p, so a reader that knows no other model fails on every other."""
    entries: dict[str, Any] = {}
    for role in ROLES:
        if not isinstance(term := getattr(model, role), BuiltIn):
            raise ValueError(
                f"A certificate cannot be saved with your own {role}, {term}: the file holds no "
                "code, so nothing could recheck it. Keep B and U, and pass them to certify."
            )
        entries[role] = type(term).__name__
        entries |= {f"{role}_{name}": value for name, value in term.settings.items()}
    entries["p"] = exponent_of(model.penalty) if model.is_cmr else None
    entries["free"] = model.free.astype(np.int64) if len(model.free) else None
    entries["observed"] = model.observed
    return {name: np.asarray(value) for name, value in entries.items() if value is not None}


def from_entries(arrays: Mapping[str, Any], shape: tuple[int, int, int]) -> Model:
    """Build the model for this n, d and m, if its entries are just what `to_entries` writes."""
    loss, penalty = (_term(role, arrays) for role in ROLES)
    model = Model.of(shape, 2, loss, penalty, arrays.get("free", ()), arrays.get("observed"))
    expected = to_entries(model)
    if others := sorted(set(filter(is_entry, arrays)) - expected.keys()):
        raise ValueError(f"it has entries that do not belong with the rest: {', '.join(others)}")
    for name, array in expected.items():
        if name not in arrays:
            raise ValueError(f"it lacks {name!r}")
        same_type = np.can_cast(arrays[name].dtype, array.dtype, "equiv")  # in either byte order
        if not same_type or not np.array_equal(arrays[name], array):
            form = f"{array.dtype} of shape {array.shape}"
            raise ValueError(f"its {name} is not as a certificate of {model} has it, in {form}")
    return model


def _term(role: str, arrays: Mapping[str, Any]) -> Any:
    prefix = f"{role}_"
    if (kind := str(arrays.get(role))) not in TERMS:
        raise ValueError(f"its {role} must be one of {', '.join(TERMS)}, but it is {kind:.40}")
    settings = {
        name.removeprefix(prefix): array if array.ndim else array.item()
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
    return TERMS[kind](**settings)
