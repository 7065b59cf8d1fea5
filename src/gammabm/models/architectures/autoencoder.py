"""The baselines of Section IV-D, on standardised log magnitudes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from msgspec import Meta

from gammabm.models.architectures.base import Architecture, Params
from gammabm.options import Positive
from gammabm.runtime import random
from gammabm.runtime.random import Key

Moments = Callable[[str, Array], tuple[Array, Array]]
"""Gives the mean and variance by which a named layer's batch normalisation standardises its input."""

_RESIDUAL_SCALE = 0.1
"""The initial scale of a residual layer's batch normalisation. A small one starts the layer near the identity."""
_VARIANCE_EPSILON = 1e-5
"""Batch normalisation adds this to the variance, so that it never divides by 0."""
_INITIAL_LOG_VARIANCE = -4.0
"""The log variance that a VAE's posterior starts with, for every row and every unit of the code."""


@dataclass(frozen=True, kw_only=True)
class Autoencoder(Architecture):
    """An autoencoder with `depth` dense layers each way (footnote 7). The code and the output are linear.

    `enhanced` adds batch normalisation to every layer but the output, and a skip connection around every
    layer whose input and output are equally wide.
    """

    depth: Annotated[int, Meta(ge=1, le=16)]
    enhanced: bool
    kind = "ae"
    domain = "log"
    measured = (".mean", ".variance")
    update_multiplier = 5

    @property
    def needs_calibration(self) -> bool:
        return self.enhanced

    def n_weights(self, n_columns: int) -> int:
        return self.n_components * (n_columns + self.n_components * (self.depth - 1))

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        depth, width = self.depth, self.n_components
        widths = [rows.shape[1], *[width] * (2 * depth - 1), rows.shape[1]]
        params = {}
        for index, (n_in, n_out) in enumerate(pairwise(widths)):
            gain = 1 if self._is_linear(index) else 2
            params[f"{index}.weights"] = rng.normal(0, np.sqrt(gain / n_in), (n_in, n_out))
            params[f"{index}.bias"] = np.zeros(n_out)
            if self._is_normalised(index):
                params[f"{index}.scale"] = np.full(n_out, _RESIDUAL_SCALE if n_in == n_out else 1.0)
                params[f"{index}.mean"] = np.zeros(n_out)
                params[f"{index}.variance"] = np.ones(n_out)
        return params

    def encode(self, params: Params, rows: Array) -> Array:
        """The code of each row. For a VAE, that is the mean of the posterior."""
        return self._run(params, rows, range(self.depth), _stored(params))

    def decode(self, params: Params, codes: Array) -> Array:
        depth = self.depth
        return self._run(params, codes, range(depth, 2 * depth), _stored(params))

    def loss(self, params: Params, rows: Array, key: Key) -> Array:
        """The negative log-likelihood of a row under a Gaussian decoder of unit variance."""
        error = self._run(params, rows, range(2 * self.depth), _of_batch) - rows
        return 0.5 * (error**2).sum(-1).mean()

    def calibrated(self, params: Params, rows: Array) -> Params:
        """Fix the statistics of batch normalisation at their values on `rows`."""
        measured = {}

        def measure(layer: str, x: Array) -> tuple[Array, Array]:
            mean, variance = _of_batch(layer, x)
            measured[f"{layer}.mean"] = mean
            measured[f"{layer}.variance"] = variance
            return mean, variance

        self._run(params, rows, range(2 * self.depth), measure)
        return params | measured

    def _run(self, params: Params, x: Array, layers: range, moments: Moments) -> Array:
        for index in layers:
            y = x @ params[f"{index}.weights"]
            if self._is_normalised(index):
                mean, variance = moments(str(index), y)
                y = (y - mean) * jax.lax.rsqrt(variance + _VARIANCE_EPSILON) * params[f"{index}.scale"]
            y += params[f"{index}.bias"]
            if not self._is_linear(index):
                y = jax.nn.relu(y)
            x = x + y if self.enhanced and x.shape == y.shape else y
        return x

    def _is_linear(self, index: int) -> bool:
        return (index + 1) % self.depth == 0

    def _is_normalised(self, index: int) -> bool:
        return self.enhanced and index < 2 * self.depth - 1


@dataclass(frozen=True, kw_only=True)
class VariationalAutoencoder(Autoencoder):
    decoder_variance: Positive
    kind = "vae"

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        params = super().initialise(rng, rows)
        weights = np.zeros_like(params[f"{self.depth - 1}.weights"])
        bias = np.full(self.n_components, _INITIAL_LOG_VARIANCE)
        return params | {"log_variance.weights": weights, "log_variance.bias": bias}

    def loss(self, params: Params, rows: Array, key: Key) -> Array:
        """The negative evidence lower bound."""
        features = self._run(params, rows, range(self.depth - 1), _of_batch)
        codes = self._run(params, features, range(self.depth - 1, self.depth), _of_batch)
        log_variance = features @ params["log_variance.weights"] + params["log_variance.bias"]
        divergence = 0.5 * (codes**2 + jnp.exp(log_variance) - log_variance - 1).sum(-1)
        codes += jnp.exp(0.5 * log_variance) * random.normal(key, codes.shape)
        error = self._run(params, codes, range(self.depth, 2 * self.depth), _of_batch) - rows
        return (0.5 * (error**2).sum(-1) / self.decoder_variance + divergence).mean()


def _of_batch(layer: str, x: Array) -> tuple[Array, Array]:
    return x.mean(0), x.var(0)


def _stored(params: Params) -> Moments:
    return lambda layer, x: (params[f"{layer}.mean"], params[f"{layer}.variance"])
