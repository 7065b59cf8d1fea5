"""Sequential Monte Carlo over the unknown values of each row, with Hamiltonian moves on the free energy.

Whitening mixes the columns, so the visible units cannot be clamped one by one. Particles start from the Gaussian
`Guide` and are annealed to the model's posterior. Their weights give the marginal density of what was observed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference.posterior.guide import Guide
from gammabm.models.model import Network
from gammabm.runtime import random
from gammabm.runtime.compilation import jit

_LEAPFROG_STEPS = 3
_TARGET_ACCEPTANCE = 0.7
"""The step size of each row is adapted until this share of its trajectories is accepted."""
_ADAPTATION_RATE = 0.2
"""How fast the log step size follows the acceptance rate. It is multiplied by the root of the number of particles."""
_JITTER_LOW, _JITTER_WIDTH = 0.4, 1.2
"""Each trajectory multiplies the step size by a uniform draw from the interval with this lower end and this width."""


class Particles(NamedTuple):
    """The first two axes of each array are (rows, particles), except that `step_size` has one value for each row."""

    normal: Array
    """The position, in the coordinates where the guide is standard normal."""
    log_weight: Array
    """After annealing they are equal within a row, and estimate log Z plus the log marginal density."""
    step_size: Array


class _Point(NamedTuple):
    normal: Array
    log_ratio: Array
    """The logarithm of the ratio of the model's unnormalised density to the guide's density."""
    gradient: Array


@jit
def advance(
    network: Network, guide: Guide, keys: Array, particles: Particles, first: int, count: int, n_annealing: int
) -> tuple[Particles, Array]:
    """Take steps `first` to `first + count`, and give the warped rows. Step 0 draws the particles from the guide.

    Steps 1 to `n_annealing` anneal, and later ones sample the posterior. Each row has its own key.
    """
    n_particles = particles.log_weight.shape[1]
    free = guide.free[:, None]

    def evaluate(normal: Array) -> _Point:
        def log_ratio(normal: Array) -> tuple[Array, Array]:
            y, log_det = guide.place(normal)
            found = network.warped_log_density(y) + log_det + 0.5 * (normal**2 + free * math.log(2 * math.pi)).sum(-1)
            return found.sum(), found

        gradient, found = jax.grad(log_ratio, has_aux=True)(normal)
        return _Point(normal, jnp.where(jnp.isfinite(found), found, -1e30), gradient)

    def share(step: Array) -> Array:
        return jnp.clip(step / n_annealing, 0, 1) ** 2

    def move(step: Array, state: tuple[_Point, Array, Array]) -> tuple[_Point, Array, Array]:
        point, log_weight, step_size = state
        beta = share(step)
        fresh, momentum = free * _for_rows(random.normal, keys, 2 * step, (2, *point.normal.shape[1:]))
        fresh = jnp.where(step < first, point.normal, fresh)
        offset, jitter, *chances = _for_rows(random.uniform, keys, 2 * step + 1, (4, n_particles))
        log_weight += (beta - share(step - 1)) * point.log_ratio
        offset = offset[:, :1]
        ends_annealing = (step == n_annealing) & (step >= first)
        point, log_weight = _resample(point, log_weight, offset, ends_annealing)
        size = (step_size[:, None] * (_JITTER_LOW + _JITTER_WIDTH * jitter))[..., None]

        def force(point: _Point) -> Array:
            return beta * point.gradient - point.normal

        def energy(point: _Point, momentum: Array) -> Array:
            return 0.5 * (point.normal**2 + momentum**2).sum(-1) - beta * point.log_ratio

        # Each step proposes a trajectory, and then an independent draw from the guide, which can jump between modes.
        # The two share one loop so that the network is compiled once.
        def leap(index: Array, carried: tuple[_Point, Array, _Point]) -> tuple[_Point, Array, _Point]:
            end, momentum, _ = carried
            half = momentum + size / 2 * force(end)
            jumping = index == _LEAPFROG_STEPS
            new = evaluate(jnp.where(jumping, fresh, end.normal + size * half))
            return new, jnp.where(jumping, momentum, half + size / 2 * force(new)), end

        # The step before the first only evaluates the particles, under a network that may have changed.
        start = jnp.where(step < jnp.maximum(first, 1), _LEAPFROG_STEPS, 0)
        jump, last_momentum, end = lax.fori_loop(start, _LEAPFROG_STEPS + 1, leap, (point, momentum, point))
        accepted = jnp.log(chances[0]) < energy(point, momentum) - energy(end, last_momentum)
        point = _choose(accepted, end, point)
        jumped = (start > 0) | (jnp.log(chances[1]) < beta * (jump.log_ratio - point.log_ratio))
        point = _choose(jumped, jump, point)
        gain = jnp.where(start > 0, 0, _ADAPTATION_RATE * math.sqrt(n_particles))
        step_size = jnp.minimum(step_size * jnp.exp(gain * (accepted.mean(1) - _TARGET_ACCEPTANCE)), 1)
        return point, log_weight, step_size

    unevaluated = _Point(particles.normal, jnp.zeros_like(particles.log_weight), jnp.zeros_like(particles.normal))
    state = unevaluated, particles.log_weight, particles.step_size
    point, log_weight, step_size = lax.fori_loop(first - 1, first + count, move, state)
    warped, _ = guide.place(point.normal)
    return Particles(point.normal, log_weight, step_size), warped


def _for_rows(draw: Callable[..., Array], keys: Array, label: Array, shape: tuple[int, ...]) -> Array:
    """Random numbers of this shape for each row's key, with the rows as the second axis."""
    return jax.vmap(lambda key: draw(random.fold_in(key, label), shape), out_axes=1)(keys)


def _choose(condition: Array, first: _Point, second: _Point) -> _Point:
    def choose(a: Array, b: Array) -> Array:
        return jnp.where(condition if a.ndim == 2 else condition[..., None], a, b)

    return jax.tree.map(choose, first, second)


def _resample(point: _Point, log_weight: Array, offset: Array, forced: Array) -> tuple[_Point, Array]:
    """Systematic resampling of the rows whose effective sample size has fallen below a half."""
    count = log_weight.shape[1]
    weights = jax.nn.softmax(log_weight)
    due = forced | ((weights**2).sum(1, keepdims=True) > 2 / count)

    def resample() -> tuple[_Point, Array]:
        marks = (offset + jnp.arange(count)) / count
        parents = (jnp.cumsum(weights, 1)[:, None, :-1] < marks[..., None]).sum(-1)
        parents = jnp.where(due, parents, jnp.arange(count))
        mean = jax.nn.logsumexp(log_weight, 1, keepdims=True) - math.log(count)
        take_in_each_row = jax.vmap(lambda row, indices: row[indices])
        resampled = jax.tree.map(lambda field: take_in_each_row(field, parents), point)
        return resampled, jnp.where(due, mean, log_weight)

    return lax.cond(due.any(), resample, lambda: (point, log_weight))
