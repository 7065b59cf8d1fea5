"""Trains a filler: hide some columns, fill them, and descend the error."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from gammabm.filling.model import FILLER, Filler, Gaussian
from gammabm.models.transforms import Scaling
from gammabm.runtime import random
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit, to_device
from gammabm.runtime.random import Key
from gammabm.training.data import Data
from gammabm.training.objectives.base import Gradient, Objective, descend
from gammabm.training.plan import Plan

_SOLVER_STEPS = 4
_COVARIANCE_VALUES = 2**23
"""The Gaussian is fitted to rows with at most this many values in all."""


def initial_filler(data: Data) -> Filler:
    scaling = data.scaling()
    count = min(int(data.shares.min()), _COVARIANCE_VALUES // scaling.n_columns // len(data.shares))
    gaussian = Gaussian.fit(map_rows(partial(_z_scores, scaling), data.first_rows(count)))
    start = data.initial_network(scaling).params.main
    return to_device(Filler.untrained(data.architecture, scaling, gaussian, start))


def with_filler(plan: Plan, filler: Filler, n_frames: int = 1) -> Plan:
    """`plan`, with a filler that learns from the same batches as the RBM in the main stage."""
    stages = []
    for stage in plan.stages:
        if stage.name == "main":
            stage = replace(stage, objectives={**stage.objectives, FILLER: MaskedFilling(n_frames)})
        stages.append(stage)
    return replace(plan, models={**plan.models, FILLER: filler}, stages=tuple(stages))


@dataclass(frozen=True)
class MaskedFilling(Objective):
    """The squared error of the filled z-scores.

    The filler shares no weights with the RBM. Likelihood spends hidden units on the detail between neighbouring
    columns, which is no help across a wide gap, and weights that serve both aims serve both badly.
    """

    n_frames: int
    """The frames that are stacked in a row. A lost band is lost in all of them."""

    def gradient(self, model: Filler, carry: Any, batch: Array, key: Key) -> Gradient:
        rows = model.scaling.forward(batch)
        truth = model.scaling.z_scores.forward(rows)
        gaps = _gaps(key, len(rows), rows.shape[1] // self.n_frames)
        missing = jnp.tile(gaps, self.n_frames)
        # Wide gaps have more columns and larger errors, and would otherwise drown out narrow ones.
        weights = missing / jnp.sqrt(gaps.mean(-1, keepdims=True).clip(0.06))

        def loss(trial: Filler) -> Array:
            errors = trial.z_scores(rows, missing, _SOLVER_STEPS) - truth
            return (weights * errors**2).sum(-1).mean()

        return descend(loss, model)

    def work(self, model: Filler) -> float:
        return 2 * model.params.gap_bias.size


def _gaps(key: Key, n_rows: int, n_columns: int) -> Array:
    """A mask for each row. Most are one run of columns, and the others are scattered columns or all the highest."""
    size, place, kind = random.uniform(key, (3, n_rows, 1))
    position = (jnp.arange(n_columns) + 0.5) / n_columns
    width = 0.05 + 0.3 * size**2
    start = place * (1 + width) - width
    run = (position >= start) & (position < start + width)
    highest = position > 0.25 + 0.6 * size
    scattered = random.uniform(random.fold_in(key, 0), run.shape) < 1.5 * width
    return jnp.where(kind < 0.15, highest, jnp.where(kind > 0.85, scattered, run))


@jit
def _z_scores(scaling: Scaling, x: Array) -> Array:
    return scaling.warp.forward(x)
