"""Speed and peak memory, as ratios within one run. Needs the bench extra, and nothing else running."""

import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.common import command, long_file, main, paths, pesq_of, process, seconds, table
from benchmarks.contenders import CONTENDERS
from gammabm import AudioModel, GammaRBM
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.tasks import corpus, training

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
    front_end = FrontEnd(n_fft=2 * n_bins - 2)
    with corpus.prepared(paths(data / "arctic/train"), front_end, training.stop) as prepared:
        rows = prepared.rows.read(0, prepared.rows.shape[0])
    return np.resize(rows / rows.std(0), (n_rows, n_bins))


def race(
    data: Path, size: tuple[int, int, int], names: list[str], rounds: int, batch: int = 100
) -> dict[str, tuple[float, float]]:
    """Each contender's best seconds for an epoch, and its peak megabytes. Each runs in its own process."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, frames(data, *size[:2]))
        found: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
        repeats = max(1, min(5, 10**10 // math.prod(size)))
        for name in names * rounds:
            _, peak, out = process("-m", "benchmarks.contenders", name, file.name, size[2], batch, repeats)
            found[name].append((float(out.split()[-1]), peak))
    return {name: min(runs) for name, runs in found.items()}


def ratios(size: tuple[int, int, int], found: dict[str, tuple[float, float]]) -> list[str]:
    return [" × ".join(f"{n:,}" for n in size), *(f"{found[a][0] / found[b][0]:.2f}" for a, b in PAIRS)]


RATIOS = ["Rows × bins × units", *(f"{a} ÷ {b}" for a, b in PAIRS)]


def epoch(data: Path) -> None:
    found = race(data, HEADLINE, list(CONTENDERS), rounds=4)
    table(["One epoch", "Seconds", "Peak MB"], [(name, time, round(peak)) for name, (time, peak) in found.items()])
    table(RATIOS, [ratios(HEADLINE, found)])


def sizes(data: Path) -> None:
    table(RATIOS, (ratios(size, race(data, size, list(CONTENDERS), rounds=1)) for size in SIZES))


def gpu(data: Path) -> None:
    """On a machine where both JAX and PyTorch have a GPU, and use it."""
    names = ["gamma", "gamma, paper recipe", "PyTorch"]

    def row(size: tuple[int, int, int], batch: int) -> list[object]:
        ours, paper, torch = (time for time, _ in race(data, size, names, 1, batch).values())
        return [" × ".join(f"{n:,}" for n in size), batch, ours, f"{torch / ours:.1f}", f"{torch / paper:.1f}"]

    header = ["Rows × bins × units", "Batch", "gamma, seconds", "PyTorch ÷ gamma", "PyTorch ÷ gamma, paper recipe"]
    table(header, (row(*case) for case in [(HEADLINE, 100), ((51_200, 513, 3200), 100), ((500_000, 129, 3200), 2000)]))


def commands(data: Path) -> None:
    def rows(folder: Path) -> Iterator[tuple[str, str]]:
        model, out = folder / "model.safetensors", folder / "out.wav"
        trained, _ = command("train", data / "arctic/train", "-o", model, "--force", repeats=2)
        torch = 100 * race(data, HEADLINE, ["PyTorch"], rounds=1)["PyTorch"][0]
        loaded = AudioModel.load(model)
        score = pesq_of(loaded.round_trip(), loaded.front_end, data / "arctic/test")
        yield "`train` on arctic, whole process", f"{trained:.1f} s, PESQ {score:.3f}"
        yield "100 × a PyTorch epoch ÷ that", f"{torch / trained:.1f}"
        short = "reconstruct", paths(data / "arctic/test")[0], "-o", out, "--force"
        turns = [(process("-c", "import jax")[0], command("--help")[0], command(*short)[0]) for _ in range(6)]
        jax, helped, rebuilt = np.min(turns, 0)
        yield "`--help` ÷ `import jax`", f"{helped / jax:.2f} ({helped:.2f} s)"
        yield "`reconstruct` of 3 s ÷ `import jax`", f"{rebuilt / jax:.2f} ({rebuilt:.2f} s)"
        searched, _ = command("encode", long_file(data, folder / "long.wav", 2), "-o", folder, "-m", model, "--binary")
        yield "`encode --binary` of two minutes at 800 bits, times real time", f"{120 / searched:.0f}"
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


def everything(data: Path) -> None:
    """Seconds for each command on a short and a long recording, and each method on few and many rows."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recordings = paths(data / "arctic/test")[0], long_file(data, folder / "long.wav", 2)
        lines = [
            "reconstruct {0} -o {1}/out.wav",
            "reconstruct {0} -o {1}/out.wav --binary",
            "encode {0} -o {1}/{2}.safetensors",
            "decode {1}/{2}.safetensors -o {1}/out.wav",
            "encode {0} -o {1}/{2}.safetensors --no-phase",
            "decode {1}/{2}.safetensors -o {1}/no-phase.wav",
            "restore {0} -o {1}/out.wav --missing 4000-8000",
            "score {0}",
            "evaluate {0}",
        ]

        def timed(line: str, index: int) -> str:
            words = [word.format(recordings[index], folder, index) for word in line.split()]
            return f"{command(*words, '--force', repeats=2 - index)[0]:.1f}"

        names = [" ".join(w for w in line.split() if "{" not in w and w != "-o") for line in lines]
        table(
            ["Command", "3 s", "2 min"],
            ((f"`{n}`", timed(c, 0), timed(c, 1)) for n, c in zip(names, lines, strict=True)),
        )
    x = frames(data, 10_000, 129)
    rbm = GammaRBM(400, recipe="generative", whiten=False, imputer=True, n_iter=2).fit(x)
    gaps = np.where(np.arange(129) < 64, x, np.nan)
    codes = rbm.transform(x)
    methods = {
        "transform": lambda n: rbm.transform(x[:n]),
        "inverse_transform": lambda n: rbm.inverse_transform(codes[:n]),
        "score_samples": lambda n: rbm.score_samples(x[:n]),
        "impute": lambda n: rbm.impute(gaps[:n]),
        "sample (a tenth of the rows)": lambda n: rbm.sample(n // 10),
        "partial_fit": lambda n: rbm.partial_fit(x[:n]),
    }
    rows = ((name, *(seconds(lambda: call(n)) for n in (10, 10, 10_000))) for name, call in methods.items())  # noqa: B023
    table(["Method", "First call", "10 rows", "10,000 rows"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    main(__doc__, {part.__name__: part for part in (epoch, sizes, gpu, commands, corpora, everything)})
