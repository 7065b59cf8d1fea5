"""Finding and filling clipped samples and drop-outs, and measuring a bandwidth."""

import numpy as np
import pytest
from conftest import snr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from gammabm.audio.dsp import damage, inpainting, spectra
from gammabm.audio.dsp.damage import Damage

TIME = np.arange(32_000) / 16_000
RNG = np.random.default_rng(0)


def pcm(x, bits=16):
    return (np.round(x * 2 ** (bits - 1)) / 2 ** (bits - 1)).astype("f")


def gated(x):
    """As a noise gate leaves it, with pauses of all lengths."""
    blocks = x.reshape(-1, 320)
    return (blocks * (blocks.std(1, keepdims=True) > 0.15 * x.std())).ravel()


@given(st.lists(st.booleans(), min_size=1, max_size=30).map(np.array))
def test_runs_and_masks_are_inverses(mask):
    np.testing.assert_array_equal(damage.mask_of(*damage.runs(mask), len(mask)), mask)


@given(st.floats(0.03, 0.6), st.floats(0.03, 0.6), st.sampled_from(["above", "below", "both"]), st.floats(0.05, 30))
def test_clipping_is_found_at_any_level_and_on_either_side(speech, top, bottom, side, gain):
    high = np.float32(top * speech.max() if side != "below" else np.inf)
    low = np.float32(bottom * speech.min() if side != "above" else -np.inf)
    found = Damage.find(np.float32(gain) * speech.clip(low, high), 16_000)
    for mask, truth in (found.above, speech >= high), (found.below, speech <= low):
        assert mask[truth].all() and mask.sum() <= 1.03 * truth.sum()


def test_clipping_is_found_under_dither(speech):
    limit = 0.3 * abs(speech).max()
    found = Damage.find(pcm(speech.clip(-limit, limit) + RNG.triangular(-1, 0, 1, len(speech)) / 32768), 16_000)
    assert found.clipped[abs(speech) > limit].mean() > 0.99


UNDAMAGED = {
    "speech": lambda x: x,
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
    "silence": lambda x: 0 * x,
    "constant": lambda x: 0 * x + 0.5,
}


@pytest.mark.parametrize("make", UNDAMAGED.values(), ids=UNDAMAGED)
def test_what_only_looks_like_damage(make, speech):
    found = Damage.find(make(speech).astype("f"), 16_000)
    assert not found.clipped.any() and not found.certain.any()


@pytest.mark.parametrize("milliseconds", [2, 20, 60])
def test_dropouts_are_found_and_filled(speech, milliseconds):
    lost = (np.arange(len(speech)) + 3200) % 8000 < 16 * milliseconds
    found = Damage.find(broken := speech * ~lost, 16_000)
    assert found.certain.any() and found.lost[lost].all() and not broken[found.lost].any()
    out = inpainting.repair(broken, 16_000, found.above, found.below, found.lost)
    np.testing.assert_array_equal(out[~found.lost], broken[~found.lost])
    assert 0.4 < out[lost].std() / speech[lost].std() < 1.5
    assert milliseconds > 20 or snr(speech, out) > snr(speech, broken) + 3


def test_declipping_changes_only_clipped_samples_and_only_outwards(speech):
    limit = 0.2 * abs(speech).max()
    found = Damage.find(clipped := speech.clip(-limit, limit), 16_000)
    out = inpainting.repair(clipped, 16_000, found.above, found.below, found.lost)
    np.testing.assert_array_equal(out[~found.clipped], clipped[~found.clipped])
    assert (abs(out) >= abs(clipped)).all() and snr(speech, out) > snr(speech, clipped) + 4


@given(st.floats(1500, 16_000))
def test_the_bandwidth_is_that_of_the_filter(cutoff):
    hertz, response = signal.sosfreqz(signal.ellip(10, 0.5, 80, cutoff, fs=48_000, output="sos"), 769, fs=48_000)
    natural = 1 / (1 + (hertz / 500) ** 3)
    assert spectra.bandwidth(natural, 48_000) == 24_000
    assert spectra.bandwidth(natural * abs(response) ** 2, 48_000) == pytest.approx(cutoff, rel=0.08)
