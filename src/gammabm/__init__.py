"""Gamma Boltzmann machines for audio and other positive data.

Names are imported on first use, so that a command loads only the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gammabm.audio.model import AudioModel as AudioModel
    from gammabm.errors import InputError as InputError
    from gammabm.errors import TrainingError as TrainingError
    from gammabm.estimators.autoencoder import Autoencoder as Autoencoder
    from gammabm.estimators.imputer import RBMImputer as RBMImputer
    from gammabm.estimators.outliers import RBMOutlierDetector as RBMOutlierDetector
    from gammabm.estimators.rbm import BernoulliRBM as BernoulliRBM
    from gammabm.estimators.rbm import GammaGammaRBM as GammaGammaRBM
    from gammabm.estimators.rbm import GammaRBM as GammaRBM
    from gammabm.estimators.rbm import GaussianRBM as GaussianRBM
    from gammabm.estimators.unrestricted import BoltzmannMachine as BoltzmannMachine
    from gammabm.estimators.unrestricted import GammaBoltzmannMachine as GammaBoltzmannMachine
    from gammabm.loading import load as load
    from gammabm.storage.codes import Codes as Codes

_MODULES = {
    "AudioModel": "audio.model",
    "Autoencoder": "estimators.autoencoder",
    "BernoulliRBM": "estimators.rbm",
    "BoltzmannMachine": "estimators.unrestricted",
    "Codes": "storage.codes",
    "GammaBoltzmannMachine": "estimators.unrestricted",
    "GammaGammaRBM": "estimators.rbm",
    "GammaRBM": "estimators.rbm",
    "GaussianRBM": "estimators.rbm",
    "InputError": "errors",
    "RBMImputer": "estimators.imputer",
    "RBMOutlierDetector": "estimators.outliers",
    "TrainingError": "errors",
    "load": "loading",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gammabm' has no attribute {name!r}")
    return getattr(import_module(f"gammabm.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
