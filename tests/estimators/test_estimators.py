import pickle
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from gammabm import (
    Autoencoder,
    BernoulliRBM,
    BoltzmannMachine,
    GammaBoltzmannMachine,
    GammaGammaRBM,
    GammaRBM,
    GaussianRBM,
    InputError,
    RBMImputer,
    RBMOutlierDetector,
    load,
)

WINE = load_wine(as_frame=True).data
WIDE = (WINE / WINE.mean()) ** (0.5 * WINE.mean() / WINE.std())  # columns that vary about as much as magnitudes do
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def error(estimator, table):
    """Of the reconstruction, as a share of each column's variance."""
    return (
        ((estimator.inverse_transform(estimator.transform(table)) - table) ** 2).mean(axis=0) / table.var(axis=0)
    ).mean()


@pytest.fixture(scope="module")
def fitted():
    return GammaRBM(16, density=True).fit(WINE)


@pytest.fixture
def quick_compilation():
    """For tests that meet many shapes of table, and do little work with each."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize(
    "estimator",
    [
        *(cls(3, n_iter=2) for cls in (GammaRBM, GammaGammaRBM, GaussianRBM, BernoulliRBM, Autoencoder)),
        *(cls(n_iter=3) for cls in (GammaBoltzmannMachine, BoltzmannMachine)),
        *(cls(3, n_iter=2) for cls in (partial(GammaRBM, recipe="generative"), RBMImputer, RBMOutlierDetector)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, quick_compilation):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    "estimator",
    [
        GammaRBM(32),
        GammaRBM(32, finetune=True),
        GammaRBM(32, balanced=True),
        GammaGammaRBM(16),
        GaussianRBM(32),
        GaussianRBM(32, log=True),
        Autoencoder(8, depth=2, enhanced=True),
        Autoencoder(8, variational=True),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_each_model_learns_and_survives_a_file(estimator, tmp_path):
    assert error(estimator.fit(WIDE), WIDE) < 0.35
    estimator.save(tmp_path / "model.safetensors")
    loaded = load(tmp_path / "model.safetensors")
    assert type(loaded) is type(estimator) and list(loaded.feature_names_in_) == list(WIDE)
    np.testing.assert_array_equal(loaded.transform(WIDE), estimator.transform(WIDE))
    np.testing.assert_array_equal(clone(loaded).fit(WIDE).transform(WIDE), estimator.transform(WIDE))


def test_units_do_not_matter(fitted):
    units = 2.0 ** np.arange(-60, 70, 10)
    other = clone(fitted).fit(WINE * units)
    np.testing.assert_allclose(other.transform(WINE * units), fitted.transform(WINE), atol=1e-5)
    np.testing.assert_allclose(
        other.score_samples(WINE * units) + np.log(units).sum(), fitted.score_samples(WINE), 1e-5
    )


def test_columns_close_to_their_mean_are_modelled_as_well():
    narrow = WINE + 30 * WINE.mean()
    assert error(GammaRBM(16).fit(narrow), narrow) < 0.3


def test_zeros_and_constant_columns(fitted):
    table = WINE.assign(ash=0.0, hue=7.0, proline=WINE.proline.where(WINE.proline > 500, 0))
    rbm = clone(fitted).fit(table)
    rebuilt = pd.DataFrame(rbm.inverse_transform(rbm.transform(table)), columns=table.columns)
    assert np.isfinite(rbm.score_samples(table)).all()
    assert rebuilt.ash.max() < 1e-6 and np.allclose(rebuilt.hue, 7, rtol=0.02)
    np.testing.assert_array_equal(rbm.transform(table), rbm.transform(table.replace({"proline": {0: 502 / 2}})))


@pytest.mark.parametrize(
    "value, word", [(-1, "below 0"), ("<3", "RBMImputer"), (np.inf, "infinity"), (1e300, "beyond")]
)
def test_bad_values_name_their_column(fitted, value, word):
    table = WINE.astype({"hue": object if value == "<3" else float})
    table.loc[5, "hue"] = value
    for method in clone(fitted).fit, fitted.transform:
        with pytest.raises(InputError, match=f"column 'hue'.*{word}"):
            method(table)


def test_arrays_as_users_pass_them():
    table = np.round(WINE.to_numpy() * 10)
    rbm = GammaRBM(16, n_iter=2).fit(table)
    frozen = table.copy()
    frozen.flags.writeable = False
    for form in (table.tolist(), table.astype(np.int16), frozen, np.asfortranarray(table), table.repeat(2, 1)[:, ::2]):
        np.testing.assert_array_equal(rbm.transform(form), rbm.transform(table))
    with pytest.raises(InputError, match="transposed"):
        rbm.transform(table.T)


@pytest.mark.torch
def test_torch_tensors():
    import torch

    table = torch.tensor(WINE.to_numpy(), requires_grad=True)
    rbm = GammaRBM(16, n_iter=2).fit(table)
    np.testing.assert_array_equal(rbm.transform(table), rbm.transform(WINE.to_numpy()))


def test_partial_fit_learns_and_goes_on_after_pickling():
    rbm = GammaRBM(16).partial_fit(WINE)
    before = error(rbm, WINE)
    copy = pickle.loads(pickle.dumps(rbm))
    for estimator in rbm, copy:
        estimator.partial_fit(pd.concat([WINE] * 600))
    assert error(rbm, WINE) < min(0.4, before / 2)
    np.testing.assert_array_equal(copy.transform(WINE), rbm.transform(WINE))


@pytest.mark.slow
def test_grid_search_prefers_the_trained_density():
    search = GridSearchCV(GammaRBM(8, recipe="generative"), {"n_iter": [1, 100]}, cv=2)
    assert search.fit(WINE.sample(frac=1, random_state=0)).best_params_ == {"n_iter": 100}


def test_a_finetuned_model_has_no_likelihood():
    with pytest.raises(InputError, match="fine-tuned"):
        GammaRBM(16, n_iter=1, finetune=True).fit(WINE).score_samples(WINE)


def test_a_model_for_codes_refuses_what_it_would_get_wrong_and_scores_its_reconstruction():
    rbm, gaps = GammaRBM(16).fit(WINE), WINE.assign(hue=np.nan)
    for call in (
        lambda: rbm.score_samples(WINE),
        lambda: rbm.sample(),
        lambda: rbm.sample_missing(gaps),
        lambda: rbm.impute(gaps, interval=0.9),
    ):
        with pytest.raises(InputError, match='recipe="generative"'):
            call()
    assert rbm.score(WINE) == pytest.approx(-error(rbm, WINE), rel=0.02)
    assert rbm.components_.shape == (16, 13) and rbm.n_iter_ == -(-rbm.history_[-1]["step"] * 100 // len(WINE))


def test_codes_are_learned_from_a_table_in_which_every_row_has_a_gap():
    gaps = WINE.mask(np.arange(len(WINE))[:, None] % 13 == np.arange(13))
    assert error(GammaRBM(16).fit(gaps), WINE) < 0.3
    with pytest.raises(InputError, match="column 'alcohol' holds NaN"):
        Autoencoder().fit(gaps)
