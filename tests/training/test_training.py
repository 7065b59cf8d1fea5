import io
from dataclasses import replace

import jax
import numpy as np
import pytest
from conftest import plan_for, with_main_params
from hypothesis import given
from hypothesis import strategies as st

from gammabm import GammaRBM, GaussianRBM, InputError, TrainingError, recipes
from gammabm.storage import entries, resuming
from gammabm.storage.bundles import ModelFile
from gammabm.training import loop, plans
from gammabm.training.data import Data
from gammabm.training.normalisation import fit_scaling, summarise
from gammabm.training.rows import ArrayRows, FileRows, Shuffled

RNG = np.random.default_rng(0)
TABLE = (RNG.gamma(2, 1, (1200, 2)) @ RNG.gamma(1, 1, (2, 6)) * RNG.gamma(30, 1, (1200, 6))).astype(np.float32)


def arrays(model):
    return np.concatenate([np.ravel(p) for p in jax.tree.leaves(model.network.params)])


def test_the_seed_decides_the_model():
    first, again, other = (arrays(GammaRBM(16, n_iter=3, random_state=seed).fit(TABLE).model_) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@given(st.integers(1, 300), st.integers(1, 64), st.booleans())
def test_every_row_comes_once_an_epoch_however_batches_fall(n_rows, batch, on_disk):
    table = np.arange(n_rows, dtype=np.float32)[:, None].repeat(2, 1)
    rows = FileRows(io.BytesIO(table.tobytes()), table.shape) if on_disk else ArrayRows(table)
    shuffled, epoch = Shuffled(rows, 0), -(-n_rows // rows.run_length) * rows.run_length
    seen = np.concatenate([shuffled.slice(start, batch) for start in range(0, epoch, batch)])
    assert set(seen[:, 0]) == set(range(n_rows))
    assert on_disk or len(set(seen[:n_rows, 0])) == n_rows


@given(st.integers(1, 50), st.sampled_from(["positive", "log", "real"]))
def test_scaling_from_blocks_is_that_of_the_whole(block, domain):
    table = TABLE[:100]
    scaling = fit_scaling(summarise(np.split(table, range(block, 100, block)), domain), domain, "std")
    seen = np.log(table) if domain == "log" else table
    np.testing.assert_allclose(scaling.scale, seen.std(0), rtol=1e-5)
    np.testing.assert_allclose(scaling.offset, (domain != "positive") * seen.mean(0), rtol=1e-5)


@pytest.mark.parametrize("how, statistic", [("std", np.std), ("mean", np.mean), ("max", np.max)])
def test_normalisations_divide_by_their_statistic(how, statistic):
    scaling = fit_scaling(summarise([TABLE], "positive"), "positive", how)
    np.testing.assert_allclose(statistic(np.asarray(scaling.forward(TABLE)), 0), 1, rtol=1e-4)


def test_divergence_stops_with_advice():
    with pytest.raises(TrainingError, match=r"diverged.*lower learning_rate"):
        GammaRBM(16, learning_rate=1e3).fit(TABLE)


@pytest.mark.parametrize("n_rows", [100, 1200])
def test_dead_hidden_units_stop_with_advice(n_rows):
    plan = plan_for(TABLE[:n_rows], n_components=16, learning_rate=1e-6)
    dead = with_main_params(plan, hidden_bias=np.full(16, -1e3, "f"))
    with pytest.raises(TrainingError, match=r"every hidden unit has died.*learning_rate"):
        loop.run_and_check(loop.begin(dead))


@pytest.mark.parametrize("table", [TABLE[:1], TABLE[:3], np.ones((2000, 6)), RNG.gamma(2, 1, (2000, 6))])
def test_tiny_constant_or_unstructured_data_is_no_error(table):
    rbm = GammaRBM(16).fit(table)
    np.testing.assert_allclose(rbm.inverse_transform(rbm.transform(table)).mean(0), table.mean(0), rtol=0.1)


@pytest.mark.parametrize("options", [{}, {"finetune": True}, {"persistent": True}], ids=str)
def test_a_resumed_run_ends_with_the_same_weights(options, tmp_path):
    options = {"n_components": 16, "n_iter": 50} | options
    plan, settings = plan_for(TABLE, **options), recipes.resolve(options)
    run = resuming.Run(settings, Data(ArrayRows(TABLE), settings.architecture, 0))
    blocks = []
    whole = loop.run_and_check(loop.begin(plan), [blocks.append]).model()
    assert blocks[-1].position == plan.n_steps and whole.history[-1]["learning_rate"] < 0.01
    for progress in blocks:
        snapshot = ModelFile({"main": entries.to_entry(replace(whole, history=progress.history))})
        resuming.save(tmp_path / "checkpoint", run, progress, snapshot)
        resumed = loop.run_and_check(resuming.resume(tmp_path / "checkpoint", run, plan)).model()
        np.testing.assert_array_equal(arrays(resumed), arrays(whole))
        assert resumed.history == whole.history


def test_default_length_suits_seconds_and_hours():
    settings = recipes.resolve({})
    steps = {s: plans.n_steps(settings.architecture, settings.training, 250 * s) for s in (20, 200, 72_000)}
    assert steps[20] == 2000 < steps[200] < 5000
    assert 1 <= steps[72_000] * 100 / (250 * 72_000) < 1.1


@pytest.mark.parametrize(
    "options, message",
    [
        ({"n_components": 0}, "n_components=0"),
        ({"kind": "gama"}, "kind='gama'.*choose from"),
        ({"learning_rate": float("nan")}, "learning_rate=nan"),
        ({"hiden": 3}, "unknown option 'hiden'"),
        ({"depth": 2}, "'depth' is for the kinds ae, vae"),
        ({"binary": True, "finetune": True}, "exclude each other"),
        ({"kind": "gamma-balanced", "t": 0.001}, "no Beta prior"),
        ({"parametrisation": "adaptive", "biases": "b"}, "'biases' needs parametrisation='paper'"),
        ({"kind": "ae", "recipe": "generative"}, "recipe 'generative' is for"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        recipes.resolve(options)


def test_a_model_past_the_limit_is_refused():
    with pytest.raises(InputError, match="more than the limit"):
        GaussianRBM(60_000).fit(np.ones((2, 60_000)))
