"""The Gibbs sweep of an RBM, which training, annealing, sampling and imputation all use."""

from collections.abc import Callable
from typing import NamedTuple

from jax import Array
from jax.typing import ArrayLike

from gammabm.models.rbm import RBM
from gammabm.runtime import random
from gammabm.runtime.random import Key


class Sweep(NamedTuple):
    """The states that a sweep drew, and the natural parameters that it drew them from."""

    visible_natural: Array
    v: Array
    hidden_natural: Array
    h: Array


def start(rbm: RBM, key: Key, hidden_natural: Array) -> Array:
    """The hidden state that a chain with this key starts from."""
    return rbm.hidden.sample(_key(key, 0, 0), hidden_natural)


def sweep(rbm: RBM, key: Key, index: ArrayLike, h: Array, clamp: Callable[[Array], Array] = lambda v: v) -> Sweep:
    """Sweep number `index` of the chain with this key: draw v given h, apply `clamp` to it, and draw h given v."""
    return sweep_from(rbm, key, index, rbm.visible_natural(h), clamp)


def sweep_from(
    rbm: RBM, key: Key, index: ArrayLike, visible_natural: Array, clamp: Callable[[Array], Array] = lambda v: v
) -> Sweep:
    """The same, for a caller that has the natural parameters of p(v | h) already."""
    v = clamp(rbm.visible.sample(_key(key, index, 1), visible_natural))
    hidden_natural = rbm.hidden_natural(v)
    return Sweep(visible_natural, v, hidden_natural, rbm.hidden.sample(_key(key, index + 1, 0), hidden_natural))


def _key(key: Key, index: ArrayLike, layer: int) -> Key:
    return random.fold_in(random.fold_in(key, index), layer)
