"""Writing results: never over the input, and never half a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SUFFIXES = ".png", ".pdf", ".svg", ".jpg", ".jpeg"


def check_output_path(path: Path, source: Path | None) -> None:
    """Fail now, not after the work, if the result cannot go here."""
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise ValueError(f"Cannot write {path}: {cause}.")
    if source is not None and path.exists() and path.samefile(source):
        raise ValueError(f"{path} is the input. Choose another name for the output.")


def check_figure_path(path: Path, source: Path | None) -> None:
    check_output_path(path, source)
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"--plot must end in one of {', '.join(FIGURE_SUFFIXES)}; got {path}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it has been written in full."""
    with TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)


def save_figure(path: Path, draw: Callable[["Axes"], object]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    draw(figure.subplots())
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)
