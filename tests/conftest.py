import os
import tempfile

# Test processes and the commands they start share compiled code, and leave the user's cache alone.
os.environ["XDG_CACHE_HOME"] = os.path.join(tempfile.gettempdir(), f"gammabm-tests-{os.getuid()}")  # noqa: PTH118
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)

from dataclasses import dataclass, replace
from pathlib import Path

import hypothesis
import jax
import numpy as np
import pytest

from gammabm import AudioModel, recipes
from gammabm.audio import files
from gammabm.audio.io import writing
from gammabm.audio.io.sound import Sound
from gammabm.audio.model import DATA
from gammabm.cli.app import main
from gammabm.models.model import MAIN
from gammabm.training import plans
from gammabm.training.rows import ArrayRows

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis.settings.load_profile("quick")

FIXTURES = Path(__file__).parent / "fixtures"
SAMPLE = sorted((DATA / "sample").glob("*.flac"))


def write_wav(path, samples, rate=16_000):
    samples = np.atleast_2d(samples).astype(np.float32)
    writing.write(path, Sound(rate, len(samples), [samples]))
    return path


def plan_for(rows, **options):
    """The plan of a run on these rows, with the defaults that audio gets."""
    settings = recipes.resolve(options)
    return plans.from_scratch(ArrayRows(rows), settings.architecture, settings.training)


def with_main_params(plan, **changed):
    network = plan.network.with_params(main=plan.network.params.main | changed)
    return replace(plan, models={MAIN: network})


def snr(reference, other):
    return 10 * np.log10(np.sum(reference**2.0) / (np.sum((reference - other) ** 2.0) + 1e-30))


@pytest.fixture
def full_precision():
    """For tests that call the pure functions directly, where a GPU would round products to TF32."""
    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def speech():
    """Two seconds at 16 kHz that `model` has not seen."""
    return files.read(SAMPLE[-1])[0][0, 8_000:40_000]


@pytest.fixture(scope="session")
def model():
    return AudioModel.train(SAMPLE[:3], n_components=96, n_iter=10)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    model.save(path)
    return path


@pytest.fixture
def wav(speech, tmp_path):
    return write_wav(tmp_path / "speech.wav", speech)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Runs a command in this process. A traceback fails the test, and so does a status other than `status`."""

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome
        return outcome

    return command
