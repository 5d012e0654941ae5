"""What only a workbook has: merged cells, formulas, styles, and ways to be damaged."""

import re

import pytest
from openpyxl.styles import Font
from tables import SHEET, T, as_workbook, fit_T, rewritten

from cmrlab.io.dataset import Selection
from cmrlab.io.features.preparation import prepare

PLAIN = as_workbook({"s": T})


def replaced(old, new, content=PLAIN):
    result = rewritten(content, lambda _, part: re.sub(old, new, part))
    assert result != rewritten(content, lambda _, part: part)
    return result


def strict():
    main = b"schemas.openxmlformats.org/spreadsheetml/2006/main"
    links = b"schemas.openxmlformats.org/officeDocument/2006/relationships"
    content = replaced(main, b"purl.oclc.org/ooxml/spreadsheetml/main")
    return replaced(links, b"purl.oclc.org/ooxml/officeDocument/relationships", content)


def two_header_rows():
    def merge(sheet):
        sheet.merge_cells("A1:A2")
        sheet.merge_cells("B1:C1")

    return as_workbook({"s": [["a", "measured"], [None, "b", "y"], *T[1:]]}, merge)


def with_last_cell(row, column):
    cell = f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row></sheetData>'
    return replaced(b"</sheetData>", cell.encode(), replaced(b"<dimension[^>]*>", b""))


SOUND = {
    "strict": strict,
    "merged header": two_header_rows,
    "far formatted cell": lambda: as_workbook(
        {"s": T}, lambda sheet: setattr(sheet["XFD5000"], "font", Font(bold=True))
    ),
    "understated size": lambda: replaced(b"A1:C5", b"A1:B2"),
    "overstated size": lambda: replaced(b"A1:C5", b"A1:XFD1048576"),
    "saved formula": lambda: replaced(b"<v>107</v>", b"<f>100+7</f><v>107</v>"),
    "percentage": lambda: as_workbook(
        {"s": T}, lambda sheet: setattr(sheet["A2"], "number_format", "0%")
    ),
}


@pytest.mark.parametrize("form", SOUND)
def test_a_workbook_gives_the_fit_of_its_table(cli, form):
    data = fit_T(cli, "t.xlsx", SOUND[form]()).data
    assert (data["n"], data["d"], data["coef"]["a"]["y"]) == (4, 2, pytest.approx(7))


def test_a_category_that_is_merged_downwards_holds_for_its_rows(tmp_path):
    rows = [["site", "y"], ["N", 1], [None, 2], ["S", 4], ["S", 8]]
    content = as_workbook({"s": rows}, lambda sheet: sheet.merge_cells("A2:A3"))
    (path := tmp_path / "t.xlsx").write_bytes(content)
    assert prepare(path, Selection(["y"])).data.X.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


DAMAGED = {
    "empty": (lambda: b"", "it is empty"),
    "cut short": (lambda: PLAIN[:-40], "cut short"),
    "a changed digit": (
        lambda: rewritten(PLAIN, lambda _, part: part).replace(b">107<", b">907<"),
        f"{SHEET} is damaged",
    ),
    "half a sheet": (lambda: replaced(b'<row r="4".*', b""), "damaged"),
    "a row too far": (lambda: with_last_cell(2_000_000_000, "A"), "too large (row number"),
    "a corner too far": (lambda: with_last_cell(1_048_576, "XFD"), "17179869184 cells"),
    "no worksheet": (lambda: replaced(b"<sheet [^>]*>", b""), "no worksheet"),
}


@pytest.mark.parametrize("form", DAMAGED)
def test_a_damaged_or_oversized_workbook(cli, form):
    make, cause = DAMAGED[form]
    result = fit_T(cli, "t.xlsx", make())
    assert result.status == 2
    assert "Cannot read t.xlsx" in result.err
    assert cause in result.err


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("tables.workbook.MAX_WORKBOOK_BYTES", 1000, "past the limit of 1,000"),
        ("tables.workbook.MAX_CELLS", 14, "spans 15 cells"),
        ("child.MAX_SECONDS", 0, "in 0 s"),
    ],
)
def test_size_and_time_are_limited(cli, monkeypatch, limit, value, cause):
    monkeypatch.setattr(f"cmrlab.io.{limit}", value)
    assert cause in fit_T(cli, "t.xlsx", PLAIN).err
