"""The posterior of magnitudes that were observed in noise, by mean field.

The hidden means for a first guess give each bin a gamma prior with shape α and rate β. With the noisy magnitude r and
the noise power λ, the posterior of the clean magnitude a is proportional to a^(α-1) exp(-βa) × exp(-a²/λ) I₀(2ar/λ),
the second factor being the Rice likelihood. Its moments are found by quadrature. From a good guess, one such update
does as well as several.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.inference.evidence import Evidence
from gammabm.models.compute import jit, map_rows
from gammabm.models.network import Network
from gammabm.models.units.gamma import shape_and_rate

_NODES = np.linspace(-5.0, 2.8, 11).tolist()
"""In log a, in approximate standard deviations from the mean. The posterior has a long lower tail."""


def estimate(network: Network, evidence: Evidence) -> np.ndarray:
    """The geometric mean of each clean magnitude, for a model with gamma visible units."""
    assert evidence.noise_power is not None
    guess = evidence.values if evidence.guess is None else evidence.guess
    return map_rows(
        partial(_estimate, network), np.stack([evidence.values, evidence.noise_power, guess], 1), 128, threads=True
    )


def expected_statistics(natural: Array, observed: Array, noise_power: Array) -> Array:
    """E[a] and E[log a], for independent gamma priors with these natural parameters."""
    shape, rate = shape_and_rate(natural)
    prior_power = shape * (shape + 1) / rate**2
    # The nodes are placed by a Gaussian approximation: the gamma prior, times a likelihood that is centred on r
    # where the sound is well above the noise, and on 0 where it is not.
    wiener = prior_power / (prior_power + noise_power)
    clarity = jnp.minimum(wiener * observed**2 / noise_power, 1)
    precision, sharpness = rate**2 / shape, 2 / noise_power
    mean = (rate + sharpness * observed * clarity) / (precision + sharpness)
    centre, deviation = jnp.log(mean), jnp.minimum(jax.lax.rsqrt(precision + sharpness) / mean, 1)

    def exponent(log_a: Array, a: Array) -> Array:
        return shape * log_a - rate * a - (a - observed) ** 2 / noise_power

    # The nodes are written out one by one, so that XLA fuses all of them into one pass over the bins.
    reference, total, values, logs = exponent(centre, mean), 0.0, 0.0, 0.0
    for node in _NODES:
        a = jnp.exp(log_a := centre + deviation * node)
        weight = jnp.exp((exponent(log_a, a) - reference).clip(-50, 50)) * scaled_i0(2 * a * observed / noise_power)
        total, values, logs = total + weight, values + weight * a, logs + weight * log_a  # type: ignore[assignment]
    return jnp.concatenate([values / total, logs / total], -1)


def scaled_i0(x: Array) -> Array:
    """exp(-x) I₀(x) within 0.6%, by a quasi-rational approximation that is far cheaper than the exact function."""
    squared = x**2
    ratio = (1 + 0.24273 * squared) / (1 + 0.43023 * squared)
    return ratio * (1 + jnp.exp(-2 * x)) / 2 * jax.lax.rsqrt(jnp.sqrt(1 + squared / 4))


@jit
def _estimate(network: Network, rows: Array) -> Array:
    rbm, scaling = network.rbm(), network.scaling
    observed, guess = scaling.forward(rows[:, 0]), scaling.forward(rows[:, 2])
    noise_power = jnp.maximum(rows[:, 1] / scaling.scale**2, 1e-8 * observed**2 + 1e-20)

    prior = rbm.visible_natural(rbm.hidden_mean(rbm.visible.statistics(guess)))
    return scaling.inverse(rbm.visible.point_estimate(expected_statistics(prior, observed, noise_power)))
