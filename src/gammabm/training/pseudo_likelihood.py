"""Fits an unrestricted machine by maximum pseudo-likelihood, which is consistent, concave and needs no Z."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy.optimize import Bounds, minimize

from gammabm.errors import TrainingError
from gammabm.models.records import History
from gammabm.models.units import Units
from gammabm.models.unrestricted import Unrestricted
from gammabm.runtime.compilation import jit
from gammabm.training import history

_SMALLEST_SIZE = 1e-3
"""The root mean square of a statistic counts as at least this, because parameters are divided by it."""
_BLOCK_VALUES = 2**14
"""The loss is summed over blocks of rows that hold at most this many values."""
_BIAS_MARGIN = 1e-6
"""A bias that must have a certain sign stays at least this far from 0, on the optimiser's scale."""


def fit(units: Units, values: np.ndarray, signs: Sequence[int], n_iter: int) -> tuple[Unrestricted, History]:
    """`signs` gives for each statistic the sign that its couplings and biases must have, or 0 for any."""
    x = np.asarray(_statistics(units, values))
    n_rows, n_units = values.shape
    first, second = np.triu_indices(n_units, 1)
    # The optimiser sees each parameter times the size of what it multiplies, so units do not matter.
    size = np.sqrt((x**2).mean(0)).reshape(-1, n_units).clip(_SMALLEST_SIZE)
    scale = np.concatenate([size[:, first] * size[:, second], size], 1)

    def machine(flat: Any) -> Unrestricted:
        biases: Any
        pairs, biases = np.split(flat.reshape(scale.shape) / scale, [len(first)], 1)
        couplings: Any = np.zeros((len(size), n_units, n_units))
        couplings[:, first, second] = couplings[:, second, first] = pairs
        return Unrestricted(units, couplings, biases)

    next_power_of_two = 1 << (n_rows - 1).bit_length()
    block = min(next_power_of_two, max(1, _BLOCK_VALUES // n_units))
    n_blocks = -(-n_rows // block)
    padded = np.arange(n_blocks * block).reshape(-1, block)
    # The last block is filled up with rows of weight 0.
    blocks = [(x[rows % n_rows], (rows < n_rows) / n_rows) for rows in padded]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        current = machine(flat)
        parts = jax.device_get([_value_and_gradient(current, *part) for part in blocks])
        value, gradient = jax.tree.map(lambda *terms: sum(terms), *parts)
        pairs = gradient.couplings[:, first, second] + gradient.couplings[:, second, first]
        return -value, -(np.concatenate([pairs, gradient.biases], 1) / scale).ravel()

    sign = np.broadcast_to(np.array(signs)[:, None], scale.shape).ravel()
    is_bias = np.arange(scale.shape[1]) >= len(first)
    margin = np.broadcast_to(np.where(is_bias, _BIAS_MARGIN, 0.0), scale.shape).ravel()
    bounds = Bounds(np.where(sign > 0, margin, -np.inf), np.where(sign < 0, -margin, np.inf))
    start = sign * (margin > 0).astype(float)
    records: History = ()

    def record(intermediate_result: Any) -> None:  # SciPy goes by the name of this argument
        nonlocal records
        step = records[-1]["step"] + 1 if records else 1
        records = history.extended(records, {"step": step, "stage": "main", "loss": float(intermediate_result.fun)})

    settings = {"maxiter": n_iter, "ftol": 1e-12, "maxcor": 30}
    result = minimize(loss, start, jac=True, bounds=bounds, callback=record, options=settings)
    if not np.isfinite(result.fun):
        raise TrainingError("the pseudo-likelihood is not finite; look for extreme values in the data")
    return machine(result.x), records


@partial(jit, float64=True, static_argnums=0)
def _statistics(units: Units, values: Array) -> Array:
    return units.statistics(values)


@partial(jit, float64=True)
def _value_and_gradient(machine: Unrestricted, x: Array, row_weights: Array) -> tuple[Array, Unrestricted]:
    return row_weights @ machine.log_pseudo_likelihood(x), machine.pseudo_likelihood_gradient(x, row_weights)
