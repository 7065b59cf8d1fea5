"""A network: a transform of the user's data, followed by an RBM or an autoencoder."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.architectures import Architecture, Params, RBMArchitecture
from gammabm.models.gaussian import MultivariateGaussian
from gammabm.models.rbm import RBM
from gammabm.models.scaling import ColumnScaling, Moments
from gammabm.models.transforms import Composed, Inverted, Transform
from gammabm.models.whitening import LOG_STD, Rectify, Whitening


@register_dataclass
@dataclass(frozen=True)
class Imputer:
    """Two copies of the RBM's parameters, one for each direction, that are trained only to fill gaps."""

    up: Params
    down: Params
    gap_bias: Array
    """(columns, hidden units): what each missing column adds to the hidden biases."""


@register_dataclass
@dataclass(frozen=True)
class Parameters:
    """Everything that gradient descent changes. A part is None if the model was trained without it."""

    main: Params
    decoder: Params | None = None
    """The untied decoder of a fine-tuned model."""
    binary_decoder: Params | None = None
    """The decoder that was refitted to searched binary codes."""
    imputer: Imputer | None = None
    noise_estimator: Params | None = None
    """The weights of `models.noise_estimator`, which tells noise from the sound that the RBM was trained on."""
    mixing: Params | None = None
    """The learned part of a whitened model's transform."""

    def copies(self) -> list[Params]:
        """Every set of raw parameters of the architecture that the model holds."""
        halves = [self.imputer.up, self.imputer.down] if self.imputer else []
        return [params for params in (self.main, self.decoder, self.binary_decoder, *halves) if params]


@register_dataclass
@dataclass(frozen=True)
class Network:
    """What compiled functions take: everything that their results depend on, and nothing else."""

    architecture: Architecture = field(metadata={"static": True})
    params: Parameters
    scaling: ColumnScaling
    moments: Moments
    gaussian: MultivariateGaussian | None = None
    """Over z-scores. It gives the imputer its first guess, so only a model with an imputer has one."""
    whitening: Whitening | None = None
    """If present it takes the place of `scaling`, which then serves only the imputer."""
    limits: Array | None = None
    """The detection limit of each column of a table, with 0 for none."""

    @property
    def n_columns(self) -> int:
        return len(self.scaling.scale)

    @property
    def transform(self) -> Transform:
        """From the user's units to the values of the visible units."""
        if not self.whitening:
            return self.scaling
        steps = self.whitening.warp, self.from_warped
        return Composed(steps if self.architecture.domain == "real" else (Rectify(), *steps))

    @property
    def warp(self) -> Transform:
        """From the user's units to roughly standard normal columns, each on its own."""
        return self.whitening.warp if self.whitening else Composed((self.scaling, self.z_scores))

    @property
    def from_warped(self) -> Transform:
        """From warped rows to the values of the visible units."""
        if self.whitening and self.params.mixing:
            return self.whitening.visible(self.params.mixing, self.architecture.domain)
        return Inverted(self.z_scores)

    def warped_log_density(self, y: Array) -> Array:
        """log Z + log p(y) of warped rows."""
        rbm, rows = self.rbm(), y.reshape(-1, y.shape[-1])
        found = self.from_warped.log_det(rows) - rbm.free_energy(rbm.visible.statistics(self.from_warped.forward(rows)))
        return found.reshape(y.shape[:-1])

    @property
    def z_scores(self) -> Transform:
        """From scaled rows to z-scores."""
        return self.moments.z_scores(self.architecture.domain)

    @property
    def visible_moments(self) -> tuple[Array, Array]:
        """Roughly the mean and variance of each visible unit in training."""
        if not self.whitening:
            return self.moments.mean, self.moments.variance
        one = jnp.ones_like(self.moments.mean)
        return (one, LOG_STD**2 * one) if self.architecture.domain == "positive" else (0 * one, one)

    def with_params(self, **parts: Any) -> "Network":
        return replace(self, params=replace(self.params, **parts))

    def rbm(self, params: Params | None = None) -> RBM:
        """The RBM of `params`, or by default of the main parameters."""
        assert isinstance(self.architecture, RBMArchitecture), "`Model.require_rbm` refuses other kinds first"
        return self.architecture.rbm(params or self.params.main)

    def encode(self, x: Array) -> Array:
        return self.architecture.encode(self.params.main, self.transform.forward(x))

    def decode(self, codes: Array) -> Array:
        return self.transform.inverse(self.architecture.decode(self.params.decoder or self.params.main, codes))

    def decode_bits(self, bits: Array) -> Array:
        params = self.params.binary_decoder or self.params.main
        return self.transform.inverse(self.architecture.decode(params, bits.astype(self.scaling.scale.dtype)))

    def reconstruct(self, x: Array) -> Array:
        return self.decode(self.encode(x))
