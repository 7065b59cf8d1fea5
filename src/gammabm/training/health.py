"""Checks that keep a useless model from being returned or saved."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.errors import TrainingError
from gammabm.models import stack
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.model import MAIN, Model, Network
from gammabm.runtime import trees
from gammabm.runtime.blocks import BLOCK_ROWS
from gammabm.runtime.compilation import jit
from gammabm.training.plan import Plan, Progress

_LARGEST_ENERGY = 1e12
"""For one visible unit, in nats. Far below this, float32 has no digits left for the differences that matter."""
_JUDGED_FROM_STEPS = 1000
"""With fewer steps a model may have found no use for its hidden units yet, and that is no fault."""
_JUDGED_FROM_ROWS = 20
_SHUFFLES = 10
_MARGIN_OVER_SHUFFLES = 1.1
"""Sparse counts whose clusters a spectral method finds exceeded their mean shuffle by a factor of 1.22 or more."""


def failure(plan: Plan, what: str) -> TrainingError:
    advice = f"lower learning_rate (now {plan.config.learning_rate:g})"
    if plan.network.architecture.normalisation == "none":
        advice += " or choose a normalisation"
    return TrainingError(f"{what}; {advice}")


def check_finite(progress: Progress) -> None:
    """Raise `TrainingError` if the parameters of any model have run away."""
    plan, network = progress.plan, progress.model().network
    others = [progress.fetch(name) for name in plan.models if name != MAIN]
    finite = all(np.isfinite(np.asarray(array)).all() for array in trees.learned(others).values())
    if not finite or not _is_sound(network, np.resize(plan.sample, (64, network.n_columns))):
        raise failure(plan, "training diverged: the model's weights or its output are out of range")


def check_alive(plan: Plan, model: Model) -> None:
    """Raise TrainingError if the data has structure and the codes show none of it."""
    sample = plan.sample[: min(BLOCK_ROWS, plan.n_rows)]
    judged = model.n_steps >= _JUDGED_FROM_STEPS and len(sample) >= _JUDGED_FROM_ROWS
    if not judged or not isinstance(model.architecture.layers[0], RBMArchitecture):
        return
    if _varies(model.encode(sample)) or not _has_structure(sample):
        return
    if model.architecture.is_stack and _varies(stack.bottom(model).encode(sample)):
        raise TrainingError("the top layer's codes are the same for all rows; use fewer or wider layers")
    raise failure(plan, "every hidden unit has died: the codes are the same for all rows")


def _varies(codes: np.ndarray) -> bool:
    return bool((np.ptp(codes, axis=0) / np.maximum(codes.max(0), 1)).max() >= 1e-3)


@jit
def _is_sound(network: Network, x: Array) -> Array:
    checks = [jnp.isfinite(array).all() for array in (*trees.learned(network).values(), network.reconstruct(x))]
    network = stack.layer(network, 0)
    if isinstance(network.architecture, RBMArchitecture):
        for params in network.params.copies():
            rbm = network.rbm(params)
            size = jnp.abs(rbm.visible.statistics(network.transform.forward(x))).mean(0)
            coupled = size[: len(rbm.weights), None] * jnp.abs(rbm.weights)
            checks += [coupled.max() < _LARGEST_ENERGY, (size * jnp.abs(rbm.visible_bias)).max() < _LARGEST_ENERGY]
    return jnp.array(checks).all()


def _has_structure(sample: np.ndarray) -> bool:
    """Whether any columns go together. If none do, the visible biases suffice and idle units are right."""
    varying = sample[:, np.ptp(sample, axis=0) > 0].astype(np.float64)
    if varying.shape[1] < 2:
        return False
    centred = varying - varying.mean(0)
    return _correlations_exceed_chance(centred) or _covariances_exceed_shuffles(centred)


def _correlations_exceed_chance(centred: np.ndarray) -> bool:
    """For independent columns, the largest eigenvalue of the correlation matrix is near (1 + √(columns / rows))²."""
    n_rows, n_columns = centred.shape
    largest = _largest_eigenvalue(centred / centred.std(0))
    return bool(largest > 1.3 * (1 + np.sqrt(n_columns / n_rows)) ** 2)


def _covariances_exceed_shuffles(centred: np.ndarray) -> bool:
    """A permutation test for sparse counts, where standardising lets the rarest columns drown the rest in noise.

    It is for tables with more columns than rows. The covariances of a few columns exceed the margin by chance.
    """
    n_rows, n_columns = centred.shape
    if n_columns <= n_rows:
        return False
    rng = np.random.default_rng(0)
    by_chance = max(_largest_eigenvalue(rng.permuted(centred, axis=0)) for _ in range(_SHUFFLES))
    return _largest_eigenvalue(centred) > _MARGIN_OVER_SHUFFLES * by_chance


def _largest_eigenvalue(centred: np.ndarray) -> float:
    """Of the covariance matrix of the columns."""
    return float(np.linalg.norm(centred, 2) ** 2 / len(centred))
