"""The compiler's cache only saves time, so no fault of it may stop a solve."""

import errno
import importlib
import os
import subprocess
import sys

import numba
import pytest

SOURCE = """
from cmrlab.solvers.fast.compiler import kernel

@kernel
def twice(x):
    return 2 * x
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """A kernel as a new process would find it, with its cache in this folder."""
    (tmp_path / "small_kernel.py").write_text(SOURCE, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def load():
        sys.modules.pop("small_kernel", None)
        return importlib.import_module("small_kernel").twice

    return load


def test_a_cache_that_cannot_be_saved(fresh_kernel, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    twice = fresh_kernel()
    monkeypatch.setattr(os, "replace", full)
    assert [twice(3), twice(4)] == [6, 8]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 20])
def test_a_damaged_cache_is_passed_over_and_then_renewed(fresh_kernel, tmp_path, suffix, kept):
    fresh_kernel()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert [fresh_kernel()(3), fresh_kernel()(4)] == [6, 8]
    assert path.stat().st_size > 100


def test_the_kernels_run_with_the_compiler_switched_off():
    program = (
        "import cmrlab as c; X, Y = c.datasets.simulated(60, 300, 3);"
        "cases = (6, 2), (1, 2), (1, 1);"
        "print(*(c.solve(c.Problem(X, Y, lam, p)).converged for lam, p in cases))"
    )
    words, off = [sys.executable, "-W", "error", "-c", program], {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output(words, env=os.environ | off).split() == [b"True"] * 3
