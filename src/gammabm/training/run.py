"""A training run: from rows and options to a checked model, one compiled block at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import jax
import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.models import correlation
from gammabm.models.architectures import Autoencoder, RBMArchitecture, architecture
from gammabm.models.blocks import map_rows
from gammabm.models.model import Model, Network
from gammabm.models.scaling import Scaling, fit_scaling, merge, summarise
from gammabm.models.settings import MAX_COLUMNS, MAX_WEIGHTS, Schedule, Structure
from gammabm.training import stages
from gammabm.training.devices import gather
from gammabm.training.rows import Rows, Shuffled, in_order
from gammabm.training.stepper import Stepper

_SAMPLE_ROWS = 2048
_CORRELATION_VALUES = 2**23
_JUDGED_FROM = 1000
"""With fewer steps or rows a model may have found no use for its hidden units yet, and that is no fault."""

_normalise = jax.jit(Scaling.normalise)
_levels = jax.jit(lambda scaling, x: scaling.standardise(scaling.normalise(x)))


class Run:
    """Iterate to train; between blocks, `model`, `snapshot` and `position` are current."""

    def __init__(
        self, rows: Rows, structure: Structure, schedule: Schedule, layout: stages.Layout | None = None
    ) -> None:
        """`rows` are this host's share."""
        check_size(structure, schedule, rows.shape[1])
        if rows.shape[1] > correlation.MAX_COLUMNS:
            schedule = msgspec.structs.replace(schedule, imputer=False)
        self.schedule = schedule
        self._shuffled = Shuffled(rows, schedule.random_state)
        model = architecture(structure)
        summaries = gather(summarise(in_order(rows), model.domain))
        scaling = fit_scaling(merge(summaries), model.domain, structure.normalisation)
        shares = gather(np.array(rows.shape[0]))
        self.n_rows = int(shares.sum())
        self._sample = np.concatenate(gather(self._shuffled.slice(0, _SAMPLE_ROWS // len(shares))))
        # An epoch lasts until the host with most rows has been through them.
        self._stages = stages.plan(structure, schedule, int(shares.max()) * len(shares), layout)
        self.n_steps = sum(stage.n_steps for stage in self._stages)
        self._identity = msgspec.json.encode([structure, schedule, layout]) + summaries.tobytes()
        rng = np.random.default_rng(schedule.random_state)
        params = model.initialise(rng, np.asarray(_normalise(scaling, self._sample), np.float64))
        network = Network(
            structure, {name: jax.device_put(p.astype(np.float32)) for name, p in params.items()}, scaling
        )
        if schedule.imputer:
            count = min(int(shares.min()), _CORRELATION_VALUES // rows.shape[1] // len(shares))
            levels = map_rows(partial(_levels, scaling), np.concatenate(gather(self._shuffled.slice(0, count))))
            network = replace(network, correlation=correlation.fit_correlation(levels))
        self._earlier_steps = 0
        self._stepper = Stepper(network, self._stages.pop(0), schedule, self._sample)

    @cached_property
    def fingerprint(self) -> str:
        """Of the options and the data."""
        return hashlib.sha256(self._identity + self._sample.tobytes()).hexdigest()

    @property
    def position(self) -> int:
        return self._earlier_steps + self._stepper.done

    def __iter__(self) -> Iterator[int]:
        """Yields the number of steps taken, after each block."""
        while self.position < self.n_steps:
            self._enter_stage_of(self.position + 1)
            stepper = self._stepper
            stepper.advance(
                self._shuffled, self.position, min(stepper.block_size, stepper.stage.n_steps - stepper.done)
            )
            yield self.position

    def train(self) -> Model:
        for _ in self:
            pass
        return self.finish()

    def model(self) -> Model:
        return Model(settled(self._stepper.network(), self._sample), self.schedule, self.n_rows, self.position)

    def finish(self) -> Model:
        """The model, unless it is useless."""
        model, sample = self.model(), self._sample[:512]
        codes = model.encode(sample)
        if not (np.isfinite(codes).all() and np.isfinite(model.decode(codes)).all()):
            raise self._stepper.failure("training diverged: the model's output is not finite")
        judged = min(self.position, self.n_rows) >= _JUDGED_FROM and _has_structure(sample)
        if judged and isinstance(model.network.architecture, RBMArchitecture):
            variation = np.ptp(codes, axis=0) / np.maximum(codes.max(0), 1)
            if variation.max() < 1e-3:
                raise self._stepper.failure("every hidden unit has died: the codes are the same for all rows")
        return model

    def snapshot(self) -> list[np.ndarray]:
        return self._stepper.snapshot()

    def restore(self, position: int, leaves: list[np.ndarray]) -> None:
        """Go on from a `snapshot` of a run with the same fingerprint."""
        if not 0 <= position <= self.n_steps:
            raise InputError(f"step {position} is not part of this run")
        self._enter_stage_of(position)
        self._stepper.restore(position - self._earlier_steps, leaves)

    def _enter_stage_of(self, step: int) -> None:
        while step > self._earlier_steps + self._stepper.stage.n_steps:
            self._earlier_steps += self._stepper.stage.n_steps
            self._stepper = Stepper(self._stepper.network(), self._stages.pop(0), self.schedule, self._sample)


def settled(network: Network, sample: np.ndarray) -> Network:
    """With the statistics of batch normalisation, if it has any, measured on `sample`."""
    if not isinstance(network.architecture, Autoencoder) or not network.structure.enhanced:
        return network
    return replace(network, params=network.architecture.finish(network.params, _normalise(network.scaling, sample)))


def check_size(structure: Structure, schedule: Schedule, n_columns: int) -> None:
    """Refuse a run past the stated limits, before anything is allocated."""
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    width, weights = structure.n_components, structure.n_weights(n_columns)
    for what, size in (("weights", weights), ("values in a batch", schedule.batch_size * max(width, n_columns))):
        if size > MAX_WEIGHTS:
            raise InputError(f"{size:,} {what} are more than the limit of {MAX_WEIGHTS:,}; use fewer units")


def _has_structure(sample: np.ndarray) -> bool:
    """Whether any columns go together. If none do, the visible biases suffice and idle units are right."""
    varying = sample[:, np.ptp(sample, axis=0) > 0][:, :256].astype(np.float64)
    return varying.shape[1] > 1 and bool(np.abs(np.triu(np.corrcoef(varying.T), 1)).max() > 0.5)
