"""Runs a compiled function of rows over any number of rows, with bounded memory and few compilations."""

from collections import deque
from collections.abc import Callable
from functools import partial

import jax
import numpy as np

Rowwise = Callable[..., jax.Array]

jit = partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
"""`jax.jit` for outermost functions. XLA leaves AVX-512 unused in elementwise loops unless asked."""


def map_rows(function: Rowwise, *arrays: np.ndarray, size: int = 512) -> np.ndarray:
    """Apply `function` to blocks of exactly `size` rows; the last is filled up with copies of its last row."""
    n_rows = len(arrays[0])
    running: deque[tuple[int, jax.Array]] = deque()
    out = None
    for start in range(0, n_rows, size):
        blocks = [array[start : start + size] for array in arrays]
        if (short := size - len(blocks[0])) > 0:
            blocks = [np.concatenate([block, block[-1:].repeat(short, 0)]) for block in blocks]
        running.append((start, function(*blocks)))
        # A few blocks stay in flight, so that the device works while results are copied.
        while len(running) > (0 if start + size >= n_rows else 4):
            first, result = running.popleft()
            if out is None:
                out = np.empty((n_rows, *result.shape[1:]), result.dtype)
            out[first : first + size] = np.asarray(result)[: n_rows - first]
    assert out is not None, "callers pass at least one row"
    return out
