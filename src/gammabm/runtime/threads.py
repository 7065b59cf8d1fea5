"""Work that is spread over the cores which this process may use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 16
"""Each thread holds its own piece of work in memory, so their number is limited."""


@cache
def usable_cpus() -> int:
    """The number of CPUs that the process's affinity and its container's quota allow."""
    import joblib  # it is slow to import, and work that fits one thread does not need it

    return joblib.cpu_count()


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """An ordered map on all cores that runs only a little ahead of its consumer."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    n_threads = min(usable_cpus(), _MOST_THREADS)
    with ThreadPoolExecutor(n_threads) as pool:
        running = deque(pool.submit(function, item) for item in chain(first, islice(remaining, n_threads - 1)))
        while running:
            yield running.popleft().result()
            running.extend(pool.submit(function, item) for item in islice(remaining, 1))
