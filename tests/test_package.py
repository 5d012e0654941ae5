import re
import subprocess
import sys
from pathlib import Path

import cmrlab


def test_importing_and_solving_load_no_heavy_library():
    program = (
        "import sys, cmrlab; cmrlab.solve(cmrlab.Problem([[1, 0], [0, 1]], [3, 4], 0.5));"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"cvxpy", "scipy", "sklearn", "numba", "matplotlib", "hypothesis", "pandas"}


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(cmrlab, name).__doc__ for name in cmrlab.__all__)


def test_every_public_name_is_in_the_manual():
    page = (Path(__file__).parent.parent / "docs" / "names.md").read_text("utf-8")
    assert not [n for n in cmrlab.__all__ + cmrlab.plot.__all__ if not re.search(rf"\b{n}\b", page)]
