"""From a recording to `Codes`, and back."""

from collections.abc import Callable, Iterator

import numpy as np

from gammabm.audio.dsp import phase as phases
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.streaming import Chunk, analyse, finite
from gammabm.audio.io.sound import Sound, resample, resampled_length
from gammabm.errors import InputError
from gammabm.inference import binary_codes
from gammabm.models.model import Model
from gammabm.storage.codes import Codes, Header
from gammabm.storage.models import fingerprint

_TURN = 2**16
_BLOCK_VALUES = 2**20


def binary_encoder(model: Model, front_end: FrontEnd) -> Callable[[np.ndarray], np.ndarray]:
    searches = model.config.search or model.network.params.binary_decoder
    return binary_codes.encoder(model, front_end.importance() if searches else None)


def encode(model: Model, front_end: FrontEnd, sound: Sound, binary: bool, keep_phase: bool) -> Codes:
    find = binary_encoder(model, front_end) if binary else model.encode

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
    lengths, parts = zip(*chunks, strict=True)
    whole = {name: np.concatenate([part[name] for part in parts], 1) for name in parts[0]}
    n_components = model.architecture.n_components
    header = Header(fingerprint(model), sum(lengths), sound.rate, sound.channels, n_components, front_end.frame_rate)
    offset = offsets if offsets.any() else None
    return Codes(header, whole["codes"], whole["gain"], whole.get("phase"), whole.get("upper_band"), offset)


def decode(model: Model, front_end: FrontEnd, codes: Codes) -> Sound:
    if not isinstance(codes, Codes):
        raise InputError(f"decoding needs the Codes that `encode` or `load` gives, not a {type(codes).__name__}")
    header = codes.header
    if header.model != fingerprint(model):
        raise InputError(f"these codes were made with another model ({header.model!r}, not {fingerprint(model)!r})")
    length = resampled_length(header.length, header.sample_rate, front_end.sample_rate)
    expected = (front_end.stft.n_frames(length), model.architecture.n_components, front_end.n_bins)
    if (codes.gain.shape[1], header.n_components, codes.n_bins or front_end.n_bins) != expected:
        raise InputError("the codes do not fit the length and the model that their header declares")

    def magnitudes(frames: slice) -> np.ndarray:
        features = codes.features(frames)
        flat = features.reshape(-1, header.n_components)
        rows = binary_codes.decode(model, flat) if codes.binary else model.decode(flat)
        return front_end.magnitudes(rows.reshape(*features.shape[:2], -1), codes.gain[:, frames])

    def blocks() -> Iterator[np.ndarray]:
        band = np.concatenate(list(_synthesise(front_end, codes, magnitudes)), 1)[:, :length]
        out = resample(band, front_end.sample_rate, header.sample_rate, header.length)
        for start in range(0, header.length, _BLOCK_VALUES):
            part = np.s_[:, start : start + _BLOCK_VALUES]
            passed = 0 if codes.upper_band is None else codes.upper_band[part]
            yield finite(out[part] + passed + (0 if codes.offset is None else codes.offset))

    return Sound(header.sample_rate, header.channels, blocks())


def _synthesise(front_end: FrontEnd, codes: Codes, magnitudes: Callable[[slice], np.ndarray]) -> Iterator[np.ndarray]:
    """The samples at the model's rate, for a block of frames at a time."""
    stft, n_frames = front_end.stft, codes.gain.shape[1]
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
            spectrum = magnitudes(frames) * phases.phasor(codes.phase[:, frames] * np.float32(2 * np.pi / _TURN))
        yield stft.inverse(spectrum, size * stft.hop_length)
