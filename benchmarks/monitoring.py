"""`gammabm detect` on machines in noise, beside the usual baselines. Needs the bench extra."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors

from benchmarks import flaws
from benchmarks.common import main, paths, seconds, table
from benchmarks.flaws import RATE
from gammabm import AudioModel

CONDITIONS = ("gear", -6), ("gear", 0), ("fan", 6), ("fan", 12), ("fan", 18)
SEEDS = range(3)
_NOISES = "cafe", "construction", "rain", "street", "train"
_STACKED = 5

Clips = list[np.ndarray]
Scorer = Callable[[np.ndarray], float]


def clips(data: Path, machine: str, snr: float, seed: int) -> tuple[Clips, Clips, Clips]:
    """Those for training, and normal and faulty ones for testing. All get one level, which is then no clue.

    Each has a random stretch of a random noise. The fan has few clips, so each is used three times.
    """
    rng = np.random.default_rng(seed)
    noises = [flaws.mono(path) for path in paths(data / "noise") if path.stem.startswith(_NOISES)]

    def mixed(path: Path) -> np.ndarray:
        x, noise = flaws.mono(path), noises[rng.integers(len(noises))]
        stretch = noise.take(rng.integers(len(noise)) + np.arange(len(x)), mode="wrap")
        total = x + flaws.scaled(stretch, x, snr)
        return 0.05 * total / total.std()

    folder, repeats = data / "machines" / machine, 3 if machine == "fan" else 1
    train, normal, faulty = (
        sorted([*folder.glob(pattern)] * repeats) for pattern in ("train/*", "test/normal*", "test/anom*")
    )
    return [*map(mixed, train)], [*map(mixed, normal)], [*map(mixed, faulty)]


def monitor(train: Clips, seed: int = 0) -> AudioModel:
    return AudioModel.train(train, sr=RATE, recipe="monitor", random_state=seed)


def mixture(train: Clips, seed: int) -> Scorer:
    fitted = GaussianMixture(8, random_state=seed).fit(np.concatenate(train).astype(float))
    return lambda frames: -fitted.score(frames)


def neighbours(train: Clips, seed: int) -> Scorer:
    index = NearestNeighbors(n_neighbors=2).fit(np.concatenate(train))
    return lambda frames: index.kneighbors(frames)[0].mean()


def prototypes(train: Clips, seed: int) -> Scorer:
    """The part of `detect` that needs no RBM: the mean difference of the frames from their nearest prototypes."""
    fitted = KMeans(64, n_init=1, random_state=seed).fit(np.concatenate(train))
    return lambda frames: np.linalg.norm((frames - fitted.cluster_centers_[fitted.predict(frames)]).mean(0))


def autoencoder(train: Clips, seed: int) -> Scorer:
    """The baseline of DCASE 2020: five frames in decibels, four layers of 128 on each side of 8, and 100 epochs."""
    import torch

    def stacked(frames: np.ndarray) -> torch.Tensor:
        windows = np.lib.stride_tricks.sliding_window_view(frames, _STACKED, 0)
        return torch.tensor(20 / np.log(10) * windows.reshape(len(windows), -1), dtype=torch.float32)

    torch.manual_seed(seed)
    rows = torch.cat([stacked(frames) for frames in train])
    sizes = [rows.shape[1], *[128] * 4, 8, *[128] * 4]
    layers = []
    for n_in, n_out in pairwise(sizes):
        layers += [torch.nn.Linear(n_in, n_out), torch.nn.BatchNorm1d(n_out), torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(sizes[-1], sizes[0]))
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(100):
        for batch in rows[torch.randperm(len(rows))].tensor_split(-(-len(rows) // 512)):
            optimiser.zero_grad()
            (network(batch) - batch).square().mean().backward()
            optimiser.step()
    network.eval().requires_grad_(False)
    return lambda frames: float((network(stacked(frames)) - stacked(frames)).square().mean())


def features(model: AudioModel, x: np.ndarray) -> np.ndarray:
    """The logarithms of the smoothed bands that the monitor sees, without the frames at the ends."""
    return np.log(model.frames(x, RATE)[0, 6:-6])


def faults(data: Path) -> None:
    def one(machine: str, snr: float, seed: int) -> list[float]:
        train, normal, faulty = clips(data, machine, snr, seed)
        model = monitor(train, seed)
        auc = partial(roc_auc_score, [0] * len(normal) + [1] * len(faulty))
        known, tested = ([features(model, x) for x in group] for group in (train, normal + faulty))
        peers = [auc(list(map(fit(known, seed), tested))) for fit in (autoencoder, mixture, neighbours, prototypes)]
        scores = np.array([model.detect(x, RATE).score for x in normal + faulty])
        return [*peers, auc(scores), (scores[: len(normal)] > 1).mean(), (scores[len(normal) :] > 1).mean()]

    def row(machine: str, snr: float) -> tuple:
        found = np.array([one(machine, snr, seed) for seed in SEEDS])
        return f"`{machine}` at {snr} dB", *(
            f"{a:.2f} ± {b:.2f}" for a, b in zip(found.mean(0), found.std(0), strict=True)
        )

    header = ["AUC", "Autoencoder", "GMM of 8", "Neighbours", "Prototypes alone", "`detect`"]
    header += ["Normal clips flagged", "Faulty ones"]
    table(header, (row(*condition) for condition in CONDITIONS))


def speed(data: Path) -> None:
    train, *_ = clips(data, "gear", 0, 0)
    first, second = (seconds(lambda: monitor(train)) for _ in range(2))
    model = monitor(train)
    peer = seconds(lambda: autoencoder([features(model, x) for x in train], 0))
    hour = np.resize(np.concatenate(train), 3600 * RATE)
    model.detect(train[0], RATE)
    row = first, second, peer, round(3600 / seconds(lambda: model.detect(hour, RATE)))
    table(["First training, s", "Second, s", "Autoencoder, s", "`detect`, times real time"], [row])


if __name__ == "__main__":
    main(__doc__, {"speed": speed, "faults": faults})
