"""The two RBMs of Section II."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import jax.numpy as jnp
import numpy as np

from gammabm.models.architectures.base import SOFTENING, Params, RBMArchitecture
from gammabm.models.rbm import RBM
from gammabm.models.transforms import Domain
from gammabm.models.units import Bernoulli, Gaussian


@dataclass(frozen=True, kw_only=True)
class BernoulliBernoulli(RBMArchitecture):
    """Eq. 4."""

    normalisation: Literal["max"]
    kind = "bernoulli"
    domain = "binary"

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        on = rows.mean(0).clip(0.01, 0.99)
        return _small_weights(rng, len(on), self.n_components) | {"visible_bias": np.log(on / (1 - on))}

    def rbm(self, params: Params) -> RBM:
        return RBM(Bernoulli(), Bernoulli(), params["weights"], params["visible_bias"], params["hidden_bias"])

    def softened(self, params: Params) -> Params:
        return params | {name: params[name] / SOFTENING for name in ("weights", "hidden_bias")}


@dataclass(frozen=True, kw_only=True)
class GaussianBernoulli(RBMArchitecture):
    """Eq. 8, with a learned variance."""

    kind = "gauss-amp"
    domain: ClassVar[Domain] = "real"
    supports = RBMArchitecture.supports | {"whiten"}

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        n_columns = rows.shape[1]
        return _small_weights(rng, n_columns, self.n_components) | {
            "visible_bias": rows.mean(0),
            "log_variance": np.zeros(n_columns),
        }

    def rbm(self, params: Params) -> RBM:
        visible_bias = jnp.concatenate([params["visible_bias"], -0.5 * jnp.exp(-params["log_variance"])])
        return RBM(Gaussian(), Bernoulli(), params["weights"], visible_bias, params["hidden_bias"])


@dataclass(frozen=True, kw_only=True)
class LogGaussianBernoulli(GaussianBernoulli):
    """Eq. 8 on the logarithms of positive data."""

    kind = "gauss-log"
    domain = "log"
    supports = GaussianBernoulli.supports | {"finetune", "binary"}


def _small_weights(rng: np.random.Generator, n_visible: int, n_hidden: int) -> dict[str, np.ndarray]:
    return {"weights": rng.normal(0, 0.01, (n_visible, n_hidden)), "hidden_bias": np.zeros(n_hidden)}
