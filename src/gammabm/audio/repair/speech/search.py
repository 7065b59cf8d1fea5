"""Finds the stretches of speech in a recording, from the detector's answer for each frame."""

from itertools import accumulate

import numpy as np

from gammabm.audio.dsp.runs import runs
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.sound import Sound
from gammabm.audio.repair.speech.model import SpeechDetector
from gammabm.audio.repair.speech.network import FRONT_END, REACH, band_power
from gammabm.audio.repair.speech.tones import tonal_frames
from gammabm.audio.repair.stretches import Stretches

_CAUTION = 1.0
"""It is taken off the log odds of each frame, because harming other sound is worse than leaving speech as it is."""
_SWITCH_COST = 60.0
"""The log odds that the frames must add up to for a change between speech and other sound."""
_BORDER_CAUTION = 2.5
"""It takes the place of `_CAUTION` where speech borders on other sound, so that doubtful frames are left alone."""
_MARGIN_FRAMES = 8
"""This many more frames are left out at such a border, because it is not exact."""
_N_GROUPS, _BLOCK_FRAMES, _BACKGROUND_BLOCKS = 8, 12, 20
"""Backgrounds are compared in 8 groups of bands and in blocks of 0.2 s. That of speech is measured over 4 s."""
_SAME_BACKGROUND_DB = 5.0
"""A block is a pause if no group is louder than the background by more, and the RMS difference is no more either."""
_WORD_BLOCKS, _LONG_PAUSE_BLOCKS = 2, 6
"""If all is a pause from 0.4 to 1.2 s after the speech, what comes before that is the edge of a word."""
_SILENT_DB = 60.0
"""Spectra are compared down to this far below the loudest group of the speech."""


def find_speech(detector: SpeechDetector, sound: Sound) -> Stretches:
    """Pauses count as speech, however long they are, if they sound like the background of the speech beside them."""

    def measure(chunk: Chunk) -> list[np.ndarray]:
        power = band_power(chunk.spectrum)
        groups = power.reshape(*power.shape[:2], _N_GROUPS, -1).mean(-1)
        is_tonal = np.array([tonal_frames(np.abs(channel), FRONT_END.frequencies) for channel in chunk.spectrum])
        return [found[:, chunk.frames] for found in (detector.log_odds(power), groups, is_tonal)]

    chunks, _ = analyse(sound, FRONT_END, measure, REACH * FRONT_END.hop_length)
    measures = [np.concatenate(parts, 1) for parts in zip(*chunks, strict=True)]
    return Stretches(list(map(_stretches, *measures)))


def likeliest_states(log_odds: np.ndarray, switch_cost: float) -> np.ndarray:
    """The states that maximise the sum of `log_odds` over the true ones, less a cost for each change (Viterbi)."""

    def advance(lead: float, frame: float) -> float:
        return max(-switch_cost, min(lead, switch_cost)) + frame

    # `lead` is by how much the best path that is true at a frame beats the best one that is false there.
    lead = np.fromiter(accumulate(log_odds.tolist(), advance), float)
    decided = np.r_[np.flatnonzero(np.abs(lead[:-1]) > switch_cost), len(lead) - 1]
    return lead[decided[np.searchsorted(decided, np.arange(len(lead)))]] > 0


def _stretches(log_odds: np.ndarray, power: np.ndarray, is_tonal: np.ndarray) -> np.ndarray:
    """The starts and ends, in seconds, of the speech in one channel."""
    detected = likeliest_states(log_odds - _CAUTION, _SWITCH_COST)
    is_speech = _with_following_pauses(detected, power) | _with_following_pauses(detected[::-1], power[::-1])[::-1]
    log_odds = np.where(is_speech & ~detected, np.inf, log_odds)  # a pause is beyond doubt
    is_speech = _without_doubtful_starts(is_speech, log_odds)
    is_speech = _without_doubtful_starts(is_speech[::-1], log_odds[::-1])[::-1]
    starts, stops = runs(is_speech & ~is_tonal)
    # Frame n is centred on sample n * hop, so it begins half a frame earlier.
    firsts = np.where(starts > 0, starts + _MARGIN_FRAMES - 0.5, -np.inf)
    lasts = np.where(stops < len(is_speech), stops - _MARGIN_FRAMES - 0.5, np.inf)
    is_left = np.maximum(firsts, 0) < np.minimum(lasts, len(is_speech))
    return np.c_[firsts, lasts][is_left] / FRONT_END.frame_rate


def _without_doubtful_starts(is_speech: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    trimmed = is_speech.copy()
    for start, stop in zip(*runs(is_speech), strict=True):
        if start > 0:
            doubt = np.r_[0, np.cumsum(_BORDER_CAUTION - log_odds[start:stop], dtype=float)]
            trimmed[start : start + doubt.argmax()] = False
    return trimmed


def _with_following_pauses(is_speech: np.ndarray, power: np.ndarray) -> np.ndarray:
    extended = is_speech.copy()
    starts, stops = runs(is_speech)
    for start, stop, following in zip(starts, stops, [*starts[1:], len(is_speech)], strict=False):
        if stop == following:
            continue
        speech = _block_levels(power[start:stop][-_BACKGROUND_BLOCKS * _BLOCK_FRAMES :])
        floor = speech.max() - _SILENT_DB
        background = speech.min(0).clip(floor)
        excess = _block_levels(power[stop:following]).clip(floor) - background
        differs = np.maximum(excess.max(1), np.sqrt(np.square(excess).mean(1))) > _SAME_BACKGROUND_DB
        if len(differs) > _LONG_PAUSE_BLOCKS and not differs[_WORD_BLOCKS:_LONG_PAUSE_BLOCKS].any():
            differs[:_WORD_BLOCKS] = False
        n_alike = differs.argmax() if differs.any() else len(differs)
        extended[stop : min(stop + n_alike * _BLOCK_FRAMES, following)] = True
    return extended


def _block_levels(power: np.ndarray) -> np.ndarray:
    """The mean power of each block of frames, in dB. The last block may be short."""
    starts = np.arange(0, len(power), _BLOCK_FRAMES)
    counts = np.diff(starts, append=len(power))
    return 10 * np.log10(np.add.reduceat(power, starts) / counts[:, None] + 1e-30)
