"""The training rows of all hosts, and the first network that suits them."""

from functools import cached_property

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture
from gammabm.models.model import Network, Parameters
from gammabm.models.transforms import ModelTransform, Scaling
from gammabm.runtime.compilation import jit, to_device
from gammabm.runtime.devices import gather
from gammabm.training import normalisation
from gammabm.training.rows import Rows, Shuffled, in_order

MAX_COLUMNS = 65_536
MAX_WEIGHTS = 2**27
_SAMPLE_ROWS = 2048


class Data:
    """`rows` are this host's share. With several hosts, all must make the same calls in the same order."""

    def __init__(self, rows: Rows, architecture: Architecture, seed: int) -> None:
        self.architecture = architecture
        self.seed = seed
        self.shuffled = Shuffled(rows, seed)
        self.shares = gather(np.array(rows.shape[0]))
        """The number of rows that each host has."""
        self.sample = self.first_rows(_SAMPLE_ROWS // len(self.shares))

    @property
    def n_rows(self) -> int:
        return int(self.shares.sum())

    @property
    def rows_in_an_epoch(self) -> int:
        """An epoch lasts until the host with the most rows has been through them."""
        return int(self.shares.max()) * len(self.shares)

    def first_rows(self, count: int) -> np.ndarray:
        """The first `count` rows in the shuffled order of each host."""
        return np.concatenate(gather(self.shuffled.slice(0, count)))

    @cached_property
    def summaries(self) -> np.ndarray:
        """The statistics of each host's columns, which take one pass over all the rows."""
        return gather(normalisation.summarise(in_order(self.shuffled.rows), self.architecture.domain))

    def scaling(self) -> Scaling:
        summary = normalisation.merge(self.summaries)
        return normalisation.fit_scaling(summary, self.architecture.domain, self.architecture.normalisation)

    def initial_network(self, transform: ModelTransform) -> Network:
        """The network with this transform, and with random parameters that suit the transformed rows.

        It has only the first layer of a stack. Each other one is added when its training begins.
        """
        architecture = self.architecture.layers[0]
        rng = np.random.default_rng(self.seed)
        rows = np.asarray(_forward(transform, self.sample), float)
        if transform.keeps_columns_apart:
            params = architecture.initialise(rng, rows)
        else:
            params = architecture.initialise_whitened(rng, rows)
        return to_device(Network(architecture, transform, Parameters(params)))  # type: ignore[arg-type]


def check_size(architecture: Architecture, batch_size: int, n_columns: int) -> None:
    """Refuse a run that is past the stated limits, before anything is allocated."""
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    sizes = {
        "weights": architecture.n_weights(n_columns),
        "values in a batch": batch_size * len(architecture.layers) * max(*architecture.widths, n_columns),
    }
    for what, size in sizes.items():
        if size > MAX_WEIGHTS:
            raise InputError(f"{size:,} {what} are more than the limit of {MAX_WEIGHTS:,}; use fewer units")


@jit
def _forward(transform: ModelTransform, x: Array) -> Array:
    return transform.forward(x)
