"""The steps that docs/architecture.md gives for a new variant are all that it takes."""

from dataclasses import dataclass

import numpy as np
from conftest import SAMPLE, snr

from gammabm import AudioModel, load
from gammabm.models.architectures import ARCHITECTURES, RBMArchitecture, register
from gammabm.models.rbm import RBM
from gammabm.models.units import Bernoulli, Gaussian


@dataclass(frozen=True, kw_only=True)
class FixedVariance(RBMArchitecture):
    variance: float = 0.5

    kind = "fixed"
    domain = "log"

    def initialise(self, rng, rows):
        return {"weights": rng.normal(0, 0.01, (rows.shape[1], self.n_components)), "bias": np.zeros(self.n_components)}

    def rbm(self, params):
        visible_bias = np.repeat(np.float32([0, -0.5 / self.variance]), len(params["weights"]))
        return RBM(Gaussian(), Bernoulli(), params["weights"], visible_bias, params["bias"])


def test_a_registered_architecture_trains_and_survives_a_file(speech, tmp_path, request):
    register(FixedVariance)
    request.addfinalizer(ARCHITECTURES.pop)
    AudioModel.train(SAMPLE[:2], kind="fixed", n_components=96, n_iter=10).save(tmp_path / "model.safetensors")
    model = load(tmp_path / "model.safetensors")
    assert model.model.architecture == FixedVariance(n_components=96, normalisation="std", variance=0.5)
    assert snr(speech, model.reconstruct(speech, 16_000)) > 5
