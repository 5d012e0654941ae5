"""`fit --predict`: where lam comes from, and which rows and columns are written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import as_workbook

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(40, 2)).round(2), columns=["u", "v"])
TABLE["y"] = 10 + 3 * TABLE.u - 2 * TABLE.v + RNG.normal(0, 0.01, 40)


@pytest.fixture
def predict(cli):
    def run(new, *options, table=TABLE):
        table.to_csv("t.csv", index=False)
        name = "new.csv" if isinstance(new, str) else "new.xlsx"
        Path(name).write_bytes(new.encode() if isinstance(new, str) else new)
        options = "--predict", name, "--out", "p.csv", "--json", *options
        result = cli("fit", "t.csv", "--targets", "y", *options)
        if result.status == 0:
            result.written = pd.read_csv("p.csv", dtype=str, keep_default_na=False)
            result.y = result.written.y.astype(float).tolist()
        return result

    return run


def test_lam_comes_from_cross_validation(predict):
    """The signal is in small differences between features that are nearly the same."""
    parts = RNG.normal(size=(100, 3))
    shapes = np.array([np.full(30, 30), np.sin(np.arange(30)), np.cos(np.arange(30))])
    spectra = pd.DataFrame(parts @ shapes + RNG.normal(0, 0.01, (100, 30))).add_prefix("band ")
    y = parts[:, 1] - parts[:, 2]
    result = predict(spectra[50:].to_csv(index=False), table=spectra.assign(y=y)[:50])
    assert np.mean((result.y - y[50:]) ** 2) < 0.01 * y.var()
    assert "from 5-fold cross-validation" in result.data["origin"]


@pytest.mark.parametrize(
    ("table", "options", "source"),
    [
        (TABLE, ["--lam", 2], "lam = 2 (from --lam)"),
        (TABLE, ["--cv", 3], "from 3-fold"),
        (TABLE[:4], [], "too small to cross-validate"),
        (TABLE[:5], ["--ordered"], "too small to cross-validate"),
        (TABLE.assign(lab=[*"abcd"] * 10), ["--groups", "lab"], "from 4-fold"),
    ],
)
def test_it_says_where_lam_came_from(predict, table, options, source):
    assert source in predict("u,v\n1,1\n", *options, table=table).data["origin"]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("u,v\n1,0\n,\n2,1\n", [13, None, 14]),
        ("u;v\r\n;\r\n\r\n  \r\n1;0\r\n;;;\r\n2;1\r\n;\r\n\r\n", [None, 13, None, 14]),
        ("u\tv\n1\t0\n\t\n\n2\t1\n\t\n", [13, None, 14]),
        ('u|v\n1|0\n""|""\n2|1\n', [13, None, 14]),
        (as_workbook({"s": [["u", "v"], [1, 0], [None, None], [2, 1]]}), [13, None, 14]),
    ],
    ids=["commas", "semicolons", "tabs", "quoted", "workbook"],
)
def test_an_inner_row_of_empty_cells_gets_a_prediction(predict, new, expected):
    expected = [TABLE.y.mean() if y is None else y for y in expected]
    assert predict(new).y == pytest.approx(expected, abs=0.05)


def test_an_empty_row_and_a_row_of_totals_are_pointed_out(predict):
    origin = predict("u,v\n1.2,0.4\n,\n0.7,1.1\n0.3,0.9\n2.2,2.4\n").data["origin"]
    assert "predicted by the mean: 1, the first in line 3" in origin
    assert "Line 6 is the sum of other rows" in origin


def test_an_empty_cell_of_a_single_column_gets_a_prediction(predict):
    new = pd.DataFrame({"u": [1, np.nan, 2]}).to_csv(index=False)
    assert len(predict(new + "\n", "--ignore", "v").y) == 3


@pytest.mark.parametrize(
    ("new", "carried"),
    [
        ("u,Sample ID,v,note\n1,007,0,wet\n2,1.10,1,dry\n", {"Sample ID": ["007", "1.10"]}),
        ("name,u,v,y\nAda,1,0,5\n=Bo,2,1,6\n", {"name": ["Ada", "'=Bo"]}),
        (",u,v\nleft,1,0\nright,2,1\n", {"Unnamed: 0": ["left", "right"]}),
        ("day,u,v\n2024-05-01,1,0\n2024-05-02,2,1\n", {"day": ["2024-05-01", "2024-05-02"]}),
        (",u,v,w\n0,1,0,5.5\n1,2,1,6.5\n", {}),
    ],
)
def test_the_output_carries_what_names_the_new_rows(predict, new, carried):
    result = predict(new)
    assert result.written.drop(columns="y").to_dict("list") == carried
    assert result.y == pytest.approx([13, 14], abs=0.05)


def test_the_fitted_table_shows_which_column_names_the_rows(predict):
    result = predict("lot,u,v\n2040,1,0\n", table=TABLE.assign(lot=range(1001, 1041)))
    assert result.written.lot.tolist() == ["2040"]


def test_a_column_that_was_not_selected_may_hold_anything(predict):
    table = TABLE.assign(shift=["early", "late"] * 20, w=RNG.normal(size=40))
    new = "u,v,shift,w\n1,0,night,broken\n2,1,early,-9999\n"
    result = predict(new, "--lam", 3, table=table)
    assert result.data["selected"] == ["u", "v"]
    assert result.y == pytest.approx([13, 14], abs=0.1)
