"""`restore` and the diagnosis, with the packaged prior, on a voice that it has not met."""

import json

import jax
import numpy as np
import pytest
from conftest import SAMPLE, snr, write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats

from gammabm import AudioModel, GammaRBM, InputError, load
from gammabm.audio import files
from gammabm.audio.bundle import Bundle
from gammabm.audio.dsp import suppression
from gammabm.audio.io import recordings
from gammabm.audio.io.sound import resample
from gammabm.audio.repair import demonstration, denoising
from gammabm.audio.repair.denoiser.mixtures import Mixtures
from gammabm.inference.posterior import Posterior, noisy
from gammabm.inference.posterior.evidence import NoisyEvidence
from gammabm.runtime import random
from gammabm.storage import resuming

RATE = 16_000
CLEAN = files.read(SAMPLE[-1])[0][0, :60_000]
PINK = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=40 * RATE)).astype("f")
PINK *= CLEAN.std() / PINK.std() / 10 ** (5 / 20)
NOISY = CLEAN + PINK[: len(CLEAN)]
LIMIT = 0.2 * abs(CLEAN).max()
FLAWED = {
    "noise": NOISY,
    "clipping": CLEAN.clip(-LIMIT, LIMIT),
    "dropouts": CLEAN * (np.arange(len(CLEAN)) % 6000 < 5800),
    "band": resample(resample(CLEAN[None], RATE, 8000), 8000, RATE)[0],
}


def band_levels(x, low, high):
    hertz, _, power = signal.spectrogram(x, RATE, "hann", 256)
    return 10 * np.log10(power[(hertz > low) & (hertz < high)].sum(0) + 1e-20)


def agreement(truth, estimate, low, high):
    """The correlation over time of the level in a band. Noise that ignores the speech gives about 0."""
    return np.corrcoef(band_levels(truth, low, high), band_levels(estimate, low, high))[0, 1]


@pytest.fixture(scope="module")
def prior():
    return AudioModel.packaged("restoration")


def test_the_bessel_function_against_scipy():
    x = np.r_[0, np.geomspace(1e-3, 1e9, 200)]
    np.testing.assert_allclose(noisy.scaled_i0(x.astype("f")), special.i0e(x), rtol=6e-3)


@given(st.floats(2, 20), st.floats(0.3, 3), st.floats(0.1, 3), st.floats(0.7, 1.4))
def test_the_noisy_posterior_against_quadrature(shape, mean, noise_power, surprise):
    observed, a = surprise * np.sqrt(mean**2 + noise_power), np.geomspace(1e-4, 30, 4000)
    sigma = np.sqrt(noise_power / 2)
    mass = a * stats.gamma.pdf(a, shape, scale=mean / shape) * stats.rice.pdf(observed, a / sigma, scale=sigma)
    found = jax.jit(noisy.expected_statistics)(*map(np.float32, ([-shape / mean, shape], [observed], [noise_power])))
    assert found[0] == pytest.approx(mass @ a / mass.sum(), rel=0.1)
    assert found[1] == pytest.approx(mass @ np.log(a) / mass.sum(), abs=0.1)


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_a_recording_with_no_flaw_comes_back_unchanged(prior, rate):
    clean = resample(np.stack([CLEAN, CLEAN[::-1] * 0]), RATE, rate)
    out, new_rate = prior.restore(clean, rate)
    np.testing.assert_array_equal(out, clean)
    assert new_rate == rate


@pytest.mark.parametrize("flaw", FLAWED)
def test_each_flaw_is_named_alone_and_repaired_only_if_chosen(prior, flaw):
    flawed = FLAWED[flaw]
    assert prior.score(flawed, RATE).flaws == [flaw]
    np.testing.assert_array_equal(prior.restore(flawed, RATE, only=FLAWED.keys() - {flaw})[0], flawed)
    out = prior.restore(flawed, RATE)[0]
    if flaw == "band":
        hertz, power = signal.welch(np.stack([flawed, out]), RATE)
        assert power[1, hertz > 4500].sum() > 100 * power[0, hertz > 4500].sum()
        assert agreement(CLEAN, out, 4200, 6000) > 0.7
    else:
        assert snr(CLEAN, out) > snr(CLEAN, flawed) + 4


def test_a_single_word_with_no_pause_is_not_noisy(prior):
    loudest = abs(CLEAN).argmax()
    assert not prior.score(CLEAN[loudest - 2500 : loudest + 2500], RATE).flaws


def test_the_measures_of_a_diagnosis(prior):
    noise, clipping, dropouts, band = (prior.score(x, RATE) for x in FLAWED.values())
    assert noise.snr_db == pytest.approx(5, abs=2) and band.bandwidth_hz == pytest.approx(3900, abs=200)
    assert clipping.clipped == pytest.approx((abs(CLEAN) > LIMIT).mean(), rel=0.02)
    assert 6 <= dropouts.dropouts <= 9 and noise.clipped == noise.dropouts == 0 and noise.bandwidth_hz == 8000


def test_the_score_does_not_depend_on_the_sample_rate(prior):
    for x in CLEAN, NOISY:
        wide = signal.resample_poly(x, 3, 1), resample(x[None], RATE, 48_000)
        assert [prior.score(y, 48_000).score for y in wide] == pytest.approx([prior.score(x, RATE).score] * 2, abs=0.05)


def test_the_posterior_alone_removes_noise_of_a_known_power(prior):
    stft = prior.front_end.stft
    clean, observed, noise = (np.abs(stft.forward(x[None]))[0] for x in (CLEAN, NOISY, PINK[-RATE:]))
    scale, power = np.sqrt(np.mean(clean**2)), np.broadcast_to(np.mean(noise**2, 0), clean.shape)
    found = Posterior(
        prior.model, NoisyEvidence(observed / scale, power / scale**2, observed / scale), random.key(0)
    ).estimate()
    assert snr(clean, scale * found) > snr(clean, observed) + 3


def test_the_steady_gain_is_near_the_log_spectral_amplitude_estimator():
    ratio = np.geomspace(0.5, 100, 30, dtype="f")
    prior_ratio = np.ones(30)
    for _ in range(300):
        wiener = (xi := np.maximum(prior_ratio, 0.003)) / (1 + xi)
        exact = np.minimum(wiener * np.exp(special.exp1(wiener * ratio) / 2), 1)
        prior_ratio = 0.98 * exact**2 * ratio + 0.02 * np.maximum(ratio - 1, 0)
    found = suppression.gain(np.tile(ratio, (1, 600, 1)), np.ones(()))[0, 300]
    assert np.median(abs(found / exact - 1)) < 0.05


def test_faint_hiss_is_noise(prior):
    hiss = np.random.default_rng(0).normal(0, CLEAN.std() / 10 ** (28 / 20), len(CLEAN))
    assert prior.score(CLEAN + hiss, RATE).flaws == ["noise"]


def test_rumble_is_noise(prior):
    rumble = signal.sosfilt(signal.butter(2, 40, fs=RATE, output="sos"), PINK)[: len(CLEAN)]
    noisy = CLEAN + rumble * CLEAN.std() / rumble.std() / 10 ** (5 / 20)
    assert prior.score(noisy, RATE).snr_db == pytest.approx(5, abs=3) and snr(CLEAN, prior.restore(noisy, RATE)[0]) > 13


def test_level_channels_and_a_dc_offset(prior):
    alone = prior.restore(NOISY, RATE)[0]
    out = prior.restore([NOISY * 1e-4, NOISY + 0.3, 0 * NOISY], RATE)[0]
    assert snr(alone, out[0] * 1e4) > 50 and snr(alone, out[1] - 0.3) > 25 and not out[2].any()


def test_hiss_above_the_priors_band_is_removed(prior):
    clean = resample(CLEAN[None], RATE, 48_000)[0]
    noisy = clean + np.random.default_rng(0).normal(0, clean.std() / 3, len(clean))
    out = prior.restore(noisy, 48_000)[0]
    hertz, power = signal.welch(np.stack([noisy, out]), 48_000)
    assert (power[1] < power[0] / 30)[hertz > 7000].all() and snr(clean, out) > snr(clean, noisy) + 6


@pytest.mark.slow
def test_noise_that_starts_late_in_a_long_recording(prior):
    clean = np.tile(CLEAN, 10)
    noisy = clean + PINK[: len(clean)] * (np.arange(len(clean)) > 9 * len(CLEAN)) / 2
    out, late = prior.restore(noisy, RATE)[0], np.s_[9 * len(CLEAN) :]
    assert snr(clean[late], out[late]) > snr(clean[late], noisy[late]) + 3
    assert snr(clean[: late.start - RATE], out[: late.start - RATE]) > 25


@pytest.mark.parametrize("length", [1, 100, 3000])
def test_very_short_recordings(prior, length):
    out = prior.restore(NOISY[-length:], RATE, noise=PINK[:RATE])[0]
    assert out.shape == (length,) and abs(out).max() <= 2 * abs(NOISY[-length:]).max()


def test_several_missing_bands_are_all_filled(prior):
    spectrum, hertz = np.fft.rfft(CLEAN), np.fft.rfftfreq(len(CLEAN), 1 / RATE)
    bands = [(1500, 2000), (3000, 3500)]
    notches = [(hertz > low) & (hertz < high) for low, high in bands]
    out = prior.restore(np.fft.irfft(spectrum * ~(notches[0] | notches[1])), RATE, missing=bands, level_db=0)[0]
    for notch, band in zip(notches, bands, strict=True):
        assert 0.2 < np.linalg.norm(np.fft.rfft(out)[notch]) / np.linalg.norm(spectrum[notch]) < 2
        assert agreement(CLEAN, out, *band) > 0.8


@pytest.mark.parametrize(
    "options, repaired, said",
    [
        ({"missing": (1000, 1200), "only": "clipping"}, [], "found but left a lost band"),
        ({"missing": (1000, 1200), "noise": (PINK[:RATE] / 99, RATE)}, ["noise"], "found but left a lost band"),
        ({"missing": (1000, 1200), "only": "band"}, ["band"], "repaired a lost band"),
        ({"missing": (3500, 8000), "only": "clipping"}, ["band"], "repaired a lost band"),
    ],
)
def test_a_lost_band_is_called_repaired_only_if_it_was_filled(prior, options, repaired, said, tmp_path):
    outcome = prior.restore_file(write_wav(tmp_path / "a.wav", FLAWED["band"]), tmp_path / "b.wav", **options)
    assert outcome.repaired == repaired and said in str(outcome) and "filled the given band" in str(outcome)
    out = files.read(tmp_path / "b.wav")[0][0]
    hertz, power = signal.welch(np.stack([FLAWED["band"], out]), RATE)
    assert (power[1, hertz > 4500].sum() > 100 * power[0, hertz > 4500].sum()) == ("band" in repaired)
    assert snr(FLAWED["band"], out) < 40


def band_error(model, low, high):
    """In dB, between the true and the filled spectrogram of a band, over the frames that hold speech."""
    out = model.restore(CLEAN, RATE, missing=(low, high), level_db=0)[0]
    levels = [band_levels(x, low, high) for x in (CLEAN, out)]
    return np.sqrt(np.mean((levels[0] - levels[1])[levels[0] > np.median(levels[0])] ** 2))


def test_the_filler_fills_a_wide_band_better_than_its_rbm_does(prior):
    alone = AudioModel(Bundle({name: model for name, model in prior.bundle.models.items() if "filler" not in name}))
    assert band_error(prior, 1000, 3000) < 0.9 * band_error(alone, 1000, 3000)


@pytest.mark.parametrize("part", ["network", "suppressor", "rbm"])
def test_each_of_the_three_gains_helps_against_rumble(prior, part, monkeypatch):
    rumble = signal.sosfilt(signal.butter(4, 20, fs=RATE, output="sos"), PINK)[: len(CLEAN)]
    noisy = CLEAN + rumble * CLEAN.std() / rumble.std() / 10 ** (5 / 20)
    whole = snr(CLEAN, prior.restore(noisy, RATE, only="noise")[0])
    without = {
        "network": (denoising, "_estimate_every_frame", lambda _, x: (np.ones_like(x), np.zeros_like(x))),
        "suppressor": (suppression, "gain", lambda power, _: np.ones_like(power)),
        "rbm": (denoising, "PRIOR_POWER", 0),
    }
    monkeypatch.setattr(*without[part])
    assert whole > snr(CLEAN, prior.restore(noisy, RATE, only="noise")[0]) + 0.5


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"only": "hum"}, "choose from"),
        ({"attenuation_db": -3}, "attenuation_db"),
        ({"attenuation_db": 6, "only": "band"}, "no use"),
        ({"only": []}, "nothing to repair"),
        ({"missing": (1, 2, 3)}, "not a band"),
        ({"noise": np.zeros(RATE)}, "digital silence"),
        ({"noise": PINK[:RATE], "only": "clipping"}, "no use"),
    ],
)
def test_impossible_options(prior, options, cause):
    with pytest.raises(InputError, match=cause):
        prior.restore(NOISY, RATE, **options)


def test_the_command_says_what_it_did_and_reports_it(run, tmp_path):
    damaged = demonstration.damaged(CLEAN[None], RATE).whole()[0]
    write_wav(tmp_path / "in/<b>all.wav", damaged)
    write_wav(tmp_path / "in/clean.wav", CLEAN)
    (tmp_path / "in/bad.wav").write_text("no")
    said = run("restore", tmp_path / "in", "-o", tmp_path / "out", "--report", tmp_path / "r", status=1).err
    assert all(
        words in said for words in ("repaired noise (SNR", "clipping (", "drop-outs", "clean.wav: no flaw found")
    )
    assert snr(CLEAN, out := files.read(tmp_path / "out/<b>all.wav")[0][0]) > snr(CLEAN, damaged) + 4
    page = (tmp_path / "r/report.html").read_text()
    assert page.count("<audio") == 6 and page.count("<img") == 2 and "bad.wav" in page and "<b>" not in page
    assert snr(damaged - out, files.read(tmp_path / "r/report-media/1-removed.wav")[0][0]) > 40
    (row,) = json.loads(run("score", tmp_path / "in/<b>all.wav", "--json").out)
    assert row["flaws"] == ["noise", "clipping", "dropouts"] and row["dropouts"] == 4
    sample = write_wav(tmp_path / "noise.wav", PINK[:RATE])
    assert (
        "never overwritten"
        in run("restore", tmp_path / "in/clean.wav", "-o", sample, "--noise", sample, "--force", status=1).err
    )


@pytest.mark.slow
def test_a_prior_of_ones_own_sound_at_its_own_rate_trains_and_resumes(run, tmp_path, monkeypatch):
    time, rng = np.arange(8 * 8000) / 8000, np.random.default_rng(0)
    pitch = 220 * 2 ** (rng.integers(12, size=8) / 12)[time.astype(int)]
    notes = sum(np.sin(k * 2 * np.pi * np.cumsum(pitch) / 8000) / k for k in range(1, 6)).astype("f") / 10
    monkeypatch.setattr(resuming, "INTERVAL_SECONDS", 0)
    options = {
        "recipe": "restoration",
        "n_components": 96,
        "n_iter": 10,
        "noise_steps": 24,
        "checkpoint": tmp_path / "c",
    }
    AudioModel.train(write_wav(tmp_path / "notes.wav", notes, 8000), **options).save(tmp_path / "m.safetensors")
    own, hiss = load(tmp_path / "m.safetensors"), rng.normal(0, notes.std() / 2, 32_000)
    assert own.front_end.sample_rate == 8000 and own.bundle.examiner.detector is None
    clean = notes[:32_000]
    assert snr(clean, own.restore(clean + hiss, 8000, noise=hiss[::-1])[0]) > 8
    assert snr(clean, own.restore(clean + hiss, 8000)[0]) > snr(clean, clean + hiss) - 0.01  # held notes are not lost
    resumed = AudioModel.train(tmp_path / "notes.wav", resume=True, **options)
    jax.tree.map(np.testing.assert_array_equal, *((m.model.network, m.bundle.denoiser) for m in (resumed, own)))
    assert (
        json.loads(run("score", tmp_path / "notes.wav", "-m", tmp_path / "m.safetensors", "--json").out)[0]["score"]
        is None
    )


def test_recorded_noise_is_half_of_what_a_denoiser_learns_from(prior):
    whistle = np.sin(2 * np.pi * 5000 * np.arange(RATE) / RATE).astype("f")
    clean = recordings.find(CLEAN, RATE)

    def share_of_whistle(noises):
        examples = Mixtures(clean, recordings.find(noises, RATE) if noises else [], prior.front_end, 0, 1).slice(0, 24)
        power = (examples.reshape(24, 4, -1, 257)[:, 3] ** 2).mean(1)
        return np.mean(power[:, 90:].max(1) > 0.05 * power.sum(1))

    assert share_of_whistle([whistle]) > share_of_whistle([]) + 0.2
    with pytest.raises(InputError, match="only digital silence"):
        share_of_whistle([0 * whistle])
    with pytest.raises(InputError, match="are for the restoration recipe"):
        AudioModel.train(CLEAN, sr=RATE, noise=whistle)


@pytest.mark.slow
def test_a_model_of_speech_takes_the_users_noise_and_gets_the_detector(run, tmp_path):
    (tmp_path / "c.toml").write_text("noise_steps = 2")
    options = "--recipe", "restoration", "--hidden", 8, "--epochs", 1, "--config", tmp_path / "c.toml"
    models = []
    for noise in ["--noise", write_wav(tmp_path / "noise.wav", PINK[:RATE])], []:
        run("train", SAMPLE[0], "-o", tmp_path / "m.safetensors", "--force", *options, *noise)
        models.append(load(tmp_path / "m.safetensors"))
    assert not np.array_equal(*(model.bundle.denoiser.params["input"] for model in models))
    np.testing.assert_array_equal(models[0].restore(PINK[:RATE], RATE)[0], PINK[:RATE])


def test_reverberant_speech_is_not_taken_for_noise(prior):
    response = np.random.default_rng(0).normal(size=RATE) * 10 ** (-3 * np.arange(RATE) / RATE)
    response[0] = np.linalg.norm(response)
    in_a_hall = signal.oaconvolve(CLEAN, response / response[0])
    assert snr(in_a_hall, prior.restore(in_a_hall, RATE, always=True)[0]) > 12


def test_other_models_say_which_recipe_is_needed(model):
    with pytest.raises(InputError, match="--recipe restoration"):
        model.restore(NOISY, RATE)
    with pytest.raises(InputError, match="is for audio"):
        GammaRBM(recipe="restoration").fit(np.ones((3, 3)))
