"""How compiled functions are run: in a set precision, over any number of rows, and on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from itertools import chain, islice
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 512

Tuning = tuple[tuple[str, str], ...]
"""Options of XLA that change only the speed. Those that the installed version lacks are left out."""
SMALL_PRODUCTS: Tuning = (("xla_cpu_experimental_ynn_fusion_type", ""),)
"""Takes matrix products with Eigen, which starts a small one sooner than YNNPACK does."""
ONE_THREAD: Tuning = (("xla_disable_hlo_passes", "cpu-parallel-task-assigner"),)
"""Keeps each elementwise loop on one core."""

_started_in: int | None = None
"""The process that first computed. JAX's threads belong to it."""


def jit(
    function: Callable[..., R],
    *,
    float64: bool = False,
    tuning: Tuning = (),
    **settings: Any,
) -> Callable[..., R]:
    """`jax.jit` for outermost functions. It computes in float32, or with `float64` casts all arguments up.

    The precision is set here, so that results do not depend on whether the user has enabled JAX's x64 mode.
    Matrix products keep all their digits on a GPU too: with TF32, training diverges on columns that vary little.
    """

    @wraps(function)
    def widened(*arguments: Any) -> R:
        return function(*jax.tree.map(_widened, arguments))

    # XLA leaves AVX-512 unused in elementwise loops unless it is asked.
    options = {"xla_cpu_prefer_vector_width": 512} | dict(filter(_is_known, tuning))
    compiled = jax.jit(widened if float64 else function, compiler_options=options, **settings)

    @wraps(function)
    def call(*arguments: Any) -> R:
        _refuse_fork()
        with jax.enable_x64(float64), jax.default_matmul_precision("highest"):
            return compiled(*arguments)

    return call


def to_device(tree: Any) -> Any:
    """A tree of arrays on the default device, in 32 bits."""
    _refuse_fork()
    with jax.enable_x64(False):
        return jax.device_put(tree)


def map_rows(
    function: Callable[[np.ndarray], Any], rows: np.ndarray, size: int = BLOCK_ROWS, threads: bool = False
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


def reduce_columns(extreme: np.ufunc, table: np.ndarray) -> np.ndarray:
    """A minimum or maximum of each column. Rows are first joined into long ones, which NumPy reduces much faster."""
    joined = max(1, 2048 // table.shape[1])
    if table.flags.c_contiguous and (whole := len(table) // joined * joined):
        partial = extreme.reduce(table[:whole].reshape(whole // joined, -1))
        table = np.concatenate([partial.reshape(joined, -1), table[whole:]])
    return extreme.reduce(table)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """An ordered map on all cores that runs only a little ahead of its consumer."""
    workers, remaining = min(os.cpu_count() or 1, 16), iter(items)
    if len(first := list(islice(remaining, 2))) < 2:
        yield from map(function, first)
        return
    with ThreadPoolExecutor(workers) as pool:
        running = deque(pool.submit(function, item) for item in chain(first, islice(remaining, workers - 1)))
        while running:
            yield running.popleft().result()
            running.extend(pool.submit(function, item) for item in islice(remaining, 1))


@cache
def _is_known(option: tuple[str, str]) -> bool:
    try:
        jax.jit(lambda: 0, compiler_options=dict([option])).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _widened(leaf: Any) -> Any:
    return leaf.astype(np.float64) if getattr(leaf, "dtype", None) == np.float32 else leaf


def _refuse_fork() -> None:
    global _started_in
    _started_in = _started_in or os.getpid()
    if _started_in != os.getpid():
        raise RuntimeError(
            "gammabm cannot compute in a process that was forked after a model was loaded, because JAX would hang; "
            "start workers with 'spawn', as in DataLoader(..., multiprocessing_context='spawn') or "
            "multiprocessing.get_context('spawn').Pool()"
        )
