"""Contrastive divergence for wide tables whose rows have many zeros, such as counts."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.rbm import RBM
from gammabm.training.objectives.contrastive import Contrastive

_COST = 4e-4
"""For each zero in an average row, the cost in nats of a unit of shape that a hidden unit adds to a column of zeros.

On six synthetic tables of counts with 700 to 980 zeros in a row, this separated the clusters, and half of it still
let some units die.
"""
_MANY_ZEROS = 100
"""In an average row. With the 30 to 45 of handwritten digits and word frequencies, the penalty did slight harm."""


def has_many_zeros(rows: np.ndarray) -> bool:
    return bool(np.count_nonzero(rows == 0) >= _MANY_ZEROS * len(rows))


@dataclass(frozen=True)
class SparseContrastive(Contrastive):
    """Penalises the shape weights V of a gamma RBM, in proportion to each column's share of zeros.

    All the zeros of a column are read as one value, so a hidden unit whose rows are zero there gains likelihood
    without limit by raising its shape. Over many such columns its logits reach thousands of nats, one update switches
    it off for every row, and no gradient reaches it again. The penalty bounds the shapes. It also shrinks the weights
    of a unit that is off, until that unit responds again.
    """

    def penalty(self, rbm: RBM, batch: Array) -> Array:
        zero_share = (batch == 0).mean(0, dtype=batch.dtype)
        _, shapes = jnp.split(rbm.weights, 2)
        return _COST * zero_share.sum() * (zero_share @ shapes).sum()
