from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse
from support import BASE_X, BASE_Y

import cmrlab
from cmrlab.io import files

RIGHT, WRONG, U = np.array([7.0, 0]), np.array([6.0, 0]), np.array([0.6, 0.48, 0.64])


@pytest.fixture(autouse=True)
def _inputs(cli):
    np.savez("data.npz", X=BASE_X, Y=BASE_Y, lam=0.6)
    np.save("right.npy", RIGHT)
    np.save("wrong.npy", WRONG)


def test_each_verdict_has_its_exit_status(cli):
    right = cli("certify", "data.npz", "right.npy")
    assert (right.status, "Verdict: optimal" in right.out) == (0, True)
    wrong = cli("certify", "data.npz", "wrong.npy", "--json")
    assert (wrong.status, wrong.data["worst_rows"][0]["row"]) == (1, 0)
    assert wrong.data["better_objective"] == pytest.approx(9.2)
    assert cli("certify", "data.npz", "wrong.npy", "--tol", 0.1).status == 0
    assert cli("certify", "data.npz", "right.npy", "--tol", 1e-18).status == 3
    assert cli("certify", "data.npz", "right.npy", "--lam", 2).status == 1


def test_lam_is_never_assumed(cli):
    np.savez("bare.npz", X=BASE_X, Y=BASE_Y)
    result = cli("certify", "bare.npz", "right.npy")
    assert (result.status, "--lam" in result.err) == (2, True)


def test_json_has_no_infinity(cli):
    np.save("huge.npy", [1.7e308, 1.7e308])
    data = cli("certify", "data.npz", "huge.npy", "--p", "inf", "--json").data
    assert (data["verdict"], data["objective"], data["p"]) == ("suboptimal", "inf", "inf")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("X", [BASE_X, sparse.csc_array(BASE_X)])
def test_a_matlab_workspace_holds_both_problem_and_answer(cli, X, compressed):
    variables = {"X": X, "Y": BASE_Y, "lam": 0.6, "p": 1, "B": RIGHT, "U": U, "notes": {"a": "b"}}
    io.savemat("all.mat", variables, do_compression=compressed)
    data = cli("certify", "all.mat", "all.mat", "--json").data
    assert (data["verdict"], data["p"], "B and U" in data["origin"]) == ("optimal", 1, True)


def test_the_answer_may_be_the_only_array(cli):
    np.savez("a.npz", RIGHT)
    io.savemat("a.mat", {"beta": sparse.csc_array(RIGHT[:, None])})
    assert [cli("certify", "data.npz", name).status for name in ("a.npz", "a.mat")] == [0, 0]


def test_a_sparse_certificate_serves_as_file_and_answer(cli):
    cmrlab.certify(cmrlab.Problem(sparse.csc_array(BASE_X), BASE_Y, 0.6), RIGHT).save("c.npz")
    assert cli("certify", "c.npz", "c.npz").status == 0


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


V73 = b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda f: np.save(f, np.ones(3)), "must have shape (2, 1)"),
        ("a.npy", lambda f: np.save(f, [1, np.nan]), "B[1, 0] is NaN"),
        ("a.npy", lambda f: np.save(f, [1j, 0]), "complex"),
        ("a.npy", lambda f: np.save(f, [Trap(), 0]), "Object arrays"),
        ("a.npy", lambda f: Path(f).write_text("7\n0\n1\n2\n3\n"), "as an .npy"),
        ("a.npz", lambda f: np.savez(f, B=[Trap(), 0]), "not a plain array"),
        ("a.npz", lambda f: np.savez(f, a=RIGHT, c=RIGHT), "no array B, only a, c"),
        ("a.npz", lambda f: np.savez(f, B=RIGHT, U=RIGHT), "U must have shape"),
        ("a.mat", lambda f: io.savemat(f, {"B": {"x": 1}}), "not a plain array"),
        ("a.mat", lambda f: Path(f).write_bytes(V73), "v7.3"),
        ("a.mat", lambda f: Path(f).write_text("# Created by Octave"), "'-v7'"),
        ("a.csv", lambda f: None, "No such file"),
    ],
)
def test_a_bad_answer_gets_a_message(cli, name, write, message):
    write(name)
    result = cli("certify", "data.npz", name, "--json")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not Path("unpickled").exists()


def test_size_is_limited_as_unpacked(cli, monkeypatch):
    big = np.zeros(50_000)
    np.save("big.npy", big)
    np.savez_compressed("big.npz", B=big)
    io.savemat("big.mat", {"small": 1, "B": big}, do_compression=True)
    assert Path("big.mat").stat().st_size < 100_000
    monkeypatch.setattr(files, "MAX_ARRAY_BYTES", 100_000)
    for name in "big.npy", "big.npz", "big.mat":
        assert "past the limit of 100,000" in cli("certify", "data.npz", name).err


@pytest.mark.posix
def test_saving_never_overwrites_an_input(cli):
    np.savez("answer.npz", B=RIGHT)
    Path("link.npz").symlink_to("answer.npz")
    for name in "data.npz", "answer.npz", "link.npz":
        before = Path(name).read_bytes()
        assert "is the input" in cli("certify", "data.npz", "answer.npz", "--save", name).err
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize(("answer", "status"), [("right.npy", 0), ("wrong.npy", 1)])
def test_a_saved_certificate_is_rechecked(cli, answer, status):
    assert cli("certify", "data.npz", answer, "--save", "c.npz").status == status
    result = cli("recheck", "c.npz", "--rigorous", "--json")
    assert (result.status, result.data["valid"], result.data["rigorous"]) == (status, True, True)


def test_a_tampered_certificate_exits_with_1(cli):
    cli("certify", "data.npz", "right.npy", "--rigorous", "--save", "c.npz")
    with np.load("c.npz") as saved:
        np.savez("edited.npz", **dict(saved) | {"B": WRONG})
        np.savez("plain.npz", **saved)
    content = Path("plain.npz").read_bytes()
    Path("patched.npz").write_bytes(content.replace(RIGHT.tobytes(), WRONG.tobytes()))
    for name in "edited.npz", "patched.npz":
        result = cli("recheck", name, "--json")
        assert (result.status, result.data["valid"]) == (1, False)
    assert [cli("recheck", name).status for name in ("plain.npz", "data.npz")] == [0, 2]


def test_a_fault_of_ours_is_not_a_verdict(cli, monkeypatch):
    monkeypatch.setattr(cmrlab, "certify", lambda *arguments: 1 / 0)
    result = cli("certify", "data.npz", "right.npy")
    assert (result.status, result.out, "ZeroDivisionError" in result.err) == (70, "", True)
