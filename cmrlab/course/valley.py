"""A problem with two coefficients, on whose landscape a solver's path can be drawn.

F(b) = |3 − b₁ − 1.5·b₂| + 0.8·(|b₁| + |b₂|). The loss has a kink where the residual is zero.
"""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cmrlab.course.runs import points
from cmrlab.model.inputs import Array
from cmrlab.model.problem import Problem

X1, X2, Y, LAM = 1.0, 1.5, 3.0, 0.8
PROBLEM = Problem([[X1, X2]], [Y], LAM)
START = np.array([[3.0], [1.2]])
B_HAT = np.array([[0], [Y / X2]])  # the second feature fits Y at the lower penalty


def smoothed_minimiser(mu: float) -> Array:
    """B̃ leaves the residual r at which the correlation X2·r/μ equals λ."""
    return np.array([[0], [max(Y - LAM * mu / X2, 0) / X2]])


def error(B: Array) -> float:
    return PROBLEM.objective(B) - PROBLEM.objective(B_HAT)


def path(solver: Any, steps: int) -> list[Array]:
    return list(islice(points(PROBLEM, solver, START), steps + 1))


def draw(ax: Axes, path: list[Array], mu: float | None = None) -> None:
    """The path on the contours of F, or of F_μ with the rounded strip shaded."""
    b1, b2 = np.meshgrid(np.linspace(-0.7, 3.4, 411), np.linspace(-0.4, 2.6, 301))
    r = abs(Y - X1 * b1 - X2 * b2)
    loss = r if mu is None else np.where(r < mu, r**2 / (2 * mu), r - mu / 2)
    height = loss + LAM * (abs(b1) + abs(b2))
    levels = height.min() + np.arange(0.1, 6, 0.3)
    ax.contour(b1, b2, height, levels, colors="0.75", linewidths=0.6)

    kink = (Y - X1 * b1[0]) / X2
    ax.plot(b1[0], kink, "k--", linewidth=0.8, label="zero residual")
    ax.plot(*np.hstack(path), "C0.-", linewidth=0.8, markersize=5, label="the path")
    ax.plot(*START, "C0s")
    ax.annotate("start", START.ravel().tolist(), (0, 7), textcoords="offset points", ha="center")
    ax.plot(*B_HAT, "k*", markersize=11, label="minimiser of $F$")
    if mu is not None:
        strip = kink - mu / X2, kink + mu / X2
        ax.fill_between(b1[0], *strip, color="C4", alpha=0.15, lw=0, label="residual below μ")
        ring = smoothed_minimiser(mu)
        ax.plot(*ring, "C1o", fillstyle="none", markersize=11, label=r"minimiser of $F_\mu$")
    ax.set(xlim=(-0.7, 3.4), ylim=(-0.4, 2.6), aspect="equal", xlabel="$b_1$", ylabel="$b_2$")


def legend_below(ax: Axes) -> None:
    """One key for the whole figure."""
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
