"""Writing results: never over an input, and never half a file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cmrlab import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SUFFIXES = ".png", ".pdf", ".svg", ".jpg", ".jpeg"


def check_output_path(
    option: str, path: Path, suffixes: Sequence[str], *sources: Path | None
) -> None:
    """Fail now, not after the work, if the result cannot go here."""
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise ValueError(f"Cannot write {path}: {cause}.")
    if path.exists() and any(path.samefile(source) for source in sources if source):
        raise ValueError(f"{path} is the input. Choose another name for the output.")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} must end in {' or '.join(suffixes)}; got {path}.")


def make_empty_folder(option: str, path: Path) -> None:
    """In an empty folder nothing is overwritten, and no older file passes for a new one."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"{option} needs a new or empty folder, and {path} is neither.")
    path.mkdir(parents=True, exist_ok=True)


def save_text(path: Path, text: str) -> None:
    with files.replacing(path) as scratch:
        scratch.write_text(text, "utf-8")


def save_figure(path: Path, draw: Callable[["Axes"], object]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    draw(figure.subplots())
    with files.replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)
