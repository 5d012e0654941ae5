"""Small tables, and ways to save them."""

import io
import zipfile

import openpyxl

from cmrlab.io.answers.answer import read_answer
from cmrlab.io.dataset import Dataset

# With lam = 1.2, the coefficient of a is 7.
T = [["a", "b", "y"], [1.5, 0.5, 107], [1.5, -0.5, 103], [0.5, -0.5, 97], [0.5, 0.5, 93]]
SHEET = "xl/worksheets/sheet1.xml"


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_workbook(sheets, edit=None):
    """From rows by title. `edit` gets the last sheet before it is saved."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    if edit:
        edit(page)
    book.save(file := io.BytesIO())
    return file.getvalue()


def rewritten(workbook, change):
    """With each part passed through `change(name, content)`, and sound checksums."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return file.getvalue()


def fit_T(cli, name, content, *options):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return cli("fit", name, "--targets", "y", "--lam", 1.2, "--json", *options)


def read_unnamed_answer(path, problem):
    """As for data from a file that does not name its columns."""
    features = [f"x{j + 1}" for j in range(problem.d)]
    responses = [f"y{k + 1}" for k in range(problem.m)]
    unnamed = {"has_feature_names": False, "has_response_names": False}
    data = Dataset(problem.X, problem.Y, "", features, responses, **unnamed)
    return read_answer(path, problem, data)
