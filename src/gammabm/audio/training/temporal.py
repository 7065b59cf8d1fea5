"""Adds the training of a `Temporal` model to a run."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import novelty
from gammabm.audio.temporal import TEMPORAL, Temporal
from gammabm.inference import likelihood
from gammabm.inference.posterior import Evidence
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model, Network
from gammabm.models.transforms.prediction import Prediction
from gammabm.runtime.compilation import to_device
from gammabm.tables import gaussian_em
from gammabm.training import plans
from gammabm.training.callbacks import OnProgress
from gammabm.training.data import Data
from gammabm.training.plan import Plan, Progress, Stage, fixed
from gammabm.training.rows import ArrayRows, Examples

_FITTED_VALUES = 2**25
"""The prediction and the whitening are fitted to windows with at most this many values in all."""


@dataclass(frozen=True)
class _Ratios:
    """Turns windows of frames into the rows that the RBM learns."""

    windows: Examples
    prediction: Prediction

    @property
    def n_columns(self) -> int:
        return len(self.prediction.mean)

    def slice(self, start: int, count: int) -> np.ndarray:
        return self.prediction.ratios(self.windows.slice(start, count))


@dataclass(frozen=True)
class TemporalTraining:
    windows: Data
    """Each row is a frame of the corpus, after those before it."""
    prediction: Prediction
    network: Network
    config: TrainingConfig
    earlier_steps: int = 0

    @classmethod
    def begin(
        cls, windows: Data, past: int, config: TrainingConfig, earlier: Temporal | None, on_progress: OnProgress
    ) -> Self:
        config = replace(config, whiten=True, binary=False)
        if earlier:
            return cls(windows, earlier.prediction, earlier.model.network, config, earlier.model.n_steps)
        most = _FITTED_VALUES // windows.sample.shape[1] // len(windows.shares)
        sample = windows.first_rows(min(int(windows.shares.min()), most))
        prediction = Prediction.fit(sample, past)
        ratios = prediction.ratios(sample)
        architecture = windows.architecture
        whitening, _ = gaussian_em.fit(Evidence.of(ratios), architecture.domain, config.random_state, on_progress)
        transform = to_device(whitening.suited_to(architecture.widths[0]))
        network = Data(ArrayRows(ratios), architecture, config.random_state).initial_network(transform)
        return cls(windows, prediction, network, config)

    def stages(self) -> list[Stage]:
        architecture, config = self.windows.architecture, self.config
        n_steps = plans.n_steps(architecture, config, self.windows.rows_in_an_epoch)
        first = Stage(
            name=TEMPORAL,
            objectives={TEMPORAL: plans.main_objective(architecture, config, self.windows.sample)},
            n_steps=n_steps,
            schedule=plans.main_schedule(config, n_steps),
            source=fixed(_Ratios(self.windows.shuffled, self.prediction)),
            batch_size=config.batch_size,
        )
        return plans.layer_by_layer(first, self.network, architecture, config)

    def added_to(self, plan: Plan) -> Plan:
        return replace(plan, models={**plan.models, TEMPORAL: self.network}, stages=(*plan.stages, *self.stages()))

    def as_it_stands(self, progress: Progress) -> Temporal:
        n_steps = sum(stage.n_steps for stage in self.stages())
        taken = max(progress.position - progress.plan.n_steps + n_steps, 0)
        model = Model(progress.fetch(TEMPORAL), self.config, self.windows.n_rows, self.earlier_steps + taken)
        return Temporal(self.prediction, model)

    def finished(self, progress: Progress, density: SpectralModel) -> Temporal:
        temporal = self.as_it_stands(progress)
        temporal = replace(temporal, model=replace(temporal.model, log_z=likelihood.log_z(temporal.model)))
        shown, scored = novelty.statistics(density, temporal, self.windows.sample)
        return replace(temporal, typical=(novelty.mean_and_std(shown), novelty.mean_and_std(scored)))
