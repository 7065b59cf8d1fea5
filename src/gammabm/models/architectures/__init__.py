"""The registry of architectures. To add one, write its class in a new file and list it here."""

from gammabm.errors import InputError
from gammabm.models.architectures.autoencoder import Autoencoder, VariationalAutoencoder
from gammabm.models.architectures.balanced import BalancedGammaBernoulli
from gammabm.models.architectures.base import Architecture, Params, RBMArchitecture
from gammabm.models.architectures.conventional import BernoulliBernoulli, GaussianBernoulli, LogGaussianBernoulli
from gammabm.models.architectures.gamma import GammaBernoulli
from gammabm.models.architectures.gamma_biased import BiasedGammaBernoulli
from gammabm.models.architectures.gamma_gamma import GammaGamma, LocalGammaGamma

__all__ = ["ARCHITECTURES", "Architecture", "Autoencoder", "Params", "RBMArchitecture", "variants"]

ARCHITECTURES: list[type[Architecture]] = [
    GammaBernoulli,
    BiasedGammaBernoulli,
    GammaGamma,
    LocalGammaGamma,
    BalancedGammaBernoulli,
    LogGaussianBernoulli,
    GaussianBernoulli,
    BernoulliBernoulli,
    Autoencoder,
    VariationalAutoencoder,
]


def variants(kind: object) -> list[type[Architecture]]:
    """The architectures of one kind, which differ in their parametrisation."""
    if not (found := [variant for variant in ARCHITECTURES if variant.kind == kind]):
        kinds = dict.fromkeys(repr(variant.kind) for variant in ARCHITECTURES)
        raise InputError(f"kind={kind!r} is not allowed: choose from {', '.join(kinds)}")
    return found
