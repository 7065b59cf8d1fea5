"""Tables of any length, taken in blocks of one shape so that a new length compiles nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gammabm.runtime.threads import in_threads

BLOCK_ROWS = 512


def map_rows(
    function: Callable[[np.ndarray], Any], rows: np.ndarray, size: int = BLOCK_ROWS, threads: bool = False
) -> np.ndarray:
    """Apply `function` to blocks of exactly `size` rows. The last block is filled up with copies of its last row.

    `threads` is for functions whose operations are too small for XLA to spread over the cores itself.
    """

    def run(start: int) -> np.ndarray:
        block = rows[start : start + size]
        count = len(block)
        if count < size:
            block = np.concatenate([block, block[-1:].repeat(size - count, 0)])
        return np.asarray(function(block))[:count]

    first = run(0)
    out = np.empty((len(rows), *first.shape[1:]), first.dtype)
    out[:size] = first
    starts = range(size, len(rows), size)
    results = in_threads(run, starts) if threads else map(run, starts)
    for start, result in zip(starts, results, strict=True):
        out[start : start + size] = result
    return out


def reduce_columns(extreme: np.ufunc, table: np.ndarray) -> np.ndarray:
    """A minimum or maximum of each column. Rows are first joined into long ones, which NumPy reduces much faster."""
    joined = max(1, 2048 // table.shape[1])
    whole = len(table) // joined * joined
    if table.flags.c_contiguous and whole:
        partial = extreme.reduce(table[:whole].reshape(whole // joined, -1))
        table = np.concatenate([partial.reshape(joined, -1), table[whole:]])
    return extreme.reduce(table)
