"""The paper's baselines as an estimator."""

from dataclasses import dataclass
from typing import ClassVar

from gammabm.estimators.base import TableModel


@dataclass(repr=False, eq=False, kw_only=True)
class Autoencoder(TableModel):
    """An AE, or with `variational` a VAE, on the standardised logarithms of positive data (Section IV-D)."""

    variational: bool = False
    depth: int | None = None
    enhanced: bool | None = None
    decoder_variance: float | None = None

    kinds: ClassVar = {"ae": {"variational": False}, "vae": {"variational": True}}

    @property
    def _kind(self) -> str:
        return "vae" if self.variational else "ae"
