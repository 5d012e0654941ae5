import os
import select
import sys
from pathlib import Path

import numpy as np
import pytest

import cmrlab
from cmrlab.verification.verify.command import CannotStart, CommandFailed

pytestmark = pytest.mark.posix

PROBLEM = np.eye(3, 2), np.ones((3, 2)), 0.5, 2


def shell(script, timeout=10):
    """In the script, $1 is the problem and $2 the answer."""
    return cmrlab.Command(["sh", "-c", script, "sh"], timeout)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_protocol_goes_by_rows_and_loses_no_digit(capfd):
    X, Y = np.random.default_rng(0).normal(size=(2, 3, 2)) * 1e-9
    solver = shell('cp "$1" seen; echo chatter; echo chatter >&2; echo 1 2 3 4e-1 > "$2"')
    assert solver(np.asfortranarray(X), Y, 1 / 3, np.inf).tolist() == [[1, 2], [3, 0.4]]
    words = Path("seen").read_text().split()
    assert words[:5] == ["3", "2", "2", repr(1 / 3), "Inf"]
    assert list(map(float, words[5:])) == [*X.flat, *Y.flat]
    assert capfd.readouterr() == ("", "")


def test_no_shell_reads_the_words():
    word = "$(touch hit); * 'a b'"
    script = "import sys; sys.exit(sys.argv[1])"
    with pytest.raises(CommandFailed) as failure:
        cmrlab.Command([sys.executable, "-c", script, word])(*PROBLEM)
    assert str(failure.value).endswith(word)
    assert not Path("hit").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('echo 1 2 3 4 > "$2"; seq 9999 >&2; exit 7', r"(?s)^exit status 7.{,400}9999$"),
        ("kill -TERM $$", "signal 15"),
        ("cat", "nothing was written to ANSWER"),
        ('echo 1 2 3 > "$2"', "has 3 numbers, but B is 2 by 2"),
        ('echo 1,2 3,4 > "$2"', "has '1,2'"),
        ('mkfifo "$2"', "not a regular file"),
        ('mkdir "$2"', "not a regular file"),
        ('echo 1 2 3 4 > B; ln -s "$PWD/B" "$2"', "not a regular file"),
        ('head -c 2000000 /dev/zero > "$2"', "answer is past the limit"),
        ('head -c 2000000 /dev/zero > "$2"; sleep 60', "answer is past the limit"),
        ("head -c 20000000 /dev/zero; sleep 60", "printed more than"),
        ("head -c 20000000 /dev/zero >&2; sleep 60", "printed more than"),
    ],
)
def test_a_failure_says_what_happened(script, message):
    with pytest.raises(CommandFailed, match=message):
        shell(script)(*PROBLEM)


@pytest.mark.parametrize(("ending", "error"), [("wait", TimeoutError), ("exit 0", CommandFailed)])
def test_children_end_with_the_command(ending, error):
    os.mkfifo("alive")  # reaches its end once no process holds it open
    with open(os.open("alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        with pytest.raises(error):
            shell(f"exec 3> alive; sleep 60 & echo started >&3; {ending}", timeout=0.5)(*PROBLEM)
        assert alive.read(8) == b"started\n"
        select.select([alive], [], [], 5)
        assert alive.read(1) == b""


def test_what_cannot_be_a_command():
    with pytest.raises(TypeError, match="must be a list"):
        cmrlab.Command("Rscript solver.R")
    with pytest.raises(ValueError, match="timeout"):
        cmrlab.Command(["sh"], timeout=0)
    with pytest.raises(CannotStart, match="no such program"):
        cmrlab.Command(["./absent"])
    Path("script").touch()
    with pytest.raises(CannotStart, match="not executable"):
        cmrlab.Command(["./script"])
