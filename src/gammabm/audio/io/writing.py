"""Writing audio files, through FFmpeg."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from gammabm.audio.io import decoding, encodings, notes, tags
from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path, replacing
from gammabm.storage.metadata import FLAC_24, FLOAT_WAV, Encoding, Metadata

_MOST_FLAC_CHANNELS = 8
_PRECISE_BITS = 24
"""The significant bits of the float32 samples in which all sound is processed."""
_BEXT_TAGS = ("time_reference", "originator_reference", "umid", "coding_history", tags.BEXT_PREFIX)
_W64_DATA = bytes.fromhex("64617461f3acd3118cd100c04f8edb8a")
_NO_METADATA = Metadata()


def write(path: PathLike, sound: Sound, metadata: Metadata = _NO_METADATA, keep_format: bool = False) -> list[str]:
    """Write 24-bit FLAC if the name ends in .flac, and otherwise float32 WAV, or RF64 past 4 GB. Nothing clips.

    With `keep_format`, the encoding is that of `metadata` instead. The result is the notes that the user was given.
    """
    if keep_format:
        encoding, said = _kept_encoding(path, metadata)
    else:
        encoding = FLAC_24 if as_path(path).suffix.lower() == ".flac" else FLOAT_WAV
        said = []
    if encoding.codec == "flac" and sound.channels > _MOST_FLAC_CHANNELS:
        raise InputError(f"FLAC holds at most {_MOST_FLAC_CHANNELS} channels, not {sound.channels}; write a .wav file")
    write_samples = _write_floats if encoding.is_float else _write_integers
    said += write_samples(path, sound, metadata, encoding)
    if metadata.tags or metadata.layout:
        said += _losses(path, metadata)
    notes.say(path, *said)
    return said


def other_than(source: PathLike, target: PathLike) -> PathLike:
    """Return `target`. Raise `InputError` if writing it would destroy `source`."""
    if as_path(target).exists() and Path(target).samefile(source):
        raise InputError(f"{target}: this is an input, and inputs are never overwritten")
    return target


def peak_of(block: np.ndarray) -> float:
    return float(np.abs(block).max(initial=0))


def peak_notes(peak: float) -> list[str]:
    """What to say about a file that holds this peak."""
    if peak <= 1:
        return []
    return [f"it peaks {_decibels(peak)} above full scale, so turn it down before you play or convert it"]


def _decibels(ratio: float) -> str:
    return f"{20 * np.log10(ratio):.3g} dB"


def _kept_encoding(path: PathLike, metadata: Metadata) -> tuple[Encoding, list[str]]:
    """The encoding that comes closest to the original's, and notes on how it falls short."""
    if metadata.encoding is None:
        reason = "the original's format is lossy or cannot be written"
        if as_path(path).suffix.lower() != ".wav":
            raise InputError(f"{path}: {reason}, so the name of the output must end in .wav")
        return FLOAT_WAV, [f"written as 32-bit float WAV, because {reason}"]
    encoding = encodings.checked(metadata.encoding)
    bits = encodings.written_bits(encoding)
    said = []
    if bits != encoding.bits:
        said.append(f"written with {bits} bits, because {encoding.codec} cannot be encoded with {encoding.bits}")
    if bits > (32 if encoding.is_float else _PRECISE_BITS):
        said.append(f"its {bits}-bit samples are only as precise as the 32-bit floats in which they were processed")
    return encoding, said


def _write_floats(path: PathLike, sound: Sound, metadata: Metadata, encoding: Encoding) -> list[str]:
    peak = 0.0

    def interleaved() -> Iterator[np.ndarray]:
        nonlocal peak
        for block in sound.blocks:
            peak = max(peak, peak_of(block))
            yield np.ascontiguousarray(block.T, np.float32)

    _encode(path, sound, metadata, encoding, interleaved())
    return peak_notes(peak)


def _write_integers(path: PathLike, sound: Sound, metadata: Metadata, encoding: Encoding) -> list[str]:
    """Integers cannot pass full scale, so the samples wait in a temporary file until their peak is known."""
    bits = encodings.written_bits(encoding)
    with tempfile.TemporaryFile() as waiting:
        peak = 1.0
        for block in sound.blocks:
            waiting.write(np.ascontiguousarray(block.T, np.float32).data)
            peak = max(peak, peak_of(block))
        waiting.seek(0)
        parts = iter(lambda: waiting.read(sound.channels << 18), b"")
        integers = (_quantised(np.frombuffer(part, np.float32), peak, bits) for part in parts)
        _encode(path, sound, metadata, encoding, integers)
    if peak > 1:
        return [f"turned down by {_decibels(peak)}, because it peaks above full scale and integers cannot hold that"]
    return []


def _quantised(samples: np.ndarray, peak: float, bits: int) -> np.ndarray:
    """The samples as integers in the upper `bits` of an int32, with `peak` at full scale."""
    full_scale = 2 ** (bits - 1)
    rounded = np.rint(samples.astype(np.float64) * (full_scale / peak)).clip(max=full_scale - 1)
    return rounded.astype(np.int32) << (32 - bits)


def _encode(path: PathLike, sound: Sound, metadata: Metadata, encoding: Encoding, blocks: Iterable[np.ndarray]) -> None:
    """`blocks` take the place of those of `sound`. They are float32 or int32, with their channels interleaved."""
    layout = _layout(metadata, sound.channels)
    settings, written_tags = _container_settings(metadata, encoding)
    sample_format, options = _codec_settings(encoding)
    n_samples = 0
    with replacing(path) as partial:
        with av.open(str(partial), "w", encoding.container, container_options=settings) as out:
            out.metadata.update(written_tags)
            stream = out.add_stream(encoding.codec, sound.rate, options, layout=layout, format=sample_format)
            assert isinstance(stream, av.AudioStream)
            for block in blocks:
                frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt" if encoding.is_float else "s32", layout)
                frame.sample_rate = sound.rate
                frame.pts = n_samples
                n_samples += frame.samples
                out.mux(stream.encode(frame))
            out.mux(stream.encode(None))
        if encoding.container == "w64":
            _declare_w64_size(partial, n_samples * sound.channels * encodings.written_bits(encoding) // 8)


def _declare_w64_size(file: Path, n_bytes: int) -> None:
    """FFmpeg counts the padding of the data chunk in its size, which would add samples of silence."""
    with file.open("r+b") as handle:
        chunk = handle.read(1024).index(_W64_DATA)
        handle.seek(chunk + len(_W64_DATA))
        handle.write((len(_W64_DATA) + 8 + n_bytes).to_bytes(8, "little"))


def _layout(metadata: Metadata, channels: int) -> str:
    if metadata.layout is None:
        return {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    try:
        fits = av.AudioLayout(metadata.layout).nb_channels == channels
    except ValueError:
        fits = False
    if not fits:
        raise InputError(f"{metadata.layout!r} is not a layout of {channels} channels")
    return metadata.layout


def _container_settings(metadata: Metadata, encoding: Encoding) -> tuple[dict[str, str], dict[str, str]]:
    """The options of the container, and the tags under the names that it knows."""
    settings = {"fflags": "bitexact"}
    written_tags = metadata.tags
    if encoding.container == "wav":
        settings["rf64"] = "auto"
        if any(key.lower().startswith(_BEXT_TAGS) for key in metadata.tags):
            settings["write_bext"] = "1"
            fields = {key.lower(): value for key, value in metadata.tags.items()}
            written_tags = metadata.tags | {
                key.removeprefix(tags.BEXT_PREFIX): value
                for key, value in fields.items()
                if key.startswith(tags.BEXT_PREFIX)
            }
    if encoding.container == "aiff" and metadata.tags:
        settings["write_id3v2"] = "1"
    return settings, written_tags


def _codec_settings(encoding: Encoding) -> tuple[str, dict[str, str]]:
    """The narrowest sample format of the encoder that holds the bits, and its options."""
    bits = encodings.written_bits(encoding)
    formats = av.Codec(encoding.codec, "w").audio_formats or []
    of_kind = [found for found in formats if found.name.startswith(("flt", "dbl")) == encoding.is_float]
    wide_enough = [found for found in of_kind if found.bits >= bits]
    if not wide_enough:
        raise InputError(f"{encoding.codec} cannot be encoded with {bits}-bit samples of this kind")
    options = {"bits_per_raw_sample": str(bits), "strict": "experimental"}  # FFmpeg calls 32-bit FLAC experimental
    return min(wide_enough, key=lambda found: found.bits).name, options


def _losses(path: PathLike, metadata: Metadata) -> list[str]:
    """Read the file back, and name what its format did not hold."""
    with decoding.container_of(path) as container:
        found = Metadata(tags.tags_of(Path(path), container), tags.layout_of(container))
    said = []
    lost = [key for key, value in metadata.tags.items() if value not in (found.tag(key.lower()) or "")]
    if lost:
        said.append(f"this format cannot hold these tags in full: {', '.join(lost)}")
    if metadata.layout and found.layout != metadata.layout:
        said.append(f"this format cannot hold the channel layout {metadata.layout}; the channels keep their order")
    return said
