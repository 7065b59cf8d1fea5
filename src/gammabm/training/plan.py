"""Everything about a training run that is settled before its first step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture
from gammabm.models.compute import jit, map_rows, to_device
from gammabm.models.config import TrainingConfig
from gammabm.models.gaussian import MAX_COVARIANCE_COLUMNS, MultivariateGaussian
from gammabm.models.model import History, Model
from gammabm.models.network import Network, Parameters
from gammabm.models.scaling import fit_scaling, merge, summarise
from gammabm.training import stages
from gammabm.training.devices import gather
from gammabm.training.rows import Rows, Shuffled, in_order
from gammabm.training.stages import Layout, Stage

MAX_COLUMNS = 65_536
MAX_WEIGHTS = 2**27
_SAMPLE_ROWS = 2048
_COVARIANCE_VALUES = 2**23


@dataclass(frozen=True)
class Plan:
    network: Network
    """With the parameters that training starts from."""
    config: TrainingConfig
    stages: list[Stage]
    rows: Shuffled
    """This host's share of the data."""
    n_rows: int
    sample: np.ndarray
    """Some rows of all hosts, on which the model is initialised and checked."""
    earlier_steps: int = 0
    """The updates that the network had before this run."""
    layout: Layout | None = None
    summary: bytes = b""
    """Statistics of all the data. With the sample, they tell a checkpoint whether the data has changed."""
    origin: Model | None = None
    """The finished model that this run goes on from."""
    validation: Callable[[Model], dict[str, float]] | None = None
    """Gives further figures for the record of each block."""

    @property
    def short_sample(self) -> np.ndarray:
        """The sample, cut to the number of rows that the data has."""
        return self.sample[: self.n_rows]

    @property
    def n_steps(self) -> int:
        return sum(stage.n_steps for stage in self.stages)

    def model(self, params: Parameters, position: int, history: History = ()) -> Model:
        network = replace(self.network, params=to_device(params))
        if network.architecture.needs_calibration:
            network = _calibrated(network, self.sample)
        return Model(network, self.config, self.n_rows, self.earlier_steps + position, history=history)


def prepare(rows: Rows, architecture: Architecture, config: TrainingConfig, layout: Layout | None = None) -> Plan:
    """Fit the transform to the data, and draw the initial parameters. `rows` are this host's share."""
    check_size(architecture, config, rows.shape[1])
    shuffled = Shuffled(rows, config.random_state)
    summaries, shares = gather(summarise(in_order(rows), architecture.domain)), gather(np.array(rows.shape[0]))
    scaling, moments = fit_scaling(merge(summaries), architecture.domain, architecture.normalisation)
    sample = np.concatenate(gather(shuffled.slice(0, _SAMPLE_ROWS // len(shares))))
    network = Network(architecture, Parameters({}), scaling, moments)
    rng = np.random.default_rng(config.random_state)
    network = network.with_params(
        main=to_device(architecture.initialise(rng, np.asarray(visible(network, sample), float)))
    )
    if config.imputer:
        count = min(int(shares.min()), _COVARIANCE_VALUES // rows.shape[1] // len(shares))
        z_scores = map_rows(partial(_z_scores, network), np.concatenate(gather(shuffled.slice(0, count))))
        network = replace(network, gaussian=MultivariateGaussian.fit(z_scores))
    # An epoch lasts until the host with most rows has been through them.
    planned = stages.plan(architecture, config, int(shares.max()) * len(shares), layout)
    return Plan(network, config, planned, shuffled, int(shares.sum()), sample, 0, layout, summaries.tobytes())


def check_size(architecture: Architecture, config: TrainingConfig, n_columns: int) -> None:
    """Refuse a run past the stated limits, before anything is allocated."""
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if (config.imputer or config.whiten) and n_columns > MAX_COVARIANCE_COLUMNS:
        name = "imputer" if config.imputer else "whiten"
        raise InputError(f"option {name!r} is for at most {MAX_COVARIANCE_COLUMNS:,} columns, not {n_columns:,}")
    width, weights = architecture.n_components, architecture.n_weights(n_columns)
    for what, size in (("weights", weights), ("values in a batch", config.batch_size * max(width, n_columns))):
        if size > MAX_WEIGHTS:
            raise InputError(f"{size:,} {what} are more than the limit of {MAX_WEIGHTS:,}; use fewer units")


@jit
def visible(network: Network, x: Array) -> Array:
    return network.transform.forward(x)


@jit
def _z_scores(network: Network, x: Array) -> Array:
    return network.z_scores.forward(network.scaling.forward(x))


@jit
def _calibrated(network: Network, x: Array) -> Network:
    return network.with_params(main=network.architecture.calibrated(network.params.main, network.transform.forward(x)))
