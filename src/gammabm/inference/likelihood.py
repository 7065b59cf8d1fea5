"""The partition function, and normalised log densities. All in float64: free energies are large and cancel."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference.annealing import anneal
from gammabm.models import noise
from gammabm.models.blocks import jit, map_rows
from gammabm.models.model import Model, Network
from gammabm.models.units import NonzeroBernoulli

MAX_ENUMERATED = 20
"""Up to this many binary hidden units, Z is a sum over all their states."""

_anneal = jit(anneal, static_argnames="n_chains")


@dataclass(frozen=True)
class LogZ:
    value: float
    method: str
    """Either "exact" or "ais"."""
    standard_error: float = 0.0
    effective_sample_size: float | None = None
    doubt: str | None = None
    """Why the estimate is not to be trusted, if it is not. AIS errs low, which flatters a likelihood."""


def can_enumerate(model: Model) -> bool:
    binary = model.rbm_architecture("a probability").binary_hidden
    return binary and model.structure.n_components <= MAX_ENUMERATED


def hidden_log_masses(model: Model) -> np.ndarray:
    """log Z + log p(h) for each state h, numbered by its bits."""
    with jax.enable_x64():
        states = np.arange(2**model.structure.n_components)
        return map_rows(partial(_numbered_log_masses, in_float64(model)), states, size=min(len(states), 4096))


def exact_log_z(model: Model) -> LogZ:
    if not can_enumerate(model):
        raise InputError(f"an exact log Z needs at most {MAX_ENUMERATED} binary hidden units")
    return LogZ(float(np.logaddexp.reduce(hidden_log_masses(model))), "exact")


def ais_log_z(model: Model, n_chains: int | None = None, n_steps: int = 2000, seed: int = 0) -> LogZ:
    """Also runs with a quarter of the steps: an estimate that is still moving has not converged."""
    binary = model.rbm_architecture("a likelihood").binary_hidden
    if n_chains is None:  # small models of binary units can afford more
        n_chains = max(2**14 // max(model.n_columns + model.structure.n_components, 12) if binary else 0, 128)
    if n_chains < 2 or n_steps < 4:
        raise InputError(f"AIS needs at least 2 chains and 4 steps, not {n_chains} and {n_steps}")
    most_on, log_sparse = _sparse_states(model)
    estimates = []
    for steps in n_steps // 4, n_steps:
        with jax.enable_x64():
            h, log_weights = jax.device_get(_anneal(in_float64(model), noise.key(seed, steps), steps, n_chains))
        counted = log_weights[h.sum(1) > most_on]
        log_weights = np.logaddexp(log_sparse, np.where(h.sum(1) > most_on, log_weights, -np.inf))
        weights = np.exp(log_weights - log_weights.max())
        error = weights.std(ddof=1) / weights.mean() / np.sqrt(n_chains)
        estimates.append((float(log_weights.max() + np.log(weights.mean())), float(error)))
    (rough, rough_error), (value, error) = estimates
    # The chains are judged without the exact part, which would make the weights of failed chains look even.
    weights = np.exp(counted - counted.max()) if len(counted) else np.ones(n_chains)
    size, doubt = float(weights.sum() ** 2 / (weights**2).sum()), None
    if not size >= max(min(10, len(weights) / 2), len(weights) / 10):
        doubt = f"the effective sample size is only {size:.1f} of {len(weights)} chains"
    elif abs(value - rough) > 0.1 + 3 * np.hypot(error, rough_error):
        doubt = f"it moved by {value - rough:.2f} nats between {n_steps // 4} and {n_steps} steps"
    return LogZ(value, "ais", error, size, doubt)


_known: WeakKeyDictionary[Model, LogZ] = WeakKeyDictionary()


def log_z(model: Model) -> LogZ:
    """Exact where possible, otherwise by AIS with a fixed seed; computed once for each model."""
    if model not in _known:
        _known[model] = exact_log_z(model) if can_enumerate(model) else ais_log_z(model)
    return _known[model]


def remember(model: Model, estimate: LogZ) -> None:
    _known[model] = estimate


def unnormalised_log_density(model: Model, x: np.ndarray) -> np.ndarray:
    """log Z + log p(x), in the units of `x`."""
    model.rbm_architecture("a likelihood")
    with jax.enable_x64():
        return map_rows(partial(_unnormalised, in_float64(model)), x.astype(np.float64))


def in_float64(model: Model) -> Network:
    return jax.tree.map(lambda array: jax.device_put(np.asarray(array, np.float64)), model.network)


def bits(numbers: Array, n_bits: int) -> Array:
    return (numbers[:, None] >> jnp.arange(n_bits)) & 1


def _sparse_states(model: Model) -> tuple[int, float]:
    """A number of active units, and the exact log mass of the states with at most that many.

    With few units on, shapes and rates can be tiny, which makes spikes of mass that no chain finds.
    """
    if not model.rbm_architecture("a likelihood").binary_hidden:
        return -1, -np.inf
    n_hidden = model.structure.n_components
    most_on = 3 if n_hidden <= 32 else 2 if n_hidden <= 128 else 1
    # Each row lists the active units, filled up with -1.
    active = np.array(
        [(*units, *[-1] * (most_on - n)) for n in range(most_on + 1) for units in combinations(range(n_hidden), n)]
    )
    with jax.enable_x64():
        return most_on, float(np.logaddexp.reduce(map_rows(partial(_listed_log_masses, in_float64(model)), active)))


def _log_masses(network: Network, on: Array) -> Array:
    rbm = network.rbm()
    log_mass = -rbm.hidden_free_energy(on.astype(rbm.weights.dtype))
    return jnp.where(~on.any(1) & isinstance(rbm.hidden, NonzeroBernoulli), -jnp.inf, log_mass)


@jit
def _numbered_log_masses(network: Network, numbers: Array) -> Array:
    return _log_masses(network, bits(numbers, network.structure.n_components))


@jit
def _listed_log_masses(network: Network, active: Array) -> Array:
    return _log_masses(network, (active[..., None] == jnp.arange(network.structure.n_components)).any(1))


@jit
def _unnormalised(network: Network, x: Array) -> Array:
    rbm = network.rbm()
    return network.scaling.log_jacobian(x) - rbm.free_energy(rbm.visible.statistics(network.scaling.normalise(x)))
