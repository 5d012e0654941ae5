"""Performance profiles, after Dolan and Moré (2002)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from cmrlab.plot.axes import axes_or_new, literal


def performance_profile(
    costs: Mapping[str, Sequence[float]], what: str = "time", ax: Axes | None = None
) -> Axes:
    """The share of problems that each solver finishes within a factor of the best solver's cost.

    `costs` has each solver's cost on every problem, with infinity where it did not finish.
    """
    table = np.array(list(costs.values()), dtype=float)
    best, finished = table.min(axis=0), np.isfinite(table)
    ratios = np.where(finished, 1.0, np.inf)
    np.divide(table, best, out=ratios, where=finished & (best > 0))
    factors = np.unique([1, *ratios[finished], 2 * ratios[finished].max(initial=1)])

    ax = axes_or_new(ax)
    lines = [
        ax.step(factors, (row <= factors[:, None]).mean(axis=1), where="post", alpha=0.85)[0]
        for row in ratios
    ]
    ax.set(xscale="log", ylim=(-0.03, 1.03), ylabel="share of problems solved")
    ax.set_xlabel(f"within this factor of the best {what}")
    ax.legend(lines, [literal(name) for name in costs], frameon=False, loc="best")
    return ax
