"""The solver for magnitudes that were observed in noise, under a model with gamma visible units.

The hidden units give each true magnitude a gamma prior with shape α and rate β. With the noisy magnitude r and the
noise power λ, the posterior of the true magnitude a is proportional to a^(α-1) exp(-βa) × exp(-a²/λ) I₀(2ar/λ), where
the second factor is the Rice likelihood.

The estimate is one mean-field update from the evidence's guess, which does as well as several if the guess is good.
Intervals and draws come from a Gibbs chain that starts at the guess.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.errors import InputError
from gammabm.inference.posterior import keys
from gammabm.inference.posterior.clamped import BURN_IN, INTERVAL_DRAWS, THINNING
from gammabm.inference.posterior.evidence import NoisyEvidence
from gammabm.models.model import Network
from gammabm.models.transforms import Scaling
from gammabm.models.units import Gamma
from gammabm.models.units.gamma import shape_and_rate
from gammabm.runtime import random
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key

_NODES = np.linspace(-5.0, 2.8, 11).tolist()
"""In log a, in approximate standard deviations from the mean. The posterior has a long lower tail."""
_WALK = 2.4
"""The best step of a Metropolis random walk in one dimension, in standard deviations."""
_BLOCK = 128


@dataclass(frozen=True)
class NoisyMagnitudes:
    network: Network

    def summary(self, evidence: NoisyEvidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        rows = _stacked(evidence)
        estimate = map_rows(partial(_estimate, self.network), rows, _BLOCK, threads=True)
        if not levels:
            return estimate[None]

        def quantiles(block: np.ndarray) -> np.ndarray:
            drawn = _draws(self.network, keys.by_content(key, block[:, 0]), INTERVAL_DRAWS, block)
            return np.quantile(drawn, levels, 1).swapaxes(0, 1)

        return np.concatenate([estimate[None], map_rows(quantiles, rows, _BLOCK, threads=True).swapaxes(0, 1)])

    def draws(self, evidence: NoisyEvidence, key: Key, n_draws: int) -> np.ndarray:
        rows = _stacked(evidence)
        chain_keys = keys.by_position(key, n_draws * len(rows))

        def of_block(chains: np.ndarray) -> Array:
            return _draws(self.network, chain_keys[chains], 1, rows[chains % len(rows)])

        return map_rows(of_block, np.arange(len(chain_keys)), _BLOCK, threads=True).reshape(n_draws, len(rows), -1)


def expected_statistics(natural: Array, observed: Array, noise_power: Array) -> Array:
    """E[a] and E[log a] by quadrature, for independent gamma priors with these natural parameters."""
    shape, rate = shape_and_rate(natural)
    mean, deviation = _approximation(shape, rate, observed, noise_power)
    centre = jnp.log(mean)

    def exponent(log_a: Array, a: Array) -> Array:
        return shape * log_a - rate * a - (a - observed) ** 2 / noise_power

    # The nodes are written out one by one, so that XLA fuses all of them into one pass over the columns.
    reference = exponent(centre, mean)
    total = values = logs = jnp.zeros_like(mean)
    for node in _NODES:
        log_a = centre + deviation * node
        a = jnp.exp(log_a)
        weight = jnp.exp((exponent(log_a, a) - reference).clip(-50, 50)) * scaled_i0(2 * a * observed / noise_power)
        total += weight
        values += weight * a
        logs += weight * log_a
    return jnp.concatenate([values / total, logs / total], -1)


def scaled_i0(x: Array) -> Array:
    """exp(-x) I₀(x) within 0.6%, by a quasi-rational approximation that is far cheaper than the exact function."""
    squared = x**2
    ratio = (1 + 0.24273 * squared) / (1 + 0.43023 * squared)
    return ratio * (1 + jnp.exp(-2 * x)) / 2 * lax.rsqrt(jnp.sqrt(1 + squared / 4))


def _approximation(shape: Array, rate: Array, observed: Array, noise_power: Array) -> tuple[Array, Array]:
    """Roughly the posterior mean of a, and the standard deviation of log a.

    It multiplies the prior by a Gaussian likelihood that is centred on r where the true magnitude is well above the
    noise, and on 0 where it is not.
    """
    prior_power = shape * (shape + 1) / rate**2
    wiener = prior_power / (prior_power + noise_power)
    clarity = jnp.minimum(wiener * observed**2 / noise_power, 1)
    precision = rate**2 / shape
    sharpness = 2 / noise_power
    mean = (rate + sharpness * observed * clarity) / (precision + sharpness)
    return mean, jnp.minimum(lax.rsqrt(precision + sharpness) / mean, 1)


def _stacked(evidence: NoisyEvidence) -> np.ndarray:
    return np.stack([evidence.values, evidence.noise_power, evidence.guess], 1, dtype=np.float32)


def _scaled(network: Network, rows: Array) -> tuple[Array, Array, Array]:
    """The observed values, the noise power and the guess, in the scale of the visible units."""
    scaling = network.transform
    if not isinstance(scaling, Scaling) or not isinstance(network.rbm().visible, Gamma):
        raise InputError("noisy evidence needs a model with gamma visible units that is not whitened")
    observed = scaling.forward(rows[..., 0, :])
    noise_power = jnp.maximum(rows[..., 1, :] / scaling.scale**2, 1e-8 * observed**2 + 1e-20)
    return observed, noise_power, scaling.forward(rows[..., 2, :])


@jit
def _estimate(network: Network, rows: Array) -> Array:
    rbm = network.rbm()
    observed, noise_power, guess = _scaled(network, rows)
    prior = rbm.visible_natural(rbm.hidden_mean(rbm.visible.statistics(guess)))
    expected = expected_statistics(prior, observed, noise_power)
    return network.transform.inverse(rbm.visible.point_estimate(expected))


@partial(jit, static_argnums=2)
def _draws(network: Network, row_keys: Array, n_draws: int, rows: Array) -> Array:
    """(rows, draws, columns), from one chain for each row."""
    rbm = network.rbm()

    def chain(key: Key, row: Array) -> Array:
        observed, noise_power, guess = _scaled(network, row)

        def sweep(log_a: Array, index: Array) -> tuple[Array, Array]:
            hidden_key, visible_key = random.split(random.fold_in(key, index), 2)
            h = rbm.hidden.sample(hidden_key, rbm.hidden_natural(jnp.concatenate([jnp.exp(log_a), log_a])))
            log_a = _move(visible_key, rbm.visible_natural(h), observed, noise_power, log_a)
            return log_a, log_a

        _, logs = lax.scan(sweep, jnp.log(guess), jnp.arange(THINNING * (BURN_IN + n_draws)))
        return network.transform.inverse(jnp.exp(logs[THINNING - 1 :: THINNING][BURN_IN:]))

    return jax.vmap(chain)(row_keys, rows)


def _move(key: Key, natural: Array, observed: Array, noise_power: Array, log_a: Array) -> Array:
    """Metropolis-Hastings moves of each log a, which leave its posterior under this prior as it is.

    A draw from the prior suits a value that the noise hides. A draw around the approximate posterior suits a value
    that stands clear of the noise, and a random walk covers the cases between.
    """
    shape, rate = shape_and_rate(natural)
    mean, deviation = _approximation(shape, rate, observed, noise_power)
    prior_key, step_key, chance_key = random.split(key, 3)
    jump, walk = random.normal(step_key, (2, *log_a.shape))
    chances = jnp.log(random.uniform(chance_key, (3, *log_a.shape)))

    def log_likelihood(log_a: Array) -> Array:
        a = jnp.exp(log_a)
        return jnp.log(scaled_i0(2 * a * observed / noise_power)) - (a - observed) ** 2 / noise_power

    def log_posterior(log_a: Array) -> Array:
        return shape * log_a - rate * jnp.exp(log_a) + log_likelihood(log_a)

    def over_approximation(log_a: Array) -> Array:
        return log_posterior(log_a) + 0.5 * ((log_a - jnp.log(mean)) / deviation) ** 2

    _, offered = jnp.split(Gamma().sample(prior_key, natural), 2)
    log_a = jnp.where(chances[0] < log_likelihood(offered) - log_likelihood(log_a), offered, log_a)
    offered = jnp.log(mean) + deviation * jump
    log_a = jnp.where(chances[1] < over_approximation(offered) - over_approximation(log_a), offered, log_a)
    offered = log_a + _WALK * deviation * walk
    return jnp.where(chances[2] < log_posterior(offered) - log_posterior(log_a), offered, log_a)
