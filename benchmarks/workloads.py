"""Seconds for each command and method, on small and large inputs. Nothing else should be running."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

from benchmarks.common import command, long_file, main, paths, seconds, table
from gammabm import AudioModel, GammaRBM, RBMImputer, RBMOutlierDetector
from gammabm.audio import files
from gammabm.audio.io import writing
from gammabm.audio.io.sound import Sound

RATE, N_FILES = 16_000, 1000
COMMANDS = {
    "restore": "restore {input} -o {out}/restored",
    "restore --missing": "restore {input} -o {out}/filled --missing 4000-8000",
    "score": "score {input}",
    "reconstruct": "reconstruct {input} -o {out}/rebuilt",
    "encode": "encode {input} -o {out}/codes",
    "decode": "decode {out}/codes -o {out}/decoded",
    "encode --no-phase": "encode {input} -o {out}/bare --no-phase",
    "decode, without the phase": "decode {out}/bare -o {out}/recovered",
}


def noisy(data: Path, folder: Path) -> dict[str, Path]:
    """Speech in noise at about 10 dB: 3 s, an hour, and many files of 0.5 to 1.5 s, all of different lengths."""
    minute = files.read(long_file(data, folder / "clean.wav", 1))[0]
    noise = np.resize(files.read(paths(data / "noise")[0])[0], minute.shape)
    minute = minute + noise * np.float32(0.3 * minute.std() / noise.std())
    writing.write(folder / "short.wav", Sound(RATE, 1, [minute[:, : 3 * RATE]]))
    writing.write(folder / "long.wav", Sound(RATE, 1, [minute] * 60))
    for index in range(N_FILES):
        writing.write(folder / f"many/{index}.wav", Sound(RATE, 1, [minute[:, 900 * index :][:, : 8000 + 16 * index]]))
    return {"3 s": folder / "short.wav", "An hour": folder / "long.wav", f"{N_FILES:,} files": folder / "many"}


def commands(data: Path) -> None:
    """Whole processes, which find their compiled code in the cache."""

    def timed(line: str, source: Path, repeats: int) -> tuple[float, float]:
        words = [word.format(input=source, out=source.with_suffix(".out")) for word in line.split()]
        before = os.times()
        time, _ = command(*words, "--force", repeats=repeats)
        return time, (sum(os.times()[2:4]) - sum(before[2:4])) / time

    def row(name: str, short: Path, long: Path, many: Path) -> list[str]:
        found = [timed(COMMANDS[name], *case) for case in ((short, 2), (long, 1), (many, 1))]
        return [f"`{name}`", *(f"{time:.1f}" for time, _ in found), f"{found[-1][1]:.1f}"]

    with tempfile.TemporaryDirectory() as folder:
        sources = noisy(data, Path(folder))
        table(["Command", *sources, "Cores busy on those"], (row(name, *sources.values()) for name in COMMANDS))


def counted(calls: dict[str, Callable[[int], object]], sizes: list[int]) -> Iterator[list[object]]:
    """For each call, the seconds at each size, and the compilations after the first size."""
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    for name, call in calls.items():
        first = seconds(lambda: call(sizes[0]))  # noqa: B023
        events.clear()
        times = [seconds(lambda: call(size)) for size in sizes[1:]]  # noqa: B023
        yield [f"`{name}`", first, *times, sum("backend_compile" in event for event in events)]


def audio(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        hour = files.read(noisy(data, Path(folder))["An hour"])[0][0]
    speech, restoration, bare = map(AudioModel.packaged, ("speech", "restoration", "phase-free"))
    calls = {
        "restore": lambda n: restoration.restore(hour[:n], RATE),
        "reconstruct": lambda n: speech.reconstruct(hour[:n], RATE),
        "encode, decode": lambda n: speech.decode(speech.encode(hour[:n], RATE)),
        "encode, decode without the phase": lambda n: bare.decode(bare.encode(hour[:n], RATE, phase=False)),
    }
    sizes = [4 * RATE + 1, 3 * RATE, 3600 * RATE]
    table(["Method", "First call, 4 s", "3 s", "An hour", "New compilations"], counted(calls, sizes))


def tables(data: Path) -> None:
    """On 12 skewed columns that depend on 3 factors, with a tenth of the cells missing.

    The methods of a fitted model get those gaps in every tenth row only.
    """
    rng = np.random.default_rng(0)
    whole = rng.gamma(5, np.exp(np.tanh(rng.normal(size=(100_000, 3))) @ rng.normal(size=(3, 12))))
    gaps = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    few = np.where(np.arange(len(whole))[:, None] % 10, whole, gaps)
    rbm = GammaRBM(recipe="generative").fit(whole[:2000])
    RBMImputer().fit_transform(gaps[:2000])  # a long table gets more hidden units, which is another program
    detector = RBMOutlierDetector().fit(whole[:2000])
    calls = {
        "GammaRBM.fit, generative": lambda n: GammaRBM(recipe="generative").fit(whole[:n]),
        "RBMImputer.fit_transform": lambda n: RBMImputer().fit_transform(gaps[:n]),
        "impute": lambda n: rbm.impute(few[:n]),
        "impute, with intervals": lambda n: rbm.impute(few[:n], interval=0.9),
        "sample_missing, 5 draws": lambda n: rbm.sample_missing(few[:n], 5),
        "score_samples": lambda n: rbm.score_samples(whole[:n]),
        "transform": lambda n: rbm.transform(whole[:n]),
        "sample": rbm.sample,
        "RBMOutlierDetector.predict": lambda n: detector.predict(whole[:n]),
    }
    header = ["Method", "First call, 130 rows", "100 rows", "100,000 rows", "New compilations"]
    table(header, counted(calls, [130, 100, 100_000]))


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (commands, audio, tables)})
