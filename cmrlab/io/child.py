"""Call a reader in a child process, where a damaged file cannot crash us or take all memory."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import Any, TypeVar

from cmrlab.io.files import cause_of

MAX_SECONDS = 300  # several times what the largest file takes
Result = TypeVar("Result")


def call_in_child(reader: Callable[..., Result], *arguments: Any, memory: int) -> Result:
    """Return `reader(*arguments)`, which may take `memory` bytes, or raise a ValueError."""
    # The child imports what this process would. BLAS threads would only use up its memory.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryFile() as result:  # a pipe would hold a second copy in memory
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=pickle.dumps((reader, arguments, memory)),
                stdout=result,
                stderr=subprocess.PIPE,
                env=os.environ | settings,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ValueError(f"it is damaged or too large to read in {MAX_SECONDS} s") from None
        if child.returncode == 1:
            raise ValueError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        if status := child.returncode:
            raise ValueError(f"it is damaged or too large, and crashed its reader ({status=})")
        result.seek(0)
        return pickle.load(result)


def _call(reader: Callable[..., Result], arguments: tuple[Any, ...], memory: int) -> Result:
    """This runs in the child, which refuses a file by exiting with the cause."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or memory < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, hard))
    try:
        return reader(*arguments)
    except MemoryError:
        sys.exit("it needs more memory than its headers say, or than this machine allows")
    except Exception as error:  # libraries meet a damaged file with errors of many types
        sys.exit(f"it is damaged or too large ({' '.join(cause_of(error).split())[:200]})")


if __name__ == "__main__":
    found = _call(*pickle.load(sys.stdin.buffer))
    try:
        with open(sys.stdout.fileno(), "wb") as output:
            pickle.dump(found, output, protocol=5)  # this protocol does not copy arrays
    except OSError as error:
        sys.exit(f"it could not be copied to a temporary folder: {error.strerror}")
