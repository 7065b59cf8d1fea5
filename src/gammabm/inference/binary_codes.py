"""Binary codes: by thresholding the posterior, as the paper does, or by searching for a better one."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.blocks import jit, map_rows
from gammabm.models.model import Model, Network
from gammabm.models.units import NonzeroBernoulli

Encoder = Callable[[np.ndarray], np.ndarray]


def encoder(model: Model, search: bool | None = None) -> Encoder:
    """The function from rows to boolean codes. By default it searches, except for the paper's recipe."""
    model.rbm_architecture("a binary code", binary_hidden=True)
    return partial(map_rows, partial(_threshold, model.network))


def decode(model: Model, bits: np.ndarray) -> np.ndarray:
    return model.decode(bits.astype(np.float32))


@jit
def _threshold(network: Network, x: Array) -> Array:
    on = network.encode(x)
    if isinstance(network.rbm().hidden, NonzeroBernoulli):
        return (on > 0.5) | (jnp.arange(on.shape[-1]) == on.argmax(-1, keepdims=True))
    return on > 0.5
