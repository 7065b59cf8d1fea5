"""Finds the holes in a stream's time stamps, so that what follows a hole stays at its own time."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import median

import av

from gammabm.errors import InputError

SHORTEST_HOLE = 0.015
"""In seconds. It is below one packet of Opus or AAC, and above the 10 ms by which Vorbis time stamps waver."""
_NEIGHBOURS = 50
"""Jitter is told from a hole by this many frames on each side, which for most codecs is about a second."""
_SPARE_SECONDS = 600
"""Holes may outlast the sound before them by this much. A wrong time stamp could otherwise ask for years of silence."""


@dataclass
class Holes:
    """A tally of the holes in one reading of a file."""

    count: int = 0
    seconds: float = 0
    first: float = 0

    def add(self, start: float, seconds: float) -> None:
        """`start` is the time in the output, which includes the earlier holes."""
        sound_seconds = start - self.seconds
        if self.seconds + seconds > sound_seconds + _SPARE_SECONDS:
            raise InputError(
                f"its time stamps jump by {seconds:,.0f} s at {start:.2f} s, which is too much to fill with silence"
            )
        if not self.count:
            self.first = start
        self.count += 1
        self.seconds += seconds

    def __str__(self) -> str:
        where = "at" if self.count == 1 else f"in {self.count} places, the first at"
        return f"{self.seconds:.2f} s of sound is missing {where} {self.first:.2f} s, and was read as silence"


def with_holes(frames: Iterable[av.AudioFrame], unsettled: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, after the seconds that are missing before it. None are missing in the first `unsettled` seconds.

    A hole makes every frame after it later than every frame before it. Jitter, drift and a step back do not.
    """
    remaining = _with_lateness(frames)
    ahead = deque(islice(remaining, _NEIGHBOURS))
    behind: deque[float] = deque(maxlen=_NEIGHBOURS)
    elapsed = 0.0
    while ahead:
        lateness, frame = ahead[0]
        missing = 0.0
        if behind and lateness > behind[-1] + SHORTEST_HOLE:
            lasting = min(later for later, _ in ahead)
            if lasting > max(behind) + SHORTEST_HOLE:
                missing = lasting - median(behind)
                behind = deque((earlier + missing for earlier in behind), _NEIGHBOURS)
        yield (missing if elapsed >= unsettled else 0.0), frame
        elapsed += frame.samples / frame.sample_rate
        behind.append(lateness)
        ahead.popleft()
        ahead.extend(islice(remaining, 1))


def _with_lateness(frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, after the seconds by which its time stamp exceeds the duration of the frames before it."""
    elapsed, lateness = 0.0, 0.0
    for frame in frames:
        if frame.time is not None:
            lateness = frame.time - elapsed
        yield lateness, frame
        elapsed += frame.samples / frame.sample_rate
