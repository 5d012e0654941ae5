"""Writing results: never over an input, and never half a file."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cmrlab.display import printable
from cmrlab.io.safe_writing import replacing, writable_target

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SUFFIXES = ".png", ".pdf", ".svg", ".jpg", ".jpeg"
# A spreadsheet that expects semicolons overlooks our quotes, and starts a new cell at each one.
BEFORE_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@])')


def check_output_path(
    option: str, path: Path, suffixes: Sequence[str], *sources: Path | None
) -> None:
    """Fail now, not after the work, if the result cannot go here."""
    if path.exists() and any(path.samefile(source) for source in sources if source):
        raise ValueError(f"{path} is the input. Choose another name for the output.")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} must end in {' or '.join(suffixes)}; got {path}.")
    writable_target(path)


def make_empty_folder(option: str, path: Path) -> None:
    """In an empty folder nothing is overwritten, and no older file passes for a new one."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"{option} needs a new or empty folder, and {path} is neither.")
    path.mkdir(parents=True, exist_ok=True)


def save_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")


def save_csv(path: Path, rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV with a byte-order mark, without which a spreadsheet misreads accents."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as f:
        writer = csv.writer(f, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_escape(x) if isinstance(x, str) else x for x in row] for row in rows)


def _escape(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the text, or a part of it, for a formula."""
    return BEFORE_FORMULA.sub(r"\1'", printable(text))


def save_figure(
    path: Path, *panels: Callable[["Axes"], object], heights: Sequence[float] = (4.2,)
) -> None:
    """Draw the panels one above another, with their heights in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)
    for draw, part in zip(panels, parts.flat, strict=True):
        draw(part.subplots())
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)
