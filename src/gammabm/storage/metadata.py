"""What an audio file says about its sound. It travels from an input to its output, and through code files."""

from typing import Any

import msgspec


class Encoding(msgspec.Struct, frozen=True):
    """A lossless way to store samples, in FFmpeg's names."""

    container: str
    codec: str
    bits: int
    is_float: bool = False


FLOAT_WAV = Encoding("wav", "pcm_f32le", 32, is_float=True)
FLAC_24 = Encoding("flac", "flac", 24)


class Metadata(msgspec.Struct, frozen=True):
    tags: dict[str, str] = {}
    """They include the fields of Broadcast WAV, whose `time_reference` counts samples."""
    layout: str | None = None
    """FFmpeg's name for the speakers of the channels. It is None for mono, for stereo, and if no speakers are named."""
    encoding: Encoding | None = FLOAT_WAV
    """It is None for a lossy file, and for one whose format cannot be written."""

    def stated(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as JSON holds them."""
        defaults = msgspec.to_builtins(Metadata())
        return {name: value for name, value in msgspec.to_builtins(self).items() if value != defaults[name]}

    def tag(self, name: str) -> str | None:
        """The value of the tag that has this lower-case name in any case."""
        return next((value for key, value in self.tags.items() if key.lower() == name), None)

    def resampled(self, rate: int, new_rate: int) -> "Metadata":
        """The metadata of the same sound at another rate, which starts at the same time of day."""
        tags = dict(self.tags)
        for key, value in self.tags.items():
            is_count = value.isdecimal() and len(value) <= len(str(2**64))
            if key.lower() == "time_reference" and is_count:
                tags[key] = str((int(value) * new_rate + rate // 2) // rate)
        return msgspec.structs.replace(self, tags=tags)
