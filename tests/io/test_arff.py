"""Tables in Weka's format."""

import numpy as np
import pytest
from tables import T, as_csv, fit_T

HEADER = """% A comment
@RELATION trial

@attribute a numeric
@ATTRIBUTE 'b' real
@attribute y integer

@data
"""
MIXED = """@relation mixed
@attribute 'dry mass' numeric
@attribute grade {1,2}
@attribute town {Bern,'St Gallen',Zürich}
@attribute day date "yyyy-MM-dd"
@attribute y numeric
@data
1.5,1,Bern,2020-01-01,3
% between rows

?, 2, 'St Gallen', 2020-01-02, 5
2.5,1,Zürich,2020-01-03,4
0.5,2,"St Gallen",2020-01-04,9
1.0,2,Bern,2020-01-05,1
4.0,1,Zürich,2020-01-06,2
"""


def test_it_gives_the_fit_of_its_table(cli):
    data = fit_T(cli, "t.ARFF", HEADER + as_csv(T[1:])).data
    assert (data["n"], data["d"], data["coef"]["a"]["y"]) == (4, 2, pytest.approx(7))


def test_certify_takes_it_too(cli, tmp_path):
    (tmp_path / "t.arff").write_text(HEADER + "1,0,10\n0,1,2.4\n0,0,3.2\n")
    np.save("B.npy", [7.0, 0.0])
    assert cli("certify", "t.arff", "B.npy", "--targets", "y", "--lam", 0.6).status == 0


def test_nominal_attributes_are_categories(cli, tmp_path):
    data = fit_T(cli, "t.arff", MIXED, "--out", "B.csv").data
    assert (data["left_out"], data["missing"]) == ({"day": "dates or times"}, {"dry mass": 1})
    features = [line.split('"')[1] for line in (tmp_path / "B.csv").read_text("utf-8").splitlines()]
    towns = ["town=Bern", "town=St Gallen", "town=Zürich"]
    assert features[2:] == ["dry mass", "grade=1", "grade=2", *towns]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,2,3\n4,5,6,7\n", "line 10 has 4 values for 3 attributes"),
        (HEADER + "1,2,3\n4,5\n", "line 10 has 2 values for 3 attributes"),
        (HEADER + "1,2,3\n4,low,6\n7,8,9\n", "line 10, column 2 ('b') has 'low'"),
        (HEADER + "{0 1, 2 3}\n", "line 9 is a sparse row"),
        (HEADER, "no rows of data"),
        (HEADER.replace("real", "string") + "1,u,3\n", "a string attribute"),
        (HEADER.replace("real", "complex"), "ARFF header cannot be read"),
        (as_csv(T), "no line @data"),
        ("@data\n1,2\n", "no line @attribute"),
    ],
)
def test_what_cannot_be_read_gets_its_cause(cli, content, cause):
    result = fit_T(cli, "t.arff", content)
    assert result.status == 2
    assert cause in result.err
