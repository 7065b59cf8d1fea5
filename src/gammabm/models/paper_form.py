"""The parameters of any RBM in the notation of the paper's energy functions."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import jax
import numpy as np
from numpy.typing import ArrayLike

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.model import Model, Network
from gammabm.models.units import Bernoulli, Gamma, Gaussian, NonzeroBernoulli, TruncatedGamma
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit

Part = Literal["main", "decoder", "binary_decoder"]

_rbm = jit(Network.rbm)
_visible = jit(lambda network, x: network.transform.forward(x))


@dataclass(frozen=True, eq=False)
class PaperParameters:
    """The parameters of the paper's Eq. `equation`. Matrices are (visible, hidden), and what it lacks is None.

    Eq. 21:  E = -v·W exp(h) - b·v - c·exp(h) - log(v)·(V h + alpha0 - 1) - d·h
    Eq. 8:   E = v·v / (2 variance) - v·W h - b·v - c·h
    Eq. 4:   E = -v·W h - b·v - c·h
    Eq. 54:  E = -v·W h - log(v / epsilon)·V log(h / epsilon) + Σ log v + Σ log h, with the biases of Eq. 60
    """

    equation: int
    _network: Network = field(repr=False)
    W: np.ndarray
    V: np.ndarray | None = None
    b: np.ndarray | None = None
    c: np.ndarray | None = None
    d: np.ndarray | None = None
    alpha0: np.ndarray | None = None
    """A bias of each shape, which the paper does not have. It is 0 in the paper's parametrisation."""
    gamma: np.ndarray | None = None
    """The γ of Eq. 42. W already includes its factor of 1 - γ, and V its factor of γ."""
    variance: np.ndarray | None = None
    epsilon: float | None = None

    def visible(self, X: ArrayLike) -> np.ndarray:
        """The v of the equation for complete rows in the user's units: normalised, or warped and whitened."""
        x, width = np.asarray(X, np.float32), len(self.W)
        if x.ndim != 2 or x.shape[1] != width or not len(x):
            raise InputError(f"rows of shape (samples, {width}) are needed, not {x.shape}")
        return map_rows(partial(_visible, self._network), x).astype(float)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that the equation has, by name."""
        return {name: np.asarray(value) for name, value in vars(self).items() if name[0] != "_" and value is not None}


def has_paper_form(model: Model) -> bool:
    """Whether the model is an RBM with the unit types of the paper."""
    if not isinstance(model.architecture, RBMArchitecture):
        return False
    rbm = jax.eval_shape(Network.rbm, model.network)
    known = Bernoulli | NonzeroBernoulli | Gamma | Gaussian | TruncatedGamma
    return isinstance(rbm.visible, known) and isinstance(rbm.hidden, known)


def paper_parameters(model: Model, part: Part = "main") -> PaperParameters:
    network = model.network
    if model.architecture.is_stack:
        raise InputError("a stack has no single energy function; `to_jax().params` has the parameters of its layers")
    if not isinstance(model.architecture, RBMArchitecture):
        raise InputError(f"a model of kind {model.architecture.kind!r} is not an RBM, so it has no energy function")
    if not has_paper_form(model):
        raise InputError(f"the paper has no energy function for the unit types of kind {model.architecture.kind!r}")
    raw = getattr(network.params, options.convert("part", part, Part))
    if not raw:
        raise InputError(f"this model has no part {part!r}; its main parameters both encode and decode")
    rbm, raw = jax.tree.map(lambda array: np.array(array, float), (_rbm(network, raw), raw))
    weights, visible_bias, hidden_bias = rbm.weights, rbm.visible_bias, rbm.hidden_bias
    n = network.n_columns
    if isinstance(rbm.hidden, TruncatedGamma):
        units = model.architecture.n_components
        return PaperParameters(54, network, weights[:n, :units], weights[n:, units:], epsilon=rbm.hidden.floor)
    if isinstance(rbm.visible, Gaussian):
        return PaperParameters(8, network, weights, b=visible_bias[:n], c=hidden_bias, variance=-0.5 / visible_bias[n:])
    if isinstance(rbm.visible, Bernoulli):
        return PaperParameters(4, network, weights, b=visible_bias, c=hidden_bias)
    # For binary h, exp(h) = 1 + (e - 1) h. So only d + (e - 1) c matters, and c is 0 unless it was trained.
    W = weights[:n] / (math.e - 1)
    c = raw.get("c", np.zeros_like(hidden_bias))
    b = visible_bias[:n] - W.sum(1)
    d = hidden_bias - (math.e - 1) * c
    gamma = 1 / (1 + np.exp(-raw["balance"])) if "balance" in raw else None
    return PaperParameters(21, network, W, weights[n:], b, c, d, visible_bias[n:], gamma)
