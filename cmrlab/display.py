"""Results that print as text in a terminal and as HTML in Jupyter."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from tabulate import tabulate


class Table(NamedTuple):
    """Cells as text. `align` has one letter per column, l or r."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str

    def render(self, style: str) -> str:
        return tabulate(
            [[printable(cell) for cell in row] for row in self.rows],
            [printable(name) for name in self.header],
            tablefmt=style,
            colalign=[{"l": "left", "r": "right"}[side] for side in self.align],
            disable_numparse=True,
        )


class Displayed(ABC):
    """A result that lays itself out as paragraphs and tables. All of it is treated as text."""

    @abstractmethod
    def blocks(self) -> Iterable[str | Table]: ...

    def __repr__(self) -> str:
        return "\n\n".join(
            block.render("simple")
            if isinstance(block, Table)
            else "\n".join(map(printable, block.split("\n")))
            for block in self.blocks()
        )

    def __str__(self) -> str:
        return for_stdout(repr(self))

    def _repr_html_(self) -> str:
        return "\n".join(
            str(block.render("html"))
            if isinstance(block, Table)
            else f'<pre style="white-space: pre-wrap">{escape(block)}</pre>'
            for block in self.blocks()
        )


def for_stdout(text: str) -> str:
    """The text with escapes for the letters that standard output lacks, as it may on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
