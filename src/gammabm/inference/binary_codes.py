"""Binary codes: by thresholding the posterior, as the paper does, or by searching for a better one."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.errors import InputError
from gammabm.models import stack
from gammabm.models.model import Model, Network
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit

LOUDNESS_POWER = 0.6
"""An error in the logarithm of a magnitude is heard about in proportion to this power of the magnitude."""

_VISITS = 1600
"""The search offers this many flips to a row, but at least two sweeps and at most four."""
_TRIALS_A_SWEEP = 4
"""For a stack. With 64 bits, 16 flips that were chosen by the gradient gained as much as offering a flip to all."""
_INVALID_COST = 1e6
"""The cost of a negative magnitude, or of the NaN of an all-off state, so that neither is ever an improvement."""
_Visit = tuple[Array, Array, Array, Array]
"""The visible natural parameters, the lowest cost so far, and the weights and state of the unit to be visited."""


def encoder(model: Model, importance: np.ndarray | None) -> Callable[[np.ndarray], np.ndarray]:
    """The function from rows to boolean codes.

    With an `importance` for each column it searches for the codes. Without one it thresholds the posterior.
    """
    check_possible(model)
    if importance is None:
        return partial(map_rows, partial(_threshold, model.network))
    sweeps = min(4, max(2, _VISITS // model.architecture.n_components))
    search_block = partial(_search, model.network, importance, sweeps)
    return partial(map_rows, search_block, size=128, threads=True)


def check_possible(model: Model) -> None:
    """Raise `InputError` unless the model has binary codes."""
    params = model.network.params
    if params.binary_decoder:
        return
    if params.decoder and model.architecture.is_stack:
        raise InputError("this stack was fine-tuned for real-valued codes; train it further with --init and --binary")
    stack.top(model).require_rbm("a binary code", binary_hidden=True)


def decode(model: Model, bits: np.ndarray) -> np.ndarray:
    return map_rows(partial(_decode, model.network), bits)


def threshold(network: Network, x: Array) -> Array:
    return stack.layer(network, -1).rbm().hidden.nearest(network.encode(x)) > 0


def distortion(x: Array, rebuilt: Array, importance: Array) -> Array:
    """For each row, the weighted mean of r + 1/r - 2, where r is the ratio of a rebuilt value to the original.

    Near r = 1 that equals log(r)², and it needs no logarithm.
    """
    over, under = _error_weights(x, importance)
    return (over * rebuilt + under / rebuilt).sum(-1) - 2


def compressed_error(x: Array, rebuilt: Array, importance: Array) -> Array:
    """For each row, the weighted mean squared error of the values to half the `LOUDNESS_POWER`."""
    power = LOUDNESS_POWER / 2
    return (importance * (rebuilt**power - x**power) ** 2).mean(-1) / importance.mean()


def cost_of(network: Network) -> Callable[[Array, Array, Array], Array]:
    """What the search minimises. A stack keeps the error that it was fine-tuned on."""
    return compressed_error if network.architecture.is_stack else distortion


def search(network: Network, importance: Array, sweeps: int, x: Array) -> Array:
    """Bits whose cost is at most that of the thresholded posterior."""
    if network.architecture.is_stack:
        return _by_gradient(network, importance, sweeps, x)
    return _in_turn(network, importance, sweeps, x)


def _by_gradient(network: Network, importance: Array, sweeps: int, x: Array) -> Array:
    """Try the flips that the gradient of the error favours. In a stack, each trial runs the whole decoder."""

    def judged(bits: Array) -> tuple[Array, Array]:
        cost, pull_back = jax.vjp(lambda trial: compressed_error(x, network.decode_bits(trial), importance), bits)
        (slopes,) = pull_back(jnp.ones_like(cost))
        return cost, slopes * (1 - 2 * bits)

    def attempt(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        bits, cost, changes, tried = state
        is_chosen = jax.nn.one_hot(jnp.where(tried, jnp.inf, changes).argmin(1), bits.shape[1], dtype=bool)
        flipped = jnp.where(is_chosen, 1 - bits, bits)
        new_cost, new_changes = judged(flipped)
        is_better = new_cost < cost
        bits = jnp.where(is_better[:, None], flipped, bits)
        changes = jnp.where(is_better[:, None], new_changes, changes)
        return bits, jnp.where(is_better, new_cost, cost), changes, tried | is_chosen

    start = threshold(network, x).astype(x.dtype)
    n_trials = jnp.minimum(_TRIALS_A_SWEEP * sweeps, start.shape[1])
    return lax.fori_loop(0, n_trials, attempt, (start, *judged(start), jnp.zeros(start.shape, bool)))[0] > 0


def _in_turn(network: Network, importance: Array, sweeps: int, x: Array) -> Array:
    """From the thresholded posterior, visit each unit in turn and flip it if that lowers the distortion.

    A flip changes the visible natural parameters by one column of the weights, so trying it needs no product.
    Inside the loop the rows are the last axis, along which every operation is vectorised.
    """
    rbm = network.rbm(network.params.binary_decoder)
    over, under = (weights.T for weights in _error_weights(x, importance))
    columns = rbm.columns()

    def cost(natural: Array) -> Array:
        expected = rbm.visible.values(rbm.visible.mean(natural.T))
        rebuilt = network.transform.inverse(expected).T
        return jnp.ones(len(rebuilt)) @ jnp.where(rebuilt > 0, over * rebuilt + under / rebuilt, _INVALID_COST)

    def visit(state: _Visit, following: tuple[Array, Array]) -> tuple[_Visit, Array]:
        # A unit is fetched one visit ahead, because XLA does not vectorise a cost that does the fetching.
        natural, best, column, on = state
        step = 1 - 2 * on
        tried = cost(natural + column[:, None] * step)
        step = jnp.where(tried < best, step, 0)
        natural = natural + column[:, None] * step
        best = jnp.minimum(tried, best)
        return (natural, best, *following), on + step

    def sweep(_: Array, units: Array) -> Array:
        natural = rbm.visible_natural(units.T).T
        following = jnp.roll(columns, -1, 0), jnp.roll(units, -1, 0)
        first = natural, cost(natural), columns[0], units[0]
        return lax.scan(visit, first, following)[1]

    start = threshold(network, x)
    found = lax.fori_loop(0, sweeps, sweep, start.astype(x.dtype).T).T > 0
    return jnp.where(rbm.hidden.allows(found)[:, None], found, start)


def _error_weights(x: Array, importance: Array) -> tuple[Array, Array]:
    weights = importance * x**LOUDNESS_POWER
    weights /= weights.sum(-1, keepdims=True)
    return weights / x, weights * x


_threshold = jit(threshold)
_search = jit(search)
_decode = jit(Network.decode_bits)
