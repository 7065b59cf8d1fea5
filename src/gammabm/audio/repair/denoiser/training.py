"""Trains the denoiser on mixtures of clean sound and noise."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from gammabm.audio.repair.denoiser import network
from gammabm.audio.repair.denoiser.mixtures import Mixtures
from gammabm.audio.repair.denoiser.model import DENOISER, Denoiser
from gammabm.runtime.compilation import SMALL_PRODUCTS, Tuning
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Gradient, Objective, descend
from gammabm.training.plan import Plan, Stage, fixed

_LEARNING_RATE = 0.014
_POWER = 0.3
"""Errors are taken between magnitudes to this power, which is about how loud they sound."""
_WEIGHTS = {"loudness": 27, "lost": 8, "noise": 6, "ratio": 0.25}
"""Of the terms of the loss. They were chosen on mixtures of the training folders."""


class Example(NamedTuple):
    """The four spectrograms of `Mixtures`, each as (recordings, frames, bins)."""

    mixture: Array
    clean: Array
    in_phase: Array
    noise: Array


def with_denoiser(plan: Plan, denoiser: Denoiser, examples: Mixtures) -> Plan:
    """`plan`, followed by a stage that trains the denoiser."""
    stage = Stage(
        name="noise",
        objectives={DENOISER: Denoising(examples.n_bins)},
        n_steps=denoiser.n_steps,
        schedule=optax.cosine_decay_schedule(_LEARNING_RATE, denoiser.n_steps),
        source=fixed(examples),
        batch_size=examples.batch_size,
    )
    return replace(plan, models={**plan.models, DENOISER: denoiser}, stages=(*plan.stages, stage))


def muon() -> optax.GradientTransformation:
    """Muon, which orthogonalises the update of each matrix, and Adam for the biases."""
    directions = optax.contrib.muon(-1.0, adam_learning_rate=-1 / 3, weight_decay=0.01)  # the loop supplies the sign
    return optax.chain(optax.clip_by_global_norm(2.0), directions)


@dataclass(frozen=True)
class Denoising(Objective):
    """The error of the denoised magnitudes and of the estimated noise, on the examples that `Mixtures` makes."""

    n_bins: int

    def optimiser(self, beta1: float, beta2: float) -> optax.GradientTransformation:
        return muon()

    def tuning(self, model: Denoiser, batch_size: int) -> Tuning:
        return SMALL_PRODUCTS

    def gradient(self, model: Denoiser, carry: Any, batch: Array, key: Key) -> Gradient:
        """The examples are taken one after another. Their arrays then fit in the cache, which halves the time."""

        def of_example(example: Array) -> Gradient:
            return descend(lambda trial: self.loss(trial, Example(*example)), model)

        each = lax.map(of_example, batch.reshape(len(batch), len(Example._fields), 1, -1, self.n_bins))
        return jax.tree.map(lambda array: array.mean(0), each)

    def loss(self, denoiser: Denoiser, example: Example) -> Array:
        share, log_noise = network.estimate(denoiser.params, example.mixture)
        terms = errors(example, share * example.mixture, log_noise)
        return jnp.asarray(sum(weight * terms[name] for name, weight in _WEIGHTS.items()))


def errors(example: Example, kept: Array, log_noise: Array) -> dict[str, Array]:
    """The terms of the loss, for the magnitudes that were `kept` and the estimate of the noise."""
    mixture, clean, in_phase, noise = example
    wanted, found = _compressed(clean), _compressed(kept)
    misalignment = 1 - in_phase / (clean + 1e-9)
    error = (kept**2 - 2 * kept * in_phase + clean**2).sum((1, 2))
    terms = {
        "loudness": (found - wanted) ** 2 + 0.6 * found * wanted * misalignment,
        "lost": jnp.maximum(wanted - found, 0) ** 2,  # removing sound is worse than leaving noise
        "noise": (jnp.exp(_POWER / 2 * log_noise) - _compressed(noise)) ** 2,
        "ratio": jnp.log(error / (clean**2 + 0.01 * mixture**2).sum((1, 2)) + 3e-3),
    }
    return {name: term.mean() for name, term in terms.items()}


def _compressed(magnitudes: Array) -> Array:
    return (magnitudes + 1e-5) ** _POWER
