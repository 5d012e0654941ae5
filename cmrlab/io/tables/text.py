"""Read a file as text."""

from pathlib import Path

from cmrlab.io import files
from cmrlab.io.formats import TABLE_FILES, listed_suffixes
from cmrlab.io.tables.sheet import require_cells

MAX_TEXT_BYTES = 128 * 2**20
OTHER_FORMAT = f"Save another format as {listed_suffixes(*TABLE_FILES)}"
OTHER_ENCODING = "save it as UTF-8, or give its encoding, as in --encoding cp1251"
# A table has too few words to tell code pages apart, so only the commonest is a candidate.
ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return the text, with \\n between its lines, and a remark if its encoding is a guess."""
    files.require_size(path.stat().st_size, MAX_TEXT_BYTES)
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)  # a pipe has no size until it is read
    files.require_size(len(content), MAX_TEXT_BYTES)
    try:
        text = content.decode(used := encoding or _encoding_of(content)).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        if encoding:
            raise ValueError(f"--encoding {encoding} does not read it ({error})") from None
        advice = f"{OTHER_FORMAT}. For text, {OTHER_ENCODING}"
        raise ValueError(f"it is not Unicode or Windows-1252 ({error}). {advice}") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    require_cells(text.count("\n"), 1)
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ValueError(
            f"line {line} has a NUL byte, so it is damaged or is not text. {OTHER_FORMAT}. "
            "For UTF-16 with no byte-order mark, give --encoding utf-16-le or utf-16-be"
        )
    is_guess = used == "cp1252" and not encoding
    return text, [f"text in Windows-1252: if names look wrong, {OTHER_ENCODING}"] * is_guess


def _encoding_of(content: bytes) -> str:
    import chardet  # slow to import

    found = chardet.detect(
        content, max_bytes=MAX_TEXT_BYTES, include_encodings=ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"  # binary data have none, and are refused as they are read
