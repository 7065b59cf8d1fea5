"""The recordings that an evaluation report shows and plays."""

from collections.abc import Mapping

import numpy as np

from gammabm.audio import files
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import metrics
from gammabm.audio.evaluation.comparison import Comparison
from gammabm.audio.evaluation.trials import cell, trial
from gammabm.audio.io.sound import resample
from gammabm.audio.tasks.reconstruction import SpectralTransform
from gammabm.reports import plots
from gammabm.reports.evaluation import EXAMPLE_SECONDS, Example

N_EXAMPLES = 8

Subjects = Mapping[str, tuple[FrontEnd, SpectralTransform]]
"""The models under evaluation, by name."""


def worst(subjects: Subjects, result: Comparison) -> tuple[str, list[Example]]:
    """The name of the metric that ranks the files, and the worst files by it."""
    metric, names = result.worst(N_EXAMPLES)
    return metrics.LABELS[metric], [_example(name, metric, subjects, result) for name in names]


def _example(file: str, metric: str, subjects: Subjects, result: Comparison) -> Example:
    samples, rate = files.read(file)
    excerpt = samples[:1, : EXAMPLE_SECONDS * rate]
    example = Example(file, rate, sounds={"Original": excerpt[0]})
    for name, (front_end, transform) in subjects.items():
        label = "Reconstruction"
        score = cell(metric, result.models[name].column(metric).get(file))
        if len(subjects) > 1:
            label += f" {result.letters[name]}"
            score += f" for {result.letters[name]}"
        magnitudes = np.abs(front_end.stft.forward(resample(excerpt, rate, front_end.sample_rate)))
        panels = {"Original": magnitudes[0], label: transform(magnitudes)[0]}
        example.figures.append(plots.spectrograms(panels, plots.Grid.of(front_end)))
        example.sounds[label] = trial(file, excerpt, rate, front_end, transform).output[0]
        example.scores.append(score)
    return example
