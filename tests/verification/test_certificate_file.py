from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from support import BASE_X, BASE_Y, base_problem

import cmrlab
from cmrlab.verification.certificate_file import digest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof.npz"


def rewrite(path, change, forge_checksum):
    with np.load(path) as file:
        arrays = dict(file) | {name: np.asarray(value) for name, value in change.items()}
    if forge_checksum:
        del arrays["sha256"]
        arrays["sha256"] = digest(arrays)
    np.savez(path, **arrays)


@pytest.mark.parametrize("rigorous", [False, True])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("B", "verdict"), [([7, 0], "optimal"), ([6, 0], "suboptimal")])
def test_a_saved_verdict_is_rechecked_with_no_solver(path, B, verdict, form, rigorous):
    saved = cmrlab.certify(cmrlab.Problem(form(BASE_X), BASE_Y, 0.6, np.inf), B, rigorous=rigorous)
    saved.save(path)
    with mock.patch("cmrlab.solvers.solve.run", side_effect=AssertionError):
        found = cmrlab.recheck(path)
    assert (found.verdict, found.rigorous) == (verdict, rigorous)
    assert found.lower_bound == pytest.approx(saved.lower_bound, rel=1e-14)


def test_a_file_of_format_1_still_opens():
    found = cmrlab.recheck(Path(__file__).with_name("certificate-v1.npz"))
    assert (found.verdict, found.objective) == ("optimal", pytest.approx(9.2))


@pytest.mark.parametrize("forge_checksum", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {"B": [[6.9], [0]]},
        {"U": [[0.66], [0.528], [0.704]]},
        {"U": [[0.5], [0.4], [0.5]]},
        {"X": BASE_X * 1.01},
        {"Y": BASE_Y + 0.01},
        {"lam": 0.59},
        {"objective": 9.1},
        {"lower_bound": 9.3},
        {"verdict": "suboptimal"},
        {"B": [[np.nan], [0]]},
        {"B": [[6], [0]], "objective": 32**0.5 + 3.6},
    ],
    ids=str,
)
def test_a_tampered_file_fails(path, change, forge_checksum):
    cmrlab.certify(base_problem(), [7, 0]).save(path)
    rewrite(path, change, forge_checksum)
    with pytest.raises(cmrlab.InvalidCertificate, match="prove" if forge_checksum else "changed"):
        cmrlab.recheck(path)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "version 2"), ({"format": "x"}, "not a cmrlab")]
)
def test_other_files_are_named_for_what_they_are(path, change, message):
    cmrlab.certify(base_problem(), [7, 0]).save(path)
    rewrite(path, change, forge_checksum=True)
    with pytest.raises(ValueError, match=message):
        cmrlab.recheck(path)
