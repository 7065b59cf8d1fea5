"""`restore` keeps to speech unless it is told otherwise."""

from itertools import product

import numpy as np
import pytest
from conftest import SAMPLE, snr, write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from gammabm import AudioModel
from gammabm.audio import files
from gammabm.audio.io.sound import Sound, resample
from gammabm.audio.repair.speech.network import FRONT_END
from gammabm.audio.repair.speech.search import likeliest_states
from gammabm.audio.repair.speech.tones import tonal_frames
from gammabm.audio.repair.stretches import Stretches

RATE = 16_000
TIME = np.arange(4 * RATE) / RATE
RNG = np.random.default_rng(0)
CLEAN = files.read(SAMPLE[-1])[0][0, : len(TIME)]
HISS = RNG.normal(0, CLEAN.std() / 4, 10 * RATE).astype("f")
NOISY = CLEAN + HISS[: len(CLEAN)]


def sine(hertz):
    return np.sin(2 * np.pi * hertz * TIME).astype("f")


def chords():
    pitch = 220 * 2 ** (RNG.integers(20, size=8).repeat(len(TIME) // 8) / 12)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    notes = sum(np.sin(k * ratio * phase) / k for k in range(1, 8) for ratio in (1, 1.26, 1.5))
    return (notes * np.exp(-3 * (TIME % 0.5)) / 10).astype("f")


JINGLE = chords()
PAIR = (sine(941) + sine(1336)) / 4
OTHER = {
    "jingle": JINGLE,
    "tone pair": PAIR,
    "dialling": PAIR * (TIME % 0.15 < 0.1),
    "sine": sine(3000) / 2,
    "sweep": signal.chirp(TIME, 50, 4, 7000, "logarithmic").astype("f") / 2,
    "crickets": sine(4500) * (sine(30) > 0) * (TIME % 0.6 < 0.2) / 4 + HISS[: len(TIME)] / 9,
    "clipped static": (30 * HISS[: len(TIME)]).clip(-0.5, 0.5) * (TIME % 1 < 0.5),
    "hiss": HISS[: len(TIME)],
}


@pytest.fixture(scope="module")
def model():
    return AudioModel.packaged("restoration")


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=8).map(np.array), st.floats(0.1, 6))
def test_the_likeliest_states_against_enumeration(log_odds, cost):
    def worth(states):
        return log_odds @ states - cost * np.abs(np.diff(states)).sum()

    best = max(map(worth, np.array(list(product((0, 1), repeat=len(log_odds))))))
    assert worth(likeliest_states(log_odds, cost).astype(int)) == pytest.approx(best, abs=1e-9)


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_a_change_is_confined_whatever_the_blocks(size, changed_size):
    x = np.stack([HISS[:6000]] * 2)

    def doubled(sound):
        return Sound(1000, 2, np.split(2 * sound.whole(), range(changed_size, 6000, changed_size), 1))

    stretches = Stretches([np.array([[-np.inf, 1], [4, 5]]), np.empty((0, 2))])
    gain = stretches.confine(doubled, Sound(1000, 2, np.split(x, range(size, 6000, size), 1))).whole() / x
    assert (gain[1] == 1).all() and (gain[0, 1000:4001] == 1).all() and (gain[0, 5000:] == 1).all()
    assert (gain[0, :980] == 2).all() and (gain[0, 4020:4980] == 2).all() and np.abs(np.diff(gain)).max() < 0.06


@pytest.mark.parametrize("name", OTHER)
def test_other_sound_is_left_alone(model, name):
    np.testing.assert_array_equal(model.restore(OTHER[name], RATE)[0], OTHER[name])


@pytest.mark.parametrize("name", ["jingle", "dialling"])
def test_other_sound_before_between_and_beside_speech(model, name):
    other = OTHER[name]
    out = model.restore(np.stack([np.r_[other, NOISY, other, NOISY], np.tile(other, 4)]), RATE)[0].reshape(8, -1)
    for part in out[[0, 2, 4, 5, 6, 7]]:
        assert snr(other, part + 1e-9) > 40
    inner = np.s_[RATE // 2 : -RATE // 2]
    for part in out[[1, 3]]:
        assert snr(CLEAN[inner], part[inner]) > snr(CLEAN[inner], NOISY[inner]) + 3


def test_a_beep_does_not_switch_denoising_off(model):
    beeped = NOISY + sine(1000) * (np.abs(TIME - 3.5) < 0.25) / 2
    assert snr(CLEAN[:48_000], model.restore(beeped, RATE)[0][:48_000]) > snr(CLEAN[:48_000], NOISY[:48_000]) + 3


@pytest.mark.parametrize("speech", [CLEAN, NOISY], ids=["clean", "noisy"])
@pytest.mark.parametrize(
    "event", [sine(1000)[:8000] / 2, sine(1000)[:8000] / 10, OTHER["dialling"][:9600]], ids=["loud", "soft", "digits"]
)
def test_short_tones_within_speech_are_left_alone(model, speech, event):
    x = np.r_[speech, event, speech]
    np.testing.assert_array_equal(model.restore(x, RATE)[0][len(speech) :][: len(event)], event)
    assert model.score(x, RATE).flaws == (["noise"] if speech is NOISY else [])


def test_neither_a_voice_nor_a_whistle_behind_it_is_a_beep():
    whistling = np.r_[CLEAN, 0 * CLEAN[:RATE]] + np.resize(sine(2000), 5 * RATE) * CLEAN.std() / 3
    magnitudes = np.abs(FRONT_END.stft.forward(whistling[None]))[0]
    assert not tonal_frames(magnitudes, FRONT_END.frequencies).any()


def test_a_quiet_channel_is_judged_too(model):
    out = model.restore(np.stack([CLEAN, NOISY / 300]), RATE)[0]
    assert (out[0] == CLEAN).all() and snr(CLEAN, 300 * out[1]) > snr(CLEAN, NOISY) + 3


def test_a_long_pause_belongs_to_the_speech(model):
    assert model.score(np.r_[NOISY, HISS, NOISY], RATE).scope.is_everywhere
    out = model.restore(np.r_[NOISY, HISS, NOISY], RATE)[0]
    assert out[len(NOISY) : -len(NOISY)].reshape(20, -1).std(1).max() < HISS.std() / 4


def test_a_band_is_filled_only_in_the_channel_and_the_stretch_that_lost_it(model):
    narrow = resample(resample(CLEAN[None], RATE, 8000), 8000, RATE)[0]
    both = np.stack([np.r_[PAIR, narrow], np.r_[CLEAN, CLEAN]])
    out = model.restore(both, RATE)[0]
    np.testing.assert_array_equal(out[1], both[1])
    np.testing.assert_array_equal(out[0, : len(PAIR)], PAIR)
    hertz, power = signal.welch(np.stack([narrow, out[0, len(PAIR) :]]), RATE)
    assert power[1, hertz > 4500].sum() > 100 * power[0, hertz > 4500].sum()


def test_the_rate_rises_for_a_whole_recording_of_which_only_a_part_is_filled(model):
    narrow = resample(np.r_[PAIR, CLEAN][None], RATE, 8000)[0]
    out, rate = model.restore(narrow, 8000)
    assert rate == RATE and len(out) == 2 * len(narrow) and snr(PAIR[99:-99], out[99 : len(PAIR) - 99]) > 50


def test_the_users_orders_apply_to_any_sound_and_add_no_implausible_energy(model):
    hiss = OTHER["hiss"]
    assert model.restore(hiss, RATE, always=True)[0].std() < hiss.std() / 10
    assert model.restore(hiss, RATE, noise=HISS[::-1])[0].std() < hiss.std() / 10
    assert 0.5 < np.abs(model.restore(PAIR, RATE, missing=(1500, 8000))[0]).max() < 2
    clipped = JINGLE.clip(-0.15, 0.15)
    assert snr(JINGLE, model.restore(clipped, RATE, always=True, only="clipping")[0]) > snr(JINGLE, clipped) + 3


def test_the_attenuation_is_limited(model):
    hiss = resample(OTHER["hiss"][None], RATE, 32_000)[0] + HISS[: 8 * RATE]
    out = model.restore(hiss, 32_000, always=True, attenuation_db=6)[0]
    assert out.std() / hiss.std() == pytest.approx(0.5, abs=0.02)


def test_the_outcome_says_what_was_left_alone_and_what_was_looked_for(model, tmp_path):
    def said(x, **options):
        return str(model.restore_file(write_wav(tmp_path / "a.wav", x), tmp_path / "b.wav", **options))

    assert said(CLEAN).startswith("no flaw found (looked for noise, clipping, drop-outs and a lost band)")
    assert said(JINGLE).startswith("no speech found") and said(JINGLE).endswith("the sound is unchanged")
    assert "left alone" not in said(np.r_[JINGLE, NOISY], always=True)
    mixed = said(np.stack([np.r_[JINGLE, NOISY], np.r_[JINGLE, JINGLE]]))
    assert (
        "dB) in channel 1; no speech in channel 1 before 4." in mixed
        and "and in channel 2, so that was left alone" in mixed
    )
