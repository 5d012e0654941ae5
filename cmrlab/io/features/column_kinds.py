"""Judge what each column of a table is, by its cells and, for whole numbers, by its name too."""

import re
from collections import Counter
from enum import Enum
from typing import Any

import numpy as np

from cmrlab.io.tables.data_table import DataTable

MAX_LEVELS = 100  # a column with more levels holds names, such as those of towns or people
MIN_COUNTED_ROWS = 10  # in fewer rows, 1, 2, 3, ... may well be doses
# Serial numbers such as 1001, 1002, ... or 240017, 240018, 240020, ... are packed too closely to be
# measured without a tie. Smaller ones are as often years, ages or days.
FIRST_SERIAL, MIN_SERIAL = 1001, 10_000
MIN_GROUPS = 10  # if fewer values of an identifier recur, they are sites or batches
MAX_CODES = 12  # the whole numbers of a category such as 0, 1, 2, "3 or more"
MIN_WORDS, MIN_WORD_SHARE = 3, 0.05  # a rarer word among such codes is a stray

IDENTIFIER = re.compile(
    r"(.* |case|pat|person|record|sample|study|user)?(id|identifier)|id( .*|code|no|num)"
    r"|row ?names?|(subject|subj|patient|participant)(id| no| nr| number)?"
)
# Numbers such as 1.10 are identifiers only under these names. 'ID' may be an inner diameter.
SUBJECT = re.compile(r"(.* )?(subject|subj|patient|participant|person|sample|case) ?(id|no|number)")
SERIAL = re.compile(r"(row|case|obs|observation|sample|record|serial)( no| number)?|index|no|nr")
DATE_NAME = re.compile(r"(.* )?((?<!\bto )date|datetime|timestamp)|date .*")
YEAR_NAME, YEARS = re.compile(r"years?|yr|time"), (1000, 2200)  # R's series say time for year
SERIAL_DAYS = 25_569, 55_153  # how a spreadsheet counts the days from 1970 to 2050
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|(19|20)\d\d([-/]\d\d|[- ]?(q[1-4]|w\d\d?|{_MONTH}))"
    rf"|(\d\d?[-. ]*)?{_MONTH}[- ]*(\d\d?,? )?\d\d(\d\d)?"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
TIME_OF_DAY = re.compile(_TIME, re.IGNORECASE)
DATE = re.compile(rf"({_DAY})([ t]{_TIME})?|{_TIME}", re.IGNORECASE)
# 25%, $1,200, (3.5), 12 kg, 1.5kg, or a numeral with the wrong decimal mark
_DIGITS = r"[-+−]?\d[\d.,]*"
AMOUNT = re.compile(
    rf"[-(<>]?[$€£¥]? ?{_DIGITS} ?([-)%$€£¥]|°\w?)?|{_DIGITS} \D{{1,8}}|[-+−]?\d+[.,]\d+\D{{1,8}}"
)


class Kind(Enum):
    """The value says why a column of that kind is left out."""

    NUMBER = "a number"
    CATEGORY = "a category"
    COUNTER = "counts the rows"
    IDENTIFIER = "identifiers"
    DATE = "dates or times"
    TEXT = "names or free text"
    MANY_LEVELS = f"over {MAX_LEVELS} levels"
    CONSTANT = "one value"
    EMPTY = "no values"


def kind_of(table: DataTable, j: int, keep: bool = False) -> Kind:
    """A column of numbers with some stray words is a NUMBER, so that the strays are reported."""
    column = table.grid.numbers[:, j]
    values = column[~np.isnan(column)]
    has_words = j in table.grid.words and j not in table.grid.booleans
    words = Counter(filter(None, table.grid.words[j])) if has_words else Counter[str]()
    if not words and not len(values):
        return Kind.EMPTY
    if keep:
        return Kind.CATEGORY if words else Kind.NUMBER
    if words and 2 * sum(n for word, n in words.items() if DATE.fullmatch(word)) > (
        words.total() + len(values)
    ):
        return Kind.DATE
    name, is_whole = _as_words(table.header[j]), bool((values % 1 == 0).all())
    are_days = name == "day" and np.array_equal(values, values.clip(*SERIAL_DAYS))
    if len(values) and (are_days or DATE_NAME.fullmatch(name)):
        return Kind.DATE
    if len(values) and is_whole and (kind := _label_kind(name, column, bool(words))):
        return kind
    are_many = len(words) > MAX_CODES or sum(n > 1 for n in words.values()) >= MIN_GROUPS
    if (are_many and IDENTIFIER.fullmatch(name)) or (not is_whole and SUBJECT.fullmatch(name)):
        return Kind.IDENTIFIER
    if words:
        return _kind_of_words(words, values, is_whole)
    return Kind.CATEGORY if j in table.nominal else Kind.NUMBER


def is_named_as_identifier(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(_as_words(name)) or SERIAL.fullmatch(_as_words(name)))


def holds_years(table: DataTable, j: int) -> bool:
    """A column of years is a feature, and gives the order of the rows as well."""
    values = table.grid.numbers[:, j]
    is_named = YEAR_NAME.fullmatch(_as_words(table.header[j]))
    return bool(is_named) and np.array_equal(values, values.clip(*YEARS), equal_nan=True)


def _label_kind(name: str, column: Any, has_words: bool) -> Kind | None:
    """Return COUNTER or IDENTIFIER if these whole numbers only label the rows, and else None."""
    values = column[~np.isnan(column)]
    count = len(np.unique(values))
    are_distinct = count == len(values)
    is_label = (IDENTIFIER.fullmatch(name) and count > 2) or (
        SERIAL.fullmatch(name) and are_distinct
    )
    if _counts_rows(column) and (is_label or (count >= MIN_COUNTED_ROWS and not has_words)):
        return Kind.COUNTER
    is_packed = are_distinct and count >= MIN_COUNTED_ROWS and np.ptp(values) < 2 * count
    is_serial = is_packed and (values.min() == FIRST_SERIAL or values.min() >= MIN_SERIAL)
    return Kind.IDENTIFIER if is_label or (is_serial and not has_words) else None


def _counts_rows(column: Any) -> bool:
    """Whether it rises from 0 or 1 in steps of one, or falls to there. A cell may be missing."""
    rows = np.flatnonzero(~np.isnan(column))
    if column[rows].min() not in (0, 1):
        return False
    steps, distances = np.diff(column[rows]), np.diff(rows)
    return any(((sign * steps == 1) | (sign * steps == distances)).all() for sign in (1, -1))


def _kind_of_words(words: Counter[str], values: Any, is_whole: bool) -> Kind:
    numbers = Counter(values.tolist())
    filled, counts = words.total() + len(values), [*words.values(), *numbers.values()]
    if len(numbers) > len(words) or len(values) >= words.total():
        are_common = words.total() >= max(MIN_WORDS, MIN_WORD_SHARE * filled)
        are_codes = len(numbers) <= MAX_CODES and min(words.values()) > 1
        are_labels = len(words) > MAX_CODES and not any(map(AMOUNT.fullmatch, words))
        if not (are_common and (are_labels or (is_whole and are_codes))):
            return Kind.NUMBER
    are_amounts = 2 * sum(n for word, n in words.items() if AMOUNT.fullmatch(word)) > words.total()
    recur = 2 * counts.count(1) <= filled
    if are_amounts and (len(counts) > MAX_CODES or not recur):
        return Kind.NUMBER
    if not recur:
        return Kind.TEXT
    return Kind.CATEGORY if len(counts) <= MAX_LEVELS else Kind.MANY_LEVELS


def _as_words(name: str) -> str:
    """'patientID' and 'Patient_id' are both 'patient id'."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()
