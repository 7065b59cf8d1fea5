"""Files and pickles of the estimators."""

import io
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError

from gammabm import GammaBoltzmannMachine, GammaRBM, InputError, RBMImputer, RBMOutlierDetector, load

WINE = load_wine(as_frame=True).data.iloc[:, :3]
GAPS = WINE.mask(np.arange(len(WINE))[:, None] % 9 == np.arange(3))


def modules_in(content):
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Watching(io.BytesIO(content)).load()
    return found


@pytest.mark.parametrize(
    "estimator, table, method",
    [
        (RBMImputer(3, n_iter=5, detection_limits={"malic_acid": 1.3}), GAPS, "transform"),
        (RBMOutlierDetector(3, n_iter=5, contamination=0.2), GAPS.assign(ash=GAPS.ash - 2.3), "decision_function"),
        (GammaRBM(3, recipe="generative", n_iter=5), GAPS, "impute"),
        (GammaBoltzmannMachine(n_iter=3), WINE, "energy"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_files_and_pickles_give_the_same_answers(estimator, table, method, run, tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(NotFittedError):
        estimator.save(path)
    expected = getattr(estimator.fit(table), method)(table)
    estimator.save(path)
    content = pickle.dumps(estimator)
    assert modules_in(content) == {type(estimator).__module__} and path.read_bytes() in content
    assert pickle.loads(content).get_params() == estimator.get_params()
    for again in load(path), pickle.loads(content):
        assert type(again) is type(estimator) and list(again.feature_names_in_) == list(table)
        np.testing.assert_array_equal(getattr(again, method)(table), expected)
    if hasattr(estimator, "rbm_"):
        np.testing.assert_array_equal(getattr(clone(load(path)).fit(table), method)(table), expected)
    assert "malic_acid" in run("info", path).out


@pytest.mark.parametrize("make", [RBMImputer, partial(GammaRBM, recipe="generative")])
def test_limits_keep_the_names_of_their_columns(make, tmp_path):
    make(3, n_iter=5, detection_limits={"malic_acid": 1.25}).fit(GAPS).save(tmp_path / "model.safetensors")
    assert load(tmp_path / "model.safetensors").detection_limits == {"malic_acid": 1.25}


def test_a_copy_of_an_imputer_goes_on_with_new_draws():
    imputer = RBMImputer(3, n_iter=5).fit(GAPS)
    first = imputer.rbm_.sample(3)
    copy = pickle.loads(pickle.dumps(imputer))
    assert copy.rbm_.get_params() == imputer.rbm_.get_params()
    second = np.asarray(copy.rbm_.sample(3))
    assert (second != np.asarray(first)).all()
    np.testing.assert_array_equal(second, imputer.rbm_.sample(3))


def test_a_pickle_keeps_scikit_learns_settings_and_notices_damage():
    rbm = GammaRBM(16, n_iter=1).set_output(transform="pandas").fit(WINE)
    content = pickle.dumps(rbm)
    assert isinstance(pickle.loads(content).transform(WINE), pd.DataFrame)
    with pytest.raises(InputError, match="checksum"):
        pickle.loads(content.replace(b"alcohol", b"alkohol"))
