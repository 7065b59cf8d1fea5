"""The envelope of every stored file: tensors, and one JSON header with a type, a version and a checksum."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from typing import Any, BinaryIO, ClassVar, Self

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from gammabm.errors import InputError
from gammabm.storage import large
from gammabm.storage.atomic import PathLike, as_path, replacing

FORMAT_VERSION = 5
Tensors = dict[str, Any]
"""NumPy arrays, or those of `storage.large`."""
_DTYPES = {"F64": np.float64, "F32": np.float32, "I32": np.int32, "U16": np.uint16, "U8": np.uint8}


class _Envelope(msgspec.Struct):
    type: str
    format_version: int


class File(ABC):
    """The content of a file that is read and written whole."""

    file_type: ClassVar[str]

    @abstractmethod
    def parts(self) -> tuple[dict[str, Any], Tensors]:
        """The header and the arrays."""

    @classmethod
    @abstractmethod
    def from_parts(cls, fields: dict[str, Any], tensors: Tensors) -> Self:
        """From the header, which includes its `format_version`, and the arrays."""

    def save(self, path: PathLike) -> None:
        write(path, self.file_type, *self.parts())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with reading(path, cls.file_type) as parts:
            return cls.from_parts(*parts)

    def to_bytes(self) -> bytes:
        buffer = BytesIO()
        _write(buffer, self.file_type, *self.parts())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with blaming("the pickled model"):
            tensors = safetensors.numpy.load(content)
            length = int.from_bytes(content[:8], "little")
            header = _header(msgspec.json.decode(content[8 : 8 + length]).get("__metadata__"))
            _check_type(header, cls.file_type)
            _check_sum(header, tensors)
            return cls.from_parts(header, tensors)


def checksum(header: Mapping[str, Any], tensors: Tensors, watch: Callable[[str, Any], object] | None = None) -> str:
    """`watch` is given the name and each piece of the bytes of every array."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        for piece in large.pieces(tensor):
            digest.update(piece)
            if watch:
                watch(name, piece)
    return digest.hexdigest()


def fingerprint(tensors: Tensors) -> str:
    """A short hash of arrays and their names."""
    return checksum({}, tensors)[:32]


def write(path: PathLike, file_type: str, header: Mapping[str, Any], tensors: Tensors) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        _write(file, file_type, header, tensors)


def type_of(path: PathLike) -> str:
    with _opened(path) as (_, header):
        return header["type"]


@contextmanager
def reading(path: PathLike, file_type: str, lazily: bool = False) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Give the checked header and tensors. Whatever the caller finds wrong with them is put down to the file.

    With `lazily`, arrays of two or more axes stay on disk.
    """
    with _opened(path) as (file, header):
        _check_type(header, file_type)
        tensors: Tensors = {}
        for name in file.keys():  # noqa: SIM118 (it is not a dictionary)
            part = file.get_slice(name)
            shape = tuple(part.get_shape())
            if part.get_dtype() not in _DTYPES:
                raise InputError("the file is damaged: it holds an array of an unknown type")
            if lazily and len(shape) > 1 and all(shape):
                tensors[name] = large.StoredArray(path, name, np.dtype(_DTYPES[part.get_dtype()]), shape)
            else:
                tensors[name] = file.get_tensor(name)
        _check_sum(header, tensors)
        yield header, tensors


@contextmanager
def blaming(source: PathLike) -> Iterator[None]:
    """Turn whatever is found wrong with the content of a file into an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (SafetensorError, msgspec.MsgspecError) as error:
        raise InputError(f"{source}: not a gammabm file, or a damaged one ({error})") from None


def _write(file: BinaryIO, file_type: str, header: Mapping[str, Any], tensors: Tensors) -> None:
    """The safetensors library takes only whole arrays in memory, so its layout is written here, a piece at a time."""
    header = {"type": file_type, "format_version": FORMAT_VERSION, **msgspec.to_builtins(header)}
    codes = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}
    places, end = {}, 0
    for name, tensor in sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0])):  # for alignment
        offsets = [end, end + large.n_bytes(tensor)]
        places[name] = {"dtype": codes[tensor.dtype], "shape": tensor.shape, "data_offsets": offsets}
        end = offsets[1]

    def preamble(digest: str) -> bytes:
        text = json.dumps({"__metadata__": {"gammabm": json.dumps(header | {"sha256": digest})}} | places).encode()
        text = text.ljust(len(text) + -len(text) % 8)
        return len(text).to_bytes(8, "little") + text

    start = len(preamble("0" * 64))
    positions = {name: start + place["data_offsets"][0] for name, place in places.items()}

    def store(name: str, piece: Any) -> None:
        file.seek(positions[name])
        positions[name] += file.write(piece)

    digest = checksum(header, tensors, store)
    file.seek(0)
    file.write(preamble(digest))


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not as_path(path).is_file():
        raise InputError(f"{path}: no such file")
    with blaming(path), safe_open(path, "numpy") as file:
        yield file, _header(file.metadata())


def _header(metadata: Mapping[str, str] | None) -> dict[str, Any]:
    text = (metadata or {}).get("gammabm")
    if text is None:
        raise InputError("this safetensors file was not written by gammabm")
    version = msgspec.json.decode(text, type=_Envelope).format_version
    if version > FORMAT_VERSION:
        raise InputError(f"format version {version} is newer than this gammabm can read; upgrade it")
    return msgspec.json.decode(text)


def _check_type(header: dict[str, Any], file_type: str) -> None:
    if header["type"] != file_type:
        raise InputError(f"this is a {header['type']} file, and a {file_type} file is needed")


def _check_sum(header: dict[str, Any], tensors: Tensors) -> None:
    if header.pop("sha256", None) != checksum(header, tensors):
        raise InputError("the file is damaged: its checksum does not match")
