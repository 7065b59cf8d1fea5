"""A network that fills gaps in one pass. It has the form of an RBM, but is trained for nothing else."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.inference.gaussian import Conditional
from gammabm.models.architectures import Architecture, Params, RBMArchitecture
from gammabm.models.transforms import Scaling

FILLER = "filler"
"""The name of the filler among the models of a run or of a file."""

_GAP_SCALE = 0.05
"""A gap adds up the biases of many columns, so each must move slowly."""
_MOST_DEVIATIONS = 10
"""A wild value in one column, such as a slip of the decimal point, must not drive the others to infinity."""


class Gaussian(NamedTuple):
    """One multivariate Gaussian over z-scores."""

    mean: Any
    covariance: Any
    precision: Any

    @classmethod
    def fit(cls, z: np.ndarray) -> Self:
        """The fewer rows there are for each column, the more the columns are taken to be independent."""
        n_rows, n_columns = z.shape
        mean = z.mean(0, dtype=np.float64).astype(np.float32)
        deviations = (z - mean).astype(np.float64)
        covariance = deviations.T @ deviations / n_rows
        ridge = (1e-3 + (n_columns / n_rows) ** 2) * np.maximum(covariance.diagonal(), 1e-2)
        covariance = (covariance + np.diag(ridge)).astype(np.float32)
        return cls(mean, covariance, np.linalg.inv(covariance.astype(np.float64)).astype(np.float32))

    def guess(self, z: Array, missing: Array, n_steps: int) -> Array:
        """The conditional mean of the missing values, from `n_steps` of conjugate gradients."""
        deviations = Conditional(self.precision, z - self.mean, missing).mean(self.covariance, n_steps)
        reach = _MOST_DEVIATIONS * self.covariance.diagonal() ** 0.5
        return self.mean + deviations.clip(-reach, reach)


class FillerParameters(NamedTuple):
    up: Params
    down: Params
    """Raw parameters of the architecture, for the pass to the hidden units and for the pass back."""
    gap_bias: Any
    """(columns, hidden units): what each missing column adds to the hidden biases."""


@register_dataclass
@dataclass(frozen=True)
class Filler:
    """Corrects the conditional mean of one Gaussian by half of a mean-field step."""

    architecture: RBMArchitecture = field(metadata={"static": True})
    scaling: Scaling
    gaussian: Gaussian
    params: FillerParameters

    @classmethod
    def untrained(cls, architecture: Architecture, scaling: Any, gaussian: Gaussian, start: Any) -> Self:
        """With the raw parameters `start` in both directions."""
        assert isinstance(architecture, RBMArchitecture)
        gap_bias = np.zeros((scaling.n_columns, architecture.n_components), np.float32)
        return cls(architecture, scaling, gaussian, FillerParameters(start, start, gap_bias))

    @classmethod
    def template(cls, architecture: Architecture, n_columns: int) -> Self:
        """A filler with arrays of the right shapes, whose values mean nothing."""
        square = np.empty((n_columns, n_columns), np.float32)
        scaling = Scaling.identity(architecture.domain, n_columns)
        return cls.untrained(
            architecture, scaling, Gaussian(square[0], square, square), architecture.template(n_columns)
        )

    def z_scores(self, rows: Array, missing: Array, n_steps: int, trust: float = 1.0) -> Array:
        """The estimated z-scores of the missing columns of scaled rows. Those of the other columns mean nothing.

        `trust` is the weight of the learned correction.
        """
        to_z = self.scaling.z_scores
        observed = to_z.forward(jnp.where(missing, self.scaling.mean, rows))
        guess = self.gaussian.guess(observed, missing, n_steps)
        up = self.architecture.rbm(self.params.up)
        down = self.architecture.rbm(self.params.down)
        v = up.visible.statistics(jnp.where(missing, to_z.inverse(guess), rows))
        h = up.hidden.mean(up.hidden_natural(v) + _GAP_SCALE * missing @ self.params.gap_bias)
        decoded = to_z.forward(down.visible.point_estimate(down.visible_mean(h)))
        return guess + trust / 2 * (decoded - guess)
