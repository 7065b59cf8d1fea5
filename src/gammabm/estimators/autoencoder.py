"""The paper's baselines as an estimator."""

from dataclasses import dataclass
from typing import ClassVar

from gammabm.estimators.base import TableModel
from gammabm.estimators.docstrings import documented


@documented(
    "components_",
    "model_",
    n_components=("int", "The width of the code and of every hidden layer."),
    recipe=('{"default", "paper"}', "Fills in every option that is left at None."),
    n_iter=("int", "The number of epochs. Without it, the number of updates follows from the size of the table."),
    components_=(
        "ndarray of shape (n_components, n_features)",
        "The slope of the code along each standardised column at a typical row.",
    ),
)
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
