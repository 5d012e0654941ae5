"""How the rows of B enter as lam falls."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from cmrlab.model.norms import row_norms
from cmrlab.plot.axes import axes_or_new, literal
from cmrlab.solvers.solution import Solution

NAMED = 8  # rows that get a colour and a name: the first to enter


def path(
    solutions: Iterable[Solution], names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """‖B_j·‖_p against lam, for each row that is ever selected."""
    ordered = sorted(solutions, key=lambda s: -s.lam)
    if not ordered:
        raise ValueError("solutions is empty.")
    sizes = np.array([row_norms(s.B, s.p) for s in ordered])
    if names is not None and len(names) != sizes.shape[1]:
        raise ValueError(f"names has {len(names)} entries, but B has {sizes.shape[1]} rows.")
    lams, entry = [s.lam for s in ordered], (sizes > 0).argmax(axis=0)
    rows = sorted(np.flatnonzero(sizes.any(axis=0)), key=lambda j: (entry[j], -sizes[entry[j], j]))

    ax = axes_or_new(ax)
    lines = [ax.plot(lams, sizes[:, j], zorder=3)[0] for j in rows[:NAMED]]
    if rows[NAMED:]:
        ax.plot(lams, sizes[:, rows[NAMED:]], color="0.75", linewidth=0.8)
    labels = [f"row {j}" if names is None else literal(list(names)[j]) for j in rows[:NAMED]]
    ax.legend(lines, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xscale="log", xlabel="lam", ylabel=f"{ordered[0].p:g}-norm of the row of B")
    ax.xaxis.set_inverted(True)
    return ax
