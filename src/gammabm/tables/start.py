"""Where training on a table starts: its rows, completed by a Gaussian, and the untrained models."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gammabm.errors import InputError
from gammabm.filling.model import FILLER
from gammabm.filling.training import initial_filler, with_filler
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.inference.posterior import Evidence
from gammabm.models.model import MAIN
from gammabm.recipes import Settings
from gammabm.runtime.compilation import to_device
from gammabm.tables import cell_bounds, gaussian_em
from gammabm.training.callbacks import OnProgress
from gammabm.training.data import Data, check_size
from gammabm.training.plan import Plan
from gammabm.training.rows import ArrayRows


@dataclass(frozen=True)
class Start:
    evidence: Evidence
    """About the columns of the model, with each zero as a plain value."""
    completed: np.ndarray
    """(copies, rows, columns), with each unknown value drawn from the Gaussian."""
    data: Data
    models: dict[str, Any]

    @classmethod
    def of(cls, evidence: Evidence, settings: Settings, on_progress: OnProgress) -> Self:
        architecture, config = settings.architecture, settings.training
        n_columns = evidence.lower.shape[1]
        check_size(architecture, config.batch_size, n_columns)

        def data_of(rows: np.ndarray) -> Data:
            return Data(ArrayRows(np.ascontiguousarray(rows, np.float32)), architecture, config.random_state)

        x = evidence.lower
        if config.whiten or evidence.unknown.any():
            if n_columns > MAX_COVARIANCE_COLUMNS:
                raise InputError(
                    f"training with gaps or detection limits is for at most {MAX_COVARIANCE_COLUMNS:,} columns"
                )
            signed = architecture.domain == "real"
            censored = cell_bounds.with_latent_zeros(evidence, None if signed else np.zeros(n_columns))
            whitening, latent = gaussian_em.fit(censored, architecture.domain, config.random_state, on_progress)
            x = np.where(evidence.unknown, latent[0] if signed else latent[0].clip(0), x)

        completed = latent if config.whiten else x[None]
        data = data_of(completed[0])
        transform = to_device(whitening.suited_to(architecture.widths[0])) if config.whiten else data.scaling()
        models: dict[str, Any] = {MAIN: data.initial_network(transform)}
        if settings.companions.imputer:
            models[FILLER] = initial_filler(data_of(x))
        return cls(evidence, completed, data, models)

    def with_companions(self, plan: Plan) -> Plan:
        return with_filler(plan, self.models[FILLER]) if FILLER in self.models else plan
