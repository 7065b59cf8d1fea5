import json

import numpy as np
import pytest
from conftest import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gammabm import InputError, load
from gammabm.storage import atomic, container

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def parts(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["gammabm"]), load_file(path)


def use(model_path, codes_path):
    return load(model_path).decode(load(codes_path))


@settings(max_examples=150)
@given(st.sampled_from(["model", "codes"]), st.data(), JSON, st.booleans())
def test_damaged_metadata_is_refused_or_harmless(tmp_path_factory, which, data, value, checksum_too):
    paths = {name: FIXTURES / "format-1" / f"{name}.safetensors" for name in ("model", "codes")}
    header, tensors = parts(paths[which])
    group = data.draw(st.sampled_from([header, *(v for v in header.values() if isinstance(v, dict))]))
    name = data.draw(st.sampled_from(sorted(group)))
    changed, group[name] = json.dumps(group[name]) != json.dumps(value), value
    if checksum_too:
        header["sha256"] = container.checksum({k: v for k, v in header.items() if k != "sha256"}, tensors)
    paths[which] = tmp_path_factory.getbasetemp() / "damaged.safetensors"
    save_file(tensors, paths[which], {"gammabm": json.dumps(header)})
    try:
        out = use(paths["model"], paths["codes"])
    except InputError:
        return
    assert np.isfinite(out).all() and (checksum_too or not changed)


@given(st.sampled_from(["model", "codes"]), st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_flipped_bit_or_a_cut_is_refused(tmp_path_factory, which, where, cut):
    content = bytearray((FIXTURES / "format-1" / f"{which}.safetensors").read_bytes())
    content[int(where * len(content))] ^= 0x10
    path = tmp_path_factory.getbasetemp() / "damaged.safetensors"
    path.write_bytes(content[: int(where * len(content))] if cut else content)
    with pytest.raises(InputError, match=r"damaged\.safetensors"):
        load(path)


def test_foreign_and_newer_files_are_told_apart(tmp_path):
    header, tensors = parts(FIXTURES / "format-1" / "model.safetensors")
    for metadata, cause in (
        (None, "not written by gammabm"),
        ({"gammabm": json.dumps(header | {"format_version": container.FORMAT_VERSION + 1})}, "newer"),
    ):
        save_file(tensors, tmp_path / "a.safetensors", metadata)
        with pytest.raises(InputError, match=cause):
            load(tmp_path / "a.safetensors")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match=r"No space.*a\.txt"), atomic.replacing(path) as partial:
        partial.write_text("ne")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
