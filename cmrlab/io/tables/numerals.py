"""Read cells as numbers. A table has one decimal mark, and an unclear one is never guessed."""

import math
import re
from collections import Counter
from collections.abc import Iterable

MISSING = "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", ".", "?"
NOT_FINITE = re.compile(r"[-+−]?(nan|inf|infinity)|#[a-z/0]+[!?]", re.IGNORECASE)
OTHER_MARK = {".": ",", ",": "."}
NUMERALS = {  # by decimal mark; the other mark, a space or an apostrophe may part the thousands
    mark: re.compile(
        rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{other} '’][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+−]?[0-9]+)?"
    )
    for mark, other in OTHER_MARK.items()
}
TO_PYTHON = {m: str.maketrans(f"{m}−", ".-", f"{other} '’") for m, other in OTHER_MARK.items()}
ENOUGH_VOTES = 100  # so that a few odd cells are reported, and do not set the mark


def is_numeral(cell: str) -> bool:
    return bool(NUMERALS["."].fullmatch(cell) or NUMERALS[","].fullmatch(cell))


def is_text(cell: str) -> bool:
    """Whether the cell holds a word, as opposed to a value or the lack of one."""
    return cell not in MISSING and not is_numeral(cell) and not NOT_FINITE.fullmatch(cell)


def to_number(cell: str, mark: str) -> float:
    """Return the cell's value, or NaN unless it is a finite number."""
    number = float(cell.translate(TO_PYTHON[mark])) if NUMERALS[mark].fullmatch(cell) else math.nan
    return number if math.isfinite(number) else math.nan


def typed_number(text: str) -> float:
    """Read a number on the command line, whose decimal mark is a point if it can be."""
    return to_number(text, "." if NUMERALS["."].fullmatch(text) else ",")


def decimal_mark(cells: Iterable[tuple[int, str]], usual: str) -> str:
    """Find the decimal mark by a vote of the (line, cell) pairs that allow only one."""
    votes, unclear = Counter[str](), None
    for line, cell in cells:
        marks = [mark for mark in NUMERALS if NUMERALS[mark].fullmatch(cell)]
        if len(marks) == 1:
            votes.update(marks)
            if votes.total() == ENOUGH_VOTES:
                break
        elif marks and OTHER_MARK[usual] in cell:
            unclear = unclear or f"line {line} has {cell!r}, in which {OTHER_MARK[usual]!r}"
    if unclear and not votes:
        raise ValueError(
            f"{unclear} may mark decimals or thousands. "
            f"Write decimals with {usual!r}, and no separator of thousands"
        )
    return max(usual, OTHER_MARK[usual], key=votes.__getitem__)
