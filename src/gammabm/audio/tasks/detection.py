"""Finds the recordings, and the moments in them, that a model of a working machine finds unusual."""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Sound
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import events
from gammabm.audio.tasks.frames import inner_blocks, rows_and_levels
from gammabm.audio.tasks.surprise import Prototypes
from gammabm.errors import InputError
from gammabm.recipes import FalseAlarms
from gammabm.storage import serialiser
from gammabm.storage.entries import Entry

THRESHOLDS = "thresholds"
"""The name of the thresholds among the models of a file."""

LEAST_SECONDS = 1.0
SILENT_LEVEL = 1e-7
"""The RMS magnitude of a frame of digital silence is below this, and that of 24-bit dither is above it."""
_STEADY_SHARE = 0.7
"""Of the false alarms that are allowed. The rest are for short events, which stand out far more when they are real."""
_JOINED_SECONDS = 0.3
"""Short events that are closer than this are one."""
_BLOCK_SECONDS = 0.5
"""Steady events are timed to this precision."""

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

    @property
    def silent_channels(self) -> list[int]:
        """Those that were not judged, counted from 0."""
        return np.flatnonzero(np.isnan(self.timeline).all(1)).tolist()


class Spread(msgspec.Struct, frozen=True):
    """How the logarithm of a statistic varies among pieces of normal sound that the model did not fit."""

    mean: float
    std: _Positive
    count: Annotated[int, Meta(ge=2)]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        logs = np.log(values)
        return cls(float(logs.mean()), max(float(logs.std(ddof=1)), 1e-3), len(logs))

    def limit(self, chance: float, n_pieces: float) -> float:
        """What any of so many new pieces exceeds with this chance.

        For one piece it is Student's prediction interval. The margin for more is that of a normal distribution,
        because Student's far tail would let no fault be found in a long recording.
        """
        from scipy import special

        reach = -special.stdtrit(self.count - 1, chance) * np.sqrt(1 + 1 / self.count)
        margin = special.ndtri(chance) - special.ndtri(chance / max(n_pieces, 1))
        return float(np.exp(self.mean + (reach + margin) * self.std))


class Limits(msgspec.Struct, frozen=True):
    """A steady change shows in the mean deviation of a piece, and a short one in its highest surprise."""

    false_alarms: FalseAlarms
    piece_frames: Annotated[int, Meta(ge=1)]
    means: Spread
    peaks: Spread

    def of_recording(self, n_channels: int, n_frames: int) -> tuple[float, float]:
        """The limit of a steady change, and that of a short one."""
        n_pieces = n_frames / self.piece_frames
        n_chances = n_channels * max(n_pieces, 1)
        steady = self.means.limit(_STEADY_SHARE * self.false_alarms, n_chances)
        short = self.peaks.limit((1 - _STEADY_SHARE) * self.false_alarms, n_chances)
        if n_pieces < 1:  # the mean of less than a piece varies more, by at most the root of the shortfall
            typical = np.exp(self.means.mean)
            steady = typical + (steady - typical) / np.sqrt(n_pieces)
        return steady, short


@dataclass(frozen=True)
class Thresholds:
    prototypes: Prototypes
    limits: Limits

    def to_entry(self) -> Entry:
        header = msgspec.to_builtins(self.limits) | {"options": {"false_alarms": self.limits.false_alarms}}
        return Entry(header, serialiser.to_tensors(self.prototypes))

    @classmethod
    def from_entry(cls, entry: Entry, n_columns: int) -> Self:
        template = Prototypes.template(max(np.size(entry.tensors.get("energies", ())), 1), n_columns)
        return cls(serialiser.filled(template, entry.tensors), msgspec.convert(entry.header, Limits))


def detect(monitor: SpectralModel, thresholds: Thresholds, sound: Sound) -> Detection:
    front_end, limits = monitor.front_end, thresholds.limits
    if sound.rate < front_end.sample_rate:
        raise InputError(
            f"its sample rate of {sound.rate} Hz is below the model's {front_end.sample_rate} Hz, so it lacks bands "
            f"that the model listens to; train a model with --sample-rate {sound.rate}"
        )
    edge = edge_frames(front_end)
    channels = _measured(monitor, thresholds.prototypes, sound)
    n_frames = len(next(iter(channels.values())).surprise)
    steady_limit, short_limit = limits.of_recording(len(channels), n_frames)
    timeline = np.full((sound.channels, n_frames + 2 * edge), np.nan)
    scores, found = [], []
    for number, channel in channels.items():
        timeline[number, edge:-edge] = channel.surprise
        width = min(max(round(limits.piece_frames / channel.block_frames), 1), len(channel.deviations))
        short = events.short_events(channel, short_limit, round(_JOINED_SECONDS * front_end.frame_rate))
        steady = events.steady_events(channel, steady_limit, width, short)
        stretches = sorted(short + steady, key=lambda stretch: -stretch.score)
        scores.append(max([events.steady_score(channel, steady_limit, width), *(own.score for own in stretches)]))
        for rank, (first, stop, score) in enumerate(stretches):
            start, end = _seconds(first + edge, stop + edge, timeline.shape[1], front_end)
            found.append(Event(start, end, score if rank else scores[-1], number))
    return Detection(max(scores), sorted(found, key=lambda event: event.start), timeline, front_end.frame_rate)


def edge_frames(front_end: FrontEnd) -> int:
    """The frames at each end of a recording that hear it being cut off."""
    return front_end.n_fft // front_end.hop_length + front_end.reach


def _measured(monitor: SpectralModel, prototypes: Prototypes, sound: Sound) -> dict[int, events.Channel]:
    """The channels that are not silent, by number. Raise `InputError` if there is nothing to judge."""
    front_end = monitor.front_end
    edge = edge_frames(front_end)
    size = max(round(_BLOCK_SECONDS * front_end.frame_rate), 1)
    segments = ((prototypes.deviations(monitor, rows), levels) for rows, levels in rows_and_levels(sound, front_end))
    surprises, means = [], []
    loudest = np.zeros(sound.channels)
    for deviations, levels in inner_blocks(segments, edge, size):
        surprises.append(deviations[..., 0].astype(np.float32))
        means.append(deviations.mean(1).astype(np.float32))
        loudest = np.maximum(loudest, levels.max(1))
    n_frames = sum(block.shape[1] for block in surprises)
    if not n_frames or n_frames + 2 * edge < LEAST_SECONDS * front_end.frame_rate:
        raise InputError(f"it is too short to judge, which takes at least {LEAST_SECONDS:g} s")
    sounding = np.flatnonzero(loudest > SILENT_LEVEL).tolist()
    if not sounding:
        raise InputError("it holds only silence, so there is nothing to judge; check the microphone")
    surprise, mean = np.concatenate(surprises, 1), np.stack(means, 1)
    return {number: events.Channel(surprise[number], mean[number], size) for number in sounding}


def _seconds(first: int, stop: int, n_frames: int, front_end: FrontEnd) -> tuple[float, float]:
    """An event that reaches the frames which are not judged is taken to go on to that end of the recording."""
    edge = edge_frames(front_end)
    lag = (front_end.stft.lead - front_end.n_fft / 2) / front_end.hop_length  # from a frame's number to its middle
    start = 0 if first <= edge else first - lag - 0.5
    end = n_frames - front_end.n_fft / front_end.hop_length if stop >= n_frames - edge else stop - lag - 0.5
    return round(start / front_end.frame_rate, 3), round(end / front_end.frame_rate, 3)
