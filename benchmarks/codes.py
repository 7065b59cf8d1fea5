"""Wideband PESQ of binary and short real codes on arctic, beside plain controls. Needs the pesq extra."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import gammabm, main, paths, pesq, pesq_of, table
from gammabm import AudioModel
from gammabm.audio import files
from gammabm.audio.dsp.front_end import of_paper
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Trial
from gammabm.audio.tasks.reconstruction import through_rows
from gammabm.audio.training import corpus
from gammabm.errors import stop
from gammabm.inference import binary_codes
from gammabm.paper.baselines import LogPCA
from gammabm.reports import plots
from gammabm.training.rows import ArrayRows

BITS = (200, 400, 800)
FRONT_END = of_paper(gain=True, top_db=40)
Rowwise = Callable[[np.ndarray], np.ndarray]


def training_rows(data: Path) -> np.ndarray:
    with corpus.prepared(paths(data / "arctic/train"), FRONT_END, stop) as prepared:
        return prepared.rows.read(0, prepared.rows.shape[0])


def scored(function: Rowwise, data: Path) -> float:
    return pesq_of(through_rows(FRONT_END, function), FRONT_END, data / "arctic/test")


def weighted_pca(rows: np.ndarray, n_components: int, weighted: bool) -> tuple[Rowwise, Rowwise]:
    """An encoder and a decoder. `weighted` gives PCA the weighting of frequencies that our codes use."""
    power = np.sqrt(FRONT_END.importance()) if weighted else 1
    pca = LogPCA.fit(ArrayRows(rows**power), n_components)
    return lambda x: pca.encode(x**power), lambda codes: pca.decode(codes) ** (1 / power)


def quantised_pca(rows: np.ndarray, bits: int, weighted: bool) -> Rowwise:
    """One uniform step for all components, set so that the training indices have `bits` of entropy a frame."""
    encode, decode = weighted_pca(rows, rows.shape[1], weighted)
    codes, low, high = encode(rows[::4]), 1e-3, 10.0
    for _ in range(14):
        step = (low * high) ** 0.5
        shares = [np.unique(column, return_counts=True)[1] / len(codes) for column in np.round(codes / step).T]
        low, high = (step, high) if sum(-share @ np.log2(share) for share in shares) > bits else (low, step)
    return lambda x: decode(np.round(encode(x) / step) * step)


def through_files(data: Path, kind: str, bits: int) -> tuple[AudioModel, float]:
    """By `train --binary`, `encode --binary` and `decode`: the model and its PESQ."""
    with tempfile.TemporaryDirectory() as folder:
        model, codes, out, test = *(Path(folder, n) for n in ("m.safetensors", "codes", "out")), data / "arctic/test"
        gammabm("train", data / "arctic/train", "-o", model, "--kind", kind, "--hidden", bits, "--binary")
        gammabm("encode", test, "-o", codes, "-m", model, "--binary")
        gammabm("decode", codes, "-o", out, "-m", model)
        pairs = zip(paths(test), paths(out), strict=True)
        trials = [Trial(str(a), files.read(a)[0], *files.read(b), Scores()) for a, b in pairs]
        return AudioModel.load(model), pesq(trials)


def binary(data: Path) -> None:
    rows, found = training_rows(data), {}

    def row(bits: int) -> tuple[object, ...]:
        trained, score = through_files(data, "gamma", bits)
        threshold = binary_codes.encoder(trained.model, None)
        found[bits] = {
            "Gamma, searched": score,
            "Gamma, thresholded": scored(lambda x: trained.model.decode(threshold(x).astype("f")), data),
            "Gaussian (log), searched": through_files(data, "gauss-log", bits)[1],
            "Quantised PCA": scored(quantised_pca(rows, bits, False), data),
            "Quantised PCA, weighted": scored(quantised_pca(rows, bits, True), data),
        }
        return f"{bits} + 32", *found[bits].values()

    lines = [row(bits) for bits in BITS]
    table(["Bits a frame", *found[BITS[0]]], lines)
    plot(found)


def plot(found: dict[int, dict[str, float]]) -> None:
    figure = Figure((7, 3.8), layout="constrained")
    axis = figure.subplots()
    for name in found[BITS[0]]:
        axis.plot([bits + 32 for bits in BITS], [found[bits][name] for bits in BITS], "o-", label=name)
    axis.set(xlabel="bits a frame, with the gain and without the phase", ylabel="PESQ (wideband)")
    axis.grid(alpha=0.3)
    axis.legend(fontsize=9)
    plots.save("docs/figures/rate-quality.png", figure)


def compact(data: Path) -> None:
    def trained(**options: object) -> Rowwise:
        return AudioModel.train(data / "arctic/train", n_components=50, **options).model.reconstruct

    def pca(weighted: bool) -> Rowwise:
        encode, decode = weighted_pca(training_rows(data), 50, weighted)
        return lambda x: decode(encode(x))

    ways = {
        "Gamma, `--finetune`": trained(finetune=True),
        "Gamma": trained(),
        "Autoencoder": trained(kind="ae"),
        "PCA": pca(False),
        "PCA, weighted": pca(True),
    }
    table(list(ways), [[scored(function, data) for function in ways.values()]])


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (binary, compact)})
