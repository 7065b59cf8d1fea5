"""The partition function, and normalised log densities.

Everything is computed in float64, because free energies are large and cancel.
"""

from functools import partial
from itertools import combinations
from typing import Any
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference import bound
from gammabm.inference.annealing import anneal
from gammabm.models import stack
from gammabm.models.model import Model, Network
from gammabm.models.records import LogZ
from gammabm.runtime import random
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit

MAX_ENUMERATED = 20
"""Up to this many binary hidden units, Z is a sum over all their states."""
_N_STEPS = 2000
"""The default number of steps of annealed importance sampling (AIS)."""
_FEWEST_CHAINS = 128
"""AIS runs at least this many chains by default."""
_CHAIN_BUDGET, _FEWEST_COUNTED_UNITS = 2**14, 12
"""A small model with binary hidden units can afford more chains. It gets the budget divided by its number of visible
and hidden units, which is counted as at least `_FEWEST_COUNTED_UNITS`."""
_ALLOWED_DRIFT = 0.1
"""The estimates of a short and a long run of AIS may differ by this many nats, plus three standard errors."""
_STATES_AT_ONCE = 4096

_computed = WeakKeyDictionary[Model, LogZ]()
_anneal = jit(anneal, float64=True, static_argnums=3)


def can_enumerate(model: Model) -> bool:
    binary = stack.top(model).require_rbm("a probability").binary_hidden
    return binary and model.architecture.n_components <= MAX_ENUMERATED


def hidden_log_masses(model: Model) -> np.ndarray:
    """log Z + log p(h) for each state h of the top layer, numbered by its bits."""
    model = stack.top(model)
    states = np.arange(2**model.architecture.n_components)
    return map_rows(partial(_numbered_log_masses, model.network), states, size=min(len(states), _STATES_AT_ONCE))


def exact_log_z(model: Model) -> LogZ:
    if not can_enumerate(model):
        raise InputError(f"an exact log Z needs at most {MAX_ENUMERATED} binary hidden units")
    return LogZ(float(np.logaddexp.reduce(hidden_log_masses(model))), "exact")


def ais_log_z(model: Model, n_chains: int | None = None, n_steps: int | None = None, seed: int = 0) -> LogZ:
    """Estimate log Z by annealed importance sampling.

    It also runs with a quarter of the steps, because an estimate that is still moving has not converged.
    """
    model = stack.top(model)
    binary = model.require_rbm("a likelihood").binary_hidden
    n_steps = _N_STEPS if n_steps is None else n_steps
    if n_chains is None:
        n_units = max(model.n_columns + model.architecture.n_components, _FEWEST_COUNTED_UNITS)
        n_chains = max(_CHAIN_BUDGET // n_units, _FEWEST_CHAINS) if binary else _FEWEST_CHAINS
    if n_chains < 2 or n_steps < 4:
        raise InputError(f"AIS needs at least 2 chains and 4 steps, not {n_chains} and {n_steps}")
    most_on, log_sparse = _sparse_states(model)
    estimates = []
    for steps in n_steps // 4, n_steps:
        h, log_weights = jax.device_get(_anneal(model.network, random.key(seed, steps), steps, n_chains))
        dense = h.sum(1) > most_on
        counted = log_weights[dense]
        log_weights = np.logaddexp(log_sparse, np.where(dense, log_weights, -np.inf))
        weights = np.exp(log_weights - log_weights.max())
        error = weights.std(ddof=1) / weights.mean() / np.sqrt(n_chains)
        log_mean = log_weights.max() + np.log(weights.mean())
        estimates.append((float(log_mean), float(error)))
    (rough, rough_error), (value, error) = estimates
    # The chains are judged without the exact part, which would make the weights of failed chains look even.
    weights = np.exp(counted - counted.max()) if len(counted) else np.ones(n_chains)
    size = float(weights.sum() ** 2 / (weights**2).sum())
    needed_size = max(min(10, len(weights) / 2), len(weights) / 10)
    doubt = None
    if not size >= needed_size:
        doubt = f"the effective sample size is only {size:.1f} of {len(weights)} chains"
    elif abs(value - rough) > _ALLOWED_DRIFT + 3 * np.hypot(error, rough_error):
        doubt = f"it moved by {value - rough:.2f} nats between {n_steps // 4} and {n_steps} steps"
    return LogZ(value, "ais", error, size, doubt)


def log_z(model: Model) -> LogZ:
    """The log Z stored in the model, if any. Otherwise it is exact where possible, or else from AIS with a fixed seed.

    A model that was trained as a density gets a second, longer run if the first is in doubt.
    """
    if not model.log_z and model not in _computed:
        _computed[model] = _new_log_z(model)
    return model.log_z or _computed[model]


def _new_log_z(model: Model) -> LogZ:
    if can_enumerate(model):
        return exact_log_z(model)
    found = ais_log_z(model)
    if found.doubt and model.config.density:
        return ais_log_z(model, n_steps=4 * _N_STEPS)
    return found


def unnormalised_log_density(model: Model, x: np.ndarray) -> np.ndarray:
    """log Z + log p(x), in the units of `x`. For a stack it is the variational lower bound of that."""
    first = stack.bottom(model)
    first.require_rbm("a likelihood")
    return map_rows(partial(_unnormalised, first.network), x.astype(np.float64)) + bound.gain(model.network, x)


def bits(numbers: Any, n_bits: int) -> Any:
    return (numbers[:, None] >> np.arange(n_bits)) & 1


def _sparse_states(model: Model) -> tuple[int, float]:
    """A number of active units, and the exact log mass of the states with at most that many.

    With few units on, shapes and rates can be tiny, which makes spikes of mass that no chain finds.
    """
    if not model.require_rbm("a likelihood").binary_hidden:
        return -1, -np.inf
    n_hidden = model.architecture.n_components
    if n_hidden <= 32:
        most_on = 3
    elif n_hidden <= 128:
        most_on = 2
    else:
        most_on = 1
    # Each row lists the active units, filled up with -1.
    active: list[tuple[int, ...]] = []
    for n_on in range(most_on + 1):
        padding = (-1,) * (most_on - n_on)
        active += [units + padding for units in combinations(range(n_hidden), n_on)]
    log_masses = map_rows(partial(_listed_log_masses, model.network), np.array(active))
    return most_on, float(np.logaddexp.reduce(log_masses))


def enumerated_log_z(network: Network) -> Array:
    """The exact log Z as a differentiable function, for a network with few binary hidden units."""
    n_hidden = network.architecture.n_components

    def log_mass(numbers: Array) -> Array:
        return jax.nn.logsumexp(_log_masses(network, bits(numbers, n_hidden)))

    numbers = jnp.arange(2**n_hidden)
    if len(numbers) <= _STATES_AT_ONCE:
        return log_mass(numbers)
    blocks = numbers.reshape(-1, _STATES_AT_ONCE)
    return jax.nn.logsumexp(jax.lax.map(jax.checkpoint(log_mass), blocks))


def _log_masses(network: Network, on: Array) -> Array:
    rbm = network.rbm()
    allowed = rbm.hidden.allows(on)
    states = jnp.where(allowed[:, None], on, 1)  # the energy of a forbidden state would put NaN in the gradient
    return jnp.where(allowed, -rbm.hidden_free_energy(states.astype(rbm.weights.dtype)), -jnp.inf)


@partial(jit, float64=True)
def _numbered_log_masses(network: Network, numbers: Array) -> Array:
    return _log_masses(network, bits(numbers, network.architecture.n_components))


@partial(jit, float64=True)
def _listed_log_masses(network: Network, active: Array) -> Array:
    on = (active[..., None] == jnp.arange(network.architecture.n_components)).any(1)
    return _log_masses(network, on)


@partial(jit, float64=True)
def _unnormalised(network: Network, x: Array) -> Array:
    return -network.free_energy(x)
