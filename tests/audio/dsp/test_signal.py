"""The transform, the front end and the removal of silence."""

import numpy as np
import pytest
from conftest import SAMPLE, snr, write_wav
from hypothesis import given
from hypothesis import strategies as st
from pystoi import stoi
from scipy import signal

from gammabm import InputError
from gammabm.audio import files
from gammabm.audio.dsp import front_end, phase
from gammabm.audio.dsp.stft import Stft
from gammabm.audio.training import corpus
from gammabm.errors import stop


@given(st.integers(4, 300), st.floats(0.02, 0.5), st.integers(1, 1500), st.sampled_from(["blackman", "hann"]))
def test_the_inverse_is_exact_at_any_size(n_fft, overlap, length, window):
    stft = Stft(n_fft, max(1, int(n_fft * overlap)), window)
    samples = np.random.default_rng(0).normal(size=(2, length)).astype(np.float32)
    np.testing.assert_allclose(stft.inverse(stft.forward(samples), length), samples, atol=1e-5)


def test_the_transform_is_scipys(speech):
    theirs = signal.ShortTimeFFT(signal.get_window("blackman", 256), 64, 1, phase_shift=None).stft(speech)
    np.testing.assert_allclose(front_end.of_paper().stft.forward(speech[None])[0], theirs.T, atol=2e-5)


@pytest.mark.parametrize("rate, n_fft", [(8000, 128), (16_000, 256), (22_050, 360), (44_100, 720), (48_000, 768)])
def test_the_window_is_about_16_ms(rate, n_fft):
    chosen = front_end.choose("default", {}, {rate: 1})
    assert (chosen.sample_rate, chosen.n_fft, chosen.hop_length) == (rate, n_fft, n_fft // 4)
    assert front_end.choose("paper", {}, {rate: 1, 11_025: 1}) == front_end.of_paper()


def test_mixed_rates_are_listed():
    with pytest.raises(InputError, match=r"8000 Hz \(2 files\), 16000 Hz \(1 file\).*--sample-rate"):
        front_end.choose("default", {}, {8000: 2, 16_000: 1})


def test_context_stacks_neighbours_and_is_undone():
    front = front_end.of_paper(n_fft=8, hop_length=2, context=1, context_step=2, gain=True)
    magnitudes = np.random.default_rng(0).uniform(1, 2, (1, 9, 5)).astype(np.float32)
    rows, gains = front.rows(magnitudes)
    np.testing.assert_allclose(rows[0, 4] * gains[0, 4], magnitudes[0, [2, 4, 6]].ravel(), rtol=1e-6)
    np.testing.assert_allclose((rows**2).mean(-1), 1, rtol=1e-5)
    np.testing.assert_allclose(front.magnitudes(rows, gains), magnitudes, rtol=1e-6)


@given(st.integers(2, 86))
def test_mel_bands_keep_a_flat_spectrum_and_are_all_different(n_mels):
    front = front_end.of_paper(n_mels=n_mels)
    np.testing.assert_allclose(front.magnitudes(*front.rows(np.full((1, 2, 129), 3, np.float32))), 3, rtol=1e-5)
    assert np.linalg.matrix_rank(front.filters()) == n_mels


def test_neither_a_click_nor_an_offset_changes_what_counts_as_silence(tmp_path):
    quiet = 0.002 * files.read(SAMPLE[2])[0][0]
    clicked = quiet.copy()
    clicked[30_000:30_020] = 1

    def kept(samples):
        with corpus.prepared([write_wav(tmp_path / "a.wav", samples)], front_end.of_paper(top_db=40), stop) as data:
            return data.rows.shape[0] / data.n_frames

    assert 0.5 < kept(quiet) < 0.9
    assert kept(clicked) == pytest.approx(kept(quiet), abs=0.02)
    assert kept(quiet + 0.3) == pytest.approx(kept(quiet), abs=0.02)


def test_a_recovered_phase_fits_the_magnitudes(speech):
    stft = Stft(384, 96, "blackman")
    magnitudes = np.abs(stft.forward(speech[None]))
    rebuilt = stft.inverse(phase.recover(magnitudes, stft), len(speech))
    assert snr(magnitudes, np.abs(stft.forward(rebuilt))) > 18
    assert stoi(speech, rebuilt[0], 16_000) > 0.98
