"""`Machine`, the pytree that `to_jax` returns."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import register_dataclass
from jax.typing import ArrayLike

from gammabm.errors import InputError
from gammabm.inference import gibbs, likelihood
from gammabm.interop.normaliser import Reweighted
from gammabm.models import stack
from gammabm.models.model import MAIN, Model, Network
from gammabm.runtime import trees
from gammabm.storage import entries
from gammabm.storage.bundles import ModelFile


class Trained:
    """The trained model, which supplies everything that is not learned. JAX treats it as a constant."""

    def __init__(self, model: Model, columns: list[str] | None) -> None:
        self.model = model
        self.columns = columns

    def unlabelled(self, rows: Any) -> Any:
        """The values of a table with named columns, which must be those of training. Any other array is unchanged."""
        if not hasattr(rows, "columns"):
            return rows
        if self.columns and list(rows.columns) != self.columns:
            raise InputError(f"the columns must be {self.columns}, in that order, not {list(rows.columns)}")
        return np.array(rows)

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
        return model.architecture, model.config, model.log_z, entries.fingerprint(model), self.columns

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trained) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(entries.fingerprint(self.model))

    def __repr__(self) -> str:
        return repr(self.model.architecture)

    def to_bytes(self) -> bytes:
        return ModelFile({MAIN: entries.to_entry(self.model, columns=self.columns)}).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = ModelFile.from_bytes(content)
        return cls(entries.to_model(stored.main), stored.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __deepcopy__(self, _: object) -> Self:
        return self


@register_dataclass
@dataclass(frozen=True)
class Machine:
    """A trained model as a pytree whose leaves are its learned parameters.

    The methods are pure, so they work under `jit`, `vmap` and `grad`. They take complete rows in the user's units,
    with the columns last and any number of leading axes. They compute in float32, or in float64 if JAX's x64 mode
    is on and either the rows or the parameters have that type.
    """

    params: dict[str, Array]
    """The raw parameters by name. They are unconstrained, so any gradient step leaves a valid model."""
    trained: Trained = field(metadata={"static": True})

    @classmethod
    def of(cls, model: Model, columns: list[str] | None = None) -> Self:
        return cls({_short(path): array for path, array in model.parameters().items()}, Trained(model, columns))

    def encode(self, x: ArrayLike, layer: int | None = None) -> Array:
        """The code of each row, which is the mean of the hidden units given that row.

        `layer` asks for a lower layer of a stack, counted from 1.
        """
        depth = len(stack.up_to(self.trained.model, layer).architecture.layers)
        return self._on_rows(lambda network, rows: stack.lower(network, depth).encode(rows), x)

    def decode(self, h: ArrayLike) -> Array:
        """The row that each code stands for, which is the mean of the visible units in the user's units."""
        return self._apply(Network.decode, h, self.trained.model.architecture.n_components)

    def free_energy(self, x: ArrayLike) -> Array:
        """Minus the log density of each row, up to the constant log Z."""
        self.trained.model.require_rbm("a free energy")
        return self._on_rows(_free_energy, x)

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
            return -_free_energy(network, rows) - log_z

        return self._on_rows(log_prob, x)

    def gibbs(self, key: Array, x: ArrayLike) -> Array:
        """The rows after one Gibbs sweep, which draws the hidden units and then new visible ones.

        `key` is a key of `jax.random`. The draws count as constants, as contrastive divergence needs them to, so
        their gradient is zero.
        """
        self.trained.model.require_rbm("a Gibbs sweep")
        if not isinstance(key, jax.Array | np.ndarray):
            raise InputError(f"the first argument must be a key such as jax.random.key(0), not {key!r}")
        words = jax.random.bits(key, (2,), jnp.uint32)

        def sweep(network: Network, rows: Array) -> Array:
            network, rows = lax.stop_gradient((network, rows))
            rbm = network.rbm()
            v = rbm.visible.statistics(network.transform.forward(rows))
            h = gibbs.start(rbm, words, rbm.hidden_natural(v))
            return network.transform.inverse(rbm.visible.values(gibbs.sweep(rbm, words, 0, h).v))

        return self._on_rows(sweep, x)

    def _on_rows(self, function: Callable[[Network, Array], Array], x: Any) -> Array:
        return self._apply(function, self.trained.unlabelled(x), self.trained.model.n_columns)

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


def _free_energy(network: Network, rows: Array) -> Array:
    """It is infinite for a row with a negative value, which a model of positive data cannot give."""
    energy = network.free_energy(rows)
    if network.architecture.domain == "real":
        return energy
    return jnp.where((rows < 0).any(-1), jnp.inf, energy)


def _short(path: str) -> str:
    """A name such as "main.weights" or "transform.knee"."""
    return path.replace("params.", "")


def _cast(network: Network, dtype: Any) -> Network:
    return jax.tree.map(lambda array: jnp.asarray(array, dtype), network)
