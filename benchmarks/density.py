"""The generative recipe beside plain baselines: imputation, likelihood, repair, novelty and features."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft, special, stats
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from benchmarks import spoken_digits
from benchmarks.common import main, paths, pesq, table
from benchmarks.flaws import low_passed
from gammabm import AudioModel, Autoencoder, GammaRBM, GaussianRBM
from gammabm.audio import files
from gammabm.audio.dsp.front_end import FrontEnd, of_paper
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Trial
from gammabm.audio.io.sound import from_array, resample
from gammabm.audio.tasks.frames import rows_and_levels, silence_threshold
from gammabm.audio.tasks.novelty import distance, energies
from gammabm.audio.training import corpus
from gammabm.errors import stop
from gammabm.filling import solver
from gammabm.filling.model import Filler
from gammabm.inference.posterior.clamped import ClampedGibbs
from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.model import Model
from gammabm.runtime import random

BANDS = {"Bins 64-128": slice(64, 129), "Bins 16-31": slice(16, 32)}


def rows_of(folder: Path, front_end: FrontEnd) -> np.ndarray:
    with corpus.prepared(paths(folder), front_end, stop) as prepared:
        return prepared.rows.read(0, prepared.rows.shape[0])


def impute(model: Model, filler: Filler | None, x: np.ndarray) -> np.ndarray:
    return solver.posterior(model, filler, Evidence.of(x), random.key(0)).estimate()


def by_gibbs(model: Model, x: np.ndarray) -> np.ndarray:
    """The RBM's own posterior, from 300 sweeps."""
    return Evidence.of(x).enforce(ClampedGibbs(model.network, n_sweeps=300).summary(Evidence.of(x), random.key(0), ()))[
        0
    ]


def mixture(rows: np.ndarray, n_components: int = 16) -> GaussianMixture:
    """Full-covariance components on log magnitudes."""
    return GaussianMixture(n_components, random_state=0).fit(np.log(rows, dtype=float))


def mixture_impute(gmm: GaussianMixture, x: np.ndarray) -> np.ndarray:
    """The conditional mean of the logarithms, for rows that all lack the same columns."""
    lost = np.isnan(x[0])
    logs, weights, means = np.log(x[:, ~lost]), [], []
    for weight, mean, covariance in zip(gmm.weights_, gmm.means_, gmm.covariances_, strict=True):
        seen = covariance[~lost][:, ~lost]
        weights.append(np.log(weight) + stats.multivariate_normal(mean[~lost], seen).logpdf(logs))
        means.append(mean[lost] + (logs - mean[~lost]) @ np.linalg.solve(seen, covariance[~lost][:, lost]))
    filled = x.copy()
    filled[:, lost] = np.exp(np.einsum("kr,krc->rc", special.softmax(weights, 0), means))
    return filled


def imputation_errors(impute: Callable[[np.ndarray], np.ndarray], test: np.ndarray) -> Iterator[str]:
    """RMS decibels in the middle frame, when a band is lost in every frame of a row."""
    frames = test.reshape(len(test), -1, 129)
    for band in BANDS.values():
        damaged, middle = frames.copy(), np.s_[:, frames.shape[1] // 2, band]
        damaged[..., band] = np.nan
        filled = impute(damaged.reshape(test.shape)).reshape(frames.shape)
        yield f"{np.sqrt(np.mean((20 * np.log10(filled[middle] / frames[middle])) ** 2)):.2f}"


def arctic_frames(data: Path) -> tuple[np.ndarray, np.ndarray]:
    train, test = (rows_of(data / "arctic" / part, of_paper(top_db=40)) for part in ("train", "test"))
    return train, test[::4]


def frames_log_density(data: Path) -> None:
    """The frames as a table, which the generative recipe whitens."""
    train, test = arctic_frames(data)

    def rows() -> Iterator[tuple[object, ...]]:
        rbm = GammaRBM(recipe="generative").fit(train)
        log_z = rbm.log_partition(n_steps=4000, n_chains=64)
        verdict = f"± {log_z.standard_error:.1f}" + (f" (not to be trusted: {log_z.doubt})" if log_z.doubt else "")
        yield f"Gamma RBM, {len(rbm.components_)} units", f"{rbm.score(test):.1f} {verdict}"
        logs = np.log(test, dtype=float)
        for name, count in ("GMM of 16", 16), ("One Gaussian", 1):
            yield name, f"{mixture(train, count).score(logs) - logs.sum(1).mean():.1f}"

    table(["Arctic's frames", "Log density, nats a frame"], rows())


def frames(data: Path) -> None:
    """Lost bands, with the options that the generative recipe has for audio."""
    train, test = arctic_frames(data)

    def rows() -> Iterator[tuple[object, ...]]:
        for name, rbm in ("Gamma RBM", GammaRBM(400)), ("Gaussian RBM on logs", GaussianRBM(400, log=True)):
            rbm.set_params(recipe="generative", whiten=False, imputer=True).fit(train)
            yield name, *imputation_errors(rbm.impute, test)
            yield "The same without its filler", *imputation_errors(partial(by_gibbs, rbm.model_), test)
        for name, gmm in ("GMM", mixture(train)), ("One Gaussian", mixture(train, 1)):
            yield name, *imputation_errors(partial(mixture_impute, gmm), test)

    table(["Single frames", *BANDS], rows())


def context(data: Path) -> None:
    front_end = of_paper(top_db=40, context=1, context_step=2)
    train, test = (rows_of(data / "arctic" / part, front_end) for part in ("train", "test"))
    rbm = AudioModel.train(data / "arctic/train", recipe="generative", gain=False, context=1, context_step=2)
    gmm = mixture(train)
    ways = {"Gamma RBM": lambda x: impute(rbm.model, rbm.bundle.filler, x), "GMM": lambda x: mixture_impute(gmm, x)}
    table(["Three frames", *BANDS], ((name, *imputation_errors(way, test[::8])) for name, way in ways.items()))


def restore(data: Path) -> None:
    model, front_end = AudioModel.packaged("generative"), of_paper(top_db=40)
    clean = {str(path): files.read(path)[0] for path in paths(data / "librispeech/test")}
    damaged = {name: low_passed(samples, 4000) for name, samples in clean.items()}
    full = {name: model.restore(x, 16_000, missing=(4000, 8000), level_db=0)[0] for name, x in damaged.items()}
    usual = {name: model.restore(x, 16_000, missing=(4000, 8000))[0] for name, x in damaged.items()}

    def spectral_distance(reference: np.ndarray, output: np.ndarray) -> float:
        first, second = (np.abs(front_end.stft.forward(x)).clip(1e-6) for x in (reference, output))
        levels = np.linalg.norm(first, axis=-1)
        errors = np.sqrt(np.mean((20 * np.log10(first / second)) ** 2, -1))
        return errors[levels > silence_threshold(levels, front_end)].mean()

    def row(label: str, outputs: dict[str, np.ndarray]) -> tuple[object, ...]:
        trials = [Trial(name, clean[name], output, 16_000, Scores()) for name, output in outputs.items()]
        return label, f"{np.mean([spectral_distance(t.reference, t.output) for t in trials]):.1f}", pesq(trials)

    ways = {"Unrepaired": damaged, "`restore --missing 4000-8000`": usual, "The same with `--level 0`": full}
    table(["Low-passed at 4 kHz", "Log-spectral distance, dB", "PESQ"], (row(*way) for way in ways.items()))


def novelty(data: Path) -> None:
    model, rng = AudioModel.packaged("generative"), np.random.default_rng(0)
    train = rng.permutation(rows_of(data / "librispeech/train", model.front_end))
    gmm, autoencoder = mixture(train[:20_000]), Autoencoder(n_iter=3).fit(train)

    def baseline(surprise: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], float]:
        """Turned into a score as that of a model of single frames is."""
        typical = surprise(train[-2048:])

        def score(samples: np.ndarray) -> float:
            parts = zip(*rows_and_levels(from_array(samples, 16_000), model.front_end), strict=True)
            rows, levels = (np.concatenate(part, 1) for part in parts)
            found = surprise(rows[levels > silence_threshold(levels, model.front_end)])
            return distance((found - typical.mean()) / typical.std())

        return score

    scorers = {
        "`score`": lambda samples: model.score(samples, 16_000).score,
        "RBM of single frames": baseline(lambda x: energies(model.model, model.front_end, x)),
        "GMM": baseline(lambda x: -gmm.score_samples(np.log(x))),
        "Autoencoder": baseline(
            lambda x: (np.log(autoencoder.inverse_transform(autoencoder.transform(x)) / x) ** 2).mean(1)
        ),
    }
    clean = [files.read(path)[0][0, :48_000] for path in paths(data / "librispeech/test")]
    other = [resample(*files.read(path), 16_000).mean(0) for path in paths(data / "other")]
    kinds = {
        "Clipped at a tenth of the peak": [x.clip(-abs(x).max() / 10, abs(x).max() / 10) for x in clean],
        "White noise at 10 dB": [x + rng.normal(0, x.std() / 10**0.5, len(x)) for x in clean],
        "Low-passed at 4 kHz": [low_passed(x, 4000) for x in clean],
        "Not speech": [piece for x in other for piece in np.array_split(x, max(1, len(x) // 48_000))],
    }
    normal = {name: list(map(score, clean)) for name, score in scorers.items()}

    def auc(name: str, odd: list[np.ndarray]) -> float:
        return roc_auc_score([0] * len(clean) + [1] * len(odd), normal[name] + list(map(scorers[name], odd)))

    table(
        ["AUC against clean speech", *scorers], ((kind, *(auc(n, odd) for n in scorers)) for kind, odd in kinds.items())
    )


def digits(data: Path) -> None:
    model = spoken_digits.trained(data, recipe="generative", imputer=False, whiten=False)
    front_end = model.front_end
    finer_filters = of_paper(**spoken_digits.FRONT_END | {"n_mels": 24}).filters()

    def cepstra(filters: np.ndarray) -> spoken_digits.Features:
        return lambda magnitudes: fft.dct(np.log(magnitudes @ filters + 1e-6), norm="ortho")[:, :13]

    ways = {
        "Gamma RBM codes": spoken_digits.of_rows(model.model.encode),
        "The RBM's input, in logs": spoken_digits.of_rows(np.log),
        "13 MFCCs of those bands": cepstra(front_end.filters()),
        "13 MFCCs of 24 bands": cepstra(finer_filters),
    }
    table(list(ways), [[spoken_digits.accuracy(data, way) for way in ways.values()]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(__doc__, {part.__name__: part for part in (frames, context, restore, novelty, digits)})
