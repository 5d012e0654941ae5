"""Read a file as text."""

import codecs
import re
from pathlib import Path

from cmrlab.io import files
from cmrlab.io.formats import TABLE_FILES, listed_suffixes
from cmrlab.io.tables.sheet import require_cells

MAX_TEXT_BYTES = 128 * 2**20
OTHER_FORMAT = f"Save another format as {listed_suffixes(*TABLE_FILES)}"
OTHER_ENCODING = "save it as UTF-8, or give its encoding, as in --encoding cp1251"
# After a byte-order mark, the first that fits. A table has too few words for a detector, which
# takes Windows-1252, and even UTF-8, for something else. Latin-1 fits all that is left.
CODE_PAGES = "cp1252", "latin-1"
ENCODINGS = "utf-8", *CODE_PAGES
# Another script comes out as control codes, or as runs of accents and signs that are no ruled line.
GARBLED = re.compile(r"[\x80-\x9f]|[À-ÿ]{3}|([^\0-\x7f])(?!\1)[^\0-\x7f]{3}")


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return the text, with \\n between its lines, and a remark if its encoding is a guess."""
    files.require_size(path.stat().st_size, MAX_TEXT_BYTES)
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)  # a pipe has no size until it is read
    files.require_size(len(content), MAX_TEXT_BYTES)
    text, is_guess = _decoded(content, encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    require_cells(text.count("\n"), 1)
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ValueError(
            f"line {line} has a NUL byte, so it is damaged or is not text. {OTHER_FORMAT}. "
            "For UTF-16 with no byte-order mark, give --encoding utf-16-le or utf-16-be"
        )
    return text, [f"text in Windows-1252: if names look wrong, {OTHER_ENCODING}"] * is_guess


def _decoded(content: bytes, encoding: str | None) -> tuple[str, bool]:
    """The text, and whether its code page is a guess."""
    from bs4 import UnicodeDammit  # slow to import

    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), False
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not read it ({error})") from None
    if not content.strip(codecs.BOM_UTF8 + codecs.BOM_UTF32):
        raise ValueError("it is empty")
    found = UnicodeDammit(content, user_encodings=ENCODINGS)
    text, is_guess = str(found.unicode_markup), found.original_encoding in CODE_PAGES
    if is_guess and (garbled := GARBLED.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        raise ValueError(
            f"line {line} is not UTF-8 or Windows-1252. {OTHER_FORMAT}. For text, {OTHER_ENCODING}"
        )
    return text, is_guess
