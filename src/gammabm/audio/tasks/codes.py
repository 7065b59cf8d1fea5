"""From a recording to `Codes`, and back."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gammabm.audio.dsp import phase as phases
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.streaming import Chunk, analyse, finite
from gammabm.audio.io.sound import Sound, resampled_blocks, resampled_length
from gammabm.errors import InputError
from gammabm.inference import binary_codes
from gammabm.models import stack
from gammabm.models.model import Model
from gammabm.storage.codes import Codes, Header
from gammabm.storage.entries import fingerprint
from gammabm.storage.large import Spool

_TURN = 2**16
"""A phase is stored as a 16-bit integer, with this many steps to a full turn."""
_BLOCK_VALUES = 2**20
"""The number of spectrogram values that are decoded at a time."""
_LEAST_WINDOW_MS = 24


def check_phase_free(front_end: FrontEnd) -> None:
    milliseconds = 1000 * front_end.n_fft / front_end.sample_rate
    if milliseconds < _LEAST_WINDOW_MS:
        raise InputError(
            f"codes without the phase need a window of at least {_LEAST_WINDOW_MS} ms, and this model's is "
            f"{milliseconds:.3g} ms; train one with `gammabm train --recipe phase-free`"
        )


def binary_encoder(model: Model, front_end: FrontEnd) -> Callable[[np.ndarray], np.ndarray]:
    searches = model.config.search or model.network.params.binary_decoder
    return binary_codes.encoder(model, front_end.importance() if searches else None)


def encode(
    model: Model, front_end: FrontEnd, sound: Sound, binary: bool, keep_phase: bool, layer: int | None, spooled: bool
) -> Codes:
    """With `spooled`, the arrays are in temporary files, and the codes are good for one `save` and nothing else."""
    lower = stack.up_to(model, layer)
    if lower is model:
        layer = None
    elif binary:
        raise InputError("binary codes are those of the top layer, which the search is for; leave out the layer")
    find = binary_encoder(model, front_end) if binary else lower.encode

    def encode_chunk(chunk: Chunk) -> tuple[int, dict[str, np.ndarray]]:
        samples, keep = chunk.segment.samples, chunk.segment.keep
        rows, gain = (part[:, chunk.frames] for part in front_end.rows(np.abs(chunk.spectrum)))
        found = finite(find(rows.reshape(-1, rows.shape[-1]))).reshape(*gain.shape, -1)
        arrays = {"codes": np.packbits(found, -1) if binary else found, "gain": gain}
        if keep_phase:
            turns = np.angle(chunk.spectrum[:, chunk.frames]) * np.float32(_TURN / (2 * np.pi))
            arrays["phase"] = np.rint(turns).astype(np.int32).astype(np.uint16)
        if keep_phase and sound.rate != front_end.sample_rate:
            arrays["upper_band"] = chunk.upper_band(front_end)[:, keep]
        return samples[:, keep].shape[1], arrays

    chunks, offsets = analyse(sound, front_end, encode_chunk)
    length = 0
    parts: dict[str, Any] = {}
    for count, arrays in chunks:
        length += count
        for name, array in arrays.items():
            if name not in parts:
                parts[name] = Spool(array) if spooled else []
            parts[name].append(array)
    whole = parts if spooled else {name: np.concatenate(part, 1) for name, part in parts.items()}
    header = Header(
        model=fingerprint(model),
        length=length,
        sample_rate=sound.rate,
        channels=sound.channels,
        n_components=lower.architecture.n_components,
        frame_rate=front_end.frame_rate,
        window_seconds=front_end.n_fft / front_end.sample_rate,
        layer=layer and int(layer),
    )
    offset = offsets if offsets.any() else None
    return Codes(header, whole["codes"], whole["gain"], whole.get("phase"), whole.get("upper_band"), offset)


def decode(model: Model, front_end: FrontEnd, codes: Codes) -> Sound:
    header = codes.header
    if header.model != fingerprint(model):
        raise InputError(f"these codes were made with another model ({header.model!r}, not {fingerprint(model)!r})")
    length = resampled_length(header.length, header.sample_rate, front_end.sample_rate)
    n_components = stack.up_to(model, header.layer).architecture.n_components
    expected = (front_end.stft.n_frames(length), n_components, front_end.n_bins)
    if (codes.gain.shape[1], header.n_components, codes.n_bins or front_end.n_bins) != expected:
        raise InputError("the codes do not fit the length and the model that their header declares")

    def magnitudes(frames: slice) -> np.ndarray:
        features = codes.features(frames)
        flat = features.reshape(-1, header.n_components)
        rows = binary_codes.decode(model, flat) if codes.binary else stack.decode(model, flat, header.layer)
        return front_end.magnitudes(rows.reshape(*features.shape[:2], -1), codes.gain[:, frames])

    def blocks() -> Iterator[np.ndarray]:
        band = Sound(front_end.sample_rate, header.channels, _synthesise(front_end, codes, magnitudes))
        offset = 0 if codes.offset is None else codes.offset[:, :]
        start = 0
        for block in resampled_blocks(band, length, header.sample_rate, header.length):
            passed = 0 if codes.upper_band is None else codes.upper_band[:, start : start + block.shape[1]]
            start += block.shape[1]
            yield finite(block + passed + offset)

    return Sound(header.sample_rate, header.channels, blocks())


def _synthesise(front_end: FrontEnd, codes: Codes, magnitudes: Callable[[slice], np.ndarray]) -> Iterator[np.ndarray]:
    """The samples at the model's rate, for a block of frames at a time."""
    stft = front_end.stft
    n_frames = codes.gain.shape[1]
    overlap = -(-stft.lead // stft.hop_length)
    size = max(8 * overlap, _BLOCK_VALUES // (front_end.n_bins * codes.header.channels))
    settled = None
    for start in range(0, n_frames, size):
        if codes.phase is None:
            # Phases are found with frames to spare on both sides; those already used stay as they were.
            first, stop = max(0, start - overlap), start + size + 4 * overlap
            spectrum = phases.recover(magnitudes(slice(first, stop)), stft, settled)[:, start - first :]
            settled = spectrum[:, size - overlap : size + overlap]
        else:
            frames = slice(start, start + size + overlap)
            angles = codes.phase[:, frames] * np.float32(2 * np.pi / _TURN)
            spectrum = magnitudes(frames) * phases.phasor(angles)
        yield stft.inverse(spectrum, size * stft.hop_length)
