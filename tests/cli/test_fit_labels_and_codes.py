"""A label is its text, and a number may be a level or a code for a missing value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

N = 48
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, N)).round(2)
TABLE = pd.DataFrame({"x": X, "y": (2 * X + 0.2 * NOISE).round(3)})


@pytest.fixture
def fit(cli):
    def run(table, *options, **saving):
        table.to_csv("t.csv", index=False, **saving)
        return cli("fit", "t.csv", "--targets", "y", "--json", *options)

    return run


def with_effects(effects):
    """A table whose column c cycles through these levels, each of which shifts y."""
    c = pd.Series(np.resize(np.array(list(effects), object), N))
    return TABLE.assign(c=c, y=TABLE.y + c.map(effects))


def effects_in(result):
    """By level, less that of the first."""
    coef = {name[2:]: b["y"] for name, b in result.data["coef"].items() if name.startswith("c=")}
    return {level: round(b - next(iter(coef.values()))) for level, b in coef.items()}


LABELS = {
    "dotted": ["2.1", "2.10", "2.2", "2.20"],
    "zeros": ["07", "7", "7.0", "70"],
    "long": [str(10**18 + i) for i in range(4)],
    "exponents": ["10", "100", "1E1", "1E2"],
}


@pytest.mark.parametrize("kind", LABELS)
def test_groups_are_told_apart_by_their_text(fit, kind):
    table = TABLE.assign(plot=np.resize(LABELS[kind], N))
    assert "in 4 groups" in fit(table, "--groups", "plot").data["origin"]


@pytest.mark.parametrize("kind", LABELS)
def test_levels_are_told_apart_by_their_text(fit, kind):
    effects = dict(zip(LABELS[kind], [0, 6, -4, 3], strict=True))
    assert effects_in(fit(with_effects(effects), "--category", "c", "--refit")) == effects


def test_numbers_are_a_category_on_request(fit):
    table = with_effects({1: 0, 2: 9, 3: 9, 4: 0})
    assert fit(table, "--cv").data["r2"]["y"] < 0.3
    assert fit(table, "--cv", "--category", "C").data["r2"]["y"] > 0.95


@pytest.mark.parametrize("options", [["y"], ["c", "--ignore", "c"], ["c", "--groups", "c"]])
def test_a_category_has_no_other_role(fit, options):
    assert "two roles" in fit(with_effects({1: 0, 2: 9}), "--category", *options).err


def test_a_level_NA_beside_empty_cells_stays_apart(fit):
    table = with_effects({"": 0, "EU": 3, "NA": 9})
    result = fit(table, "--refit")
    assert effects_in(result) == {"(missing)": 0, "EU": 3, "NA": 9}
    assert result.data["missing"] == {"c": 16}
    assert fit(table, "--missing", "NA").data["missing"] == {"c": 32}


def test_a_new_row_keeps_the_level_NA(fit):
    Path("new.csv").write_text("x,c\n0,NA\n")
    fit(with_effects({"": 0, "EU": 3, "NA": 9}), "--predict", "new.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv").y.tolist() == pytest.approx([9], abs=0.3)


def with_code(column, code, rows=(4, 11), shift=0):
    table = TABLE.assign(x=TABLE.x + shift)
    table.loc[list(rows), column] = code
    return table


@pytest.mark.parametrize(
    ("column", "code", "rows", "shift"),
    [
        ("x", -9999, [4, 11], 0),
        ("x", -999.9, [4], 0),
        ("x", 999, [4], 0),
        ("x", -200, range(4, 30), 0),
        ("x", -200, [4, 11], 5000),
        ("x", 65535, [4, 11], 0),
        ("y", -99, [4, 11], 0),
    ],
)
def test_a_code_for_a_missing_value_is_asked_about(fit, column, code, rows, shift):
    table = with_code(column, code, rows, shift)
    refused = fit(table)
    assert refused.status == 2
    assert f"{column!r}, first in line 6" in refused.err
    assert f"add --missing {code}." in refused.err
    empty = fit(with_code(column, np.nan, rows, shift)).data
    assert fit(table, "--missing", code).data == empty
    assert fit(table, "--missing", code, sep=";", decimal=",").data["coef"] == empty["coef"]
    assert fit(table, "--keep", column).data["missing"] == {}


def test_several_codes_come_in_one_message(fit):
    table = with_code("x", 998)
    table.loc[[20, 21], "x"] = 999, -999
    assert "--missing -999 --missing 999 --missing 998" in fit(table).err
    options = "--missing", -999, "--missing", 999, "--missing", 998
    assert fit(table, *options).data["missing"] == {"x": 4}


@pytest.mark.parametrize(
    "values", [[0, 1, 10, 1000], [-1, 0, 1], [92, 93, 95, 99], [-200, -100, 0, 100], [5, 60, 99]]
)
def test_ordinary_numbers_are_not_asked_about(fit, values):
    assert fit(TABLE.assign(z=np.resize(values, N))).status == 0


def test_a_word_may_be_declared_missing(fit):
    table = TABLE.assign(x=["n.d.", *X[1:]], c=np.resize(["a", "b", "n.d."], N))
    assert "--missing" in fit(table).err
    assert fit(table, "--missing", "n.d.").data["missing"] == {"x": 1, "c": 16}


def test_a_counter_that_passes_the_code_is_still_left_out(fit):
    data = fit(TABLE.assign(run=range(1, N + 1)), "--missing", 9).data
    assert data["left_out"] == {"run": "counts the rows"}


def test_doses_in_random_order_are_a_feature(fit):
    dose = RNG.permutation(N) + 1
    data = fit(TABLE.assign(dose=dose, y=3 * dose + NOISE), "--refit").data
    assert data["coef"]["dose"]["y"] == pytest.approx(3, abs=0.05)


def test_rising_doses_are_a_feature_if_nothing_else_can_be(fit):
    dose = np.arange(1, N + 1)
    data = fit(pd.DataFrame({"id": dose, "dose": dose, "y": 3 * dose + NOISE})).data
    assert (data["selected"], list(data["left_out"])) == (["dose"], ["id"])


def test_a_code_in_a_new_row_is_asked_about(fit):
    Path("new.csv").write_text("x\n-9999\n")
    options = "--predict", "new.csv", "--out", "p.csv"
    assert "add --missing -9999" in fit(TABLE, *options).err
    assert fit(TABLE, *options, "--missing", -9999).status == 0
    assert pd.read_csv("p.csv").y.tolist() == pytest.approx([TABLE.y.mean()])
