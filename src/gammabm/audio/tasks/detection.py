"""Finds the recordings, and the moments in them, that a model of a working machine finds unusual."""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.runs import runs
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks import novelty
from gammabm.audio.tasks.frames import rows_and_levels
from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.recipes import FalseAlarms
from gammabm.storage.entries import Entry

THRESHOLDS = "thresholds"
"""The name of the thresholds among the models of a file."""

LEAST_SECONDS = 1.0
_STEADY_SHARE = 0.7
"""Of the false alarms that are allowed. The rest are for short events, which stand out far more when they are real."""
_LOW_QUANTILE, _LEAST_SURPRISE = 0.01, 0.01
_JOINED_SECONDS = 0.3
"""Short events that are closer than this are one."""
_SILENT_LEVEL = 1e-7

_Positive = Annotated[float, Meta(gt=0, lt=1e30)]


@dataclass(frozen=True)
class Event:
    """A stretch of unusual sound, in seconds. Its score is above 1."""

    start: float
    end: float
    score: float
    channel: int
    """Counted from 0."""


@dataclass(frozen=True)
class Detection:
    score: float
    """How unusual the recording is, as a multiple of the threshold."""
    events: list[Event]
    timeline: np.ndarray
    """The surprise of each of (channels, frames), which is 1 for a typical frame. It is NaN at the very ends."""
    frame_rate: float

    @property
    def anomalous(self) -> bool:
        return self.score > 1


class Scale(msgspec.Struct, frozen=True):
    """Turns free energies into surprise, which is near 0 for the likeliest frames of training and 1 for the median."""

    low: float
    width: _Positive

    @classmethod
    def of(cls, energies: np.ndarray) -> Self:
        low, median = np.quantile(energies, [_LOW_QUANTILE, 0.5])
        return cls(float(low), max(float(median - low), 1e-3))

    def surprise(self, energies: np.ndarray) -> np.ndarray:
        return np.maximum((energies - self.low) / self.width, _LEAST_SURPRISE)


class Spread(msgspec.Struct, frozen=True):
    """How the logarithm of a statistic varies among pieces of normal sound that the model did not fit."""

    mean: float
    std: _Positive
    count: Annotated[int, Meta(ge=2)]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        logs = np.log(values)
        return cls(float(logs.mean()), max(float(logs.std(ddof=1)), 1e-3), len(logs))

    def limit(self, chance: float) -> float:
        """What a new piece exceeds with this chance, by Student's prediction interval."""
        from scipy import special

        reach = -special.stdtrit(self.count - 1, chance) * np.sqrt(1 + 1 / self.count)
        return float(np.exp(self.mean + reach * self.std))


class Thresholds(msgspec.Struct, frozen=True):
    """A steady change shows in the mean surprise of a piece, and a short one in its highest."""

    false_alarms: FalseAlarms
    scale: Scale
    piece_frames: Annotated[int, Meta(ge=1)]
    means: Spread
    peaks: Spread

    def limits(self, n_pieces: float) -> tuple[float, float]:
        """For the mean and for the peak. A long recording has many chances of a false alarm, so each must be less."""
        chance = self.false_alarms / max(n_pieces, 1)
        return self.means.limit(_STEADY_SHARE * chance), self.peaks.limit((1 - _STEADY_SHARE) * chance)

    def to_entry(self) -> Entry:
        return Entry(msgspec.to_builtins(self) | {"options": {"false_alarms": self.false_alarms}}, {})

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        return msgspec.convert(entry.header, cls)


def detect(model: Model, front_end: FrontEnd, thresholds: Thresholds, sound: Sound) -> Detection:
    if sound.rate < front_end.sample_rate:
        raise InputError(
            f"its sample rate of {sound.rate} Hz is below the model's {front_end.sample_rate} Hz, so it lacks bands "
            f"that the model listens to; train a model with --sample-rate {sound.rate}"
        )
    energies = []
    loudest = np.zeros(sound.channels)
    for rows, levels in rows_and_levels(sound, front_end):
        energies.append(novelty.energies(model, front_end, rows.reshape(-1, rows.shape[-1])).reshape(levels.shape))
        loudest = np.maximum(loudest, levels.max(1, initial=0))
    timeline = thresholds.scale.surprise(np.concatenate(energies, 1))
    if timeline.shape[1] < max(LEAST_SECONDS * front_end.frame_rate, 2 * edge_frames(front_end) + 1):
        raise InputError(f"it is too short to judge, which takes at least {LEAST_SECONDS:g} s")
    channels = np.flatnonzero(loudest > _SILENT_LEVEL).tolist()
    if not channels:
        raise InputError("it holds only silence, so there is nothing to judge; check the microphone")

    edge = edge_frames(front_end)
    timeline[:, :edge] = timeline[:, -edge:] = timeline[loudest <= _SILENT_LEVEL] = np.nan
    limits = thresholds.limits(len(channels) * timeline.shape[1] / thresholds.piece_frames)
    scores, events = [], []
    for channel in channels:
        score, stretches = _judge(timeline[channel, edge:-edge], thresholds.piece_frames, *limits, front_end.frame_rate)
        scores.append(score)
        for first, stop, own in stretches:
            start, end = _seconds(first + edge, stop + edge, timeline.shape[1], front_end)
            events.append(Event(start, end, own, channel))
    return Detection(max(scores), sorted(events, key=lambda event: event.start), timeline, front_end.frame_rate)


def edge_frames(front_end: FrontEnd) -> int:
    """The frames at each end of a recording that hear it being cut off."""
    return front_end.n_fft // front_end.hop_length + front_end.reach


def _judge(
    surprise: np.ndarray, piece_frames: int, mean_limit: float, peak_limit: float, frame_rate: float
) -> tuple[float, list[tuple[int, int, float]]]:
    """The score of one channel, and the first frame, the end and the score of each of its events."""
    width = min(piece_frames, len(surprise))
    is_peak = surprise > peak_limit
    short = [
        (first, stop, float(surprise[first:stop].max() / peak_limit))
        for first, stop in _joined(*runs(is_peak), round(_JOINED_SECONDS * frame_rate))
    ]
    # A short event must not also count as a steady change of the whole piece around it.
    rest = _moving_mean(np.where(is_peak, 1, surprise), width) / mean_limit
    firsts, stops = runs(rest > 1)
    steady = [
        (first, stop, float(rest[first : stop - width + 1].max()))
        for first, stop in _joined(firsts, stops + width - 1, 0)
    ]
    score = max([float(_moving_mean(surprise, width).max() / mean_limit), *(own for _, _, own in short)])
    return score, short + steady


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    totals = np.r_[0, np.cumsum(values)]
    return (totals[width:] - totals[:-width]) / width


def _joined(firsts: np.ndarray, stops: np.ndarray, gap: int) -> list[tuple[int, int]]:
    """The stretches, with those that are at most `gap` apart as one."""
    joined: list[tuple[int, int]] = []
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        if joined and first - joined[-1][1] <= gap:
            first, _ = joined.pop()
        joined.append((first, stop))
    return joined


def _seconds(first: int, stop: int, n_frames: int, front_end: FrontEnd) -> tuple[float, float]:
    """An event that reaches the frames which are not judged is taken to go on to that end of the recording."""
    edge = edge_frames(front_end)
    lag = (front_end.stft.lead - front_end.n_fft / 2) / front_end.hop_length  # from a frame's number to its middle
    start = 0 if first <= edge else first - lag - 0.5
    end = n_frames - front_end.n_fft / front_end.hop_length if stop >= n_frames - edge else stop - lag - 0.5
    return round(start / front_end.frame_rate, 3), round(end / front_end.frame_rate, 3)
