"""What every figure shares."""

from matplotlib.axes import Axes

from cmrlab.display import printable


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure, with a light grid."""
    if ax is None:
        import matplotlib.pyplot as plt  # picks a window backend, which a given ax does not need

        ax = plt.subplots(figsize=(6.4, 4.0), layout="constrained")[1]
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """A user's name for something, kept from being read as mathtext."""
    return printable(str(text)).replace("$", r"\$")
