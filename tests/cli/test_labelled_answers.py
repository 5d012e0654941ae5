"""`certify` puts an answer in the data's order by its labels, or refuses it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cmrlab

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 3))
Y = X @ [[3, 0.5, 1], [-1, 2, 4], [0.7, -3, 2]] + RNG.normal(size=(20, 3))
FEATURES, RESPONSES, TURNED = ["dry mass", "pH", "900"], ["u", "v", "w"], [2, 0, 1]


@pytest.fixture
def certify(cli):
    def run(write, features=FEATURES, responses=RESPONSES, answer="B.csv"):
        """`write` gets the optimal B, with the data's names on its rows and columns."""
        m = len(responses)
        pd.DataFrame(np.c_[X, Y[:, :m]], columns=features + responses).to_csv("t.csv", index=False)
        B = cmrlab.solve(cmrlab.Problem(X, Y[:, :m], 1.0)).B
        if (text := write(pd.DataFrame(B, features, responses))) is not None:
            Path(answer).write_text(text)
        return cli("certify", "t.csv", answer, "--targets", ",".join(responses), "--lam", 1)

    return run


WRITERS = {
    "rows": lambda B: B.iloc[TURNED].to_csv(),
    "columns": lambda B: B.iloc[:, TURNED].to_csv(index=False),
    "both": lambda B: B.iloc[TURNED, ::-1].to_csv(index_label="feature", sep=";", decimal=","),
    "no header": lambda B: B.iloc[TURNED].to_csv(header=False),
    "other case": lambda B: B.iloc[TURNED].rename(index=str.upper).to_csv(),
    "as R spells them": lambda B: B.set_axis(["dry.mass", "pH", "X900"]).iloc[TURNED].to_csv(),
    "a sorted index": lambda B: B.reset_index(drop=True).iloc[TURNED].to_csv(),
    "a comment": lambda B: "# " + B.iloc[:, TURNED].to_csv(index=False, sep=" "),
    "transposed": lambda B: B.iloc[TURNED].T.to_csv(),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_labels_in_another_order(certify, writer):
    result = certify(WRITERS[writer])
    assert result.status == 0
    assert "put in the data's order by their labels" in result.out


@pytest.mark.parametrize("write", [lambda B: B.to_csv(), lambda B: B.T.to_csv(index=False)])
def test_one_response_as_a_column_or_a_row(certify, write):
    assert certify(lambda B: write(B.iloc[TURNED]), responses=["u"]).status == 0


def test_names_that_are_all_numbers(certify):
    names = ["900", "902", "904"], ["2021", "2022"]
    assert certify(lambda B: B.iloc[TURNED, ::-1].to_csv(index_label="nm"), *names).status == 0


def test_the_right_numbers_under_the_wrong_labels_are_not_optimal(certify):
    assert certify(lambda B: B.set_axis(B.index[TURNED]).to_csv()).status == 1


def test_names_that_are_stored_beside_an_array(certify):
    def write(B):
        B = B.iloc[TURNED, ::-1]
        np.savez("B.npz", B=B, feature_names=list(B.index), target_names=list(B.columns))

    assert certify(write, answer="B.npz").status == 0


@pytest.mark.parametrize(
    "write",
    [
        lambda B: B.set_axis([1, 2, 3]).set_axis(["V1", "V2", "V3"], axis=1).to_csv(),
        lambda B: "# from my solver\n" + B.to_csv(index=False, header=False, sep=" "),
    ],
)
def test_labels_that_only_count_and_comments_change_nothing(certify, write):
    assert certify(write).status == 0


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        (["pH", "dry mass", "mass"], RESPONSES, "include 'mass', but the data's features are"),
        (["pH", "pH", "dry mass"], RESPONSES, "repeat 'pH'"),
        (["a", "b", "c"], RESPONSES, "include 'a', 'b', 'c'"),
        (FEATURES, ["v", "u", "z"], "include 'z', but the data's responses are"),
    ],
)
def test_labels_that_are_not_the_datas_names_are_refused(certify, rows, columns, message):
    result = certify(lambda B: B.set_axis(rows).set_axis(columns, axis=1).to_csv())
    assert result.status == 2
    assert message in result.err
