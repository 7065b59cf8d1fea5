"""Codes on disk, and batches that meet bad files, other runs and signals."""

import os
import signal
import socket
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from conftest import SAMPLE, snr, write_wav
from pystoi import stoi

from gammabm import AudioModel, Codes, InputError, recipes
from gammabm.audio import files
from gammabm.audio.io.sound import resample
from gammabm.cli import outputs
from gammabm.runtime import devices
from gammabm.storage import atomic, large


@pytest.mark.parametrize("binary", [False, True])
def test_codes_without_the_phase_decode_on_their_own(run, binary, wav, speech, tmp_path):
    run("encode", wav, "-o", codes := tmp_path / "c.safetensors", "--no-phase", *["--binary"] * binary)
    run("decode", codes, "-o", tmp_path / "out.flac")
    out = files.read(tmp_path / "out.flac")[0][0]
    assert stoi(speech, out, 16_000) > 0.97 and (codes.stat().st_size < 2 * len(speech)) == binary
    assert snr(out, AudioModel.packaged("phase-free").decode(Codes.load(codes))) > 80


def test_the_packaged_phase_free_models_are_those_of_the_recipe():
    for name, binary in ("phase-free", False), ("phase-free-binary", True):
        model = AudioModel.packaged(name).model
        settings = recipes.resolve({"recipe": "phase-free", "binary": binary, "n_iter": 2})
        assert (model.architecture, model.config) == (settings.architecture, settings.training)


def test_codes_streamed_through_files_are_those_in_memory(model, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(large, "_BLOCK_BYTES", 9000)
    stereo = resample(np.stack([speech + 0.3, speech[::-1]]), 16_000, 22_050)
    model.encode_to_file(write_wav(tmp_path / "a.wav", stereo, 22_050), tmp_path / "streamed")
    (codes := model.encode(stereo, 22_050)).save(tmp_path / "whole")
    assert (tmp_path / "streamed").read_bytes() == (tmp_path / "whole").read_bytes()
    model.decode_to_file(Codes.open(tmp_path / "streamed"), tmp_path / "out.wav")
    np.testing.assert_array_equal(files.read(tmp_path / "out.wav")[0], model.decode(codes))


def test_memory_does_not_grow_with_the_length(run, model_path, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "gammabm.runtime.threads.usable_cpus", lambda: 2
    )  # each core holds a chunk, and two minutes have only a few

    def peak(seconds):
        wav, codes = write_wav(tmp_path / "a.wav", np.tile(speech, seconds // 2)), tmp_path / "c.safetensors"
        tracemalloc.start()
        run("encode", wav, "-o", codes, "-m", model_path, "--force")
        run("info", codes)
        run("decode", codes, "-o", tmp_path / "out.wav", "-m", model_path, "--force")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(480) < peak(120) + 25e6  # the codes alone grow by 58 MB


def test_a_name_that_is_too_long_fails_alone_and_the_batch_resumes(run, model_path, speech, tmp_path):
    for name in "a", "b" * 247, "c":
        write_wav(tmp_path / f"in/{name}.wav", speech[:999])
    command = "encode", tmp_path / "in", "-o", tmp_path / "out", "-m", model_path
    assert "too long" in run(*command, status=1).err
    assert sorted(path.stem for path in tmp_path.glob("out/[!.]*")) == ["a", "c"]
    (tmp_path / f"in/{'b' * 247}.wav").rename(tmp_path / "in/b.wav")
    written = (tmp_path / "out/a.safetensors").stat().st_mtime_ns
    assert run(*command, "--resume").out.split() == [str(tmp_path / "out/b.safetensors")]
    assert (tmp_path / "out/a.safetensors").stat().st_mtime_ns == written


def test_the_result_of_a_run_that_finished_first_is_kept(tmp_path):
    outputs.check([target := tmp_path / "out.txt"], [], force=False)
    target.write_text("first")
    with pytest.raises(InputError, match="another process"):
        atomic.write_text(target, "second")
    assert target.read_text() == "first" and list(tmp_path.iterdir()) == [target]


def test_sigterm_leaves_no_partial_file(model_path, wav, tmp_path):
    long = write_wav(tmp_path / "long.wav", np.tile(files.read(SAMPLE[0])[0], 40))
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX")} | {"XDG_CACHE_HOME": str(tmp_path)}

    def start(source):
        command = [sys.executable, "-m", "gammabm", "reconstruct", source, "-m", model_path, "-o", tmp_path / "out"]
        return subprocess.Popen([*command, "--force"], env=environment, stderr=subprocess.PIPE, text=True)

    process = start(long)
    while not list(tmp_path.glob("out/.*.partial")):
        assert process.poll() is None
        time.sleep(0.002)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM and not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    "host, found, bound",
    [
        ("node0", "127.0.1.1", "[::]"),
        ("node0", "192.0.2.1", "node0"),
        ("127.0.0.1",) * 3,
        ("localhost", "127.0.0.1", "localhost"),
    ],
)
def test_the_coordinator_listens_where_other_hosts_can_reach_it(host, found, bound, monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda _: found)
    assert devices.bind_address(f"{host}:7000") == f"{bound}:7000"
