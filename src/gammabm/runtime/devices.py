"""Data parallelism: every device holds the whole model and takes a share of each batch."""

import logging
import os
import socket
from contextlib import suppress
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gammabm.errors import InputError
from gammabm.runtime.compilation import to_device

Tree = TypeVar("Tree")


class Devices:
    """The devices that share a batch. With one, every method is the identity."""

    def __init__(self, batch_size: int) -> None:
        self.n_hosts = jax.process_count()
        devices = jax.devices()
        if self.n_hosts == 1:  # as many as divide the batch
            devices = devices[: max(n for n in range(1, len(devices) + 1) if batch_size % n == 0)]
        elif batch_size % len(devices):
            raise InputError(f"batch_size={batch_size} must be a multiple of the {len(devices)} devices in use")
        self.count = len(devices)
        self._mesh = Mesh(np.array(devices), ("rows",)) if len(devices) > 1 else None

    def replicate(self, tree: Tree) -> Tree:
        if self._mesh is None:
            return to_device(tree)

        def place(array: Any) -> jax.Array:
            placed = isinstance(getattr(array, "sharding", None), NamedSharding)
            return array if placed else self._place(np.asarray(array), PartitionSpec())

        return jax.tree.map(place, tree)

    def split(self, batches: np.ndarray) -> jax.Array:
        """From this host's part of each batch, (batches, rows, columns), to the whole ones."""
        return self._place(batches, PartitionSpec(None, "rows"))

    def fetch(self, tree: Tree) -> Tree:
        """As NumPy arrays, whole on every host."""
        if self.n_hosts == 1:
            return jax.device_get(tree)
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(self.replicate(tree), tiled=True)

    def _place(self, array: np.ndarray, split: PartitionSpec) -> jax.Array:
        if self._mesh is None:
            return to_device(array)
        return jax.make_array_from_process_local_data(NamedSharding(self._mesh, split), array)


def gather(array: np.ndarray) -> np.ndarray:
    """Each host's array, all of one shape, stacked. They travel as bytes, which keeps 64-bit values exact."""
    if jax.process_count() == 1:
        return array[None]
    from jax.experimental import multihost_utils

    stacked = multihost_utils.process_allgather(np.frombuffer(array.tobytes(), np.uint8))
    return stacked.view(array.dtype).reshape(-1, *array.shape)


def bind_address(coordinator: str) -> str:
    """Where host 0 listens: on the given address only, unless it is a host name that stands for loopback here.

    Debian maps a host's own name to 127.0.1.1, where no other host could reach it, so it then listens everywhere.
    """
    host, _, port = coordinator.rpartition(":")
    with suppress(OSError, UnicodeError):
        found = host if host == "localhost" else socket.gethostbyname(host)
        if found != host and found.startswith("127."):
            message = "%s means loopback here, so this host listens on every interface; an IP address avoids that"
            logging.getLogger("gammabm").warning(message, host)
            return f"[::]:{port}"
    return coordinator


def join(coordinator: str | None, n_hosts: int | None, host_id: int | None) -> bool:
    """Connect to the other hosts, if there are any. Returns whether this is the one that writes results."""
    if coordinator == "auto":
        settings: dict[str, Any] = {}
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        if gpus and os.environ.get("SLURM_NTASKS") == os.environ.get("SLURM_NNODES", ""):
            # JAX assumes one process for each GPU, and would take only the one numbered SLURM_LOCALID.
            settings["local_device_ids"] = list(range(len(gpus.split(","))))
    elif coordinator is None and n_hosts is None and host_id is None:
        return True
    elif coordinator is None or n_hosts is None or host_id is None or host_id >= n_hosts:
        raise InputError("several hosts need --coordinator HOST:PORT, --hosts N, and a --host-id below N")
    else:
        settings = {"coordinator_address": coordinator, "coordinator_bind_address": bind_address(coordinator)}
    # Its handler of SIGTERM only sets a flag, which training does not poll.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(num_processes=n_hosts, process_id=host_id, heartbeat_timeout_seconds=20, **settings)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"could not join the other hosts: {error}") from None
    return jax.process_index() == 0
