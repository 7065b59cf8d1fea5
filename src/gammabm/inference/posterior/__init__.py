"""The distribution of unknown values given evidence, and the solvers that compute it."""

from gammabm.inference.posterior.evidence import Evidence, NoisyEvidence
from gammabm.inference.posterior.posterior import Posterior
from gammabm.inference.posterior.solvers import Solver, choose_solvers

__all__ = ["Evidence", "NoisyEvidence", "Posterior", "Solver", "choose_solvers"]
