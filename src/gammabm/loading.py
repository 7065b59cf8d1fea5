"""Opens any stored file as the object that wrote it."""

from typing import Any

from gammabm.storage import container, machines, models
from gammabm.storage.atomic import PathLike
from gammabm.storage.codes import Codes


def load(path: PathLike) -> Any:
    """An `AudioModel`, a fitted estimator or `Codes`. Only a table model imports scikit-learn."""
    file_type = container.type_of(path)
    if file_type == "codes":
        return Codes.load(path)
    if file_type == "machine":
        from gammabm.estimators.unrestricted import BoltzmannMachine, GammaBoltzmannMachine

        machine = machines.load(path)
        return (GammaBoltzmannMachine if len(machine.biases) == 2 else BoltzmannMachine).from_file(machine)
    stored = models.load(path)
    if stored.front_end is not None:
        from gammabm.audio.model import AudioModel

        return AudioModel.load(path)
    from gammabm.estimators.autoencoder import Autoencoder
    from gammabm.estimators.rbm import BernoulliRBM, GammaGammaRBM, GammaRBM, GaussianRBM

    classes = GammaRBM, GammaGammaRBM, GaussianRBM, BernoulliRBM, Autoencoder
    return next(cls for cls in classes if stored.model.structure.kind in cls.kinds).from_file(stored)
