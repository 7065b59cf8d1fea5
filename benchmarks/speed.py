"""Speed and peak memory, as ratios within one run. Needs the bench extra, and nothing else running."""

import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.common import command, long_file, main, paths, process, seconds, table
from benchmarks.contenders import CONTENDERS
from gammabm import GammaRBM
from gammabm.audio.dsp.front_end import of_paper
from gammabm.audio.training import corpus
from gammabm.errors import stop

# (rows, bins, hidden units)
HEADLINE = (51_200, 129, 800)
SIZES = [(20_000, 129, 100), (5000, 129, 3200), (5000, 513, 800), (5000, 129, 800), (500_000, 129, 100)]
PAIRS = [
    ("PyTorch", "gamma"),
    ("PyTorch", "gamma, paper recipe"),
    ("gamma", "floor"),
    ("scikit-learn", "Bernoulli"),
    ("rbms", "Bernoulli"),
    ("learnergy", "Gaussian"),
]


def frames(data: Path, n_rows: int, n_bins: int) -> np.ndarray:
    """Of real speech, scaled as in the paper, and repeated if there are too few."""
    front_end = of_paper(n_fft=2 * n_bins - 2, hop_length=64)
    with corpus.prepared(paths(data / "arctic/train"), front_end, stop) as prepared:
        rows = prepared.rows.read(0, prepared.rows.shape[0])
    return np.resize(rows / rows.std(0), (n_rows, n_bins))


def race(
    data: Path, size: tuple[int, int, int], names: list[str], rounds: int, batch: int = 100
) -> dict[str, tuple[float, float]]:
    """Each contender's best seconds for an epoch, and its peak megabytes. Each runs in its own process."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, frames(data, *size[:2]))
        found: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
        repeats = max(1, min(5, 11 * 10**9 // math.prod(size)))
        for name in names * rounds:
            _, peak, out = process("-m", "benchmarks.contenders", name, file.name, size[2], batch, repeats)
            found[name].append((float(out.split()[-1]), peak))
    return {name: min(runs) for name, runs in found.items()}


def label(size: tuple[int, int, int]) -> str:
    return " × ".join(f"{n:,}" for n in size)


_LOADED = """
import sys, time, numpy, gammabm
rbm, x = gammabm.load(sys.argv[1]), numpy.load(sys.argv[2])
for call in lambda: rbm.score_samples(x), lambda: rbm.sample(1000), lambda: rbm.sample(1000):
    start = time.perf_counter()
    call()
    print(time.perf_counter() - start)
"""


def loaded_model(data: Path, folder: Path) -> list[float]:
    """In a new process with cached code: the seconds to score 1,000 rows, to sample them, and to do that again."""
    x, names = frames(data, *HEADLINE[:2]), (folder / "density.safetensors", folder / "rows.npy")
    GammaRBM(400, recipe="generative", n_iter=2).fit(x).save(names[0])
    np.save(names[1], x[:1000])
    return np.min([np.array(process("-c", _LOADED, *names)[2].split(), float) for _ in range(2)], 0).tolist()


def binary_encoding(data: Path, folder: Path, minutes: int, repeats: int) -> float:
    """The whole command's speed as a multiple of real time, with the default model of 800 units."""
    model, recording = folder / "model.safetensors", long_file(data, folder / "long.wav", minutes)
    if not model.exists():
        command("train", data / "arctic/train", "-o", model)
    return (
        60
        * minutes
        / command("encode", recording, "-o", folder, "-m", model, "--binary", "--force", repeats=repeats)[0]
    )


def epochs(data: Path) -> None:
    """Every contender at every size, and then the summary."""
    found = {size: race(data, size, list(CONTENDERS), rounds=1) for size in [HEADLINE, *SIZES]}
    table(
        ["One epoch", "Seconds", "Peak MB"], [(name, time, round(mb)) for name, (time, mb) in found[HEADLINE].items()]
    )
    ratios = {(a, b): {size: times[a][0] / times[b][0] for size, times in found.items()} for a, b in PAIRS}
    rows = ([label(size), *(f"{ratios[pair][size]:.2f}" for pair in PAIRS)] for size in found)
    table(["Rows × bins × units", *(f"{a} ÷ {b}" for a, b in PAIRS)], rows)
    with tempfile.TemporaryDirectory() as folder:
        scored, first, again = np.array(loaded_model(data, Path(folder))) / found[HEADLINE]["PyTorch"][0]
        short, long = (binary_encoding(data, Path(folder), *run) for run in ((2, 2), (20, 1)))
    worst, to_floor = {pair: min(by_size.values()) for pair, by_size in ratios.items()}, ratios["gamma", "floor"]
    summary = {
        "scikit-learn ÷ our Bernoulli epoch, worst size": f"{worst['scikit-learn', 'Bernoulli']:.2f}",
        "PyTorch ÷ our epoch with the paper's recipe, worst size": f"{worst['PyTorch', 'gamma, paper recipe']:.2f}",
        "Our epoch ÷ its matrix products, at 800 units; at 100": f"{to_floor[HEADLINE]:.2f}; {to_floor[SIZES[0]]:.2f}",
        "First `score_samples` of a loaded 400-unit model, in PyTorch epochs": f"{scored:.2f}",
        "`sample(1000)` of that model, in PyTorch epochs: first call; later": f"{first:.2f}; {again:.2f}",
        "`encode --binary` at 800 bits, times real time: 2 minutes; 20": f"{short:.0f}; {long:.0f}",
    }
    table(["Measure", "Result"], summary.items())


def gpu(data: Path) -> None:
    """On a machine where both JAX and PyTorch have a GPU, and use it."""
    names = ["gamma", "gamma, paper recipe", "PyTorch"]

    def row(size: tuple[int, int, int], batch: int) -> list[object]:
        ours, paper, torch = (time for time, _ in race(data, size, names, 1, batch).values())
        return [label(size), batch, ours, f"{torch / ours:.1f}", f"{torch / paper:.1f}"]

    header = ["Rows × bins × units", "Batch", "gamma, seconds", "PyTorch ÷ gamma", "PyTorch ÷ gamma, paper recipe"]
    table(header, (row(*case) for case in [(HEADLINE, 100), ((51_200, 513, 3200), 100), ((500_000, 129, 3200), 2000)]))


_FIRST_FIT = """
from time import perf_counter as now
start = now()
import jax, sklearn
imported = now() - start
from sklearn.datasets import load_wine
from gammabm import GammaRBM
start = now()
GammaRBM(recipe="generative").fit(load_wine().data)
print(imported, now() - start)
"""


def commands(data: Path) -> None:
    def rows(folder: Path) -> Iterator[tuple[str, str]]:
        model, out = folder / "model.safetensors", folder / "out.wav"
        trained, _ = command("train", data / "arctic/train", "-o", model, "--force", repeats=2)
        torch = 100 * race(data, HEADLINE, ["PyTorch"], rounds=1)["PyTorch"][0]
        yield "`train` on arctic, whole process", f"{trained:.1f} s"
        yield "100 × a PyTorch epoch ÷ that", f"{torch / trained:.1f}"
        process("-c", _FIRST_FIT)
        imported, fitted = map(float, process("-c", _FIRST_FIT)[2].split())
        yield "First generative `fit` of wine ÷ `import jax, sklearn`", f"{fitted / imported:.1f} ({fitted:.1f} s)"
        short = "reconstruct", paths(data / "arctic/test")[0], "-o", out, "--force"
        turns = [(process("-c", "import jax")[0], command("--help")[0], command(*short)[0]) for _ in range(6)]
        jax, helped, rebuilt = np.min(turns, 0)
        yield "`--help` ÷ `import jax`", f"{helped / jax:.2f} ({helped:.2f} s)"
        yield "`reconstruct` of 3 s ÷ `import jax`", f"{rebuilt / jax:.2f} ({rebuilt:.2f} s)"
        (_, small), (hour, large) = (
            command(
                "reconstruct",
                long_file(data, folder / "long.wav", minutes),
                "-o",
                out,
                "-m",
                model,
                "--force",
                repeats=2,
            )
            for minutes in (6, 60)
        )
        v, weights = np.ones((2000, 258), "f"), np.ones((258, 800), "f")
        floor = 9 * min(seconds(lambda: [(v @ weights @ weights.T).shape for _ in range(50)]) for _ in range(5))
        yield "`reconstruct` of an hour ÷ its two products", f"{hour / floor:.2f} ({hour:.1f} s)"
        yield "Its peak memory, and that ÷ the peak for six minutes", f"{large:.0f} MB, {large / small:.2f}"

    with tempfile.TemporaryDirectory() as folder:
        table(["Command", "Result"], rows(Path(folder)))


def corpora(data: Path) -> None:
    """One epoch over copies of a six-minute recording, from the start of the process to the saved model."""

    def rows(folder: Path) -> Iterator[tuple[object, ...]]:
        content = long_file(data, folder / "long.wav", 6).read_bytes()
        for hours in 1, 10:
            for index in range(10 * hours):
                (folder / f"corpus/{index}.wav").parent.mkdir(exist_ok=True)
                (folder / f"corpus/{index}.wav").write_bytes(content)
            os.sync()
            time, peak = command("train", folder / "corpus", "-o", folder / "m.safetensors", "--epochs", 1, "--force")
            yield hours, f"{time:.0f}", f"{time / (hours * 0.9):.1f}", round(peak)

    with tempfile.TemporaryDirectory() as folder:
        table(["Hours of audio", "Seconds", "µs a frame", "Peak MB"], rows(Path(folder)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    main(__doc__, {part.__name__: part for part in (epochs, commands, corpora)} | {"gpu": gpu}, optional=["gpu"])
