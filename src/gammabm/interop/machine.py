"""`Machine`, the pytree that `to_jax` returns."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import register_dataclass
from jax.typing import ArrayLike

from gammabm.errors import InputError
from gammabm.inference import gibbs, likelihood
from gammabm.interop.normaliser import Reweighted
from gammabm.models.model import Model, Network
from gammabm.runtime import trees
from gammabm.storage import entries
from gammabm.storage.bundles import MAIN, ModelFile


class Trained:
    """The trained model, which supplies everything that is not learned. JAX treats it as a constant."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def reweighted(self) -> Reweighted:
        found = Reweighted.of(self.model)
        if found.log_z.doubt:
            warnings.warn(
                f"log Z is not to be trusted, and log_prob may be too high: {found.log_z.doubt}", stacklevel=2
            )
        return found

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        """It is the same for every copy of a model, so that their pytrees can be combined."""
        model = self.model
        return model.architecture, model.config, model.log_z, entries.fingerprint(model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trained) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(entries.fingerprint(self.model))

    def __repr__(self) -> str:
        return repr(self.model.architecture)

    def __getstate__(self) -> bytes:
        return ModelFile({MAIN: entries.to_entry(self.model)}).to_bytes()

    def __setstate__(self, content: bytes) -> None:
        self.model = entries.to_model(ModelFile.from_bytes(content).main)

    def __deepcopy__(self, _: object) -> Self:
        return self


@register_dataclass
@dataclass(frozen=True)
class Machine:
    """A trained model as a pytree whose leaves are its learned parameters.

    The methods are pure, so they work under `jit`, `vmap` and `grad`. They take complete rows in the user's units,
    with the columns last and any number of leading axes. They compute in float32, or in float64 if either the rows
    or the parameters have that type.
    """

    params: dict[str, Array]
    """The raw parameters by name. They are unconstrained, so any gradient step leaves a valid model."""
    trained: Trained = field(metadata={"static": True})

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls({_short(path): array for path, array in model.parameters().items()}, Trained(model))

    def encode(self, x: ArrayLike) -> Array:
        """The code of each row, which is the mean of the hidden units given that row."""
        return self._apply(Network.encode, x, self.trained.model.n_columns)

    def decode(self, h: ArrayLike) -> Array:
        """The row that each code stands for, which is the mean of the visible units in the user's units."""
        return self._apply(Network.decode, h, self.trained.model.architecture.n_components)

    def free_energy(self, x: ArrayLike) -> Array:
        """Minus the log density of each row, up to the constant log Z."""
        self.trained.model.require_rbm("a free energy")
        return self._apply(Network.free_energy, x, self.trained.model.n_columns)

    def log_prob(self, x: ArrayLike) -> Array:
        """The normalised log density of each row, in nats. Its gradient includes that of log Z.

        With more than 20 hidden units, log Z is estimated from samples of the trained model. The result and its
        gradient are then NaN if the parameters have moved too far from the trained ones for those samples to apply.
        """
        model = self.trained.model
        model.require_rbm("log_prob")
        if not model.has_density:
            raise InputError(
                "log_prob needs a probability density, which a model that is trained for codes lacks; "
                'use recipe="generative"'
            )

        def log_prob(network: Network, rows: Array) -> Array:
            if likelihood.can_enumerate(model):
                log_z = likelihood.enumerated_log_z(network)
            else:
                log_z = self.trained.reweighted(network, _cast(model.network, rows.dtype))
            return -network.free_energy(rows) - log_z

        return self._apply(log_prob, x, model.n_columns)

    def gibbs(self, key: Array, x: ArrayLike) -> Array:
        """The rows after one Gibbs sweep, which draws the hidden units and then new visible ones.

        `key` is a key of `jax.random`. The draws count as constants, as contrastive divergence needs them to, so
        their gradient is zero.
        """
        self.trained.model.require_rbm("a Gibbs sweep")
        words = jax.random.bits(key, (2,), jnp.uint32)

        def sweep(network: Network, rows: Array) -> Array:
            network, rows = lax.stop_gradient((network, rows))
            rbm = network.rbm()
            v = rbm.visible.statistics(network.transform.forward(rows))
            h = gibbs.start(rbm, words, rbm.hidden_natural(v))
            return network.transform.inverse(rbm.visible.values(gibbs.sweep(rbm, words, 0, h).v))

        return self._apply(sweep, x, self.trained.model.n_columns)

    def _apply(self, function: Callable[[Network, Array], Array], x: Any, width: int) -> Array:
        """`function` of the network with these parameters, and of `x` as a matrix of rows."""
        x = jnp.asarray(x)
        if x.ndim == 0 or x.shape[-1] != width:
            raise InputError(f"an array of shape (..., {width}) is needed, not {x.shape}")
        dtype = jnp.result_type(jnp.float32, x, *self.params.values())
        model = self.trained.model
        network = trees.replaced(model.network, {path: self.params[_short(path)] for path in model.parameters()})
        with jax.default_matmul_precision("highest"):
            result = function(_cast(network, dtype), x.reshape(-1, width).astype(dtype))
        return result.reshape(x.shape[:-1] + result.shape[1:]).astype(dtype)


def _short(path: str) -> str:
    """A name such as "main.weights" or "transform.knee"."""
    return path.replace("params.", "")


def _cast(network: Network, dtype: Any) -> Network:
    return jax.tree.map(lambda array: jnp.asarray(array, dtype), network)
