"""What each hidden unit responds to, in a form that every kind of model has."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.architectures import RBMArchitecture
from gammabm.models.model import Network
from gammabm.runtime.compilation import jit


def components(network: Network) -> np.ndarray:
    """(units, columns): the slope of each unit's input along each standardised column, at a typical row.

    For an autoencoder and for a stack, it is the slope of the code.
    """
    return np.asarray(_slopes(network))


@jit
def _slopes(network: Network) -> Array:
    def inputs(y: Array) -> Array:
        v = network.transform.mixing.forward(y)
        if not isinstance(network.architecture, RBMArchitecture):
            return network.architecture.encode(network.params.main, v)
        rbm = network.rbm()
        return rbm.hidden.values(rbm.hidden_natural(rbm.visible.statistics(v)))

    return jax.jacrev(inputs)(jnp.zeros(network.n_columns))
