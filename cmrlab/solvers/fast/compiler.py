"""How the kernels are compiled. Importing this loads numba, which is slow."""

import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

NOTICE_AFTER = 2.0  # seconds

# Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "arcp"}, "error_model": "numpy", "nogil": True}
# Counting references to each array at each call would take a fifth of a small sweep.
_UNCOUNTED: Any = {"_nrt": False, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compiled at its first call, and kept on disk. Its arguments must always have one type."""
    try:
        compiled = njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder to write its cache in
        compiled = njit(**_OPTIONS)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if compiled.overloads:
            return compiled(*arguments)
        with event.install_listener("numba:compile", _Notice()):
            return compiled(*arguments)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """For what only kernels call. It is cached with them, and cannot allocate an array."""
    return cast(Function, njit(**_OPTIONS, **_UNCOUNTED)(function))


class _Notice(event.Listener):
    """Speaks up if compiling takes long. Loading a kernel from the cache is not compiling."""

    def __init__(self) -> None:
        text = "cmrlab is compiling a solver. This takes a few seconds, once."
        self.timer = threading.Timer(NOTICE_AFTER, print, [text], {"file": sys.stderr})
        self.depth = 0  # a kernel's helpers are compiled within it

    def on_start(self, _: Any) -> None:
        if self.timer.ident is None:
            self.timer.start()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.timer.cancel()
