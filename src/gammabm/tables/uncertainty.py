"""What a fitted model does not know about itself: how much wider its intervals must be, and its parameters' error."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

import jax
import msgspec
import numpy as np
from msgspec import Meta

from gammabm.errors import InputError
from gammabm.inference.posterior import Evidence
from gammabm.models.model import Network
from gammabm.models.transforms import Whitening
from gammabm.runtime.compilation import to_device

_CEILING_WIDTHS = 1.5
"""How far a draw may exceed its estimate and all the data, in standard deviations of its column's link."""
_MOST_NETWORKS = 100
"""Beyond this many draws, several share one network."""
_CENSORED_WEIGHT = 0.2
"""In a column with few measured values, one that lies beyond a bound tells about this much of what they do."""
_ROWS_FOR_A_COLUMN = 5
"""In a wider table shrinkage holds the coefficients in place, so they vary as they would with this many rows."""


class Uncertainty(msgspec.Struct, frozen=True):
    spread: Annotated[float, Meta(gt=0, lt=100)] = 1.0
    """The errors on hidden cells, over those that the model expected."""
    counts: tuple[Annotated[float, Meta(gt=0)], ...] = ()
    """For each column of a whitened model, about how many values it was fitted to."""
    largest: tuple[float, ...] = ()
    """For each of those columns, the largest finite bound of any value."""

    @classmethod
    def of(cls, evidence: Evidence, spread: float) -> Self:
        n_bounds = np.isfinite(evidence.lower).astype(int) + np.isfinite(evidence.upper)
        measured, censored = (n_bounds == 2).sum(0), (n_bounds == 1).sum(0)
        # Beyond a bound the model extrapolates, which magnifies its error by about the inverse of the measured share.
        informative = measured**2 / (measured + censored).clip(1)
        counts = np.maximum(informative, _CENSORED_WEIGHT * censored).clip(1)
        bounds = np.vstack([evidence.lower, evidence.upper])
        largest = bounds.max(0, where=np.isfinite(bounds), initial=0)
        return cls(spread, tuple(counts.tolist()), tuple(largest.tolist()))

    def ceilings(self, whitening: Whitening, estimates: np.ndarray) -> np.ndarray:
        """The most that each cell may be drawn as. A heavy tail would give a rare draw that outweighs all the data."""
        warp = jax.device_get(whitening.marginals)
        return warp.unlink(warp.link(np.maximum(estimates, self.largest)) + _CEILING_WIDTHS * warp.width)

    def nominal(self, coverage: float) -> float:
        """The probability under the model of an interval that covers this share of true values."""
        from scipy import special

        if not 0 < coverage < 1:
            raise InputError(f"the coverage of an interval is {coverage!r}, but must be between 0 and 1, such as 0.9")
        return min(float(special.erf(self.spread * special.erfinv(coverage))), 1 - 1e-9)

    def networks(self, network: Network, n_draws: int, rng: np.random.Generator) -> Iterator[tuple[Network, int]]:
        """Networks that the training rows could as well have given, each with its share of the draws."""
        if not self.counts:
            yield network, n_draws
            return
        whitening = jax.device_get(network.transform)
        for draws in np.array_split(np.arange(n_draws), min(n_draws, _MOST_NETWORKS)):
            yield replace(network, transform=to_device(self._perturbed(whitening, rng))), len(draws)

    def _perturbed(self, whitening: Whitening, rng: np.random.Generator) -> Whitening:
        """Each column's regression on the others gets the sampling error of its intercept, slopes and variance.

        Two columns share the error of their covariance, so each supplies half of what complete columns would have.
        """
        counts = np.array(self.counts)
        n_columns = len(counts)
        precision = whitening.warped_precision()
        residual_std = precision.diagonal() ** -0.5
        shifts = residual_std * rng.standard_normal(n_columns) / np.sqrt(counts)
        rows = counts.clip(_ROWS_FOR_A_COLUMN * n_columns)
        variances = 1 / rows - 0.5 / rows.max()
        errors = whitening.matrix @ rng.standard_normal((n_columns, n_columns)) * residual_std * np.sqrt(variances)
        # Those errors widen each column on average, which would weaken its relations, so its residual is narrowed.
        narrowing = precision * residual_std**2 * n_columns * variances / 2
        matrix = (np.eye(n_columns) - errors + narrowing) @ whitening.matrix
        marginals = replace(whitening.marginals, mean=whitening.marginals.mean + shifts * whitening.marginals.std)
        return replace(whitening, marginals=marginals, matrix=matrix)
