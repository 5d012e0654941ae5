"""Let Ctrl-C stop a backend and reach the program, as it does in Python code.

Python acts on a signal only outside compiled code, so a backend runs on a thread of its own while
the caller waits. ECOS and SCS also put a handler of their own in the place of Python's, and do not
always tell what it caught: SCS forgets a Ctrl-C during its setup, and ECOS calls one in its last
iterations "close to optimal". Only the C API can take the signal back from them, hence ctypes.
"""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.001  # for at most about this long, a backend's handler stands in for Python's

# The `signal` module sees only handlers that were set through it, and works only on the main
# thread. These two functions of Python's C API have neither limit.
_ADDRESS = ctypes.c_size_t
_get_handler = ctypes.PYFUNCTYPE(_ADDRESS, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(_ADDRESS, ctypes.c_int, _ADDRESS)(
    ("PyOS_setsig", ctypes.pythonapi)
)
_handler_at = ctypes.CFUNCTYPE(None, ctypes.c_int)

# A backend puts back the handler that it found. If two runs overlapped, the later one could put
# back the earlier one's handler for good.
_TURN = threading.Lock()


def run_stoppable(solve: Callable[[], T], stop: Callable[[], None]) -> T:
    """Run a backend that leaves signals alone, and ends soon after `stop()`."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(solve).result()
        finally:
            stop()


def run_trapping(solve: Callable[[], T], caught: Callable[[T], bool], timeout: float) -> T:
    """Run a backend that traps Ctrl-C. `caught` reads from its answer whether it got one.

    Raises TimeoutError if another thread's backend runs for `timeout` seconds more.
    """
    with _turn(timeout), ThreadPoolExecutor(1) as pool:
        own_handler, backend_handler = _get_handler(signal.SIGINT), None

        def take_back_ctrl_c() -> None:
            nonlocal backend_handler
            if (found := _get_handler(signal.SIGINT)) not in (own_handler, *signal.Handlers):
                backend_handler = _handler_at(found)
                _set_handler(signal.SIGINT, own_handler)

        running = pool.submit(solve)
        try:
            while not wait([running], POLL_SECONDS).done:
                take_back_ctrl_c()
        finally:
            while not wait([running], POLL_SECONDS).done:  # so the wait above was interrupted
                take_back_ctrl_c()
                if backend_handler:
                    backend_handler(signal.SIGINT)  # it stops after the iteration that it is in
        if caught(answer := running.result()):
            _send_ctrl_c()
        return answer


@contextmanager
def _turn(timeout: float) -> Iterator[None]:
    if not _TURN.acquire(timeout=min(timeout, threading.TIMEOUT_MAX)):
        raise TimeoutError
    try:
        yield
    finally:
        _TURN.release()


def _send_ctrl_c() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # this also wakes a main thread that is waiting for this one
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
