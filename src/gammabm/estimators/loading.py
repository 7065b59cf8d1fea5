"""Finds the estimator class that a stored table model belongs to."""

from sklearn.base import BaseEstimator

from gammabm.errors import InputError
from gammabm.estimators import wrapper
from gammabm.estimators.autoencoder import Autoencoder
from gammabm.estimators.imputer import RBMImputer
from gammabm.estimators.outliers import RBMOutlierDetector
from gammabm.estimators.rbm import BernoulliRBM, GammaGammaRBM, GammaRBM, GaussianRBM
from gammabm.estimators.unrestricted import BoltzmannMachine, GammaBoltzmannMachine
from gammabm.storage import entries
from gammabm.storage.bundles import ModelFile
from gammabm.storage.machines import MachineFile


def from_file(stored: ModelFile | MachineFile) -> BaseEstimator:
    if isinstance(stored, MachineFile):
        return (GammaBoltzmannMachine if stored.units == "gamma" else BoltzmannMachine).from_file(stored)
    kind = entries.architecture_of(stored.main).kind
    if wrapper.WRAPPER in stored.entries:
        for wrapping in RBMImputer, RBMOutlierDetector:
            if wrapping.stored_name == wrapper.header_of(stored).name and kind == "gamma":
                return wrapping.from_file(stored)
    else:
        for cls in GammaRBM, GammaGammaRBM, GaussianRBM, BernoulliRBM, Autoencoder:
            if kind in cls.kinds:
                return cls.from_file(stored)
    raise InputError(f"none of the built-in estimators has a model of the kind {kind!r}")
