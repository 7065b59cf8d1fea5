"""The HTML report of an evaluation, of one model or of several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gammabm.reports import pages, plots
from gammabm.storage.atomic import write_text

EXAMPLE_SECONDS = 10

Table = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Example:
    """One recording, with the score, the spectrograms and the sound of each reconstruction."""

    name: str
    rate: int
    sounds: dict[str, np.ndarray]
    scores: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


@dataclass(frozen=True)
class EvaluationReport:
    """Only the worst files are shown and played, which keeps the page small however many there are."""

    models: Sequence[tuple[str, str, str]]
    """The letter, the name and the description of each."""
    table: Table
    differences: Table | None
    remarks: Sequence[str]
    notes: Sequence[str]
    failures: Sequence[str]
    ranked_by: str
    examples: Sequence[Example]

    def write(self, path: Path) -> None:
        values = vars(self) | {"examples": list(map(_embedded, self.examples)), "seconds": EXAMPLE_SECONDS}
        write_text(path, pages.render(__package__, "evaluation.html", **values))


def _embedded(example: Example) -> dict[str, Any]:
    pictures = [pages.data_uri(plots.encoded(figure, "jpg"), "image/jpeg") for figure in example.figures]
    players = pages.players(example.sounds, example.rate)
    return {"name": example.name, "scores": example.scores, "pictures": pictures, "players": players}
