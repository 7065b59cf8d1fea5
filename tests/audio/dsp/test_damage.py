"""Finding and filling clipped samples and drop-outs, and measuring a bandwidth."""

import numpy as np
import pytest
from conftest import snr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from gammabm.audio.dsp import clipping, dropouts, inpainting, spectra
from gammabm.audio.dsp.runs import mask_of, runs
from gammabm.audio.io.sound import resample

TIME = np.arange(32_000) / 16_000
RNG = np.random.default_rng(0)


def pcm(x, bits=16):
    return (np.round(x * 2 ** (bits - 1)) / 2 ** (bits - 1)).astype("f")


def clipped_in(x, rate=16_000):
    return np.logical_or(*clipping.find(x, rate))


def lost_in(x):
    found = dropouts.among(dropouts.candidates(x, 16_000), np.sqrt(np.mean(x[x != 0] ** 2)) if x.any() else 0, 16_000)
    return mask_of(*found.T, len(x))


def gated(x):
    """As a noise gate leaves it, with pauses of all lengths."""
    blocks = x.reshape(-1, 320)
    return (blocks * (blocks.std(1, keepdims=True) > 0.15 * x.std())).ravel()


@given(st.lists(st.booleans(), min_size=1, max_size=30).map(np.array))
def test_runs_and_masks_are_inverses(mask):
    np.testing.assert_array_equal(mask_of(*runs(mask), len(mask)), mask)


@given(st.floats(0.03, 0.6), st.floats(0.03, 0.6), st.sampled_from(["above", "below", "both"]), st.floats(0.05, 30))
def test_clipping_is_found_at_any_level_and_on_either_side(speech, top, bottom, side, gain):
    high = np.float32(top * speech.max() if side != "below" else np.inf)
    low = np.float32(bottom * speech.min() if side != "above" else -np.inf)
    above, below = clipping.find(np.float32(gain) * speech.clip(low, high), 16_000)
    for mask, truth in (above, speech >= high), (below, speech <= low):
        # Those in a few hissing consonants are left, as static is.
        assert mask[truth].sum() >= 0.8 * truth.sum() and mask.sum() <= 1.03 * truth.sum()


def test_clipping_is_found_under_dither(speech):
    limit = 0.3 * abs(speech).max()
    found = clipped_in(pcm(speech.clip(-limit, limit) + RNG.triangular(-1, 0, 1, len(speech)) / 32768))
    assert found[abs(speech) > limit].mean() > 0.98


@pytest.mark.parametrize("louder", ["two samples", "a passage"])
def test_louder_sound_does_not_hide_clipping(speech, louder):
    limit = 0.3 * abs(speech).max()
    after = {"two samples": np.float32([0, 2 * limit, -2 * limit, 0]), "a passage": speech[::-1]}[louder]
    found = clipped_in(np.r_[speech.clip(-limit, limit), after])
    assert found[: len(speech)][abs(speech) > limit].mean() > 0.98 and found[len(speech) :].sum() < 5


@pytest.mark.parametrize("rates", [(44_100, 16_000), (44_100, 48_000), (16_000, 44_100)])
def test_clipping_is_found_after_resampling(speech, rates):
    first, second = rates
    limit = 0.2 * abs(speech).max()
    clean = resample(speech[None], 16_000, first)
    blurred = pcm(resample(clean.clip(-limit, limit), first, second)[0])
    truth = abs(resample(clean, first, second)[0])
    found = clipped_in(blurred, second)
    assert found[truth > 1.1 * limit].mean() > 0.9 and found[truth < 0.6 * limit].mean() < 0.001


UNDAMAGED = {
    "speech": lambda x: x,
    "speech on an offset": lambda x: np.r_[x, RNG.normal(0, 0.001, 32_000)] + 0.05,
    "an offset that jumps": lambda x: np.r_[x, x, RNG.normal(0.05, 0.003, 16_000)],
    "faint speech": lambda x: pcm(x / 100),
    "8-bit speech": lambda x: pcm(x, 8),
    "pauses of digital silence": lambda x: x * (TIME % 0.7 > 0.2),
    "gated speech": gated,
    "square wave": lambda x: signal.square(2 * np.pi * 220 * TIME) / 2,
    "slow square wave": lambda x: pcm(signal.square(2 * np.pi * 3 * TIME) / 2),
    "pulses": lambda x: (signal.square(2 * np.pi * 50 * TIME, 0.8) + 1) / 4,
    "a beep in speech": lambda x: np.where(TIME % 1 < 0.2, 0.9 * signal.square(2 * np.pi * 440 * TIME), x),
    "low sine": lambda x: pcm(0.01 * np.sin(2 * np.pi * 30 * TIME)),
    "loud low sine": lambda x: pcm(0.99 * np.sin(2 * np.pi * 20 * TIME)),
    "sine": lambda x: pcm(0.9 * np.sin(2 * np.pi * 1000 * TIME)),
    "a sine in speech": lambda x: np.where(TIME < 1, 0.2 * np.sin(2 * np.pi * 437 * TIME), x),
    "clipped static in speech": lambda x: np.where(TIME % 1 < 0.2, RNG.normal(size=len(x)).clip(-0.9, 0.9), x),
    "coloured static": lambda x: np.r_[x, signal.lfilter([1], [1, -0.8], RNG.normal(size=4800)).clip(-0.9, 0.9), x],
    "zeros in a quiet pause": lambda x: np.r_[x, RNG.normal(0, x.std() / 60, 8000) * (TIME[:8000] % 0.2 > 0.005)],
    "silence": lambda x: 0 * x,
    "constant": lambda x: 0 * x + 0.5,
}


@pytest.mark.parametrize("make", UNDAMAGED.values(), ids=UNDAMAGED)
def test_what_only_looks_like_damage(make, speech):
    x = make(speech).astype("f")
    assert not clipped_in(x).any() and not lost_in(x).any()


@pytest.mark.parametrize("milliseconds", [2, 20, 60])
def test_dropouts_are_found_and_filled(speech, milliseconds):
    lost = (np.arange(len(speech)) + 3200) % 8000 < 16 * milliseconds
    broken = speech * ~lost
    found = lost_in(broken)
    assert np.sum(speech[found] ** 2) > 0.99 * np.sum(speech[lost] ** 2) and not broken[found].any()
    out = inpainting.repair(broken, 16_000, *clipping.find(broken, 16_000), found)
    np.testing.assert_array_equal(out[~found], broken[~found])
    assert 0.4 < out[lost].std() / speech[lost].std() < 1.5
    assert milliseconds > 20 or snr(speech, out) > snr(speech, broken) + 3


@pytest.mark.parametrize("period", [640, 960])
def test_dense_dropouts_are_not_taken_for_a_noise_gate(speech, period):
    lost = np.arange(len(speech)) % period >= period - 320
    assert np.sum(speech[lost_in(speech * ~lost)] ** 2) > 0.95 * np.sum(speech[lost] ** 2)


def test_one_long_hole_does_not_hide_the_dropouts(speech):
    broken = speech * (np.arange(len(speech)) % 2000 > 320)
    holed = broken * (abs(np.arange(len(speech)) - abs(speech).argmax()) > 1200)
    assert lost_in(holed).sum() > 0.8 * lost_in(broken).sum()


def test_declipping_changes_only_clipped_samples_and_only_outwards(speech):
    limit = 0.2 * abs(speech).max()
    clipped = speech.clip(-limit, limit)
    out = inpainting.repair(clipped, 16_000, *clipping.find(clipped, 16_000), lost_in(clipped))
    intact = abs(speech) < 0.99 * limit
    np.testing.assert_array_equal(out[intact], clipped[intact])
    assert (abs(out) >= abs(clipped)).all() and snr(speech, out) > snr(speech, clipped) + 4


@given(st.floats(1500, 16_000))
def test_the_bandwidth_is_that_of_the_filter(cutoff):
    hertz, response = signal.sosfreqz(signal.ellip(10, 0.5, 80, cutoff, fs=48_000, output="sos"), 769, fs=48_000)
    natural = 1 / (1 + (hertz / 500) ** 3)
    assert spectra.bandwidth(natural, 48_000) == 24_000
    assert spectra.bandwidth(natural * abs(response) ** 2, 48_000) == pytest.approx(cutoff, rel=0.08)
