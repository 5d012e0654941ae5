"""What `fit` does with each kind of column."""

import numpy as np
import pandas as pd
import pytest
from tables import T, as_csv, fit_T

from cmrlab.io.dataset import Selection
from cmrlab.io.features.column_kinds import Kind
from cmrlab.io.features.new_rows import new_rows, read_new_table
from cmrlab.io.features.preparation import prepare

N = 40
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, N)).round(3)
DAYS = pd.date_range("2024-01-30", periods=N)


def repeated(*values):
    return [values[i % len(values)] for i in range(N)]


def new_rows_of(path, prepared):
    """As if every feature had been selected."""
    table = read_new_table(path, prepared, Selection())
    return new_rows(table, prepared, range(len(prepared.data.features)))


@pytest.fixture
def prepared(tmp_path):
    def run(columns, targets=("y",), **options):
        pd.DataFrame({"x": X, "y": Y} | columns).to_csv(tmp_path / "t.csv", index=False)
        return prepare(tmp_path / "t.csv", Selection(targets), **options)

    return run


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("rownames", range(1, N + 1), "counts the rows"),
        ("X", range(N), "counts the rows"),
        ("n", range(N, 0, -1), "counts the rows"),
        ("id", RNG.permutation(N) + 1, "identifiers"),
        ("patient_id", [f"{i // 8}.{i % 8 + 1}" for i in range(N)], "identifiers"),
        ("PatientID", repeated(1007, 1012, 1100, 1500), "identifiers"),
        ("sample no.", range(500, 500 + 3 * N, 3), "identifiers"),
        ("Kundennr", range(1001, 1001 + N), "identifiers"),
        ("dossier", 240_000 + RNG.permutation(3 * N // 2)[:N], "identifiers"),
        ("id", [*range(1, N), "X"], "counts the rows"),
        ("caseid", [f"c{i // 2}" for i in range(N)], "identifiers"),
        ("Patient No.", [f"P{i // 2}" for i in range(N)], "identifiers"),
        ("name", [f"S{i:02}" for i in range(N)], "names or free text"),
        ("ticket", [f"PC{i}" if i % 3 else 7 * i for i in range(N)], "names or free text"),
        ("note", ["redo", "late, wet", *[""] * (N - 2)], "names or free text"),
        ("day", DAYS, "dates or times"),
        ("day", repeated("31.01.2024", "1.2.2024"), "dates or times"),
        ("day", DAYS.strftime("%d %b %Y"), "dates or times"),
        ("day", DAYS.strftime("%m/%d/%y 10:30 AM"), "dates or times"),
        ("day", DAYS.strftime("%Y %b"), "dates or times"),
        ("day", DAYS.strftime("%G W%V"), "dates or times"),
        ("start date", range(45000, 45000 + N), "dates or times"),
        ("day", range(45000, 45000 + N), "dates or times"),
        ("lab", repeated("ours"), "one value"),
        ("spare", repeated(""), "no values"),
    ],
)
def test_a_column_that_is_no_feature_is_left_out_and_said(prepared, name, cells, why):
    result = prepared({name: cells})
    assert (result.data.features, result.left_out) == (["x"], {name: Kind(why)})
    assert f"{name!r} ({why})" in result.data.origin


@pytest.mark.parametrize("name", ["id", "rownames"])
def test_a_counter_in_a_short_table(cli, name):
    data = fit_T(cli, "t.csv", as_csv([i or name, *row] for i, row in enumerate(T))).data
    assert (data["d"], data["left_out"]) == (2, {name: "counts the rows"})
    assert data["coef"]["a"]["y"] == pytest.approx(7)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("day", range(100, 100 + N)),
        ("age", range(20, 20 + N)),
        ("dose", np.random.default_rng(1).permutation(N) + 1),
        ("rank", np.roll(range(N), 3)),
        ("année", range(1981, 1981 + N)),
        ("pressure", (101_325 + 10 * X).round()),
        ("odometer", range(52_000, 52_000 + 3 * N, 3)),
        ("ID", X / 10),  # an inner diameter
        ("acid", repeated(1, 5, 7)),
        ("case", repeated(0, 1)),
        ("sales to date", range(100, 100 + N)),
        ("ok", repeated(True, False)),
    ],
)
def test_numbers_that_only_look_like_labels_are_features(prepared, name, cells):
    assert np.array_equal(prepared({name: cells}).data.X[:, 1], np.array(cells, float))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (repeated("b", "a", "c"), ["a", "b", "c"]),
        (repeated("None", "Some"), ["None", "Some"]),
        (repeated("EU", "NA"), ["(missing)", "EU"]),
        (repeated(0, 1, 2, "3 or more"), ["0", "1", "2", "3 or more"]),
        ([1.5, *repeated("Fall")[1:]], ["1.5", "Fall"]),
        (repeated("5 mg", "10 mg"), ["10 mg", "5 mg"]),
        (repeated("AA", "Aa", "aa"), ["AA", "Aa", "aa"]),
        (["north.", " NORTH", *repeated("North", "South")[2:]], ["North", "South"]),
    ],
)
def test_a_category_has_a_feature_for_each_level(prepared, cells, levels):
    result = prepared({"c": cells})
    assert result.data.features == ["x", *(f"c={level}" for level in levels)]
    assert result.feature_map.labels.tolist() == [0] + [1] * len(levels)
    assert (result.data.X[:, 1:].sum(axis=1) == 1).all()
    assert result.data.X[-1, 1 + levels.index(str(cells[-1]).replace("NA", "(missing)"))] == 1


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ([0, "oops", *repeated(0, 1)[2:]], "line 3, column 3 ('c') has 'oops'"),
        ([x if x > 0.5 else "<LOD" for x in X], "has '<LOD'"),
        ([f"{x}%" for x in X], f"has '{X[0]}%'"),
        ([f"{x} kg" for x in X], " kg'"),
        ([f"${1000 * i:,}" for i in range(N)], "has '$1,000'"),
        ([f"({-x})" if x < 0 else x for x in X], f"has '({-X[1]})'"),
        (["#DIV/0!", *X[1:]], "has '#DIV/0!'"),
        (["2,5", *X[1:]], "one decimal mark"),
    ],
)
def test_words_among_numbers_are_an_error(prepared, cells, found):
    with pytest.raises(ValueError, match="not finite numbers") as error:
        prepared({"c": cells})
    assert found in str(error.value)


def test_all_stray_words_come_at_once(prepared):
    with pytest.raises(ValueError, match="not finite numbers") as error:
        prepared({"x": ["a", *X[1:-1], "b"], "y": [*Y[:-1], "c"]})
    assert str(error.value).split("\n")[1:-1] == [
        "  line 2, column 1 ('x') has 'a'",
        "  line 41, column 1 ('x') has 'b'",
        "  line 41, column 2 ('y') has 'c'",
    ]


def test_a_category_is_no_response(prepared):
    with pytest.raises(ValueError, match="a response must be numbers, but 'y' holds categories"):
        prepared({"y": repeated("F", "M")})


def test_keep_overrules_the_judgement(prepared):
    data = prepared({"id": range(N), "c": ["X", *repeated(1, 2)[1:]]}, keep=["id", "c"]).data
    assert data.features == ["x", "id", "c=1", "c=2", "c=X"]


def test_missing_cells_are_counted_and_left_to_the_estimator(prepared, tmp_path):
    columns = {"x": ["", 1e6, *X[2:]], "y": [1, "", "NA", *Y[3:]], "z": [1, "", *X[2:]]}
    result = prepared(columns | {"c": repeated("a", "a", "a", "b")}, targets=["y", "z"])
    assert (result.missing, len(result.data.X)) == ({"x": 1, "y": 1}, N - 1)
    assert np.argwhere(np.isnan(result.data.X)).tolist() == [[0, 0]]
    assert np.argwhere(np.isnan(result.data.Y)).tolist() == [[1, 0]]
    assert "left out: 1, the first in line 3" in result.data.origin

    (new := tmp_path / "new.csv").write_text("C,other,X\nb,u,\n,v,500\n")
    rows = new_rows_of(new, result)
    assert np.array_equal(rows.X, [[np.nan, 0, 1], [500, np.nan, np.nan]], equal_nan=True)
    assert "'X' (1), 'C' (1)" in rows.origin


def test_new_rows_may_hold_only_the_levels_that_are_numbers(prepared, tmp_path):
    result = prepared({"c": repeated(1, 2, "3+")})
    (new := tmp_path / "new.csv").write_text("x,c\n0,2.0\n")
    assert new_rows_of(new, result).X.tolist() == [[0, 0, 1, 0]]
