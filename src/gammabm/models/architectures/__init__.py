"""The registry of architectures."""

from typing import TypeVar, get_args

from gammabm.errors import InputError
from gammabm.models.architectures.autoencoder import Autoencoder, VariationalAutoencoder
from gammabm.models.architectures.balanced import BalancedGammaBernoulli
from gammabm.models.architectures.base import Architecture, Params, RBMArchitecture
from gammabm.models.architectures.conventional import BernoulliBernoulli, GaussianBernoulli, LogGaussianBernoulli
from gammabm.models.architectures.gamma import GammaBernoulli
from gammabm.models.architectures.gamma_biased import BiasedGammaBernoulli
from gammabm.models.architectures.gamma_gamma import GammaGamma, LocalGammaGamma
from gammabm.models.transforms import Domain

__all__ = ["ARCHITECTURES", "Architecture", "Autoencoder", "Params", "RBMArchitecture", "register", "variants"]

Kind = TypeVar("Kind", bound=type[Architecture])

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


def register(architecture: Kind) -> Kind:
    """A class decorator that makes an architecture from outside the package available under its `kind`.

    Defining the class again, as a notebook does, replaces the earlier definition.
    """
    if architecture.domain not in get_args(Domain):
        raise InputError(f"domain={architecture.domain!r} is not allowed: choose from {', '.join(get_args(Domain))}")
    name = architecture.kind, architecture.parametrisation
    for earlier in list(ARCHITECTURES):
        if (earlier.kind, earlier.parametrisation) != name:
            continue
        if earlier.__module__.startswith(__name__):
            raise InputError(f"kind {architecture.kind!r} is built in; give the new architecture a kind of its own")
        ARCHITECTURES.remove(earlier)
    ARCHITECTURES.append(architecture)
    return architecture


def variants(kind: object) -> list[type[Architecture]]:
    """The architectures of one kind, which differ in their parametrisation."""
    found = [variant for variant in ARCHITECTURES if variant.kind == kind]
    if not found:
        kinds = dict.fromkeys(repr(variant.kind) for variant in ARCHITECTURES)
        raise InputError(f"kind={kind!r} is not allowed: choose from {', '.join(kinds)}, or `register` a new kind")
    return found
