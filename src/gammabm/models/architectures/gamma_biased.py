"""The gamma-Bernoulli RBM with learned visible biases, parametrised to train fast on any positive data."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.models.architectures.base import SOFTENING, Params, RBMArchitecture
from gammabm.models.rbm import RBM
from gammabm.models.transforms.whitening import FEW_UNITS, LOG_STD
from gammabm.models.units import Bernoulli, Gamma

LEAST_SHAPE = 0.05
"""Of the all-off state. A tiny shape would be proper too, but would give that state nearly all the mass."""
_CONSTANT_SHAPE = 100.0
"""The shape that the bias of a constant column starts with, so that hidden units gain little by sharpening it.

A unit's starting shapes add up to about 10, so sharpening all constant columns gains it at most 10 / (2 · 100) nats.
"""


@dataclass(frozen=True, kw_only=True)
class BiasedGammaBernoulli(RBMArchitecture):
    """Eq. 25 with shape α₀ + V h and rate β₀ + B h. Positive α₀ and β₀ make every hidden state proper.

    All four are exponentials, so Adam changes each by a factor. A column that stays close to its mean needs
    large shapes and rates that nearly cancel, so its coefficient of variation (at most 1) shrinks the
    steps of their ratio and centres the column in the logits. Where that is 1, as in most
    bins of speech, `weights` is simply log B stacked on log V.
    """

    kind = "gamma"
    parametrisation = "adaptive"
    domain = "positive"
    supports = RBMArchitecture.supports | {"finetune", "binary", "whiten"}
    sharp_codes = True
    measured = ("columns.mean", "columns.spread")

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        n_columns, n_hidden = rows.shape[1], self.n_components
        mean = rows.mean(0)
        variation = rows.std(0) / mean
        varies = variation > 1e-6
        variation = np.where(varies, np.maximum(variation, 1e-3), 1)  # a constant column has none to go by
        # Units start unlike each other, and as sharp as leaves their logits within a few nats of 0.
        log_shape = np.log(6 / (n_columns * variation**2))[:, None] + rng.normal(0, 1, (n_columns, n_hidden))
        # With few units for many columns, the biases must supply the data's shape, or all units switch on to help.
        fitted_shape = 0.5 / np.maximum(np.log(mean) - np.log(rows).mean(0), variation**2 / 50)
        bias = np.maximum(0.05 / variation**2, fitted_shape * (1 - 5 * n_hidden / n_columns))
        bias = np.where(varies, bias, _CONSTANT_SHAPE)
        return {
            "weights": np.stack([log_shape + rng.normal(0, 1, log_shape.shape), log_shape]),
            "visible_bias": np.tile(np.log(bias)[:, None], (2, 1, 1)),
            "hidden_bias": np.zeros(n_hidden),
            "columns.mean": mean,
            "columns.spread": np.minimum(variation, 1),
        }

    def initialise_whitened(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The biases supply half of each shape, and the units that are on supply the other half.

        Among many units each would then be too weak to tell rows apart, so those start as they do unwhitened.
        """
        n_columns, n_hidden = rows.shape[1], self.n_components
        if n_hidden > FEW_UNITS:
            return self.initialise(rng, rows)
        log_shape = rng.normal(-np.log(n_hidden * LOG_STD**2), 0.3, (n_columns, n_hidden))
        return {
            "weights": np.stack([log_shape + rng.normal(0, 1, log_shape.shape), log_shape]),
            "visible_bias": np.full((2, n_columns, 1), np.log(0.5 / LOG_STD**2)),
            "hidden_bias": np.zeros(n_hidden),
            "columns.mean": np.ones(n_columns),
            "columns.spread": np.full(n_columns, LOG_STD),
        }

    def rbm(self, params: Params) -> RBM:
        mean, variation = (lax.stop_gradient(params[f"columns.{name}"])[:, None] for name in ("mean", "spread"))

        one = jnp.ones_like(mean)
        own, unit = jnp.stack([variation, one]), jnp.stack([-mean, one])

        def natural(raw: Array) -> Array:
            """Minus the rates, then the shapes. Slicing `raw` in two would cost the gradient three more passes."""
            return _exp_over(unit, own * raw + (1 - own) * raw[::-1]).reshape(-1, raw.shape[-1])

        weights = natural(params["weights"])
        visible_bias = natural(params["visible_bias"])[:, 0] + LEAST_SHAPE / unit.ravel()
        centre = jnp.concatenate([mean, jnp.log(mean)]) * jnp.concatenate([1 - variation**2, one])
        return RBM(Gamma(), Bernoulli(), weights, visible_bias, params["hidden_bias"] - centre[:, 0] @ weights)

    def softened(self, params: Params) -> Params:
        weights = params["weights"] - jnp.log(SOFTENING)
        return params | {"weights": weights, "hidden_bias": params["hidden_bias"] / SOFTENING}


@jax.custom_jvp
def _exp_over(divisor: Array, x: Array) -> Array:
    """exp(x) / divisor for a constant divisor, as one array that the derivative reuses.

    Unless the last operation is a true division, XLA stores the exponential too, in a pass of its own.
    """
    return 1 / (divisor * jnp.exp(-x))


_exp_over.defjvps(None, lambda tangent, result, *_: tangent * result)
