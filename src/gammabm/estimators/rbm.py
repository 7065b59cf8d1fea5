"""The restricted Boltzmann machines as estimators."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import tables
from gammabm.estimators.base import TableModel
from gammabm.estimators.docstrings import documented
from gammabm.estimators.refusal import needs_density, require_density
from gammabm.inference import likelihood, sampling
from gammabm.inference.evidence import Evidence
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.model import LogZ
from gammabm.models.paper_form import PaperParameters, Part, paper_parameters


@dataclass(repr=False, eq=False, kw_only=True)
class TableRBM(TableModel):
    """Adds what a density can do. Use `recipe="generative"` for these: the others train for codes."""

    gibbs_steps: int | None = None
    persistent: bool | None = None
    density: bool | None = None
    whiten: bool | None = None
    imputer: bool | None = None

    @needs_density
    def score_samples(self, X: Any) -> np.ndarray:
        """The normalised log density of each row, in nats and in the units of X.

        Gaps are integrated out, and a value below its detection limit counts with the probability of being there.
        It warns if log Z is an estimate that is not to be trusted; differences between rows are unaffected.
        """
        x = self._rows(X)
        log_z = self.log_partition()
        if log_z.doubt:
            message = f"log Z is not to be trusted, and log densities may all be too high: {log_z.doubt}"
            message += "; log_partition(n_steps=50_000) estimates it again with more steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self._posterior(Evidence.for_network(x, self.model_.network)).log_marginal() - log_z.value

    def score(self, X: Any, y: None = None) -> float:
        """The mean log density. For a model without one, minus the mean squared error of the reconstruction.

        That error is in units of each column's variance in training, over the values that are known exactly.
        """
        if self._has_density():
            return float(self.score_samples(X).mean())
        x, network = self._rows(X), self.model_.network
        errors = self.inverse_transform(np.asarray(self.transform(X))) - Evidence.for_network(x, network).values
        return -float(
            np.nanmean((errors / np.asarray(network.scaling.scale)) ** 2 / np.asarray(network.moments.variance))
        )

    def paper_parameters(self, part: Part = "main") -> PaperParameters:
        """W, V, b, c and d as the paper prints them. For a fine-tuned model, `part` may also be "decoder"."""
        check_is_fitted(self)
        return paper_parameters(self.model_, part)

    def log_partition(self, *, n_steps: int | None = None, n_chains: int | None = None) -> LogZ:
        """log Z, with its error and any doubt about it.

        With `n_steps` or `n_chains` it is estimated again by AIS, and the model keeps the new estimate.
        """
        check_is_fitted(self)
        again = n_steps is not None or n_chains is not None
        log_z = likelihood.ais_log_z(self.model_, n_chains, n_steps) if again else likelihood.log_z(self.model_)
        if log_z is not self.model_.log_z:
            self.model_ = replace(self.model_, log_z=log_z)
        return log_z

    @needs_density
    def sample(self, n_samples: int = 1, *, random_state: Any = None, n_steps: int | None = None) -> Any:
        """Independent rows from the model. Successive calls differ, unless they are given the same `random_state`."""
        check_is_fitted(self)
        return tables.named(
            self, sampling.sample(self.model_, n_samples, tables.draw_seed(self, random_state), n_steps)
        )

    def impute(self, X: Any, *, interval: float | None = None) -> Any:
        """X with its gaps and its values below a detection limit filled in, and all else unchanged.

        With `interval`, such as 0.9, the result is (filled, low, high).
        """
        x = self._rows(X, allow_nan=True)
        posterior = self._posterior(Evidence.for_network(x, self.model_.network))
        if interval is None:
            return tables.like(X, posterior.estimate())
        require_density(self, "an interval")
        return tuple(tables.like(X, part) for part in posterior.with_interval(interval))

    @needs_density
    def sample_missing(self, X: Any, n_draws: int = 20, *, random_state: Any = None) -> np.ndarray:
        """Copies of X with the cells that `impute` fills drawn from their posterior: (draws, samples, features)."""
        x, count = self._rows(X, allow_nan=True), options.convert("n_draws", n_draws, int)
        with tables.all_or_nothing(self):
            evidence = Evidence.for_network(x, self.model_.network)
            return self._posterior(evidence, tables.draw_seed(self, random_state)).draws(count)

    def _has_density(self) -> bool:
        """Of the fitted model, or else of the model that `fit` would train."""
        if self.__sklearn_is_fitted__():
            architecture, config = self.model_.architecture, self.model_.config
        else:
            try:
                architecture, config = self._options((1, 1))
            except InputError:  # `fit` reports it
                return True
        return config.density or not (isinstance(architecture, RBMArchitecture) and architecture.sharp_codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._kind != "bernoulli"
        return tags


@documented("components_", "model_")
@dataclass(repr=False, eq=False, kw_only=True)
class GammaRBM(TableRBM):
    """A restricted Boltzmann machine with gamma visible and binary hidden units, for tables of positive numbers.

    Examples
    --------
    >>> rbm = GammaRBM(recipe="generative").fit(X_with_nans)  # doctest: +SKIP
    >>> filled, low, high = rbm.impute(X_with_nans, interval=0.9)  # doctest: +SKIP
    """

    detection_limits: Any = None
    biases: str | None = None
    rate_link: str | None = None
    shape_link: str | None = None
    epsilon: float | None = None
    decoder: str | None = None
    balanced: bool = False
    t: float | None = None
    s: float | None = None
    prior_weight: float | None = None
    finetune: bool | None = None

    kinds: ClassVar = {"gamma": {"balanced": False}, "gamma-balanced": {"balanced": True}}

    @property
    def _kind(self) -> str:
        return "gamma-balanced" if self.balanced else "gamma"


@documented("components_", "model_")
@dataclass(repr=False, eq=False, kw_only=True)
class GammaGammaRBM(TableRBM):
    """Gamma visible and gamma hidden units (Appendix B): codes are positive numbers."""

    kinds: ClassVar = {"gamma-gamma": {}}

    @property
    def _kind(self) -> str:
        return "gamma-gamma"


@documented("components_", "model_")
@dataclass(repr=False, eq=False, kw_only=True)
class GaussianRBM(TableRBM):
    """Gaussian visible units with learned variances (Eq. 8); with `log`, on the logarithms of positive data."""

    log: bool = False

    kinds: ClassVar = {"gauss-amp": {"log": False}, "gauss-log": {"log": True}}

    @property
    def _kind(self) -> str:
        return "gauss-log" if self.log else "gauss-amp"


@documented("components_", "model_")
@dataclass(repr=False, eq=False, kw_only=True)
class BernoulliRBM(TableRBM):
    """Binary units (Eq. 4), for values from 0 to 1, such as another RBM's codes.

    A column that goes above 1 is divided by its largest value. `score_samples` is a log probability for
    binary rows only.
    """

    kinds: ClassVar = {"bernoulli": {}}

    @property
    def _kind(self) -> str:
        return "bernoulli"
