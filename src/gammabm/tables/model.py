"""A model of a table, which answers questions about rows with gaps, zeros and values below detection limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Self

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.filling import solver, storing
from gammabm.filling.model import FILLER, Filler
from gammabm.inference.posterior import Evidence, Posterior
from gammabm.models.model import Model
from gammabm.runtime import random
from gammabm.storage import entries
from gammabm.storage.bundles import ModelFile
from gammabm.storage.container import Tensors
from gammabm.tables import cells
from gammabm.training.plan import MAIN

_OPTIMISER = "optimiser"


class _Header(msgspec.Struct):
    detection_limits: list[Annotated[float, msgspec.Meta(ge=0, le=1e31)]] | None
    n_epochs: Annotated[int, msgspec.Meta(ge=0)]


@dataclass(frozen=True)
class TableModel:
    model: Model
    filler: Filler | None
    limits: np.ndarray | None
    """The detection limit of each column in float32, with 0 for none."""
    n_epochs: int
    optimiser: Tensors = field(default_factory=dict)
    """The moments and the chains after the last pass of `partial_fit`, from which the next pass goes on."""

    def evidence(self, x: np.ndarray) -> Evidence:
        return cells.to_evidence(x, self.limits, self.model.network.transform.zero_bounds())

    def posterior(self, evidence: Evidence, seed: int | None = None) -> Posterior:
        key = random.key(self.model.config.random_state if seed is None else seed)
        return solver.posterior(self.model, self.filler, evidence, key)

    def encode(self, x: np.ndarray) -> np.ndarray:
        """The mean of the hidden units, given what is known of each row."""
        codes = self.model.encode(x.astype(np.float32, copy=False))
        evidence = self.evidence(x)
        rows = evidence.incomplete
        if rows.any():
            codes[rows] = self.posterior(evidence.take(rows)).codes()
        return codes

    def fill(self, x: np.ndarray, ask: Callable[[Posterior], np.ndarray], seed: int | None = None) -> np.ndarray:
        """One or more copies of `x`, with the posterior's answer in each cell that was not measured."""
        unmeasured = cells.unmeasured(x, self.limits)
        evidence = self.evidence(x)
        wanted = unmeasured.any(1, keepdims=True)  # a row whose only latent values are zeros needs no solver
        evidence = Evidence(np.where(wanted, evidence.lower, x), np.where(wanted, evidence.upper, x))
        return np.where(unmeasured, ask(self.posterior(evidence, seed)), x)

    def to_file(self, columns: list[str] | None, with_optimiser: bool = False) -> ModelFile:
        limits = None if self.limits is None else self.limits.tolist()
        stored = {MAIN: entries.to_entry(self.model, columns=columns, detection_limits=limits, n_epochs=self.n_epochs)}
        if self.filler:
            stored[f"{MAIN}.{FILLER}"] = storing.to_entry(self.filler)
        if with_optimiser and self.optimiser:
            stored[_OPTIMISER] = entries.Entry({}, self.optimiser)
        return ModelFile(stored)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        model = entries.to_model(stored.main)
        header = msgspec.convert(stored.main.header, _Header)
        limits = None if header.detection_limits is None else np.array(header.detection_limits, np.float32)
        if limits is not None and len(limits) != model.n_columns:
            raise InputError("the file is damaged: its detection limits do not fit its arrays")
        filler = stored.entries.get(f"{MAIN}.{FILLER}")
        optimiser = stored.entries.get(_OPTIMISER)
        return cls(
            model,
            storing.to_filler(filler, model) if filler else None,
            limits,
            header.n_epochs,
            optimiser.tensors if optimiser else {},
        )
