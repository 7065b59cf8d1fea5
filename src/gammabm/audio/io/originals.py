"""An audio file from which another file is made, and all that must reach that file beside the samples."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from gammabm.audio.io import decoding, encodings, notes, tags, writing
from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path, replacing
from gammabm.storage.metadata import Metadata


class Original:
    """Raises `InputError` for a file with several audio tracks, because an output would hold only the first."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        file = as_path(path)
        with decoding.container_of(path) as container, decoding.blaming(path):
            n_tracks = len(container.streams.audio)
            if n_tracks > 1:
                raise InputError(
                    f"it has {n_tracks} audio tracks, and all but the first would be lost; give each its own file, "
                    "as `ffmpeg -i INPUT -map 0:a:1 -c copy second.mka` does for the second"
                )
            self._rate = container.streams.audio[0].codec_context.rate
            self._extras = tags.extras_of(file, container)
            encoding = None if tags.has_video(container) else encodings.encoding_of(container)
            self.metadata = Metadata(tags.tags_of(file, container), tags.layout_of(container), encoding)
        self._said: list[str] = []

    def opened(self) -> AbstractContextManager[Sound]:
        """The sound from its start. Its holes are mentioned once, however often it is read."""
        return decoding.opened(self.path, self._say)

    def write(self, target: PathLike, sound: Sound, keep_format: bool = False) -> list[str]:
        """Write a sound that was made from this file, with its metadata. Return all the notes on both files."""
        if keep_format:
            encodings.check_name(target, self.metadata.encoding, Path(self.path).suffix.lower())
        metadata = self.metadata.resampled(self._rate, sound.rate)
        said = writing.write(writing.other_than(self.path, target), sound, metadata, keep_format)
        self.mention_extras()
        return self._said + said

    def write_or_copy(self, targets: Sequence[PathLike], sound: Sound, keep_format: bool, changed: bool) -> list[str]:
        """As `write` to the last target. To keep the format of an unchanged sound, the file is copied to the first."""
        same_suffix = as_path(targets[0]).suffix.lower() == Path(self.path).suffix.lower()
        if keep_format and same_suffix and not changed:
            return self._copy(targets[0], sound)
        return self.write(targets[-1], sound, keep_format)

    def mention_extras(self) -> None:
        if self._extras:
            self._say(f"the output leaves out {', '.join(self._extras)}")

    def _copy(self, target: PathLike, sound: Sound) -> list[str]:
        said = writing.peak_notes(max(map(writing.peak_of, sound.blocks)))
        with replacing(writing.other_than(self.path, target)) as partial:
            shutil.copyfile(self.path, partial)
        notes.say(target, *said)
        return self._said + said

    def _say(self, note: str) -> None:
        if note not in self._said:
            self._said.append(note)
            notes.say(self.path, note)
