"""The density of sound over time."""

import numpy as np
import pytest
from conftest import SAMPLE
from scipy import signal, stats

from gammabm import AudioModel, InputError, load
from gammabm.audio.dsp import front_end
from gammabm.audio.files import read
from gammabm.audio.io.sound import resample
from gammabm.models.transforms.prediction import Prediction, windows_of
from gammabm.storage import resuming

RATE = 16_000
TINY = {"recipe": "generative", "n_components": 6, "n_fft": 4, "hop_length": 2, "gain": False, "imputer": False}
TINY |= {"n_iter": 8, "past": 2}


def breathing(seed, length=20_000):
    """Noise whose level drifts, so that each frame tells much about the next."""
    rng = np.random.default_rng(seed)
    level = signal.lfilter([0.2], [1, -0.98], rng.normal(size=length))
    return (0.02 * np.exp(level) * rng.normal(size=length)).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    return AudioModel.train(breathing(0), sr=RATE, **TINY)


def test_the_prediction_recovers_an_autoregression_and_is_a_bijection():
    rng = np.random.default_rng(0)
    x = np.exp(signal.lfilter([1], [1, -0.5, 0.2], rng.normal(size=(20_000, 2)), axis=0)).astype(np.float32)
    prediction = Prediction.fit(windows_of(x, np.ones((2, 2), np.float32)), 2)
    np.testing.assert_allclose(prediction.coefficients, np.kron([[-0.2], [0.5]], np.eye(2)), atol=0.03)
    np.testing.assert_allclose(prediction.inverse(prediction.forward(x[:50])), x[:50], rtol=1e-4)
    step = 1e-3 * np.eye(8).reshape(8, 4, 2)
    rows = x[:4].astype(float)
    jacobian = (prediction.forward(rows + step) - prediction.forward(rows - step)).reshape(8, 8) / 2e-3
    assert prediction.log_det(rows).sum() == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-2)


def test_a_prediction_that_would_grow_is_damped():
    x = np.exp(1.002 ** np.arange(1500))[:, None]
    prediction = Prediction.fit(np.c_[x[:-1:50], x[1::50] ** 1.3], 1)
    assert 0.99 < prediction.coefficients.item() < 1


def test_the_density_of_a_frame_given_its_past_integrates_to_one(model, monkeypatch):
    earlier = model.frames(breathing(1), RATE)[0, 100:102]
    proposal = stats.multivariate_t(np.log(earlier).mean(0), 3, df=4, seed=0)
    logs = proposal.rvs(30_000).clip(-25, 10)
    rows = np.concatenate([np.broadcast_to(earlier, (len(logs), 2, 3)), np.exp(logs)[:, None]], 1).reshape(1, -1, 3)
    monkeypatch.setattr("gammabm.audio.tasks.frames.rows_and_levels", lambda *_: [(rows, rows[..., 0])])
    found = model.score_samples(np.zeros(8), RATE)[0, 2::3]
    assert np.exp(found + logs.sum(1) - proposal.logpdf(logs)).mean() == pytest.approx(1, abs=0.05)


def test_the_past_helps_and_pieces_join_up(model, monkeypatch, tmp_path):
    x = np.stack([breathing(1), breathing(2)])
    found = model.score_samples(x, RATE)
    assert found.shape == model.frames(x, RATE).shape[:2]
    alone = AudioModel.train(breathing(0), sr=RATE, **TINY | {"past": 0})
    assert found.mean() > alone.score_samples(x, RATE).mean() + 0.3
    model.save(tmp_path / "model.safetensors")
    monkeypatch.setattr(front_end, "_SEGMENT_VALUES", 3000)
    np.testing.assert_allclose(load(tmp_path / "model.safetensors").score_samples(x, RATE), found, atol=1e-2)


def test_a_run_resumes_within_the_temporal_stage_and_goes_on_from_a_model(model, tmp_path, monkeypatch):
    def interrupt(record):
        if record["stage"] == "temporal":
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "INTERVAL_SECONDS", 0)
    options = TINY | {"sr": RATE, "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(KeyboardInterrupt):
        AudioModel.train(breathing(0), on_record=interrupt, **options)
    resumed = AudioModel.train(breathing(0), resume=True, **options)
    x = breathing(1)
    np.testing.assert_allclose(resumed.score_samples(x, RATE), model.score_samples(x, RATE), atol=1e-3)
    further = AudioModel.train(breathing(3), sr=RATE, init=model)
    assert further.bundle.temporal.model.n_steps > model.bundle.temporal.model.n_steps


@pytest.mark.parametrize(
    "options, words",
    [({"past": 2}, "need density"), ({"recipe": "generative", "past": 2, "context": 1}, "exclude each other")],
)
def test_a_past_that_cannot_be_used_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        AudioModel.train(breathing(0), sr=RATE, **options)


def test_the_packaged_model_scores_any_rate_alike_and_notices_damage():
    model, (x,), rng = AudioModel.packaged("generative"), read(SAMPLE[2])[0], np.random.default_rng(0)
    score = model.score(x, RATE).score
    assert model.score(resample(x[None], RATE, 44_100), 44_100).score == pytest.approx(score, abs=0.05)
    beeping = x.copy()
    beeping[32_000:36_000] += 0.3 * np.sin(np.arange(4000) * 1.5).astype(np.float32)
    found = model.score(beeping, RATE)
    assert 2 <= np.nanargmax(found.timeline[0]) / found.frame_rate <= 2.3 and found.timeline[0, 505:560].mean() > 3
    assert model.score(x + rng.normal(0, x.std() / 3, len(x)), RATE).score > score


@pytest.mark.slow
def test_a_minute_of_sound_flows_and_does_not_drift():
    model = AudioModel.packaged("generative")
    logs = np.log(model.frames(model.sample(60, random_state=0), RATE)[0])
    first, last = logs[:2500], logs[-2500:]
    assert np.abs(first.mean(0) - last.mean(0)).mean() < 0.5 and 0.7 < first.std() / last.std() < 1.4
    apart = [np.abs(logs[lag:] - logs[:-lag]).mean() for lag in (8, 2000)]
    assert apart[0] < 0.9 * apart[1]
