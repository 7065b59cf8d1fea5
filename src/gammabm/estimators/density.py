"""What an RBM estimator can do beyond encoding, because it is a probability distribution."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.estimators.base import TableEstimator
from gammabm.estimators.refusal import needs_density, require_density
from gammabm.inference import likelihood, sampling
from gammabm.inference.posterior import Evidence
from gammabm.interop.machine import Machine
from gammabm.models.model import gives_density
from gammabm.models.paper_form import PaperParameters, Part, paper_parameters
from gammabm.models.records import LogZ
from gammabm.models.transforms import Scaling
from gammabm.tables import cell_bounds

if TYPE_CHECKING:
    from gammabm.interop.torch_module import TorchMachine


@dataclass(repr=False, eq=False, kw_only=True)
class RBMEstimator(TableEstimator):
    """Use `recipe="generative"` for densities, samples and intervals. The other recipes train for codes."""

    gibbs_steps: int | None = None
    persistent: bool | None = None
    density: bool | None = None
    whiten: bool | None = None
    imputer: bool | None = None

    @needs_density
    def score_samples(self, X: Any) -> np.ndarray:
        """The normalised log density of each row, in nats and in the units of X. For a stack, it is a lower bound.

        Gaps are integrated out, and a value below its detection limit counts with the probability of being there.
        It warns if log Z is an estimate that is not to be trusted. Differences between rows are not affected by that.
        """
        _, cells = self._rows(X)
        log_z = self.log_partition()
        if log_z.doubt:
            message = f"log Z is not to be trusted, and log densities may all be too high: {log_z.doubt}"
            message += "; log_partition(n_steps=50_000) estimates it again with more steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self._table.log_marginal(cells) - log_z.value

    def score(self, X: Any, y: None = None) -> float:
        """The mean log density. For a model without one, it is minus the mean squared error of the reconstruction.

        That error is in units of each column's variance in training, over the values that are known exactly.
        """
        if self._has_density():
            return float(self.score_samples(X).mean())
        _, cells = self._rows(X)
        scaling = self.model_.network.transform
        assert isinstance(scaling, Scaling), "only a density is whitened"
        errors = self.model_.decode(self._table.encode(cells)) - self._table.evidence(cells).values
        return -float(np.nanmean((errors / np.asarray(scaling.scale)) ** 2 / np.asarray(scaling.variance)))

    def log_partition(self, *, n_steps: int | None = None, n_chains: int | None = None) -> LogZ:
        """log Z, with its error and any doubt about it.

        With `n_steps` or `n_chains` it is estimated again by AIS, and the model keeps the new estimate.
        """
        model = self.model_
        if n_steps is None and n_chains is None:
            log_z = likelihood.log_z(model)
        else:
            log_z = likelihood.ais_log_z(model, n_chains, n_steps)
        if log_z is not model.log_z:
            self.model_ = replace(model, log_z=log_z)
        return log_z

    @needs_density
    def sample(self, n_samples: int = 1, *, random_state: Any = None, n_steps: int | None = None) -> Any:
        """Independent rows from the model. Successive calls differ, unless they are given the same `random_state`."""
        rows = sampling.sample(self.model_, n_samples, inputs.draw_seed(self, random_state), n_steps)
        schema = self._table.schema
        return inputs.named(self, schema.shown(schema.decode(rows)))

    def impute(self, X: Any, *, interval: float | None = None) -> Any:
        """X with its gaps and its values below a detection limit filled in, and with all else unchanged.

        With `interval`, such as 0.9, the result is (filled, low, high).
        """
        x, cells = self._rows_to_fill(X)
        if interval is not None:
            require_density(self, "an interval")
            return tuple(
                inputs.like(X, table) for table in self._shown(self._table.with_interval(cells, interval), x, cells)
            )
        if not self._table.filler:
            require_density(self, "imputation without imputer=True")
        return inputs.like(X, self._shown(self._table.estimate(cells), x, cells))

    @needs_density
    def sample_missing(self, X: Any, n_draws: int = 20, *, random_state: Any = None) -> np.ndarray:
        """Copies of X with the cells that `impute` fills drawn from their posterior, as (draws, samples, features)."""
        x, cells = self._rows_to_fill(X)
        count = options.convert("n_draws", n_draws, int)
        with inputs.all_or_nothing(self):
            return self._shown(self._table.draws(cells, count, inputs.draw_seed(self, random_state)), x, cells)

    def paper_parameters(self, part: Part = "main") -> PaperParameters:
        """W, V, b, c and d as the paper prints them. For a fine-tuned model, `part` may also be "decoder"."""
        return paper_parameters(self.model_, part)

    def to_jax(self) -> Machine:
        """The model as a pytree with `encode`, `decode`, `free_energy`, `log_prob` and `gibbs`, in the units of X."""
        check_is_fitted(self)
        if self._table.schema.changes_units:
            raise InputError(
                "to_jax and to_torch need columns that the model sees as they are; this one has categories, signed "
                "columns, coarse counts, or a column with an offset too large for float32"
            )
        return Machine.of(self.model_, inputs.column_names(self))

    def to_torch(self) -> "TorchMachine":
        """The model as a `torch.nn.Module`, with the same methods as `to_jax` gives."""
        from gammabm.interop.torch_module import TorchMachine

        return TorchMachine(self.to_jax())

    def _rows_to_fill(self, table: Any) -> tuple[np.ndarray, Evidence]:
        x, cells = self._rows(table, allow_nan=True)
        if self.model_.architecture.is_stack:  # before any advice that would not help
            self.model_.require_rbm("imputation")
        cell_bounds.check_batch(cells, self._table.limits, inputs.labels(table))
        return x, cells

    def _shown(self, filled: np.ndarray, x: np.ndarray, cells: Evidence) -> np.ndarray:
        return np.where(self._table.unmeasured(cells), self._table.schema.shown(filled), x).astype(x.dtype)

    def _has_density(self) -> bool:
        """Of the fitted model, or else of the model that `fit` would train."""
        if self.__sklearn_is_fitted__():
            return self.model_.has_density
        try:
            settings = self._settings((1, 1))
        except InputError:  # `fit` reports it
            return True
        return gives_density(settings.architecture, settings.training)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._kind != "bernoulli"
        return tags
