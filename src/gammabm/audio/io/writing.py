"""Writing audio files, through FFmpeg."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path, replacing

_FLAC_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0(side)", "5.1(side)", "6.1", "7.1")
_FULL_SCALE = 2**23


def write(path: PathLike, sound: Sound) -> None:
    """Write 24-bit FLAC if the name ends in .flac, and otherwise float32 WAV, or RF64 past 4 GB. Nothing clips."""
    if as_path(path).suffix.lower() == ".flac":
        _write_flac(path, sound)
        return
    layout = {1: "mono", 2: "stereo"}.get(sound.channels, f"{sound.channels} channels")
    blocks = (np.ascontiguousarray(block.T, np.float32) for block in sound.blocks)
    _encode(path, "wav", "pcm_f32le", "flt", layout, sound.rate, blocks)


def other_than(source: PathLike, target: PathLike) -> PathLike:
    """Return `target`. Raise `InputError` if writing it would destroy `source`."""
    if as_path(target).exists() and Path(target).samefile(source):
        raise InputError(f"{target}: this is an input, and inputs are never overwritten")
    return target


def _write_flac(path: PathLike, sound: Sound) -> None:
    """Integers cannot pass full scale, so the samples wait in a temporary file until their peak is known."""
    if sound.channels > len(_FLAC_LAYOUTS):
        raise InputError(f"FLAC holds at most {len(_FLAC_LAYOUTS)} channels, not {sound.channels}; write a .wav file")
    with tempfile.TemporaryFile() as waiting:
        peak = 1.0
        for block in sound.blocks:
            waiting.write(np.ascontiguousarray(block.T, np.float32).data)
            peak = max(peak, float(np.abs(block).max(initial=0)))
        if peak > 1:
            message = f"{path}: turned down by {20 * np.log10(peak):.2g} dB, because FLAC cannot pass full scale"
            logging.getLogger("gammabm").warning(message)
        waiting.seek(0)
        parts = iter(lambda: waiting.read(sound.channels << 18), b"")
        integers = (_quantised(np.frombuffer(part, np.float32), peak) for part in parts)
        _encode(path, "flac", "flac", "s32", _FLAC_LAYOUTS[sound.channels - 1], sound.rate, integers)


def _quantised(samples: np.ndarray, peak: float) -> np.ndarray:
    """The samples as 24-bit integers in the upper bits of an int32, with `peak` at full scale."""
    rounded = np.rint(samples * (_FULL_SCALE / peak)).clip(max=_FULL_SCALE - 1)
    return rounded.astype(np.int32) << 8


def _encode(
    path: PathLike, form: str, codec: str, samples: str, layout: str, rate: int, blocks: Iterable[np.ndarray]
) -> None:
    """`blocks` have their channels interleaved."""
    settings = {"fflags": "bitexact"}
    if form == "wav":
        settings["rf64"] = "auto"
    with replacing(path) as partial, av.open(str(partial), "w", form, container_options=settings) as container:
        stream = container.add_stream(codec, rate, layout=layout, format=samples)
        assert isinstance(stream, av.AudioStream)
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), samples, layout)
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
