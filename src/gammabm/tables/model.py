"""A model of a table, which answers questions about rows with gaps, zeros and censored values.

Its methods take *cells*, which are `Evidence` about the user's columns, and give values that those columns can hold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Self

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.filling import solver, storing
from gammabm.filling.model import FILLER, Filler
from gammabm.inference import bound
from gammabm.inference.posterior import Evidence, Posterior
from gammabm.inference.posterior.particles import ParticleSampler
from gammabm.inference.posterior.posterior import check_n_draws
from gammabm.models import stack
from gammabm.models.model import MAIN, Model
from gammabm.models.transforms import Whitening
from gammabm.runtime import random
from gammabm.storage import entries
from gammabm.storage.bundles import ModelFile
from gammabm.storage.container import Tensors
from gammabm.tables import cell_bounds
from gammabm.tables.columns import Column
from gammabm.tables.schema import Schema
from gammabm.tables.uncertainty import Uncertainty

_OPTIMISER = "optimiser"
_FEWEST_ROWS, _FEWEST_VALUES = 8, 2
"""With 8 rows of four columns, 90% intervals covered 84% of new values, and with 6 rows, 61%."""


class _Header(msgspec.Struct):
    detection_limits: list[Annotated[float, msgspec.Meta(ge=0, le=1e31)]] | None
    n_epochs: Annotated[int, msgspec.Meta(ge=0)]
    schema: tuple[Column, ...] = ()
    uncertainty: Uncertainty = Uncertainty()


@dataclass(frozen=True)
class TableModel:
    model: Model
    filler: Filler | None
    limits: np.ndarray | None
    """The detection limit of each of the user's columns in float32, with 0 for none."""
    n_epochs: int
    schema: Schema = field(default_factory=Schema)
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    optimiser: Tensors = field(default_factory=dict)
    """The moments and the chains after the last pass of `partial_fit`, from which the next pass goes on."""

    @property
    def n_features(self) -> int:
        """The number of the user's columns."""
        return len(self.schema.columns) or self.model.n_columns

    def evidence(self, cells: Evidence) -> Evidence:
        """About the columns of the model."""
        encoded = self.schema.encode(cell_bounds.with_limits(cells, self.limits))
        return cell_bounds.with_latent_zeros(encoded, self.model.network.transform.zero_bounds())

    def unmeasured(self, cells: Evidence) -> np.ndarray:
        """The cells that imputation fills. A zero or a count may be latent to the model, but is known to the user."""
        return cell_bounds.with_limits(cells, self.limits).unknown

    def posterior(self, evidence: Evidence, seed: int | None = None) -> Posterior:
        key = random.key(self.model.config.random_state if seed is None else seed)
        return solver.posterior(self.model, self.filler, evidence, key)

    def encode(self, cells: Evidence, layer: int | None = None) -> np.ndarray:
        """The mean of the hidden units, given what is known of each row. In a stack, the first layer sees to gaps."""
        model = stack.up_to(self.model, layer)
        evidence = self.evidence(cells)
        codes = model.encode(evidence.values.astype(np.float32, copy=False))
        rows = evidence.incomplete
        if rows.any():
            stack.bottom(model).require_rbm("encoding a row with a gap or a non-detect")
            codes[rows] = stack.raised(model, self._first_posterior(evidence.take(rows)).codes(), 1)
        return codes

    def log_marginal(self, cells: Evidence) -> np.ndarray:
        """log Z + the log density of what is known of each row. For a stack it is the lower bound of that."""
        log_det = self.schema.log_det(cell_bounds.with_limits(cells, self.limits))
        evidence = self.evidence(cells)
        return self._first_posterior(evidence).log_marginal() + self._gain_of_upper_layers(evidence) + log_det

    def _gain_of_upper_layers(self, evidence: Evidence) -> np.ndarray:
        network = self.model.network
        found = bound.gain(network, np.nan_to_num(evidence.values, nan=1))
        rows = evidence.incomplete
        if rows.any() and network.architecture.is_stack:
            sampler, key = ParticleSampler(stack.layer(network, 0)), random.key(self.model.config.random_state)
            found[rows] = sampler.reduce(evidence.take(rows), key, partial(bound.gain_of_draws, network))
        return found

    def _first_posterior(self, evidence: Evidence) -> Posterior:
        return replace(self, model=stack.bottom(self.model)).posterior(evidence)

    def estimate(self, cells: Evidence) -> np.ndarray:
        return self._fill(cells, 1, self._estimate)[0]

    def with_interval(self, cells: Evidence, coverage: float) -> np.ndarray:
        """The estimate and the two ends of its interval, as (3, rows, columns)."""
        nominal = self.uncertainty.nominal(coverage)

        def ask(evidence: Evidence) -> np.ndarray:
            self._check_can_tell_spread(evidence)
            estimate, low, high = self.schema.decode(self.posterior(evidence).with_interval(nominal))
            if self.schema.is_discrete:
                estimate = self._estimate(evidence)
            return np.array([estimate, np.minimum(low, estimate), np.maximum(high, estimate)])

        return self._fill(cells, 3, ask)

    def draws(self, cells: Evidence, n_draws: int, seed: int) -> np.ndarray:
        """(draws, rows, columns). Each draw comes from another model among those that the training rows allow."""
        check_n_draws(n_draws, cells.lower.size)

        def each(evidence: Evidence) -> Iterator[np.ndarray]:
            rng = np.random.default_rng(seed)
            for index, (network, count) in enumerate(self.uncertainty.networks(self.model.network, n_draws, rng)):
                model = replace(self.model, network=network)
                yield solver.posterior(model, self.filler, evidence, random.key(seed, index)).draws(count)

        def ask(evidence: Evidence) -> np.ndarray:
            self._check_can_tell_spread(evidence)
            drawn = np.concatenate(list(each(evidence)))
            transform = self.model.network.transform
            if self.uncertainty.largest and isinstance(transform, Whitening):
                drawn = np.minimum(drawn, self.uncertainty.ceilings(transform, self.posterior(evidence).estimate()))
            return self.schema.decode(drawn)

        return self._fill(cells, n_draws, ask)

    def _check_can_tell_spread(self, evidence: Evidence) -> None:
        """A few values fit a far narrower distribution than the one that they came from."""
        counts = np.array(self.uncertainty.counts)
        if len(counts) and self.model.n_rows < _FEWEST_ROWS:
            raise InputError(f"intervals and draws need at least {_FEWEST_ROWS} rows to fit, not {self.model.n_rows}")
        for index in np.flatnonzero(counts < _FEWEST_VALUES):
            if evidence.unknown[:, index].any():
                name = self.schema.names[index]
                raise InputError(f"column {name!r} had too few values in `fit` for intervals and draws; drop it")

    def _estimate(self, evidence: Evidence) -> np.ndarray:
        posterior = self.posterior(evidence)
        if self.schema.is_discrete:
            return posterior.reduce(self.schema.estimate)
        return self.schema.decode(posterior.estimate())

    def _fill(self, cells: Evidence, n_copies: int, ask: Callable[[Evidence], np.ndarray]) -> np.ndarray:
        """Copies of the table, with the answer in each cell that was not measured."""
        bounded = cell_bounds.with_limits(cells, self.limits)
        filled = np.repeat(bounded.values[None], n_copies, 0)
        rows = bounded.incomplete
        if rows.any():
            part = bounded.take(rows)
            answer = self.schema.within(ask(self.evidence(cells.take(rows))), part)
            filled[:, rows] = np.where(part.unknown, answer, part.values)
        return filled

    def to_file(self, names: list[str] | None, with_optimiser: bool = False) -> ModelFile:
        """`names` are those of the user's columns."""
        limits = None if self.limits is None else self.limits.tolist()
        header = _Header(limits, self.n_epochs, self.schema.columns, self.uncertainty)
        if names and self.schema.columns:
            names = self.schema.names
        stored = {MAIN: entries.to_entry(self.model, columns=names, **msgspec.to_builtins(header))}
        if self.filler:
            stored[f"{MAIN}.{FILLER}"] = storing.to_entry(self.filler)
        if with_optimiser and self.optimiser:
            stored[_OPTIMISER] = entries.Entry({}, self.optimiser)
        return ModelFile(stored)

    def names(self, stored: ModelFile) -> list[str] | None:
        """The names of the user's columns, from the file that this model came from."""
        if stored.columns and self.schema.columns:
            return [str(column.label) for column in self.schema.columns]
        return stored.columns

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        model = entries.to_model(stored.main)
        header = msgspec.convert(stored.main.header, _Header)
        schema = Schema(header.schema)
        limits = None if header.detection_limits is None else np.array(header.detection_limits, np.float32)
        if limits is not None and len(limits) != (len(schema.columns) or model.n_columns):
            raise InputError("the file is damaged: its detection limits do not fit its arrays")
        if not {len(schema.names), len(header.uncertainty.counts), len(header.uncertainty.largest)} <= {
            0,
            model.n_columns,
        }:
            raise InputError("the file is damaged: its kinds of column do not fit its arrays")
        filler = stored.entries.get(f"{MAIN}.{FILLER}")
        optimiser = stored.entries.get(_OPTIMISER)
        return cls(
            model,
            storing.to_filler(filler, model) if filler else None,
            limits,
            header.n_epochs,
            schema,
            header.uncertainty,
            optimiser.tensors if optimiser else {},
        )
