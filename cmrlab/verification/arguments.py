"""Arguments that may be one thing or several."""

from typing import Any

import numpy as np


def listed(values: Any) -> list[Any]:
    """The values as a list. A string counts as one value.

    >>> listed("inf"), listed(2), listed((1, 2))
    (['inf'], [2], [1, 2])
    """
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]
