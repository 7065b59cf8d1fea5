"""Importance sampling from the `Guide`. It needs no gradients, and is enough for a row whose guide fits well."""

import math
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.inference.posterior.guide import Guide
from gammabm.models.model import Network
from gammabm.runtime import random
from gammabm.runtime.compilation import ONE_THREAD, SMALL_PRODUCTS, jit

N_DRAWS = 128
_WIDE_EVERY, _WIDENING = 4, 2.0
"""Every fourth proposal is twice as wide as the guide, which bounds the weights where the model has heavier tails."""
_BLOCK_VALUES = 2**16
"""The values of all the proposals of one call, which then stay in the cache."""


class Weighted(NamedTuple):
    """Draws from the guide. The first two axes are (rows, draws)."""

    y: np.ndarray
    """Warped rows."""
    log_weight: np.ndarray

    def log_mean(self) -> np.ndarray:
        """For each row, an estimate of log Z plus the log marginal density."""
        return self.log_weight.max(1) + np.log(self._weights().mean(1), dtype=float)

    def effective_size(self) -> np.ndarray:
        weights = self._weights()
        return weights.sum(1) ** 2 / np.square(weights).sum(1)

    def take(self, rows: np.ndarray) -> "Weighted":
        return Weighted(self.y[rows], self.log_weight[rows])

    def resampled(self, count: int, offsets: np.ndarray) -> np.ndarray:
        """`count` draws of equal weight for each row, by systematic resampling with an offset between 0 and 1."""
        totals = np.cumsum(self._weights(), 1, dtype=float)
        ends = np.ceil(totals / totals[:, -1:] * count - offsets[:, None]).astype(int)
        n_copies = np.diff(ends, prepend=0)
        n_rows, _, n_columns = self.y.shape
        return np.repeat(self.y.reshape(-1, n_columns), n_copies.ravel(), 0).reshape(n_rows, count, n_columns)

    def _weights(self) -> np.ndarray:
        return np.exp(self.log_weight - self.log_weight.max(1, keepdims=True))


def draw(network: Network, guide: Guide, row_keys: np.ndarray, n_rounds: int) -> Weighted:
    """`n_rounds` times `N_DRAWS` for each row."""
    n_rows = len(row_keys)
    size = max(1, _BLOCK_VALUES // (N_DRAWS * network.n_columns))
    n_tasks = n_rows * n_rounds
    blocks = []
    for start in range(0, n_tasks, size):
        rows, rounds = np.divmod(np.arange(start, start + size).clip(max=n_tasks - 1), n_rounds)
        blocks.append(_draw(network, guide.take(rows), row_keys[rows], rounds.astype(np.int32)))
    y, log_weight = (np.concatenate(parts)[:n_tasks] for parts in zip(*blocks, strict=True))
    return Weighted(y.reshape(n_rows, -1, network.n_columns), log_weight.reshape(n_rows, -1))


@partial(jit, tuning=SMALL_PRODUCTS + ONE_THREAD)
def _draw(network: Network, guide: Guide, row_keys: Array, rounds: Array) -> tuple[Array, Array]:
    """The proposals are the points of a Latin hypercube that each row shifts at random, and their mirror images.

    They cover the guide far more evenly than independent draws would, and a weighted mean is still consistent.
    """
    shifts = jax.vmap(lambda key, label: random.uniform(random.fold_in(key, label), (1, network.n_columns)))
    points = (_hypercube(network.n_columns) + shifts(row_keys, rounds)) % 1
    half = math.sqrt(2) * lax.erf_inv(2 * points.clip(1e-7, 1 - 1e-7) - 1)
    widths = np.where(np.arange(N_DRAWS // 2) % _WIDE_EVERY == 0, _WIDENING, 1).astype(np.float32)
    half *= widths[:, None] * guide.free[:, None]
    normal = jnp.concatenate([half, -half], 1)

    n_free = guide.free.sum(-1, keepdims=True)
    squares = (normal**2).sum(-1)
    narrow = math.log(1 - 1 / _WIDE_EVERY) - squares / 2
    wide = -math.log(_WIDE_EVERY) - squares / (2 * _WIDENING**2) - n_free * math.log(_WIDENING)
    log_proposal = jnp.logaddexp(narrow, wide) - n_free * math.log(2 * math.pi) / 2

    y, log_det = guide.place(normal)
    log_weight = network.warped_log_density(y) + log_det - log_proposal
    return y, jnp.where(jnp.isfinite(log_weight), log_weight, -1e30)


@cache
def _hypercube(n_columns: int) -> np.ndarray:
    """(points, columns). Each column takes every one of its evenly spaced values once, and so do the wide points."""
    n_points = N_DRAWS // 2
    rng = np.random.default_rng(0)
    places = np.arange(n_points).reshape(-1, _WIDE_EVERY)
    columns = [rng.permuted(places, axis=0).ravel() for _ in range(n_columns)]
    return (np.array(columns).T / n_points).astype(np.float32)
