"""Training in real processes: killed and resumed, on several devices, and on two hosts over loopback."""

import os
import socket
import subprocess
import sys
import time

import pytest
from conftest import FIXTURES, SAMPLE, snr

from gammabm import load
from gammabm.storage.entries import fingerprint

# The command line, with a checkpoint after every block, and each host's result on stdout.
PROGRAM = """
from gammabm.audio.training import run
from gammabm.cli.app import main
from gammabm.storage import entries, resuming
resuming.INTERVAL_SECONDS, train = 0, run.train
def watched(*arguments):
    result = train(*arguments)
    print("weights", entries.fingerprint(result.main.model), flush=True)
    return result
run.train = watched
main()
"""
CONFIG = FIXTURES / "few-steps.toml"
JOB = ["train", *map(str, SAMPLE[:4]), "--hidden", "96", "--epochs", "20", "--config", str(CONFIG), "-o"]


@pytest.fixture
def start():
    processes = []

    def launch(output, *options, **environment):
        command = [sys.executable, "-c", PROGRAM, *JOB, str(output), *map(str, options)]
        processes.append(
            subprocess.Popen(
                command, env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment, stdout=subprocess.PIPE, text=True
            )
        )
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def unbroken():
    from gammabm import AudioModel

    return AudioModel.train(SAMPLE[:4], n_components=96, n_iter=20, batch_size=500)


def weights(process):
    out = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return out.split("weights ")[1].split()[0]


def kill_after_a_checkpoint(process, output):
    while not output.with_name(f"{output.name}.checkpoint").exists():
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not output.exists()


def quality(model, speech):
    return snr(speech, model.reconstruct(speech, 16_000))


def test_a_killed_run_resumes_to_the_same_weights(start, run, unbroken, tmp_path):
    output = tmp_path / "m.safetensors"
    kill_after_a_checkpoint(start(output), output)
    assert "n_steps" in run("info", f"{output}.checkpoint").out
    assert "--resume" in run(*JOB, output, status=1).err
    assert "other data or settings" in run(*JOB, output, "--resume", "--seed", 1, status=1).err
    assert "other data or settings" in run(*JOB, output, SAMPLE[5], "--resume", status=1).err
    assert "resuming at step" in run(*JOB, output, "--resume").err
    assert fingerprint(load(output).model) == fingerprint(unbroken.model)
    assert not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.slow
def test_two_devices_reach_the_quality_of_one(start, unbroken, speech, tmp_path):
    weights(start(tmp_path / "m.safetensors", JAX_NUM_CPU_DEVICES="2"))
    assert quality(load(tmp_path / "m.safetensors"), speech) > quality(unbroken, speech) - 1.5


@pytest.mark.slow
def test_two_hosts_agree_and_resume_after_one_dies(start, unbroken, speech, tmp_path):
    def pair(output, *options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        return [start(output, "--coordinator", address, "--hosts", 2, "--host-id", i, *options) for i in (0, 1)]

    (agreed,) = set(map(weights, pair(tmp_path / "whole.safetensors")))
    assert quality(load(tmp_path / "whole.safetensors"), speech) > quality(unbroken, speech) - 1.5
    survivor, victim = pair(output := tmp_path / "broken.safetensors")
    kill_after_a_checkpoint(victim, output)
    assert survivor.wait(timeout=90) != 0 and not output.exists()
    assert set(map(weights, pair(output, "--resume"))) == {agreed}


def test_no_import_starts_jax():
    """Several hosts can be joined, and a process can be forked, only before JAX has started."""
    program = "import gammabm.audio.training.run, gammabm.estimators.imputer, jax"
    subprocess.run([sys.executable, "-c", f"{program}; jax.config.update('jax_num_cpu_devices', 3)"], check=True)
