"""The posterior of magnitudes that were observed in noise, by mean field.

The hidden means give each bin a gamma prior with shape α and rate β. With the noisy magnitude r and the noise power λ,
the posterior of the clean magnitude a is proportional to a^(α-1) exp(-βa) × exp(-a²/λ) I₀(2ar/λ), the second factor
being the Rice likelihood. Its moments, found by quadrature, give the hidden means of the next round.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import i0e

from gammabm.inference.evidence import Evidence
from gammabm.models.compute import jit, map_rows
from gammabm.models.network import Network
from gammabm.models.units.gamma import shape_and_rate

_ROUNDS = 2
_NODES = np.linspace(-3.2, 2.0, 9, dtype=np.float32)
"""In log a, in approximate standard deviations from the Wiener estimate. The posterior has a long lower tail."""


def estimate(network: Network, evidence: Evidence) -> np.ndarray:
    """The geometric mean of each clean magnitude, for a model with gamma visible units."""
    assert evidence.noise_power is not None
    guess = evidence.values if evidence.guess is None else evidence.guess
    return map_rows(partial(_estimate, network), np.stack([evidence.values, evidence.noise_power, guess], 1), 256)


def expected_statistics(natural: Array, observed: Array, noise_power: Array) -> Array:
    """E[a] and E[log a], for independent gamma priors with these natural parameters."""
    shape, rate = shape_and_rate(natural)
    prior_power = shape * (shape + 1) / rate**2
    wiener = prior_power / (prior_power + noise_power)
    power = (wiener * observed) ** 2 + wiener * noise_power
    logs = 0.5 * jnp.log(power) + jnp.sqrt(wiener * noise_power / (2 * power)) * _NODES[:, None, None]
    a = jnp.exp(logs)
    log_weights = shape * logs - rate * a - (a - observed) ** 2 / noise_power
    weights = jnp.exp(log_weights - log_weights.max(0)) * i0e(2 * a * observed / noise_power)
    return jnp.concatenate([(weights * a).sum(0), (weights * logs).sum(0)], -1) / jnp.tile(weights.sum(0), 2)


@jit
def _estimate(network: Network, rows: Array) -> Array:
    rbm, scaling = network.rbm(), network.scaling
    observed, guess = scaling.forward(rows[:, 0]), scaling.forward(rows[:, 2])
    noise_power = jnp.maximum(rows[:, 1] / scaling.scale**2, 1e-8 * observed**2 + 1e-20)

    def update(_: Array, v: Array) -> Array:
        return expected_statistics(rbm.visible_natural(rbm.hidden_mean(v)), observed, noise_power)

    return scaling.inverse(
        rbm.visible.point_estimate(jax.lax.fori_loop(0, _ROUNDS, update, rbm.visible.statistics(guess)))
    )
