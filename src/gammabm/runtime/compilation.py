"""How functions are compiled: in a set precision, and with the options of XLA that suit their size."""

import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

import jax
import numpy as np

from gammabm.runtime.programs import Stored

R = TypeVar("R")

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
    static_argnums: int | None = None,
) -> Callable[..., R]:
    """`jax.jit` for outermost functions. It computes in float32, or with `float64` casts all arguments up.

    The precision is set here, so that results do not depend on whether the user has enabled JAX's x64 mode.
    Matrix products keep all their digits on a GPU too: with TF32, training diverges on columns that vary little.
    """

    @wraps(function)
    def widened(*arguments: Any) -> R:
        return function(*jax.tree.map(_widened, arguments))

    @cache
    def compiled() -> Callable[..., R]:
        """It is made at the first call, because asking XLA for its options starts JAX, which no import may do."""
        # XLA leaves AVX-512 unused in elementwise loops unless it is asked.
        options = {"xla_cpu_prefer_vector_width": 512} | dict(filter(_is_known, tuning))
        return Stored(widened if float64 else function, static_argnums, options)

    @wraps(function)
    def call(*arguments: Any) -> R:
        _refuse_fork()
        with jax.enable_x64(float64), jax.default_matmul_precision("highest"):
            return compiled()(*arguments)

    return call


def to_device(tree: Any) -> Any:
    """A tree of arrays on the default device, in 32 bits."""
    _refuse_fork()
    with jax.enable_x64(False):
        return jax.device_put(tree)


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
