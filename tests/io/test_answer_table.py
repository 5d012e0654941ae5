import io
import re

import numpy as np
import pandas as pd
import pytest
from tables import read_unnamed_answer

import cmrlab


def savetxt(B, **options):
    np.savetxt(text := io.StringIO(), B, **options)
    return text.getvalue()


def named(B):
    return pd.DataFrame(B).rename(index="gene {}".format, columns="débit {}".format)


def from_r(B, separator, corner, mark="."):
    header = corner + [f'"V{k + 1}"' for k in range(B.shape[1])]
    rows = [[f'"{j + 1}"', *(f"{x:.15g}".replace(".", mark) for x in b)] for j, b in enumerate(B)]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


WRITERS = {
    "savetxt": savetxt,
    "savetxt, commas": lambda B: savetxt(B, delimiter=",", fmt="%.15g"),
    "savetxt, comma and space": lambda B: savetxt(B, delimiter=", "),
    "savetxt, aligned": lambda B: savetxt(B, fmt="%24.15g"),
    "savetxt, comment": lambda B: savetxt(B, header="my answer"),
    "pandas": lambda B: pd.DataFrame(B).to_csv(),
    "pandas, no index": lambda B: pd.DataFrame(B).to_csv(index=False),
    "pandas, no header": lambda B: pd.DataFrame(B).to_csv(header=False),
    "pandas, named index": lambda B: pd.DataFrame(B).to_csv(index_label="feature"),
    "pandas, names": lambda B: named(B).to_csv(),
    "pandas, names, no index": lambda B: named(B).to_csv(index=False),
    "pandas, tabs": lambda B: named(B).to_csv(sep="\t"),
    "pandas, semicolons": lambda B: named(B).to_csv(sep=";", decimal=","),
    "semicolons": lambda B: savetxt(B, delimiter=";", fmt="%.15g").replace(".", ","),
    "write.csv": lambda B: from_r(B, ",", ['""']),
    "write.csv2": lambda B: from_r(B, ";", ['""'], ","),
    "write.table": lambda B: from_r(B, " ", []),
    "title": lambda B: "Fitted coefficients\n\n" + named(B).to_csv(),
}


def read(path, content, d, m):
    path.write_bytes(content)
    return read_unnamed_answer(path, cmrlab.Problem(np.ones((1, d)), np.ones((1, m)), 1))


@pytest.mark.parametrize("shape", [(2, 1), (7, 1), (1, 3), (2, 2), (3, 3), (60, 4)], ids=str)
@pytest.mark.parametrize("writer", WRITERS)
def test_tables_as_people_save_them(tmp_path, writer, shape):
    rng = np.random.default_rng(shape)
    B = rng.normal(size=shape) * 10.0 ** rng.integers(-7, 3, shape)
    B[1::3] = 0
    text = WRITERS[writer](B)
    windows = text.replace("\n", "\r\n\r\n")
    for content in text.encode(), *map(windows.encode, ["utf-8-sig", "utf-16", "cp1252"]):
        assert np.allclose(read(tmp_path / "B.csv", content, *shape).B, B, rtol=1e-14, atol=0)


def test_it_says_what_it_left_out(tmp_path):
    origin = read(tmp_path / "B.csv", b";a;b\nx;1,5;2\n;;\ny;0;0\n", 2, 2).origin
    assert "semicolons; decimal commas; headings up to line 1; row labels in column 1" in origin


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        ("", (2, 1), "it is empty"),
        ("a,b\n", (2, 2), "no row of numbers"),
        ("1,2\n\n3,NaN\n", (2, 2), "line 3, column 2 has 'NaN'"),
        ("NA\n1.5\n2.5\n", (2, 1), "line 1, column 1 has 'NA'"),
        ("1,2\n3,\n", (2, 2), "line 2, column 2 is empty"),
        ("1,2\n3,four\n", (2, 2), "line 2, column 2 has 'four'"),
        ("1,2\n3,1e999\n", (2, 2), "finite"),
        ("#DIV/0!,2\n3,4\n", (2, 2), "line 1, column 1 has '#DIV/0!'"),
        ("1.5,2,3\n4,5,6\n", (3, 2), "Did you mean B.T?"),
        ("0,5\n1,25\n", (2, 1), "may be one number, or a row's label"),
        ("0\n7\n0\n", (2, 1), "may be a header or a value"),
        ("1,234\t0\n5\t0\n", (2, 2), "decimals or thousands"),
        ("1.5;2\n2,5;3\n4;5\n", (3, 2), "one decimal mark"),
        # Labels never stand in for a missing column, and no value is dropped to make it fit.
        (",0\n0,7.0\n1,0.0\n", (2, 2), "its shape is (2, 1)"),
        ('"V1"\n"1" 7\n"2" 0\n', (2, 2), "its shape is (2, 1)"),
        ("(Intercept),3.5\na,7.0\nb,0.0\n", (2, 1), "its shape is (3, 1)"),
        ("0.5,7.0\n1.5,0.0\n", (2, 1), "its shape is (2, 2)"),
        ("PK\x03\x04" + "\0\1\2" * 50, (2, 1), "not text"),
    ],
)
def test_a_wrong_or_unclear_table_gets_a_message(tmp_path, text, shape, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(tmp_path / "B.csv", text.encode(), *shape)


def test_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr("cmrlab.io.tables.text.MAX_TEXT_BYTES", 100)
    with pytest.raises(ValueError, match="past the limit of 100"):
        read(tmp_path / "B.csv", b"1\n" * 60, 60, 1)


def test_whole_numbers_between_semicolons_have_no_decimal_commas(tmp_path):
    assert "decimal" not in read(tmp_path / "B.csv", b"1;2\n0;0\n", 2, 2).origin
