"""Writing audio files, through FFmpeg."""

from pathlib import Path

import av
import numpy as np

from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path, replacing


def write(path: PathLike, sound: Sound) -> None:
    """As float32 WAV, so that nothing clips; as RF64 past 4 GB."""
    layout = {1: "mono", 2: "stereo"}.get(sound.channels, f"{sound.channels} channels")
    settings = {"rf64": "auto", "fflags": "bitexact"}
    with replacing(path) as partial, av.open(str(partial), "w", "wav", container_options=settings) as container:
        stream = container.add_stream("pcm_f32le", sound.rate, layout=layout)
        for block in sound.blocks:
            interleaved = np.ascontiguousarray(block.T, np.float32).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
            frame.sample_rate = sound.rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def other_than(source: PathLike, target: PathLike) -> PathLike:
    """`target`, unless writing it would destroy `source`."""
    if as_path(target).exists() and Path(target).samefile(source):
        raise InputError(f"{target}: this is an input, and inputs are never overwritten")
    return target
