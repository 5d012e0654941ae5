"""Arguments that may be one thing or several."""

from typing import Any

import numpy as np


def listed(values: Any) -> list[Any]:
    """A list of them. A text is one thing.

    >>> listed("inf"), listed(2), listed((1, 2))
    (['inf'], [2], [1, 2])
    """
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]
