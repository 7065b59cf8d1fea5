"""One multivariate Gaussian over z-scores, which gives imputation its first guess."""

from dataclasses import dataclass

import jax
import numpy as np
from jax import Array
from jax.scipy.sparse.linalg import cg

from gammabm.models.compute import to_device

MAX_COVARIANCE_COLUMNS = 2048
"""The cost of a covariance matrix grows with the square of the columns."""
_MOST_DEVIATIONS = 10
"""A wild value in one column, such as a slip of the decimal point, must not drive the others to infinity."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MultivariateGaussian:
    mean: Array
    covariance: Array
    precision: Array

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "MultivariateGaussian":
        """Raises LinAlgError unless `covariance` is positive definite."""
        root = np.linalg.inv(np.linalg.cholesky(covariance.astype(np.float64)))
        return cls(*to_device((mean, covariance, root.T @ root)))

    @classmethod
    def fit(cls, z: np.ndarray) -> "MultivariateGaussian":
        """The fewer rows there are for each column, the more the columns are taken to be independent."""
        n_rows, n_columns = z.shape
        mean = z.mean(0, dtype=np.float64).astype(np.float32)
        covariance = (deviations := (z - mean).astype(np.float64)).T @ deviations / n_rows
        covariance += np.diag((1e-3 + (n_columns / n_rows) ** 2) * np.maximum(covariance.diagonal(), 1e-2))
        return cls.of(mean, covariance.astype(np.float32))

    def conditional_mean(self, z: Array, missing: Array, n_steps: int) -> Array:
        """`z` with the missing values at their conditional mean, whatever pattern each row has.

        It solves P_mm x = -P_mo z by conjugate gradients. The covariance Σ_mm is the inverse of P_mm but for
        the few directions that the observed columns pin down, so with it as preconditioner a few steps do.
        """

        def solve(known: Array, lost: Array) -> Array:
            def precision(x: Array) -> Array:
                return lost * (x @ self.precision)

            found, _ = cg(precision, -precision(known), M=lambda x: lost * (x @ self.covariance), maxiter=n_steps)
            return known + found.clip(-reach, reach)

        reach = _MOST_DEVIATIONS * self.covariance.diagonal() ** 0.5
        return self.mean + jax.vmap(solve)(~missing * (z - self.mean), missing)
