"""Point estimates and quantiles, in the user's units, from the particles of the Hamiltonian sampler."""

import jax
import numpy as np
from jax import Array

from gammabm.inference.particles import N_PARTICLES, Chains
from gammabm.models.compute import jit, map_rows
from gammabm.models.network import Network

_THINNING = 4
_ZERO_ABOVE = 0.85
"""The estimate is a zero where the probability of a zero is above this."""


def summary(network: Network, levels: tuple[float, ...], chains: Chains) -> np.ndarray:
    """The estimate and these quantiles, all from the same draws: (rows, 1 + levels, columns)."""
    n_rounds = min(max(128 // network.n_columns, 8), 32)  # narrow tables can afford more
    y = np.concatenate([chains.advance(network, 1 if index else 2) for index in range(n_rounds)], 1)
    quantiles = np.quantile(y, levels, 1).swapaxes(0, 1) if levels else y[:, :0]
    return shown(network, np.concatenate([_estimate(network, y)[:, None], quantiles], 1))


def draws(network: Network, n_draws: int, chains: Chains) -> np.ndarray:
    """(rows, draws, columns). Neighbouring particles may share a parent, so a few draws are taken from far apart."""
    n_rounds = -(-n_draws // N_PARTICLES)
    y = np.concatenate([chains.advance(network, _THINNING * (1 if n else 2)) for n in range(n_rounds)], 1)
    return shown(network, y[:, np.arange(n_draws) * y.shape[1] // n_draws])


def shown(network: Network, y: np.ndarray) -> np.ndarray:
    """Warped rows in the user's units, with a zero for each latent value below 0."""
    x = map_rows(lambda block: unwarped(network, block), y.reshape(-1, y.shape[-1]).astype(np.float32))
    return (x if network.architecture.domain == "real" else np.maximum(x, 0)).reshape(y.shape)


def _estimate(network: Network, y: np.ndarray) -> np.ndarray:
    """The warped mean of the links. A latent value below 0 counts as the zero that it stands for."""
    if not network.whitening:
        return y.mean(1)
    warp = jax.device_get(network.whitening.warp)
    links = warp.to_link(y).clip(warp.lowest, warp.highest)
    zero = (links <= 0) & (warp.linear > 0) & (network.architecture.domain != "real")
    return warp.from_link(np.where(zero.mean(1) > _ZERO_ABOVE, -1, np.where(zero, 0, links).mean(1)))


@jit
def unwarped(network: Network, y: Array) -> Array:
    return network.warp.inverse(y)
