"""Fills a lost band of a recording from the rest."""

from collections.abc import Sequence

import numpy as np

from gammabm.audio.dsp import phase
from gammabm.audio.dsp.front_end import FLOOR, FrontEnd, rms
from gammabm.audio.dsp.streaming import Chunk, map_spectra
from gammabm.audio.io.sound import Sound
from gammabm.audio.spectral import SpectralModel
from gammabm.errors import InputError
from gammabm.filling import solver
from gammabm.filling.model import Filler
from gammabm.inference.posterior.evidence import Evidence
from gammabm.runtime import random

NAMED_LEVEL_DB, FOUND_LEVEL_DB = -12.0, -18.0
"""The gain of a filled band that the user named, and of one that was found.

The estimate errs by about as much, and too loud sounds worse than too soft.
"""
_MOST_RATIO = 8
"""A frame's estimate has at most this many times the energy of its known bins, or of what is usual beside them."""


Band = tuple[float, float]
"""From and to, in Hz."""


def parse(missing: object) -> list[Band]:
    """From None, one band, or several."""
    try:
        edges = np.array([] if missing is None else missing, float)
        if edges.size and (edges.shape[-1] != 2 or edges.ndim > 2):
            raise ValueError
    except (TypeError, ValueError, IndexError):
        raise InputError(f"missing={missing!r} is not a band in Hz, such as (3400, 8000), or a list of them") from None
    return [(low, high) for low, high in edges.reshape(-1, 2).tolist()]


def check(front_end: FrontEnd, missing: Sequence[Band], level_db: float | None) -> None:
    if level_db is not None and not -60 <= level_db <= 20:
        raise InputError(f"a level of {level_db:g} dB is outside the limits, -60 to 20")
    _missing_bins(front_end, missing, front_end.sample_rate)


def above(bandwidth: float) -> Band:
    """The band to fill in a recording of this bandwidth. It includes the slope of the filter."""
    return 0.95 * bandwidth, np.inf


def cover(front_end: FrontEnd, bands: Sequence[Band], bandwidth: float) -> bool:
    """Whether the bands hold every bin of the model that a recording of this bandwidth has lost."""
    missing = _missing_bins(front_end, bands, front_end.sample_rate)
    return bool(missing[front_end.frequencies > bandwidth].all())


def _missing_bins(front_end: FrontEnd, bands: Sequence[Band], rate: int) -> np.ndarray:
    missing = np.zeros(front_end.n_bins, bool)
    for low, high in bands:
        missing |= _bins_between(front_end, low, high)
    if not (~missing & (front_end.frequencies < rate / 2)).any():
        listed = " and ".join(f"from {low:g} to {high:g} Hz" for low, high in bands)
        raise InputError(f"the band {listed} leaves nothing to restore it from")
    return missing


def _bins_between(front_end: FrontEnd, low: float, high: float) -> np.ndarray:
    top = front_end.sample_rate / 2
    if front_end.n_mels:
        raise InputError("restoring needs a model of linear bins, and this one has mel bands")
    if not 0 <= low < high:
        raise InputError(f"the missing band must run upwards from 0 Hz or more, not from {low:g} to {high:g}")
    missing = (front_end.frequencies >= low) & (front_end.frequencies <= high)
    if not missing.any():
        raise InputError(
            f"the band from {low:g} to {high:g} Hz holds none of the model's bins, which end at {top:g} Hz"
        )
    return missing


def fill(density: SpectralModel, filler: Filler | None, magnitudes: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Estimates of the `unknown` bins of (channels, frames, bins), made without looking at them."""
    front_end = density.front_end
    stacked = front_end.stack(magnitudes)
    hidden = np.tile(unknown, front_end.n_stacked)

    def filled_rows(gains: np.ndarray) -> np.ndarray:
        rows = np.maximum(stacked / np.where(gains > 0, gains, 1)[..., None], FLOOR)
        rows[..., hidden] = np.nan
        evidence = Evidence.of(rows.reshape(-1, rows.shape[-1]))
        return solver.posterior(density.model, filler, evidence, random.key(0)).estimate().reshape(rows.shape)

    observed = rms(stacked[..., ~hidden])
    if front_end.gain:
        # The gain of a whole frame includes what is missing, so a first estimate corrects it.
        gains = observed * np.float32(np.sqrt(1 - hidden.mean()))
        gains = gains * rms(filled_rows(gains))
    else:
        gains = np.sign(observed)
    return front_end.magnitudes(filled_rows(gains), gains)


def restore(
    density: SpectralModel, filler: Filler | None, bands: Sequence[Sequence[Band]], level_db: float, sound: Sound
) -> Sound:
    """Fill the `bands` of each channel. The rate rises to the model's if the recording's is too low to hold them."""
    front_end = density.front_end
    missing_bins = [_missing_bins(front_end, own, sound.rate) for own in bands]
    gain = np.float32(10 ** (level_db / 20))
    # What a recording at a low rate cannot hold is unknown too, and not silent. Resamplers roll off from 90% of it.
    beyond = (front_end.frequencies > 0.45 * sound.rate) & (sound.rate < front_end.sample_rate)
    highest = max(high for own in bands for _, high in own)
    rate = max(sound.rate, front_end.sample_rate) if highest > sound.rate / 2 else sound.rate

    def fill_channel(spectrum: np.ndarray, missing: np.ndarray) -> np.ndarray:
        if not missing.any():
            return spectrum
        unknown = missing | beyond
        magnitudes = np.abs(spectrum)
        estimate = _plausible(density, fill(density, filler, magnitudes[None], unknown)[0], magnitudes, unknown)
        return np.where(missing, estimate * gain * _excitation(spectrum, unknown), spectrum)

    def fill_chunk(chunk: Chunk) -> tuple[np.ndarray, None]:
        return np.array(list(map(fill_channel, chunk.spectrum, missing_bins))), None

    return map_spectra(sound, front_end, fill_chunk, rate)


def _plausible(density: SpectralModel, estimate: np.ndarray, magnitudes: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """The estimate, turned down in the frames where it is far too strong beside the known bins.

    A model can extrapolate wildly from sound that is unlike its training data, such as a pure tone.
    """
    usual = density.front_end.magnitudes(density.model.mean_row(), np.ones(())) ** 2
    most_ratio = _MOST_RATIO * max(1, usual[unknown].sum() / usual[~unknown].sum())
    allowed = most_ratio * np.square(magnitudes[:, ~unknown], dtype=float).sum(1, keepdims=True)
    found = np.square(estimate[:, unknown], dtype=float).sum(1, keepdims=True)
    return estimate * np.sqrt(np.minimum(allowed / (found + 1e-300), 1)).astype(np.float32)


def _excitation(spectrum: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """A phase for every bin, borrowed from a known bin, so that new sound keeps the timing of the old.

    Shifting by a multiple of 4 bins, at the usual hop of a quarter window, keeps the frames consistent.
    """
    known, bins = np.flatnonzero(~unknown), np.arange(len(unknown))
    first, span = np.argmax(unknown), -(-int(unknown.sum()) // 4) * 4
    below = first // 2 // 4 * 4
    source = first - below + (bins - first) % below if below else np.minimum(bins + span, len(bins) - 1)
    source = known[np.searchsorted(known, source).clip(max=len(known) - 1)]
    return phase.phasor(np.angle(spectrum[..., source]))
