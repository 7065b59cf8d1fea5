"""The HTML report of an evaluation."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import metrics, pages, plots
from gammabm.audio.evaluation.trials import Evaluation, Trial
from gammabm.audio.io.sound import resample
from gammabm.audio.tasks.reconstruction import SpectralTransform
from gammabm.storage.atomic import write_text

N_EXAMPLES, EXAMPLE_SECONDS = 8, 10


class Report:
    """Collects examples from trials as they pass, and keeps the page small however many there are."""

    def __init__(self, description: str, front_end: FrontEnd, transform: SpectralTransform) -> None:
        self._description, self._front_end, self._transform = description, front_end, transform
        self._examples: list[dict[str, Any]] = []

    def watching(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        for trial in trials:
            if len(self._examples) < N_EXAMPLES:
                self._examples.append(self._example(trial))
            yield trial

    def write(self, path: Path, result: Evaluation) -> None:
        page = pages.render(
            "gammabm.audio.evaluation",
            "evaluation.html",
            model=self._description,
            table=result.table(),
            remarks=result.remarks() + ([] if metrics.has_pesq() else [metrics.PESQ_HINT]),
            examples=self._examples,
            seconds=EXAMPLE_SECONDS,
        )
        write_text(path, page)

    def _example(self, trial: Trial) -> dict[str, Any]:
        front_end, length = self._front_end, EXAMPLE_SECONDS * trial.rate
        sounds = {"Original": trial.reference[0, :length], "Reconstruction": trial.output[0, :length]}
        magnitudes = np.abs(
            front_end.stft.forward(resample(sounds["Original"][None], trial.rate, front_end.sample_rate))
        )
        panels = {"Original": magnitudes[0], "Reconstruction": self._transform(magnitudes)[0]}
        picture = pages.data_uri(plots.encoded(plots.spectrograms(panels, front_end), "jpg"), "image/jpeg")
        return {"name": trial.name, "picture": picture, "players": pages.players(sounds, trial.rate)}
