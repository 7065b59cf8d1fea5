"""The kinds of model: each maps raw parameters to an RBM, or to a baseline's encoder and decoder."""

from gammabm.models.architectures.autoencoder import Autoencoder
from gammabm.models.architectures.balanced import BalancedGammaBernoulli
from gammabm.models.architectures.base import Architecture, Params, RBMArchitecture
from gammabm.models.architectures.conventional import BernoulliBernoulli, GaussianBernoulli
from gammabm.models.architectures.gamma import GammaBernoulli
from gammabm.models.architectures.gamma_biased import BiasedGammaBernoulli
from gammabm.models.architectures.gamma_gamma import GammaGamma, LocalGammaGamma
from gammabm.models.settings import Structure

__all__ = ["Architecture", "Autoencoder", "Params", "RBMArchitecture", "architecture"]

_KINDS: dict[str, type[Architecture]] = {
    "gamma": GammaBernoulli,
    "gamma-gamma": GammaGamma,
    "gamma-balanced": BalancedGammaBernoulli,
    "gauss-log": GaussianBernoulli,
    "gauss-amp": GaussianBernoulli,
    "bernoulli": BernoulliBernoulli,
    "ae": Autoencoder,
    "vae": Autoencoder,
}
_ADAPTIVE: dict[str, type[Architecture]] = {"gamma": BiasedGammaBernoulli, "gamma-gamma": LocalGammaGamma}


def architecture(structure: Structure) -> Architecture:
    if structure.parametrisation == "adaptive" and structure.kind in _ADAPTIVE:
        return _ADAPTIVE[structure.kind](structure)
    return _KINDS[structure.kind](structure)
