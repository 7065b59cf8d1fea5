"""The models that the paper's experiments compare, at full or reduced size."""

from dataclasses import dataclass, replace
from typing import Any

from gammabm.paper.lab import Spec

RBMS = {"gamma": "gamma-RBM", "gauss-log": "Gauss-RBM (log)", "gauss-amp": "Gauss-RBM (amp)"}
PAPER_EPOCHS = 100


@dataclass(frozen=True)
class Design:
    """The defaults are the paper's. `heavy_epochs` is for the 3,200-unit models and the many-speaker corpus."""

    headline: int = 800
    sizes: tuple[int, ...] = (100, 200, 400, 800, 1600, 3200)
    small_sizes: tuple[int, ...] = (50, 100, 200, 400, 800)
    depths: tuple[int, ...] = (1, 2, 3, 4, 5)
    ts: tuple[float, ...] = (0.1, 0.5, 0.9)
    epochs: int = PAPER_EPOCHS
    heavy_epochs: int = PAPER_EPOCHS
    max_files: tuple[int, int] | None = None
    """The largest numbers of training and of test recordings that are used."""

    @property
    def reduced(self) -> bool:
        return self.max_files is not None

    @property
    def curve_sizes(self) -> tuple[int, int]:
        """The sizes of the models whose training curves are shown."""
        return self.sizes[0], self.headline

    def shortfall(self, spec: Spec) -> str | None:
        """How this run is cut down from the paper's, if it is."""
        if self.reduced:
            return "cut down by --quick"
        epochs = dict(spec.options).get("n_iter") or PAPER_EPOCHS
        return f"trained for {epochs} of the paper's {PAPER_EPOCHS} epochs" if epochs < PAPER_EPOCHS else None

    def rbm(self, kind: str = "gamma", size: int | None = None, **options: Any) -> Spec:
        size = size or self.headline
        epochs = self.heavy_epochs if size >= 3200 else self.epochs
        return Spec().but(kind=kind, n_components=size, n_iter=epochs).but(**options)

    def many(self, spec: Spec) -> Spec:
        """The same run on the many-speaker corpus. A recipe that picks its own length still does."""
        epochs = dict(spec.options)["n_iter"]
        if epochs:
            epochs = self.heavy_epochs
        return replace(spec.but(n_iter=epochs), corpus="many")

    def default(self, spec: Spec) -> Spec:
        """The same run with the default recipe, which picks its own length."""
        return spec.but(recipe="default", n_iter=self.epochs if self.reduced else None)

    def network(self, kind: str, depth: int, enhanced: bool) -> Spec:
        return Spec().but(kind=kind, depth=depth, enhanced=enhanced, n_iter=self.epochs)


QUICK = Design(
    headline=200,
    sizes=(100, 200),
    small_sizes=(100,),
    depths=(1, 2),
    ts=(0.1, 0.9),
    epochs=4,
    heavy_epochs=2,
    max_files=(24, 5),
)


def thresholded(spec: Spec) -> Spec:
    return replace(spec, thresholded=True)
