"""The envelope of every stored file: tensors, and one JSON header with a type, a version and a checksum."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path, write_bytes

FORMAT_VERSION = 3
Tensors = dict[str, np.ndarray]


class _Envelope(msgspec.Struct):
    type: str
    format_version: int


def checksum(header: Mapping[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()


def write(path: PathLike, file_type: str, header: Mapping[str, Any], tensors: Tensors) -> None:
    header = {"type": file_type, "format_version": FORMAT_VERSION, **msgspec.to_builtins(header)}
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    text = json.dumps(header | {"sha256": checksum(header, tensors)})
    write_bytes(path, save(tensors, {"gammabm": text}))


def type_of(path: PathLike) -> str:
    with _opened(path) as (_, header):
        return header["type"]


@contextmanager
def reading(path: PathLike, file_type: str) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Give the checked header and tensors. Whatever the caller finds wrong with them is put down to the file."""
    with _opened(path) as (file, header):
        if header["type"] != file_type:
            raise InputError(f"this is a {header['type']} file, and a {file_type} file is needed")
        names = file.keys()
        if any(file.get_slice(name).get_dtype() not in ("F32", "F64", "I32", "U16", "U8") for name in names):
            raise InputError("the file is damaged: it holds an array of an unknown type")
        tensors = {name: file.get_tensor(name) for name in names}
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
