"""Ctrl-C, threads and output: what a conic solve or a rigorous check does to its process."""

import ctypes
import json
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import flint
import numpy as np
import pytest

import cmrlab
import cmrlab_reference as reference
from cmrlab.cli import main
from cmrlab.theory.claims import conic
from cmrlab.verification.certify import balls
from cmrlab_reference import backends, interrupts

pytestmark = pytest.mark.posix

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(40, 80)), rng.normal(size=(40, 4))
AVAILABLE = [name for name in reference.BACKENDS if not reference.why_unavailable(name, 2)]


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def installed_handler():
    """As the operating system has it; `signal.getsignal` misses one that C code has set."""
    return ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))(2)


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def ctrl_c_in(monkeypatch):
    """Press Ctrl-C soon after a backend is entered. Gives the list of what the backend returned."""

    def arrange(backend):
        module, answers = pytest.importorskip(backend.lower()), []

        def pressing(solve):
            def run(*args, **kwargs):
                threading.Timer(0.03, ctrl_c).start()
                answers.append(solve(*args, **kwargs))
                return answers[-1]

            return run

        if backend == "ECOS":
            monkeypatch.setattr(module, "solve", pressing(module.solve))
        elif backend == "SCS":
            endless = {"eps_abs": 1e-300, "eps_rel": 1e-300, "max_iters": 20_000}
            monkeypatch.setitem(backends.ATTEMPTS, "SCS", [endless])
            monkeypatch.setattr(module.SCS, "solve", pressing(module.SCS.solve))
        else:
            solver = module.DefaultSolver
            monkeypatch.setattr(solver, "solve", pressing(solver.solve))
        return answers

    return arrange


def larger():
    """Data on which an interior-point method needs far longer than the wait for Ctrl-C."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(100, 200)), rng.normal(size=(100, 6))


STOPPED_EARLY = {
    "CLARABEL": lambda answer: str(answer.status) == "CallbackTerminated",
    "ECOS": lambda answer: answer["info"]["iter"] < 8,  # a whole run takes over 15
    "SCS": lambda answer: answer["info"]["status_val"] == -5,
}


@pytest.mark.parametrize("backend", reference.BACKENDS)
def test_ctrl_c_stops_the_backend_and_is_raised(ctrl_c_in, backend):
    answers, handler = ctrl_c_in(backend), installed_handler()
    with pytest.raises(KeyboardInterrupt):
        reference.solve(*larger(), 0.5, solver=backend)
    assert [STOPPED_EARLY[backend](answer) for answer in answers] == [True]
    assert installed_handler() == handler


def test_ctrl_c_that_the_backend_catches_is_passed_on(ctrl_c_in, monkeypatch):
    monkeypatch.setattr(interrupts, "POLL_SECONDS", 60)
    ctrl_c_in("SCS")
    with pytest.raises(KeyboardInterrupt):
        reference.solve(*larger(), 0.5, solver="SCS")


def test_ctrl_c_during_the_setup_of_scs_is_raised(monkeypatch):
    import scs

    def set_up(*args, real=scs.SCS.__init__, **kwargs):
        threading.Timer(0.05, ctrl_c).start()
        real(*args, **kwargs)

    monkeypatch.setattr(scs.SCS, "__init__", set_up)
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 300))
    with pytest.raises(KeyboardInterrupt):
        reference.solve(X, Y[:, :6], 0.5, solver="SCS", max_time=5)


def test_compare_exits_130_on_ctrl_c(ctrl_c_in, tmp_path):
    np.savez(path := tmp_path / "p.npz", X=X, Y=Y, lam=0.5)
    ctrl_c_in("SCS")
    assert main(["compare", str(path), "--solvers", "admm", "--backends", "scs"]) == 130


def test_json_stays_alone_on_standard_output_when_scs_prints(monkeypatch, tmp_path, capsys):
    import scs

    def fail(*args, **kwargs):
        print("ERROR: init_lin_sys_work failure")
        raise ValueError("ScsWork allocation error!")

    monkeypatch.setattr(scs.SCS, "__init__", fail)
    np.savez(path := tmp_path / "p.npz", X=X[:5, :3], Y=Y[:5], lam=0.5)
    assert main(["compare", str(path), "--solvers", "admm", "--backends", "scs", "--json"]) == 3
    out, err = capsys.readouterr()
    assert json.loads(out)
    assert "init_lin_sys_work" in err


def test_solves_on_threads_leave_the_process_as_it_was():
    def state():
        return sys.stdout, list(warnings.filters), installed_handler()

    def job(k):
        if k % 4 == 3:
            return abs(conic.proximal_value(np.array([[3.0, 4]]), 1) - 4.5) < 1e-6
        solver = AVAILABLE[k % 4 % len(AVAILABLE)]
        return reference.solve(X[:20, :30], Y[:20], 0.5, solver=solver).closed

    before = state()
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(job, k) for k in range(16)]
        while not all(job.done() for job in jobs):  # other threads print and warn meanwhile
            assert state()[:2] == before[:2]
            time.sleep(0.002)
    assert all(job.result() for job in jobs)
    assert state() == before


def test_rigorous_checks_on_threads_keep_their_precision(monkeypatch):
    seen = set()

    def below(ball, real=balls._below):
        time.sleep(0.005)  # other threads start and end meanwhile
        seen.add(flint.ctx.prec)
        return real(ball)

    monkeypatch.setattr(balls, "_below", below)
    exact, before = balls.ExactProblem(cmrlab.Problem(X[:3, :2], Y[:3], 0.5)), flint.ctx.prec
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(exact.objective, np.ones((8, 2, 4))))) == 1
    assert seen == {balls.BITS}
    assert flint.ctx.prec == before
