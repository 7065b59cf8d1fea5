"""The density of speech over time, beside Gaussians that are given the same prediction from the past."""

from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.common import main, paths, table
from gammabm import AudioModel
from gammabm.audio.training import corpus
from gammabm.errors import stop
from gammabm.inference import likelihood
from gammabm.models.model import Model


def density(data: Path) -> None:
    """Of the logarithms of the frames that are not silent."""
    trained = AudioModel.train(data / "arctic/train", recipe="generative", imputer=False)
    temporal = trained.bundle.temporal

    def windows(part: str) -> np.ndarray:
        with corpus.prepared(paths(data / "arctic" / part), trained.front_end, stop, past=3) as prepared:
            return prepared.rows.read(0, prepared.rows.shape[0]).astype(float)

    def row(name: str, model: Model, train: np.ndarray, test: np.ndarray) -> tuple:
        mixtures = [GaussianMixture(count, random_state=0).fit(np.log(train)).score(np.log(test)) for count in (1, 16)]
        log_z = likelihood.ais_log_z(model, n_chains=64, n_steps=4000)
        ours = (likelihood.unnormalised_log_density(model, test) + np.log(test).sum(1)).mean() - log_z.value
        return name, *(f"{value:.1f}" for value in (*mixtures, ours, ours - mixtures[1])), log_z.doubt or "no"

    both = windows("train"), windows("test")
    rows = (
        row("Each frame alone", trained.model, *(own[:, -trained.model.n_columns :] for own in both)),
        row("Given three earlier frames", temporal.model, *map(temporal.prediction.ratios, both)),
    )
    table(["Nats per frame", "One Gaussian", "GMM of 16", "RBM", "RBM minus GMM", "Doubt about log Z"], rows)


if __name__ == "__main__":
    main(__doc__, {"density": density})
