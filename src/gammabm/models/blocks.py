"""Runs a compiled function of rows over any number of rows, with bounded memory and few compilations."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

import jax
import numpy as np

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 512

jit = partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
"""`jax.jit` for outermost functions. XLA leaves AVX-512 unused in elementwise loops unless asked."""


def map_rows(
    function: Callable[[np.ndarray], jax.Array], rows: np.ndarray, size: int = BLOCK_ROWS, threads: bool = False
) -> np.ndarray:
    """Apply `function` to blocks of exactly `size` rows; the last is filled up with copies of its last row.

    `threads` is for functions made of operations too small for XLA to spread over cores itself.
    """

    def run(start: int) -> np.ndarray:
        block = rows[start : start + size]
        full = np.concatenate([block, block[-1:].repeat(size - len(block), 0)]) if len(block) < size else block
        return np.asarray(function(full))[: len(block)]

    first, starts = run(0), range(size, len(rows), size)
    out = np.empty((len(rows), *first.shape[1:]), first.dtype)
    out[:size] = first
    for start, result in zip(starts, (in_threads if threads else map)(run, starts), strict=True):
        out[start : start + size] = result
    return out


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """An ordered map on all cores that runs only a little ahead of its consumer."""
    workers, remaining = min(os.cpu_count() or 1, 16), iter(items)
    with ThreadPoolExecutor(workers) as pool:
        running = deque(pool.submit(function, item) for item in islice(remaining, workers + 1))
        while running:
            yield running.popleft().result()
            running.extend(pool.submit(function, item) for item in islice(remaining, 1))
