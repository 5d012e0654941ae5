"""Hypothesis profiles: `quick` is seeded and the default, `deep` is random and run by hand."""

import json
import os
from types import SimpleNamespace

# Test problems are small, so BLAS threads would only fight the parallel workers for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

# As on Windows and on Apple silicon. The reference uses a wider float where there is one.
if os.environ.get("CMRLAB_TEST_NO_LONG_DOUBLE"):
    np.longdouble = np.float64

import pytest
from hypothesis import HealthCheck, settings

from cmrlab.cli import main

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=1000, derandomize=False, print_blob=True
)
settings.load_profile("quick")


POSIX_ONLY = "mkfifo", "killpg", "geteuid", "symlink"


@pytest.fixture(autouse=True)
def no_more_than_windows_has(request, monkeypatch):
    """A test that needs POSIX is marked so, and skipped elsewhere. Any other must do without it."""
    if request.node.get_closest_marker("posix"):
        if os.name != "posix":
            pytest.skip("needs a POSIX system")
        return
    for name in POSIX_ONLY:
        monkeypatch.delattr(os, name, raising=False)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        data = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, data=data)

    return run
