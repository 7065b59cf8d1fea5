"""Wideband PESQ of the default recipe and of the packaged model. Needs the pesq and world extras."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import main, paths, pesq, pesq_of, table
from gammabm import AudioModel
from gammabm.audio import files
from gammabm.audio.evaluation import plots
from gammabm.audio.evaluation import trials as evaluation
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Trial
from gammabm.audio.model import DATA
from gammabm.paper.baselines import world


def default(data: Path) -> None:
    def row(corpus: str) -> tuple[object, ...]:
        models = (AudioModel.train(data / corpus / "train", random_state=seed) for seed in range(3))
        scores = [pesq_of(model.round_trip(), model.front_end, data / corpus / "test") for model in models]
        return corpus, *scores, float(np.mean(scores))

    table(["Corpus", "Seed 0", "Seed 1", "Seed 2", "Mean"], map(row, ["arctic", "librispeech"]))


def level(data: Path) -> None:
    model, levels = AudioModel.train(data / "arctic/train"), (-40, 0, 20)

    def trials(decibels: int) -> Iterator[Trial]:
        for path in paths(data / "arctic/test"):
            samples, rate = files.read(path)
            yield evaluation.trial(
                str(path), samples * 10 ** (decibels / 20), rate, model.front_end, model.round_trip()
            )

    table([f"{decibels:+} dB" for decibels in levels], [[pesq(trials(decibels)) for decibels in levels]])


def packaged(data: Path) -> None:
    model = AudioModel.packaged()
    ways = [model.reconstruct, lambda x, rate: model.decode(model.encode(x, rate, phase=False))[None], world]

    def row(name: str, folder: Path) -> tuple[object, ...]:
        read = {str(path): files.read(path) for path in paths(folder)}
        return name, *(pesq(Trial(n, x, way(x, rate), rate, Scores()) for n, (x, rate) in read.items()) for way in ways)

    folders = {name: data / name for name in ("librispeech/test", "arctic/test")} | {"bundled sample": DATA / "sample"}
    table(["Speech", "Original phase", "`--no-phase`", "WORLD"], (row(*item) for item in folders.items()))


def picture(data: Path) -> None:
    """The README's."""
    model, samples = AudioModel.packaged(), files.read(DATA / "sample/ru_0003.flac")[0][:, 6000:54_000]
    original = np.abs(model.front_end.stft.forward(samples))
    panels = {"A voice and a language that the packaged model has not met": original[0]}
    panels["Rebuilt from binary codes"] = model.round_trip(binary=True)(original)[0]
    plots.save("docs/figures/reconstruction.png", plots.spectrograms(panels, model.front_end))


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (default, level, packaged, picture)})
