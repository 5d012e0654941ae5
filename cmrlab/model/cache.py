"""What does not depend on lam is computed once, and shared by every lam of a path."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")


class Cache(dict[str, Any]):
    """A copy starts empty, since copying would make the kept arrays writable."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, ()


def once_for_all_lams(function: Callable[[Owner], Result]) -> Callable[[Owner], Result]:
    """Decorates a function of a problem whose result does not depend on the problem's lam."""
    key = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def cached(problem: Any) -> Result:
        if key not in (cache := problem._cache):
            cache[key] = function(problem)
        return cache[key]

    return cached
