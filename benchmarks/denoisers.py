"""The peers of `gammabm restore`. Each takes and gives one channel at 16 kHz, aligned with its input."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy import signal

from benchmarks.flaws import RATE, at

Repair = Callable[[np.ndarray], np.ndarray]


def gtcrn(weights: Path) -> Repair:
    import onnxruntime

    session = onnxruntime.InferenceSession(weights)
    stft = signal.ShortTimeFFT(np.sqrt(signal.get_window("hann", 512)), 256, RATE, phase_shift=None)
    shapes = {"conv_cache": (2, 1, 16, 16, 33), "tra_cache": (2, 3, 1, 1, 16), "inter_cache": (2, 1, 33, 16)}

    def repair(x: np.ndarray) -> np.ndarray:
        caches, frames = [np.zeros(shape, "f") for shape in shapes.values()], []
        for frame in stft.stft(x).T:
            mix = np.stack([frame.real, frame.imag], -1)[None, :, None].astype("f")
            enhanced, *caches = session.run(None, {"mix": mix} | dict(zip(shapes, caches, strict=True)))
            frames.append(enhanced[0, :, 0] @ [1, 1j])
        return stft.istft(np.array(frames).T, k1=len(x))

    return repair


def rnnoise(x: np.ndarray) -> np.ndarray:
    from pyrnnoise import rnnoise as library

    wide, state, delay = at(_integers(x), RATE, 48_000), library.create(), 960
    frames = np.pad(wide, (0, delay + -len(wide) % 480)).clip(-32768, 32767).astype(np.int16).reshape(-1, 480)
    out = np.concatenate([library.process_mono_frame(state, frame)[0] for frame in frames])
    library.destroy(state)
    return at(out[delay:], 48_000, RATE)[: len(x)] / 32768


def log_mmse(x: np.ndarray) -> np.ndarray:
    with np.errstate():  # importing it changes NumPy's error settings
        from logmmse import logmmse

        np.seterr(all="ignore")
        out = logmmse(_integers(x), RATE) / 32768
    return np.pad(out, (0, max(0, len(x) - len(out))))[: len(x)]


def adeclip(x: np.ndarray) -> np.ndarray:
    """FFmpeg's, on the recording scaled so that it clips at full scale."""
    graph, peak = av.filter.Graph(), abs(x).max()
    source = graph.add_abuffer(sample_rate=RATE, format="flt", layout="mono", time_base=Fraction(1, RATE))
    graph.link_nodes(source, graph.add("adeclip"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(np.pad(x / peak, (0, RATE))[None], "flt", "mono")
    frame.sample_rate, frame.pts, parts = RATE, 0, []
    graph.push(frame)
    while sum(map(len, parts)) < len(x) + RATE // 2:
        parts.append(graph.pull().to_ndarray()[0])
    out = np.concatenate(parts) * peak
    return out[np.argmax(signal.correlate(out, x, "valid")) :][: len(x)]


def _integers(x: np.ndarray) -> np.ndarray:
    return (x * 32768).clip(-32768, 32767).astype(np.int16)
