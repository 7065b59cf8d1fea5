"""Code files. docs/formats.md gives the layout for readers with only safetensors and NumPy."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from gammabm.errors import InputError
from gammabm.storage import container, large
from gammabm.storage.atomic import PathLike
from gammabm.storage.metadata import Metadata

_OPTIONAL = ("phase", "upper_band", "offset")
Count = Annotated[int, Meta(ge=1)]


class Header(msgspec.Struct, frozen=True):
    model: str
    """The fingerprint of the model that made the codes."""
    length: Count
    sample_rate: Count
    channels: Count
    n_components: Count
    frame_rate: Annotated[float, Meta(gt=0)]
    window_seconds: Annotated[float, Meta(gt=0)] | None = None
    """The length of a frame. Files before format 4 lack it."""
    layer: Count | None = None
    """The layer of a stack that the codes come from, counted from 1, if it is not the top one."""


@dataclass(frozen=True, repr=False)
class Codes:
    """A recording as codes. The first axis of every array is the channel, and the second the frame."""

    header: Header
    codes: np.ndarray
    """float32 with one value for each hidden unit, or uint8 with 8 units in each byte."""
    gain: np.ndarray
    phase: np.ndarray | None
    """uint16, in 65,536ths of a turn, for each bin."""
    upper_band: np.ndarray | None
    """What resampling to the model's rate loses, as (channels, samples) at the recording's own rate."""
    offset: np.ndarray | None
    """The DC offset of each channel, (channels, 1), if there is one."""
    metadata: Metadata = field(default_factory=Metadata)
    """The tags, the channel layout and the encoding of the file that was encoded."""

    @property
    def binary(self) -> bool:
        return self.codes.dtype == np.uint8

    @property
    def n_bins(self) -> int | None:
        return None if self.phase is None or self.phase.ndim != 3 else self.phase.shape[2]

    def features(self, frames: slice = slice(None)) -> np.ndarray:
        """(channels, frames, hidden units): float32, or boolean for binary codes."""
        codes = self.codes[:, frames]
        return np.unpackbits(codes, -1, self.header.n_components).view(bool) if self.binary else codes

    def with_features(self, features: ArrayLike) -> Self:
        """A copy of these codes with other `features`, and with the same gain and phase.

        They must have the shape of `features()`. For binary codes, each must be 0 or 1.
        """
        values = np.asarray(features.detach().cpu() if hasattr(features, "detach") else features)
        shape = (*self.gain.shape, self.header.n_components)
        if values.shape != shape or values.dtype.kind not in "fiub":
            raise InputError(
                f"the features must be numbers of shape (channels, frames, units) = {shape}, "
                f"not {values.dtype} {values.shape}"
            )
        if self.binary:
            if not ((values == 0) | (values == 1)).all():
                raise InputError("these codes are binary, so each feature must be 0 or 1; threshold them first")
            return replace(self, codes=np.packbits(values.astype(bool), -1))
        if not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise InputError("the features hold NaN or infinity")
        return replace(self, codes=values.astype(np.float32))

    def times(self, window_seconds: float | None = None) -> np.ndarray:
        """The centre of each frame, in seconds from the first sample. The outermost lie outside the recording.

        `window_seconds` is the length of a frame, and is needed only for an old file that does not tell it.
        """
        window = self.header.window_seconds or window_seconds
        if window is None and self.n_bins and self.upper_band is None:  # so the model has the recording's rate
            window = 2 * (self.n_bins - 1) / self.header.sample_rate
        if window is None:
            raise InputError(
                "these codes were written before format 4, and do not tell the length of their frames; encode them "
                "again, or call times(model.front_end.n_fft / model.front_end.sample_rate)"
            )
        return np.arange(1, self.gain.shape[1] + 1) / self.header.frame_rate - window / 2

    def bit_rates(self) -> dict[str, float]:
        """Bits a second of each stored array."""
        seconds = self.header.length / self.header.sample_rate
        return {name: 8 * large.n_bytes(tensor) / seconds for name, tensor in self._tensors().items()}

    def describe(self) -> dict[str, Any]:
        return {
            **msgspec.structs.asdict(self.header),
            "seconds": self.header.length / self.header.sample_rate,
            "frames": self.gain.shape[1],
            "binary": self.binary,
            **self.metadata.stated(),
            **{f"bits_per_second_{name}": round(rate) for name, rate in self.bit_rates().items()},
        }

    def save(self, path: PathLike) -> None:
        fields = msgspec.structs.asdict(self.header) | self.metadata.stated()
        container.write(path, "codes", fields, self._tensors())

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Like `load`, but the arrays stay on disk, and can only be read by slices of their first two axes."""
        return cls.load(path, lazily=True)

    @classmethod
    def load(cls, path: PathLike, lazily: bool = False) -> Self:
        with container.reading(path, "codes", lazily) as (fields, tensors):
            if not {"codes", "gain"} <= tensors.keys() <= {"codes", "gain", *_OPTIONAL}:
                raise InputError("the file is damaged: its arrays are not those of a code file")
            header = msgspec.convert(fields, Header)
            metadata = msgspec.convert(fields, Metadata)
            phase, upper_band, offset = map(tensors.get, _OPTIONAL)
            return cls(header, tensors["codes"], tensors["gain"], phase, upper_band, offset, metadata)

    def __post_init__(self) -> None:
        header = self.header
        frames = (header.channels, *self.gain.shape[1:2])
        width = -(-header.n_components // 8) if self.binary else header.n_components
        layouts = {
            "codes": ((*frames, width), self.codes.dtype if self.binary else np.float32),
            "gain": (frames, np.float32),
            "phase": ((*frames, self.n_bins), np.uint16),
            "upper_band": ((header.channels, header.length), np.float32),
            "offset": ((header.channels, 1), np.float32),
        }
        for name, tensor in self._tensors().items():
            if (tensor.shape, tensor.dtype) != layouts[name] or tensor.ndim < 2 or not all(tensor.shape):
                raise InputError(f"the array {name!r} is {tensor.dtype} {tensor.shape}, which does not fit the header")

    def __repr__(self) -> str:
        return f"Codes({'binary' if self.binary else 'real'}, shape={self.codes.shape}, phase={self.phase is not None})"

    def _tensors(self) -> container.Tensors:
        named = {name: getattr(self, name) for name in ("codes", "gain", *_OPTIONAL)}
        return {name: tensor for name, tensor in named.items() if tensor is not None}
