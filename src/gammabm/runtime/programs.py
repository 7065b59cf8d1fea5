"""Keeps compiled programs on disk between processes, without turning on JAX's own cache, which is a global setting.

A file is named after the hash of the whole program, the compiler and the processor, so no result depends on it.
"""

import hashlib
import os
import pickle
import platform
import re
import tempfile
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jax.stages import Compiled, Lowered

from gammabm.runtime.cache import private_folder

_CPU_INFO = Path("/proc/cpuinfo")


class Stored:
    """`jax.jit`, except that it looks on disk before it compiles for a new kind of arguments."""

    def __init__(self, function: Callable[..., Any], static: int | None, options: dict[str, Any]) -> None:
        """`static` is the position of the argument that is not traced, and `options` are those of the compiler."""
        # With its unused arguments kept, the text of a program tells which argument is which.
        self._jitted = jax.jit(function, static_argnums=static, compiler_options=options, keep_unused=True)
        self._static = static
        self._options = options
        self._programs: dict[Any, Callable[..., Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        traced = list(arguments)
        static = None if self._static is None else traced.pop(self._static)
        leaves, structure = jax.tree.flatten(traced)
        if not _is_wanted() or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self._jitted(*arguments)
        signature = static, structure, *map(_type_of, leaves)
        program = self._programs.get(signature)
        if program is None:
            with self._lock:
                program = self._programs.get(signature) or _compiled(self._jitted.lower(*arguments), self._options)
                self._programs[signature] = program
        return program(*traced)


def _is_wanted() -> bool:
    """Not if the user has set up or turned off JAX's cache, is debugging, or has several devices."""
    config: Any = jax.config
    is_left_to_us = config.jax_enable_compilation_cache and not config.jax_compilation_cache_dir
    return is_left_to_us and not (config.jax_disable_jit or config.jax_debug_nans) and jax.device_count() == 1


def _type_of(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.shape, leaf.dtype, False
    if isinstance(leaf, jax.Array):
        return leaf.shape, leaf.dtype, leaf.aval.weak_type
    return type(leaf)


def _compiled(lowered: Lowered, options: dict[str, Any]) -> Compiled:
    folder = private_folder()
    if folder is None:
        return lowered.compile()
    digest = hashlib.sha256(repr((_machine(), options, lowered.as_text())).encode())
    path = folder / f"program-{digest.hexdigest()}"
    with suppress(OSError, zlib.error, pickle.UnpicklingError, jax.errors.JaxRuntimeError):  # it is missing or damaged
        content = zlib.decompress(path.read_bytes())
        return serialize_executable.deserialize_and_load(content, lowered.in_tree, lowered.out_tree)
    compiled = lowered.compile()
    with suppress(OSError, ValueError, NotImplementedError, jax.errors.JaxRuntimeError):  # it is then compiled again
        content, _, _ = serialize_executable.serialize(compiled)
        _write(path, zlib.compress(content, 1))
    return compiled


def _write(path: Path, content: bytes) -> None:
    """So that another process sees either the whole file or none."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        partial.write_bytes(content)
        partial.replace(path)


@cache
def _machine() -> tuple[Any, ...]:
    """All that machine code depends on, beside its program. A home folder may be shared by unlike machines."""
    description = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    features = re.findall(r"(?m)^(?:model name|flags|Features|CPU part)\s*:.*", description)
    processor = sorted(set(features)) or platform.node()
    device = jax.devices()[0]
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = jax.__version__, jaxlib.__version__, device.client.platform_version
    return versions, device.device_kind, processor, n_cores, os.environ.get("XLA_FLAGS")
