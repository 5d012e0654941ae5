"""A file format is one reader and one entry in the table of formats."""

import json
import sys
from types import SimpleNamespace

import pytest
from tables import T, fit_T

from cmrlab.io import formats
from cmrlab.io.formats import Contents, Format
from cmrlab.io.tables.sheet import Sheet


@pytest.fixture(autouse=True)
def _json_is_a_format(monkeypatch):
    def read(path, encoding):
        return [Sheet.from_rows(json.loads(path.read_text(encoding)))]

    monkeypatch.setitem(sys.modules, "cmrlab.io.json_rows", SimpleNamespace(read=read))
    entry = Format([".json"], Contents.TABLE, "json_rows:read")
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, entry])


def test_rows_of_values_give_the_fit_of_their_table(cli):
    data = fit_T(cli, "t.JSON", json.dumps(T)).data
    assert (data["n"], data["d"], data["coef"]["a"]["y"]) == (4, 2, pytest.approx(7))


def test_none_is_a_missing_cell(cli):
    assert fit_T(cli, "t.json", json.dumps([*T, [1, None, 100]])).data["missing"] == {"b": 1}


def test_a_message_counts_rows_as_lines_whatever_the_cells_hold(cli):
    rows = [["a", "b\tc\r\nd", "y"], *T[1:], [1, 0, "high"]]
    assert "line 6, column 3 ('y') has 'high'" in fit_T(cli, "t.json", json.dumps(rows)).err


@pytest.mark.parametrize("command", ["fit", "compare", "certify"])
def test_the_help_names_every_format_of_data(cli, capfd, command):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    shown = capfd.readouterr().out
    assert all(suffix in shown for suffix in (".csv", ".xlsm", ".arff", ".npz", ".mat"))
