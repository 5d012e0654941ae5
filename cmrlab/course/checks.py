"""A step of a derivation, checked on numbers that the reader can see."""

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.display import for_stdout
from cmrlab.model import inputs

_RELATIONS = {
    "==": ("=", "≠"),
    "<=": ("≤", "is above"),
    ">=": ("≥", "is below"),
    "<": ("<", "is not below"),
    ">": (">", "is not above"),
}


class CheckFailed(AssertionError):
    """The two sides of a check do not stand as it says."""


def check(what: str, left: ArrayLike, relation: str, right: ArrayLike, tol: float = 1e-9) -> None:
    """Print both sides of `left relation right`, or raise CheckFailed if it is false.

    The relation is "==", "<=", ">=", "<" or ">". The first three may be off by the absolute `tol`.
    Arrays are compared entry by entry, and the entry that comes nearest to failing is printed.

    >>> check("the triangle inequality", 5, "<=", 3 + 4)
    ✓ the triangle inequality: 5 ≤ 7
    >>> check("squares", [1, 4, 9], "<", 10)
    ✓ squares: 9 < 10 (the tightest of 3)
    """
    inputs.require_choice("relation", relation, tuple(_RELATIONS))
    a, b = map(np.ravel, np.broadcast_arrays(np.asarray(left, float), np.asarray(right, float)))
    if not a.size:
        raise CheckFailed(f"{what}: there is nothing to compare.")
    with np.errstate(invalid="ignore"):
        difference = np.where(a == b, 0, a - b)  # equal infinities do not differ
    excess = {"=": abs(difference), "<": difference, ">": -difference}[relation[0]]
    holds = excess <= tol if relation.endswith("=") else excess < 0
    # Among exact ties, the largest number says most. A NaN sorts last, and so is shown.
    worst = np.lexsort((abs(a), excess))[-1]
    sign, denial = _RELATIONS[relation]
    if not holds.all():
        count = f" It fails in {np.sum(~holds)} of {a.size} cases." if a.size > 1 else ""
        raise CheckFailed(f"{what} does not hold: {a[worst]:.12g} {denial} {b[worst]:.12g}.{count}")

    notes = []
    if a.size > 1:
        notes.append(f"the {'worst' if relation == '==' else 'tightest'} of {a.size:,}")
    shown = f"{a[worst]:.6g}", f"{b[worst]:.6g}"
    if excess[worst] > 0 and shown[0] != shown[1]:
        notes.append(f"to within {tol:g}")
    remarks = f" ({', '.join(notes)})" if notes else ""
    print(for_stdout(f"✓ {what}: {shown[0]} {sign} {shown[1]}{remarks}"))
