"""What every claim returns: its two sides, and whether they stand as claimed."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

import numpy as np

from cmrlab.display import for_stdout
from cmrlab.model.inputs import Array

Side: TypeAlias = float | Array

ROUNDING = 1e-11  # relative to the numbers from which a side was computed


class Ruling(StrEnum):
    """The verdict on a claim: "holds", "rejected", "vacuous" or "inconclusive"."""

    HOLDS = "holds"
    REJECTED = "rejected"
    VACUOUS = "vacuous"  # a hypothesis fails, so nothing was tested
    INCONCLUSIVE = "inconclusive"  # the evidence allows either answer


@dataclass(frozen=True, eq=False, repr=False)
class Inequality:
    """left ≤ right, or < or =, entry by entry. It is true only if its verdict is "holds".

    allowance  the absolute error that cancellation or a solver may have left in the sides
    limits     where `left` is only an estimate, the range in which its true value lies
    unmet      the hypothesis that failed, if one did; the sides are then NaN

    >>> Inequality(1.0, "≤", 4.0)
    holds: 1 ≤ 4
    >>> Inequality(0.1, "≤", 0.2, limits=(0.01, 0.4))
    inconclusive: 0.1 ≤ 0.2 (the left side lies in [0.01, 0.4])
    """

    left: Side
    relation: Literal["≤", "<", "="]
    right: Side
    allowance: Side = 0.0
    limits: tuple[float, float] | None = None
    unmet: str = ""

    @property
    def verdict(self) -> Ruling:
        if self.unmet or not np.size(self.left):
            return Ruling.VACUOUS
        low, high = self.limits or (self.left, self.left)
        if np.any(self._excess(low) > 0):
            return Ruling.REJECTED
        return Ruling.HOLDS if np.all(self._excess(high) <= 0) else Ruling.INCONCLUSIVE

    @property
    def holds(self) -> bool:
        return self.verdict is Ruling.HOLDS

    @property
    def tightness(self) -> float:
        """The largest left/right, or right/left where both are negative: 1 means attained.

        NaN if there is nothing to measure: an identity, a vacuous claim, or a side that is 0.
        """
        left, right, error = np.broadcast_arrays(self.left, self.right, self._error)
        measurable = (np.abs(right) > error) & (left != 0)
        if self.relation == "=" or not measurable.any():
            return math.nan
        left, right = left[measurable], right[measurable]
        negative = np.where(left < 0, right / left, np.inf)
        return float(np.where(right > 0, np.maximum(left / right, 0), negative).max())

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        return for_stdout(repr(self))

    def __repr__(self) -> str:
        if self.verdict is Ruling.VACUOUS:
            return f"vacuous: needs {self.unmet or 'something to compare'}"
        left, right, excess = np.broadcast_arrays(self.left, self.right, self._excess(self.left))
        worst = int(np.argmax(excess))
        text = f"{self.verdict}: {left.flat[worst]:.6g} {self.relation} {right.flat[worst]:.6g}"
        if self.limits:
            text += " (the left side lies in [{:.3g}, {:.3g}])".format(*self.limits)
        return f"{text} (the worst of {left.size})" if left.size > 1 else text

    @property
    def _error(self) -> Side:
        return self.allowance + ROUNDING * np.abs(self.right)

    def _excess(self, left: Side) -> Side:
        """Positive where the relation is broken."""
        difference = left - self.right
        if self.relation == "<":  # sides that cannot be told apart count as equal
            return difference + self._error + math.ulp(0)
        return (np.abs(difference) if self.relation == "=" else difference) - self._error
