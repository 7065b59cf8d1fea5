"""A restricted Boltzmann machine over any two unit types."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.models.units import Units


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RBM:
    """-E(v, h) = v · weights · h + visible_bias · v + hidden_bias · h + the base measures.

    Here and in every method, `v` and `h` are the layers' sufficient statistics, one row a sample. This one
    form covers Eqs. 4, 8, 21, 24, 42 and 54. `weights` couples the leading statistics of each layer, so it
    has no rows for the v² of Gaussian units.
    """

    visible: Units = field(metadata={"static": True})
    hidden: Units = field(metadata={"static": True})
    weights: Array
    visible_bias: Array
    hidden_bias: Array

    def hidden_natural(self, v: Array) -> Array:
        """The natural parameters of p(h | v) (Eqs. 7, 11, 26, 62)."""
        return _add_leading(self.hidden_bias, v[..., : self.weights.shape[0]] @ self.weights)

    def visible_natural(self, h: Array) -> Array:
        """The natural parameters of p(v | h) (Eqs. 6, 10, 25, 61)."""
        return _add_leading(self.visible_bias, jnp.inner(h[..., : self.weights.shape[1]], self.weights))

    def columns(self) -> Array:
        """For each coupled hidden statistic, a row with what it adds to the visible natural parameters."""
        return _add_leading(jnp.zeros_like(self.visible_bias), self.weights.T)

    def hidden_mean(self, v: Array) -> Array:
        return self.hidden.mean(self.hidden_natural(v))

    def visible_mean(self, h: Array) -> Array:
        return self.visible.mean(self.visible_natural(h))

    def energy(self, v: Array, h: Array) -> Array:
        return -(self._visible_term(v) + (self.hidden_natural(v) * h).sum(-1) + self.hidden.log_base(h))

    def free_energy(self, v: Array) -> Array:
        """log p(v) = -free_energy(v) - log Z."""
        return -(self._visible_term(v) + self.hidden.log_normaliser(self.hidden_natural(v)))

    def hidden_free_energy(self, h: Array, visible_natural: Array | None = None) -> Array:
        """log p(h) = -hidden_free_energy(h) - log Z. Giving `visible_natural(h)` saves a matrix product."""
        marginal = self.visible.log_normaliser(self.visible_natural(h) if visible_natural is None else visible_natural)
        return -(h @ self.hidden_bias + self.hidden.log_base(h) + marginal)

    def energy_gradient(self, v: Array, h: Array, row_weights: Array) -> "RBM":
        """The gradient of Σ row_weights · E(v, h), laid out as an RBM. It takes one matrix product."""
        rows, columns = self.weights.shape
        # Without the barrier XLA folds the transpose into the product, and takes a slower kernel for it.
        weighted = jax.lax.optimization_barrier(-row_weights * v[:, :rows].T)
        return replace(
            self, weights=weighted @ h[:, :columns], visible_bias=-row_weights @ v, hidden_bias=-row_weights @ h
        )

    def _visible_term(self, v: Array) -> Array:
        return v @ self.visible_bias + self.visible.log_base(v)


def _add_leading(bias: Array, coupled: Array) -> Array:
    uncoupled = bias.shape[-1] - coupled.shape[-1]
    return bias + jnp.pad(coupled, [(0, 0)] * (coupled.ndim - 1) + [(0, uncoupled)])
