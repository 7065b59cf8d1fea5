"""The lossless formats that can be written, and which of them a file has."""

from av.container import InputContainer

from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path
from gammabm.storage.metadata import Encoding

_LITTLE_ENDIAN = ("pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le")
_BIG_ENDIAN = ("pcm_s8", "pcm_s16be", "pcm_s24be", "pcm_s32be", "pcm_f32be", "pcm_f64be")

# The suffix and the codecs of each container. FFmpeg cannot always read back what it writes as ALAC in CAF, or as
# WavPack or TTA in Matroska, so those are absent.
_CONTAINERS = {
    "wav": (".wav", _LITTLE_ENDIAN),
    "w64": (".w64", _LITTLE_ENDIAN),
    "aiff": (".aiff", (*_BIG_ENDIAN, "pcm_u8", "pcm_s16le")),
    "au": (".au", _BIG_ENDIAN),
    "caf": (".caf", (*_BIG_ENDIAN, *_LITTLE_ENDIAN[1:])),
    "flac": (".flac", ("flac",)),
    "ogg": (".oga", ("flac",)),
    "wv": (".wv", ("wavpack",)),
    "tta": (".tta", ("tta",)),
    "ipod": (".m4a", ("alac",)),
    "mov": (".mov", (*_BIG_ENDIAN, *_LITTLE_ENDIAN, "alac")),
    "matroska": (".mka", (*_LITTLE_ENDIAN, *_BIG_ENDIAN[1:4], "flac", "alac")),
}

# The bit depths at which FFmpeg encodes each codec that is not PCM. Its 8-bit TTA can abort the process.
_DEPTHS = {"flac": (16, 24, 32), "alac": (16, 24), "wavpack": (8, 16, 24, 32), "tta": (16, 24)}


def encoding_of(container: InputContainer) -> Encoding | None:
    """The encoding of the first audio stream, if it can be written. This may consume the stream's first packet."""
    codec = container.streams.audio[0].codec_context
    name = container.format.name.split(",")[0]
    is_quicktime = container.metadata.get("major_brand", "qt").startswith("qt")
    if name == "mov" and not is_quicktime:
        name = "ipod"
    if not _can_write(name, codec.name):
        return None
    is_float = codec.format is not None and codec.format.name.startswith(("flt", "dbl"))
    return Encoding(name, codec.name, _stored_bits(container), is_float)


def suffix(encoding: Encoding) -> str:
    return _CONTAINERS[checked(encoding).container][0]


def check_name(path: PathLike, encoding: Encoding | None, *allowed: str) -> None:
    """Raise `InputError` unless `path` ends in the suffix of `encoding`, or in one of those `allowed`."""
    if encoding and as_path(path).suffix.lower() not in (suffix(encoding), *allowed):
        raise InputError(f"{path}: to keep the format, the name of the output must end in {suffix(encoding)}")


def checked(encoding: Encoding) -> Encoding:
    """Return `encoding`, which may come from a code file. Raise `InputError` if it cannot be written."""
    if not _can_write(encoding.container, encoding.codec):
        raise InputError(f"{encoding.codec!r} in {encoding.container!r} is not a format that can be written")
    return encoding


def written_bits(encoding: Encoding) -> int:
    """The least depth of the encoder that holds all the bits, or else its greatest."""
    depths = _DEPTHS.get(encoding.codec) or (_pcm_bits(encoding.codec),)
    return next((depth for depth in depths if depth >= encoding.bits), depths[-1])


def _can_write(container: str, codec: str) -> bool:
    return container in _CONTAINERS and codec in _CONTAINERS[container][1]


def _pcm_bits(codec: str) -> int:
    return int("".join(filter(str.isdigit, codec)))


def _stored_bits(container: InputContainer) -> int:
    """PyAV tells only the width of the decoded samples, so the depth is read from the codec's own header."""
    stream = container.streams.audio[0]
    codec = stream.codec_context.name
    header = stream.codec_context.extradata or b""
    if codec == "flac":  # five bits of STREAMINFO
        return (int.from_bytes(header[12:14]) >> 4 & 31) + 1
    if codec == "alac":
        return int.from_bytes(header[17:18])
    if codec == "tta":
        return int.from_bytes(header[8:10], "little")
    if codec == "wavpack":  # two bits of the flags of a block
        block = bytes(next(container.demux(stream)))
        return 8 * ((int.from_bytes(block[24:25]) & 3) + 1)
    return _pcm_bits(codec)
