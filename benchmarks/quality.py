"""Wideband PESQ of the default recipe and of the packaged model. Needs the pesq and world extras."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import main, paths, pesq, pesq_of, table
from gammabm import AudioModel
from gammabm.audio import files
from gammabm.audio.dsp import phase
from gammabm.audio.dsp.front_end import of_paper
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


def mel_control(samples: np.ndarray, rate: int) -> np.ndarray:
    """128 mel bands and their pseudo-inverse in place of the model, with the same window and phase recovery."""
    front_end = of_paper(n_fft=768, hop_length=128, n_mels=128)
    bands = np.abs(front_end.stft.forward(samples)) @ front_end.filters()
    magnitudes = (bands @ np.linalg.pinv(front_end.filters())).clip(0)
    return front_end.stft.inverse(phase.recover(magnitudes, front_end.stft), samples.shape[1])


def _scores(data: Path, ways: dict[str, Callable[[np.ndarray, int], np.ndarray]]) -> None:
    def row(name: str, folder: Path) -> tuple[object, ...]:
        read = {str(path): files.read(path) for path in paths(folder)}
        trials = ((Trial(n, x, way(x, rate), rate, Scores()) for n, (x, rate) in read.items()) for way in ways.values())
        return name, *map(pesq, trials)

    folders = {"bundled sample": DATA / "sample"} | {name: data / name for name in ("arctic/test", "librispeech/test")}
    table(["Speech", *ways], (row(*item) for item in folders.items()))


def packaged(data: Path) -> None:
    _scores(data, {"Original phase": AudioModel.packaged().reconstruct, "WORLD": world})


def phase_free(data: Path) -> None:
    model = AudioModel.packaged("phase-free")

    def through_codes(binary: bool, samples: np.ndarray, rate: int) -> np.ndarray:
        return model.decode(model.encode(samples, rate, binary=binary, phase=False))[None]

    ways = {"`--no-phase`": partial(through_codes, False), "`--no-phase --binary`": partial(through_codes, True)}
    _scores(data, ways | {"Mel control": mel_control})


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (default, level, packaged, phase_free)})
