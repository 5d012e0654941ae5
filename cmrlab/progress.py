"""A progress bar on standard error, which appears only if the work turns out to be long."""

import sys
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TypeVar

Item = TypeVar("Item")

DELAY = 2.0  # seconds


def with_progress(items: Iterable[Item], total: int, label: str, wanted: bool) -> Iterator[Item]:
    items, began = iter(items), perf_counter()
    for done, item in enumerate(items, 1):
        yield item
        if wanted and done < total and perf_counter() - began > DELAY:
            from tqdm import tqdm  # short runs are spared the import

            yield from tqdm(items, label, total, leave=False, file=sys.stderr, initial=done)
