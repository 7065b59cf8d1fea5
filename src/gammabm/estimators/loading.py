"""Finds the estimator class that a stored table model belongs to."""

from sklearn.base import BaseEstimator

from gammabm.estimators.autoencoder import Autoencoder
from gammabm.estimators.rbm import BernoulliRBM, GammaGammaRBM, GammaRBM, GaussianRBM
from gammabm.estimators.unrestricted import BoltzmannMachine, GammaBoltzmannMachine
from gammabm.storage.machines import MachineFile
from gammabm.storage.models import ModelFile


def from_file(stored: ModelFile | MachineFile) -> BaseEstimator:
    if isinstance(stored, MachineFile):
        return (GammaBoltzmannMachine if stored.units == "gamma" else BoltzmannMachine).from_file(stored)
    classes = GammaRBM, GammaGammaRBM, GaussianRBM, BernoulliRBM, Autoencoder
    return next(cls for cls in classes if stored.model.architecture.kind in cls.kinds).from_file(stored)
