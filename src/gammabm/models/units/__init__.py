"""The unit types: exponential families behind one contract."""

from gammabm.models.units.base import Units
from gammabm.models.units.bernoulli import Bernoulli, NonzeroBernoulli
from gammabm.models.units.gamma import Gamma
from gammabm.models.units.gaussian import Gaussian
from gammabm.models.units.truncated import TruncatedGamma

__all__ = ["Bernoulli", "Gamma", "Gaussian", "NonzeroBernoulli", "TruncatedGamma", "Units"]
