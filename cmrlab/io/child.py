"""Run a reader that a damaged file can crash, or lead to take all memory, in a child process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

MAX_SECONDS = 300  # several times what the largest file takes


def run_child(script: str, memory: int, **arguments: Any) -> bytes:
    """What this neighbour of ours prints. It may take so many bytes of memory.

    It gets the arguments as JSON on its standard input, and refuses a file by `sys.exit(cause)`.
    """
    command, pipe = [sys.executable, "-P", str(Path(__file__).with_name(script))], subprocess.PIPE
    # It imports what this process would. BLAS threads would only use up its memory.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | settings
    ) as child:
        try:
            _limit_memory(child.pid, memory)  # while it waits for its arguments
            output, errors = child.communicate(json.dumps(arguments).encode(), MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise ValueError(f"it is damaged or too large to read in {MAX_SECONDS} s") from None
        finally:
            child.kill()
    if child.returncode == 1:
        raise ValueError(errors.decode(errors="replace").strip().rpartition("\n")[2])
    if child.returncode:
        raise ValueError(
            f"it is damaged or too large, and crashed its reader (status {child.returncode})"
        )
    return output


def _limit_memory(process: int, size: int) -> None:
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or size < soft:
            resource.prlimit(process, resource.RLIMIT_DATA, (size, hard))
