"""Whether time and memory grow faster than the input, from the usual size to ten times it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import main, paths, process, seconds, table
from gammabm import AudioModel, GammaRBM, RBMImputer
from gammabm.audio import files

RATE = 16_000
Job = Callable[[int], object]
"""Does the work for a multiple of the usual size."""


def _sound(folder: Path, length: float) -> np.ndarray:
    return np.resize(np.concatenate([files.read(path)[0][0] for path in paths(folder)[:20]]), round(length * RATE))


def _skewed(n_rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.gamma(5, np.exp(np.tanh(rng.normal(size=(n_rows, 3))) @ rng.normal(size=(3, 12))))


def stack_bits(data: Path) -> Job:
    speech = _sound(data / "librispeech/test", 300)
    model = AudioModel.train(speech[: 20 * RATE], sr=RATE, n_components=(400, 200, 64), binary=True, n_iter=1)
    return lambda times: model.encode(speech[: times * 30 * RATE], RATE, binary=True)


def stack_bound(data: Path) -> Job:
    x = _skewed(100_000)
    stack = GammaRBM((32, 16), recipe="generative", n_iter=5).fit(x[:2000])
    return lambda times: stack.score_samples(x[: times * 10_000])


def density_over_time(data: Path) -> Job:
    speech, model = _sound(data / "librispeech/test", 600), AudioModel.packaged("generative")
    return lambda times: model.score_samples(speech[: times * 60 * RATE], RATE)


def sampling_over_time(data: Path) -> Job:
    model = AudioModel.packaged("generative")
    return lambda times: model.sample(times * 6, random_state=0)


def detection(data: Path) -> Job:
    noise = _sound(data / "machines/gear/train", 3600)
    model = AudioModel.train(noise[: 120 * RATE], sr=RATE, recipe="monitor")
    return lambda times: model.detect(noise[: times * 360 * RATE], RATE)


def mixed_table(data: Path) -> Job:
    import pandas as pd

    frame = pd.DataFrame(_skewed(10_000), columns=list("abcdefghijkl"))
    frame["a"] = np.log(frame["a"])
    frame["b"] = frame["b"].round()
    frame["c"] = pd.qcut(frame["c"], 3, ["low", "middle", "high"]).astype(str)
    frame["d"] = np.where(frame["d"] < 2, "<2", frame["d"].round(3).astype(str))
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    return lambda times: RBMImputer().fit_transform(frame[: times * 1000])


def through_torch(data: Path) -> Job:
    import torch

    model = AudioModel.packaged()
    module, rows = model.to_torch(), torch.tensor(model.frames(_sound(data / "librispeech/test", 60), RATE)[0])
    return lambda times: module.decode(module(rows[: times * 1000])).log().mean().backward()


JOBS = {
    "`encode` to the 64 bits of a stack, 30 s": stack_bits,
    "`score_samples` of a stack, 10,000 rows": stack_bound,
    "`AudioModel.score_samples`, 1 minute": density_over_time,
    "`AudioModel.sample`, 6 s": sampling_over_time,
    "`detect`, 6 minutes": detection,
    "`RBMImputer.fit_transform`, 1,000 rows of mixed kinds": mixed_table,
    "A gradient through `to_torch`, 1,000 frames": through_torch,
}
_PROGRAM = "import sys; from benchmarks.growth import measure; measure(*sys.argv[1:])"


def measure(name: str, data: str, times: str) -> None:
    """Print the seconds of the second call, which compiles nothing."""
    job = JOBS[name](Path(data))
    job(int(times))
    print(seconds(lambda: job(int(times))))


def growth(data: Path) -> None:
    def row(name: str) -> list[str]:
        (_, small, usual), (_, large, tenfold) = (process("-c", _PROGRAM, name, data, times) for times in (1, 10))
        return [name, f"{float(usual):.2f}", f"{float(tenfold):.2f}", f"{small:.0f}", f"{large:.0f}"]

    table(["Work, at its usual size", "Seconds", "At ten times the size", "Peak MB", "At ten times"], map(row, JOBS))


if __name__ == "__main__":
    main(__doc__, {"growth": growth})
