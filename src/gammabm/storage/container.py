"""The envelope of every stored file: tensors, and one JSON header with a type, a version and a checksum."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from gammabm.errors import InputError
from gammabm.storage import large
from gammabm.storage.atomic import PathLike, as_path, replacing

FORMAT_VERSION = 4
Tensors = dict[str, Any]
"""NumPy arrays, or those of `storage.large`."""
_DTYPES = {"F64": np.float64, "F32": np.float32, "I32": np.int32, "U16": np.uint16, "U8": np.uint8}


class _Envelope(msgspec.Struct):
    type: str
    format_version: int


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


def write(path: PathLike, file_type: str, header: Mapping[str, Any], tensors: Tensors) -> None:
    """The safetensors library takes only whole arrays in memory, so its layout is written here, a piece at a time."""
    header = {"type": file_type, "format_version": FORMAT_VERSION, **msgspec.to_builtins(header)}
    codes, places, end = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}, {}, 0
    for name, tensor in sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0])):  # for alignment
        offsets = [end, end := end + large.n_bytes(tensor)]
        places[name] = {"dtype": codes[tensor.dtype], "shape": tensor.shape, "data_offsets": offsets}

    def preamble(digest: str) -> bytes:
        text = json.dumps({"__metadata__": {"gammabm": json.dumps(header | {"sha256": digest})}} | places).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text

    start = len(preamble("0" * 64))
    positions = {name: start + place["data_offsets"][0] for name, place in places.items()}
    with replacing(path) as partial, partial.open("wb") as file:

        def store(name: str, piece: Any) -> None:
            file.seek(positions[name])
            positions[name] += file.write(piece)

        first = preamble(checksum(header, tensors, store))
        file.seek(0)
        file.write(first)


def type_of(path: PathLike) -> str:
    with _opened(path) as (_, header):
        return header["type"]


@contextmanager
def reading(path: PathLike, file_type: str, lazily: bool = False) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Give the checked header and tensors. Whatever the caller finds wrong with them is put down to the file.

    With `lazily`, arrays of two or more axes stay on disk.
    """
    with _opened(path) as (file, header):
        if header["type"] != file_type:
            raise InputError(f"this is a {header['type']} file, and a {file_type} file is needed")
        tensors: Tensors = {}
        for name in file.keys():  # noqa: SIM118 (it is not a dictionary)
            code, shape = (part := file.get_slice(name)).get_dtype(), tuple(part.get_shape())
            if code not in _DTYPES:
                raise InputError("the file is damaged: it holds an array of an unknown type")
            stays = lazily and len(shape) > 1 and all(shape)
            tensors[name] = (
                large.StoredArray(path, name, np.dtype(_DTYPES[code]), shape) if stays else file.get_tensor(name)
            )
        if header.pop("sha256", None) != checksum(header, tensors):
            raise InputError("the file is damaged: its checksum does not match")
        yield header, tensors


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not as_path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get("gammabm")
            if text is None:
                raise InputError("this safetensors file was not written by gammabm")
            version = msgspec.json.decode(text, type=_Envelope).format_version
            if version > FORMAT_VERSION:
                raise InputError(f"format version {version} is newer than this gammabm can read; upgrade it")
            yield file, msgspec.json.decode(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (SafetensorError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: not a gammabm file, or a damaged one ({error})") from None
