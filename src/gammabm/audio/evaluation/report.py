"""The HTML report of an evaluation, of one model or of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio import files
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import metrics, pages, plots
from gammabm.audio.evaluation.comparison import Comparison
from gammabm.audio.evaluation.trials import cell, trial
from gammabm.audio.io.sound import resample
from gammabm.audio.tasks.reconstruction import SpectralTransform
from gammabm.storage.atomic import write_text

N_EXAMPLES, EXAMPLE_SECONDS = 8, 10


@dataclass(frozen=True)
class Subject:
    """A model under evaluation."""

    description: str
    front_end: FrontEnd
    transform: SpectralTransform


def write(
    path: Path, subjects: Mapping[str, Subject], result: Comparison, notes: Sequence[str], failures: Sequence[str]
) -> None:
    """Only the worst files are shown and played, which keeps the page small however many there are."""
    several = len(subjects) > 1
    metric, worst = result.worst(N_EXAMPLES)
    page = pages.render(
        __package__,
        "evaluation.html",
        models=[(result.letters[name], name, subject.description) for name, subject in subjects.items()],
        failures=failures,
        notes=notes,
        table=result.table() if several else next(iter(result.models.values())).table(),
        differences=result.difference_table() if several else None,
        remarks=result.remarks(),
        ranked_by=metrics.LABELS[metric],
        examples=[_example(file, metric, subjects, result) for file in worst],
        seconds=EXAMPLE_SECONDS,
    )
    write_text(path, page)


def _example(file: str, metric: str, subjects: Mapping[str, Subject], result: Comparison) -> dict[str, Any]:
    samples, rate = files.read(file)
    excerpt = samples[:1, : EXAMPLE_SECONDS * rate]
    sounds, pictures, scores = {"Original": excerpt[0]}, [], []
    for name, subject in subjects.items():
        letter, front_end = f" {result.letters[name]}" * (len(subjects) > 1), subject.front_end
        sounds[label := f"Reconstruction{letter}"] = trial(file, excerpt, rate, front_end, subject.transform).output[0]
        magnitudes = np.abs(front_end.stft.forward(resample(excerpt, rate, front_end.sample_rate)))
        figure = plots.spectrograms({"Original": magnitudes[0], label: subject.transform(magnitudes)[0]}, front_end)
        pictures.append(pages.data_uri(plots.encoded(figure, "jpg"), "image/jpeg"))
        scores.append(cell(metric, result.models[name].column(metric).get(file)) + f" for{letter}" * bool(letter))
    return {"name": file, "scores": scores, "pictures": pictures, "players": pages.players(sounds, rate)}
