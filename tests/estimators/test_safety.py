"""Failures that must be loud or harmless, and settings of the process that must not matter."""

import multiprocessing
import pickle

import jax
import numpy as np
import pytest
from conftest import plan_for, with_main_params
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from gammabm import (
    GammaBoltzmannMachine,
    GammaGammaRBM,
    GammaRBM,
    GaussianRBM,
    InputError,
    TrainingError,
    load,
)
from gammabm.inference import likelihood
from gammabm.training import health, loop

WINE = load_wine(as_frame=True).data


@pytest.mark.slow
def test_sparse_counts_give_codes_that_separate_their_clusters():
    rng = np.random.default_rng(0)
    labels, topics = rng.integers(4, size=300), rng.integers(4, size=2000)
    counts = rng.poisson(np.where(labels[:, None] == topics, 0.15, 0.005))
    clusters = KMeans(4, n_init=10, random_state=0).fit_predict(GammaRBM(16).fit_transform(counts))
    assert adjusted_rand_score(labels, clusters) > 0.9


def clustered_counts(rates, mean_count):
    """200 rows of Poisson counts, and their clusters. `rates` has one row for each cluster."""
    rng = np.random.default_rng(1)
    labels = rng.integers(len(rates), size=200)
    return rng.poisson(mean_count * rates[labels] / rates.mean()), labels


@pytest.mark.parametrize(
    "rate_shape, mean_count, empty_share",
    [(0.05, 0.03, 0.0), (0.3, 0.2, 0.4), (0.2, 1.0, 0.0)],
    ids=["very sparse", "many empty columns", "columns that are zero within a cluster"],
)
@pytest.mark.slow
def test_wide_sparse_counts_keep_their_hidden_units_alive(rate_shape, mean_count, empty_share):
    rng = np.random.default_rng(0)
    rates = rng.gamma(rate_shape, size=(3, 1000))
    rates[:, rng.random(1000) < empty_share] = 0
    counts, labels = clustered_counts(rates, mean_count)
    codes = GammaRBM(8).fit_transform(counts)
    assert (np.ptp(codes, axis=0) > 0.5).sum() >= 7
    assert adjusted_rand_score(labels, KMeans(3, n_init=10, random_state=0).fit_predict(codes)) > 0.9


def test_faint_clusters_in_sparse_counts_count_as_structure():
    rng = np.random.default_rng(0)
    counts, _ = clustered_counts(np.exp(rng.normal(0, 1, 2000) + rng.normal(0, 1.5, (5, 2000))), 0.01)
    assert health._has_structure(counts) and not health._has_structure(rng.permuted(counts, axis=0))


def test_weights_that_run_away_while_staying_finite_are_refused():
    plan = plan_for(WINE.to_numpy("f"), n_components=16, n_iter=1)
    huge = with_main_params(plan, visible_bias=plan.network.params.main["visible_bias"] + 45)
    with pytest.raises(TrainingError, match="diverged"):
        loop.run_and_check(loop.begin(huge))


def test_a_diverging_partial_fit_raises_and_keeps_the_last_sound_model():
    rbm = GammaRBM(16).partial_fit(WINE).set_params(learning_rate=100)
    with pytest.raises(TrainingError, match="diverged"):
        for _ in range(6):
            before = rbm.transform(WINE)
            rbm.partial_fit(WINE)
    assert np.isfinite(before).all()
    np.testing.assert_array_equal(rbm.transform(WINE), before)


@pytest.mark.parametrize("estimator", [GammaRBM(16, n_iter=2), GammaBoltzmannMachine(n_iter=3)], ids=repr)
def test_a_refused_fit_changes_nothing(estimator):
    bad = WINE[WINE.columns[::-1]].assign(hue=-1.0)
    with pytest.raises(InputError):
        estimator.fit(bad)
    assert not hasattr(estimator, "feature_names_in_")
    before = pickle.dumps(estimator.fit(WINE))
    with pytest.raises(InputError):
        estimator.fit(bad)
    assert pickle.dumps(estimator) == before


@pytest.mark.parametrize("tiny", [1e-40, 1e-36])
@pytest.mark.parametrize("estimator", [GammaRBM(16), GaussianRBM(16, log=True)], ids=repr)
def test_a_tiny_cell_trains(estimator, tiny):
    table = WINE.copy()
    table.loc[5, "proline"] = tiny
    rebuilt = estimator.fit(table).inverse_transform(estimator.transform(table))
    assert np.corrcoef(rebuilt[:, 6], table.flavanoids)[0, 1] > 0.85


def test_options_set_between_partial_fits_take_effect_or_are_refused():
    rbm = GammaRBM(16).partial_fit(WINE)
    before = rbm.transform(WINE)
    np.testing.assert_allclose(
        rbm.set_params(learning_rate=1e-9, batch_size=7).partial_fit(WINE).transform(WINE), before, atol=1e-5
    )
    with pytest.raises(InputError, match="not the model itself"):
        rbm.set_params(n_components=5).partial_fit(WINE)


def test_log_z_stays_with_the_model(tmp_path, monkeypatch):
    rbm = GammaRBM(8, recipe="generative", n_iter=20).fit(WINE)
    assert rbm.model_.log_z.method == "exact"
    estimate = rbm.log_partition(n_chains=7)
    assert estimate.method == "ais" and estimate.effective_sample_size <= 7
    rbm.save(tmp_path / "model.safetensors")
    monkeypatch.setattr(likelihood, "exact_log_z", None)
    for copy in load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(rbm)):
        assert copy.log_partition() == estimate


@pytest.mark.parametrize(
    "estimator", [GammaRBM(8, recipe="generative", n_iter=20), GammaBoltzmannMachine(n_iter=3)], ids=repr
)
def test_successive_samples_differ_unless_seeded(estimator):
    first, second = estimator.fit(WINE).sample(3), estimator.sample(3)
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(estimator.sample(3, random_state=1), estimator.sample(3, random_state=1))
    np.testing.assert_array_equal(estimator.fit(WINE).sample(3), first)


@pytest.mark.parametrize("estimator", [GammaRBM(8, recipe="generative", n_iter=20), GammaGammaRBM(16)], ids=repr)
def test_x64_mode_changes_no_result(estimator, tmp_path):
    expected = estimator.fit(WINE).transform(WINE)
    with jax.enable_x64():
        estimator.fit(WINE).save(tmp_path / "model.safetensors")
        np.testing.assert_array_equal(load(tmp_path / "model.safetensors").transform(WINE), expected)


def test_joblib_works_before_and_after_an_evaluation(model, wav):
    for _ in range(2):
        assert model.evaluate(wav).means["stoi"] > 0.9
        assert Parallel(2)(delayed(abs)(n) for n in (-1, -2)) == [1, 2]


@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_forked_child_is_told_to_use_spawn(model, speech):
    context = multiprocessing.get_context("fork")
    messages = context.SimpleQueue()

    def child():
        with pytest.raises(RuntimeError) as raised:
            model.reconstruct(speech, 16_000)
        messages.put(str(raised.value))

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0 and "'spawn'" in messages.get()
