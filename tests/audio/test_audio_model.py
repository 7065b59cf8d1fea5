import numpy as np
import pytest
from conftest import SAMPLE, snr
from pystoi import stoi
from safetensors.numpy import load_file
from scipy import signal

from gammabm import AudioModel, InputError, load
from gammabm.audio.io import sound
from gammabm.audio.io.sound import resample
from gammabm.audio.tasks import codes as coding


@pytest.fixture(scope="module")
def packaged():
    return AudioModel.packaged()


@pytest.fixture(scope="module")
def generative():
    return AudioModel.packaged("generative")


def band(samples, rate, low, high):
    spectrum = np.fft.rfft(samples * signal.get_window(("tukey", 0.2), samples.shape[-1]))
    return spectrum[..., slice(*np.searchsorted(np.fft.rfftfreq(samples.shape[-1], 1 / rate), [low, high]))]


def follows(truth, estimate, low, high):
    """The correlation over time of the decibels in one band. Noise that ignores the speech gives about 0."""
    hertz, _, power = signal.spectrogram(np.array([truth, estimate]), 16_000, "hann", 256)
    return np.corrcoef(np.log(power[:, (hertz > low) & (hertz < high)].sum(1)))[0, 1]


def test_a_trained_model_reconstructs_unseen_speech(model, speech):
    out = model.reconstruct(speech, 16_000)
    assert out.shape == speech.shape and out.dtype == np.float32
    assert snr(speech, out) > 10 and stoi(speech, out, 16_000) > 0.93


@pytest.mark.parametrize("decibels", [-100, -40, 20])
def test_level_does_not_matter(model, speech, decibels):
    scale = 10 ** (decibels / 20)
    assert snr(model.reconstruct(speech, 16_000), model.reconstruct(speech * scale, 16_000) / scale) > 70


def test_a_dc_offset_passes_through_and_changes_nothing_else(model, speech, tmp_path):
    model.encode(speech + 0.5, 16_000).save(tmp_path / "codes.safetensors")
    for out in model.reconstruct(speech + 0.5, 16_000), model.decode(load(tmp_path / "codes.safetensors")):
        assert snr(model.reconstruct(speech, 16_000), out - 0.5) > 30


def test_channels_are_independent_and_digital_silence_stays(model, speech):
    gapped = np.where(np.arange(len(speech)) // 8000 == 1, 0, speech)
    out = model.reconstruct([speech, gapped, 0 * speech], 16_000)
    np.testing.assert_allclose(out[0], model.reconstruct(speech, 16_000), atol=1e-5)
    assert not out[2].any() and not out[1, 8300:15_700].any()


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_101])
@pytest.mark.parametrize("length", [1, 2, 255, 3001])
def test_any_length_at_any_rate(model, packaged, speech, rate, length):
    samples = speech[9000 : 9000 + length]
    out = model.reconstruct(samples, rate)
    assert out.shape == (length,) and np.isfinite(out).all() and out.any()
    assert packaged.decode(packaged.encode(samples, rate, phase=False)).shape == (length,)
    assert snr(out, model.decode(model.encode(samples, rate))) > 55


def test_the_band_above_the_model_passes_through(model, speech):
    wide = resample(speech[None], 16_000, 48_000)[0] + np.random.default_rng(0).normal(0, 0.01, 3 * len(speech))
    out = model.reconstruct(wide, 48_000)
    high, low = ([band(x, 48_000, *edges) for x in (wide, out)] for edges in [(8100, 24_000), (0, 7000)])
    assert np.abs(high[0] - high[1]).max() < 1e-3 * np.abs(high[0]).mean()
    assert np.abs(low[0] - low[1]).mean() > 0.05 * np.abs(low[0]).mean()


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_blocks_give_the_result_of_one_piece(model, generative, speech, rate, monkeypatch):
    samples = resample(speech[None], 16_000, rate)[0]

    def results():
        restored = generative.restore(samples, rate, missing=(3000, 8000))[0]
        return model.reconstruct(samples, rate), model.decode(model.encode(samples, rate)), restored

    whole, segments = results(), sound.segments
    monkeypatch.setattr(sound, "segments", lambda *arguments: segments(*arguments[:-1], 1000))
    monkeypatch.setattr(coding, "_BLOCK_VALUES", 5000)
    assert len(list(model.front_end.segments(sound.from_array(samples, rate)))) > 3
    for one, several, least in zip(whole, results(), (60, 60, 35), strict=True):
        assert snr(one, several) > least


def test_waveforms_as_users_pass_them(model, speech):
    expected = model.reconstruct(speech, 16_000)
    for form in ((speech * 32768).astype(np.int16), speech.astype(float), speech.tolist(), speech.repeat(2)[::2]):
        np.testing.assert_array_equal(model.reconstruct(form, 16_000), expected)
    for bad, cause in [(np.ones((99, 2)), "transpose"), ([], "shape"), ([1, 2], "int64"), ([np.nan], "NaN")]:
        with pytest.raises(InputError, match=cause):
            model.reconstruct(bad, 16_000)


@pytest.mark.parametrize("binary", [False, True])
def test_code_files_decode_and_open_with_numpy_alone(model, speech, binary, tmp_path):
    path = tmp_path / "codes.safetensors"
    model.encode(speech, 16_000, binary=binary).save(path)
    assert snr(model.reconstruct(speech, 16_000, binary=binary), model.decode(load(path))) > 70
    tensors = load_file(path)
    assert tensors["codes"].shape == (1, 503, 12 if binary else 96) and tensors["gain"].shape == (1, 503)
    assert int.from_bytes(path.read_bytes()[:8], "little") < 2000


def test_codes_of_another_model_are_refused(model, packaged, speech):
    with pytest.raises(InputError, match="another model"):
        packaged.decode(model.encode(speech, 16_000))


def test_decoding_without_phase_is_intelligible_and_has_no_seams(packaged, speech, monkeypatch):
    codes = packaged.encode(speech, 16_000, phase=False)
    whole = stoi(speech, packaged.decode(codes), 16_000)
    monkeypatch.setattr(coding, "_BLOCK_VALUES", 1)
    assert codes.phase is None and whole > 0.95
    assert stoi(speech, packaged.decode(codes), 16_000) > whole - 0.005


@pytest.mark.parametrize("stage", ["binary", "finetune"])
def test_further_training_improves_its_codes(model, speech, stage, tmp_path):
    AudioModel.train(SAMPLE[:3], n_components=96, n_iter=10, **{stage: True}).save(tmp_path / "m.safetensors")
    further, binary = load(tmp_path / "m.safetensors"), stage == "binary"
    before, after = (snr(speech, m.reconstruct(speech, 16_000, binary=binary)) for m in (model, further))
    assert after > before + 2
    if stage == "finetune":
        with pytest.raises(InputError, match="fine-tuned"):
            further.encode(speech, 16_000, binary=True)


def test_restore_fills_a_notch_from_the_rest_and_touches_nothing_else(generative, speech):
    spectrum, hertz = np.fft.rfft(speech), np.fft.rfftfreq(len(speech), 1 / 16_000)
    notched = np.fft.irfft(spectrum * ((hertz < 2000) | (hertz > 3000)))
    out, rate = generative.restore(notched, 16_000, missing=(2000, 3000), level_db=0)
    energy = [np.linalg.norm(band(x, rate, 2200, 2800)) for x in (speech, out)]
    assert 0.15 < energy[1] / energy[0] < 2 and follows(speech, out, 2200, 2800) > 0.8
    for edges in (0, 1700), (3300, 8000):
        kept = band(notched, rate, *edges)
        assert np.linalg.norm(band(out, rate, *edges) - kept) < 0.01 * np.linalg.norm(kept)
    # Whatever is left in the band has no say, not even in the gain.
    tone = 0.2 * np.sin(2 * np.pi * 2500 * np.arange(len(speech)) / rate) * signal.get_window("hann", len(speech))
    assert snr(out, generative.restore(notched + tone, rate, missing=(2000, 3000), level_db=0)[0]) > 30


def test_restore_widens_telephone_speech(generative, speech):
    narrow = resample(speech[None], 16_000, 8000)[0]
    out, rate = generative.restore(narrow, 8000, missing=(3600, 8000), level_db=0)
    assert (rate, len(out)) == (16_000, len(speech))
    assert 0.1 < np.linalg.norm(band(out, rate, 4200, 6000)) / np.linalg.norm(band(speech, rate, 4200, 6000)) < 3
    assert follows(speech, out, 4200, 6000) > 0.7


def test_scores_rank_speech_as_more_usual_than_damage(generative, speech):
    tone = np.sin(np.arange(len(speech)) * 0.9)
    muffled = resample(resample(speech[None], 16_000, 4000), 4000, 16_000)[0]
    usual = generative.score(speech, 16_000).score
    assert generative.score(speech / 100, 16_000).score == pytest.approx(usual, rel=1e-3)
    assert all(generative.score(odd, 16_000).score > usual for odd in (tone, muffled))


def test_samples_are_seeded_and_have_the_tilt_of_speech(generative):
    first, again, other = (generative.sample(0.5, random_state=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert first.shape == (8000,) and snr(first, other) < 3 and 0.005 < first.std() < 0.2
    unseeded = [generative.sample(0.5) for _ in range(2)]
    assert snr(*unseeded) < 3
    hertz, power = signal.welch(generative.sample(10, random_state=0), 16_000)
    assert power[hertz < 1000].mean() > 10 * power[hertz > 4000].mean()


def test_arguments_of_the_wrong_type_are_input_errors(model, speech):
    for call in AudioModel.train, model.evaluate, model.decode, lambda x: AudioModel.train([x]), load, model.save:
        for wrong in speech, None, 3:
            with pytest.raises(InputError):
                call(wrong)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_the_times_of_codes_are_the_centres_of_their_frames(model, rate, tmp_path):
    impulse = np.zeros(rate // 2, np.float32)
    impulse[place := rate // 3] = 1
    model.encode(impulse, rate).save(tmp_path / "codes.safetensors")
    codes = load(tmp_path / "codes.safetensors")
    assert np.average(codes.times(), weights=codes.gain[0]) == pytest.approx(place / rate, abs=3e-5)
