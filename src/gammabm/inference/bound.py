"""What the upper layers of a stack add to the log density of its first RBM, by the variational lower bound.

With q for the upward pass, the bound is E_q[log p(v | h₁) + … + log p(h_top) - log q]. Each layer of q is the exact
posterior of its own RBM. So the bound is the first RBM's unnormalised log density, plus for each hidden layer the log
ratio of its mass under the RBM above to that under the RBM below, minus the log Z of the top RBM.
"""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.models import stack
from gammabm.models.model import Network
from gammabm.runtime.blocks import BLOCK_ROWS, map_rows
from gammabm.runtime.compilation import jit

_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 2**16, 16, 512
"""A row gets as many draws as the work divided by the number of weights, within these limits."""
_BLOCK_VALUES = 2**20
_REJECTED_WEIGHT = 1e-9


def gain(network: Network, x: np.ndarray) -> np.ndarray:
    """For rows in the user's units, the mean of those log ratios over draws from q. It is 0 for a single RBM."""
    if not network.architecture.is_stack:
        return np.zeros(len(x))
    return map_rows(partial(_of_rows, network, _thresholds(network)), x.astype(float))


def gain_of_draws(network: Network, y: np.ndarray) -> np.ndarray:
    """The same for a stack, averaged over the (rows, draws, columns) of warped rows from a posterior."""
    size = min(max(_BLOCK_VALUES // y[0].size, 1), BLOCK_ROWS)
    return map_rows(partial(_of_warped, network, _thresholds(network)), y.astype(float), size)


def _thresholds(network: Network) -> list[np.ndarray]:
    """For each layer below the top, the (draws, units) that a logit must exceed for its unit to be on.

    They form a Latin hypercube, and are the same for every row, so a row's bound does not depend on the other rows.
    """
    n_draws = min(max(_WORK // network.n_weights, _FEWEST_DRAWS), _MOST_DRAWS)
    widths = network.architecture.widths[:-1]
    rng = np.random.default_rng(0)
    strata = rng.permuted(np.tile(np.arange(n_draws)[:, None], sum(widths)), axis=0)
    uniform = (strata + rng.random(strata.shape)) / n_draws
    return np.hsplit(np.log(uniform / (1 - uniform)), np.cumsum(widths)[:-1])


@partial(jit, float64=True)
def _of_rows(network: Network, thresholds: list[Array], x: Array) -> Array:
    return _mean_gain(network, thresholds, network.transform.forward(x)[None])


@partial(jit, float64=True)
def _of_warped(network: Network, thresholds: list[Array], y: Array) -> Array:
    spread = y[:, :: max(y.shape[1] // len(thresholds[0]), 1)]  # neighbouring particles may share a parent
    return _mean_gain(network, thresholds, jax.vmap(network.transform.mixing.forward, 1)(spread))


def _mean_gain(network: Network, thresholds: list[Array], visible: Array) -> Array:
    """`visible` is (versions, rows, columns), and the draws take the versions in turn."""
    rbms = [layer.rbm() for layer in stack.layers(network)]
    first_logits = rbms[0].hidden_natural(rbms[0].visible.statistics(visible))

    def add(draw: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        logits = first_logits[draw % len(first_logits)]
        # A draw that the first layer forbids is rejected. Its nearest allowed state counts only if all draws are.
        weight = jnp.where(rbms[0].hidden.allows(logits > thresholds[0][draw]), 1, _REJECTED_WEIGHT)
        log_ratio = jnp.zeros(len(logits))
        for (below, above), own in zip(pairwise(rbms), thresholds, strict=True):
            h = below.hidden.nearest(jax.nn.sigmoid(logits - own[draw]))
            log_ratio += below.hidden_free_energy(h) - above.free_energy(h)
            logits = above.hidden_natural(h)
        return totals[0] + weight * log_ratio, totals[1] + weight

    zeros = jnp.zeros(visible.shape[1])
    total, weights = lax.fori_loop(0, len(thresholds[0]), add, (zeros, zeros))
    return total / weights
