"""Large and small inputs take other routes through the code, which must give the same results."""

import threading

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gammabm import AudioModel, GammaGammaRBM, GammaRBM
from gammabm.audio.repair.denoiser import network
from gammabm.cli import batch
from gammabm.errors import InputError
from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.transforms.base import TINY
from gammabm.runtime import compilation, programs
from gammabm.runtime.blocks import reduce_columns
from gammabm.tables import completions
from gammabm.training.normalisation import summarise


@pytest.mark.parametrize("n_frames", [1, 64, 65, 200])
def test_the_noise_estimator_gives_the_same_in_tiles_as_in_training(n_frames):
    params = network.initialise(0)
    magnitudes = np.random.default_rng(0).gamma(1, size=(1, 200, 129)).astype("f")
    tiled = jax.jit(network.estimate_leading)
    with jax.default_matmul_precision("highest"):
        found = np.array(tiled(params, magnitudes, n_frames))[:, :, :n_frames]
        np.testing.assert_allclose(found, jax.jit(network.estimate)(params, magnitudes[:, :n_frames]), atol=2e-4)


def test_a_new_length_compiles_nothing(speech, monkeypatch):
    monkeypatch.setattr(programs, "_is_wanted", lambda: False)  # so that `clear_caches` reaches every program
    model, events = AudioModel.packaged("restoration"), []
    noisy = np.tile(speech, 10) + np.random.default_rng(0).normal(0, 0.03, 10 * len(speech)).astype("f")

    def listen(event, *_, **__):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        jax.clear_caches()  # or what earlier tests compiled would hide a fault
        model.restore(noisy[:20_000], 16_000)
        events.clear()
        for length in 5000, 70_001, len(noisy):
            assert not np.array_equal(model.restore(noisy[:length], 16_000)[0], noisy[:length])
        assert not events
        jax.jit(lambda x: x + 1)(1)
        assert events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_small_files_are_taken_together_and_large_ones_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("gammabm.runtime.threads.usable_cpus", lambda: 2)
    paths, both = [tmp_path / name for name in ("a.wav", "b.wav", "large.wav", "absent.wav")], threading.Barrier(2)
    for path, size in zip(paths, (1, 2, 2**22), strict=False):
        path.write_bytes(bytes(size))

    def work(path):
        if (size := path.stat().st_size) < 10:
            both.wait(10)
        return size, threading.current_thread() is threading.main_thread()

    *done, failed = batch.each("Working", work, paths)
    assert done == [(1, False), (2, False), (2**22, True)]
    assert isinstance(failed, InputError) and "absent.wav" in str(failed)


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 40), st.sampled_from([1, 300, 700])), elements=st.floats(-9, 9, width=32)
    )
)
def test_the_extremes_of_columns(table):
    np.testing.assert_array_equal(reduce_columns(np.minimum, table), table.min(0))
    *_, peak, least = summarise([table], "real")
    np.testing.assert_array_equal([peak, least], [abs(table).max(0), np.where(table >= TINY, table, np.inf).min(0)])


def test_an_option_that_xla_lacks_is_left_out():
    assert compilation.jit(lambda x: x + 1, tuning=(("xla_of_another_version", ""),))(1) == 2


def test_a_long_table_draws_its_gaps_again_in_turns(monkeypatch):
    x = np.random.default_rng(0).gamma(3, size=(1536, 2))
    network = GammaRBM(8, recipe="generative", n_iter=1).fit(x).model_.network
    x[:, 0] = np.nan
    monkeypatch.setattr(completions, "_CHAINS_A_ROUND", 512)
    chains = completions.Completions(network, Evidence.of(x), 0)
    drawn = np.array([chains.draw(network) for _ in range(4)])
    assert (drawn > 0).all() and (drawn[..., 1] == np.float32(x[:, 1:])).all()
    changed = (np.diff(drawn, axis=0) != 0).any((2, 3))
    np.testing.assert_allclose(changed.reshape(3, 3, 512).mean(2), np.eye(3), atol=0.05)


@pytest.mark.parametrize("n_units", [12, 30])
@pytest.mark.slow
def test_the_papers_gamma_hidden_units_start_apart(n_units):
    x = np.random.default_rng(0).gamma(2, size=(200, 12))
    rbm = GammaGammaRBM(n_units, recipe="paper", n_iter=1).fit(x)
    rebuilt = rbm.inverse_transform(rbm.transform(x))
    assert np.corrcoef(np.log(x).ravel(), np.log(rebuilt).ravel())[0, 1] > 0.8
