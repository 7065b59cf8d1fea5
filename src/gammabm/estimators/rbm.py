"""The restricted Boltzmann machines as estimators."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gammabm.estimators import tables
from gammabm.estimators.base import TableModel
from gammabm.inference import likelihood, sampling
from gammabm.inference.evidence import Evidence
from gammabm.inference.posterior import Posterior
from gammabm.models import random
from gammabm.models.model import LogZ


@dataclass(repr=False, eq=False, kw_only=True)
class TableRBM(TableModel):
    """Adds what a density can do. Use `recipe="generative"` for these: the others train for codes."""

    gibbs_steps: int | None = None
    persistent: bool | None = None
    imputer: bool | None = None

    def score_samples(self, X: Any) -> np.ndarray:
        """The normalised log density of each row, in nats and in the units of X.

        It warns if log Z is an estimate that is not to be trusted; differences between rows are exact anyway.
        """
        x = self._rows(X)
        log_z = self.log_partition()
        if log_z.doubt:
            message = f"log Z is not to be trusted, and log densities may all be too high: {log_z.doubt}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return likelihood.unnormalised_log_density(self.model_, x) - log_z.value

    def score(self, X: Any, y: None = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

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

    def sample(self, n_samples: int = 1, *, random_state: Any = None, n_steps: int | None = None) -> np.ndarray:
        """Independent rows from the model. Successive calls differ, unless they are given the same `random_state`."""
        check_is_fitted(self)
        return sampling.sample(self.model_, n_samples, tables.draw_seed(self, random_state), n_steps)

    def impute(self, X: Any, *, interval: float | None = None) -> Any:
        """X with each NaN filled in and all else unchanged; with `interval`, such as 0.9, (filled, low, high)."""
        evidence = Evidence(self._rows(X, allow_nan=True))
        posterior = Posterior(self.model_, evidence, random.key(self.model_.config.random_state))
        filled = posterior.estimate()
        if interval is None:
            return tables.like(X, filled)
        low, high = posterior.interval(interval)
        return tuple(tables.like(X, part) for part in (filled, np.minimum(low, filled), np.maximum(high, filled)))


@dataclass(repr=False, eq=False, kw_only=True)
class GammaRBM(TableRBM):
    """Gamma visible and binary hidden units, for positive data; with `balanced`, the model of Appendix A."""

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


@dataclass(repr=False, eq=False, kw_only=True)
class GammaGammaRBM(TableRBM):
    """Gamma visible and gamma hidden units (Appendix B): codes are positive numbers."""

    kinds: ClassVar = {"gamma-gamma": {}}

    @property
    def _kind(self) -> str:
        return "gamma-gamma"


@dataclass(repr=False, eq=False, kw_only=True)
class GaussianRBM(TableRBM):
    """Gaussian visible units with learned variances (Eq. 8); with `log`, on the logarithms of positive data."""

    log: bool = False

    kinds: ClassVar = {"gauss-amp": {"log": False}, "gauss-log": {"log": True}}

    @property
    def _kind(self) -> str:
        return "gauss-log" if self.log else "gauss-amp"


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
