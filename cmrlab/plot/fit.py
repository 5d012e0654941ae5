"""A fitted estimator: its coefficients, and how lam was chosen."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from cmrlab.model.inputs import Array
from cmrlab.plot.axes import axes_or_new, literal

MAX_ROWS = 30  # more rows of a heat map would not be legible
MAX_LABELS = 30  # nor would more names of responses
DEPTH = 0.5  # scores are shown down to this far below 0, or below the best if that is negative


def coefficients(
    effects: Array, features: Sequence[str], responses: Sequence[str], ax: Axes | None = None
) -> Axes:
    """A heat map with a row per feature, the strongest first.

    An effect is the change in a response, in its standard deviations, for one of the feature's.
    """
    ax = axes_or_new(ax)
    if not len(effects):
        return _only_words(ax, "No feature was selected.")
    rows = np.argsort(-np.linalg.norm(effects, axis=1), kind="stable")[:MAX_ROWS]
    top = np.abs(effects).max()
    image = ax.imshow(effects[rows], cmap="RdBu_r", vmin=-top, vmax=top, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="effect, in standard deviations")
    ax.grid(False)
    ax.set_yticks(range(len(rows)), [_label(features[j]) for j in rows], fontsize="small")
    columns = range(0, len(responses), -(-len(responses) // MAX_LABELS))
    labels = [_label(responses[k]) for k in columns]
    ax.set_xticks(
        columns, labels, fontsize="small", rotation=45, ha="right", rotation_mode="anchor"
    )
    some = f"The {len(rows)} strongest of" if len(rows) < len(effects) else "All"
    ax.set_title(f"{some} {len(effects)} selected features")
    return ax


def validation_curve(lams: Array, scores: Array, chosen: float, ax: Axes | None = None) -> Axes:
    """Held-out R² against lam. `scores` has a row per fold."""
    ax = axes_or_new(ax)
    if not len(lams):
        return _only_words(ax, "No lam was solved in every fold.")
    pooled = scores.mean(axis=0)
    ax.semilogx(lams, pooled, marker=".", label="all folds", zorder=3)
    ax.plot(lams, scores.T, color="0.75", linewidth=0.8)[0].set_label("each fold")
    if len(scores) > 1:
        error = scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
        ax.fill_between(lams, pooled - error, pooled + error, alpha=0.2, label="± 1 standard error")
    # An overfitted lam may score −1000, which would flatten all that matters.
    if ax.get_ylim()[0] < (lowest := min(pooled.max(), 0) - DEPTH):
        ax.set_ylim(lowest, scores.max() + 0.05 * (scores.max() - lowest))
    ax.axvline(chosen, color="C1", linestyle="--", label=f"chosen: lam = {chosen:.3g}")
    ax.set(xlabel="lam", ylabel="held-out R², mean over responses")
    ax.xaxis.set_inverted(True)
    ax.legend(frameon=False)
    return ax


def _only_words(ax: Axes, words: str) -> Axes:
    ax.set_axis_off()
    ax.text(0.5, 0.5, words, ha="center", transform=ax.transAxes)
    return ax


def _label(name: str) -> str:
    return literal(name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}")
