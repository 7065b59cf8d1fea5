"""The contract between a training method and the loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from jax import Array

from gammabm.models.architectures import Params
from gammabm.models.model import Network
from gammabm.models.noise import Key


@dataclass(frozen=True)
class Objective(ABC):
    @property
    def cost(self) -> float:
        """Of a step, in steps of CD-1. It only decides how many steps make a block."""
        return 1

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        """The parameters to start from, and the state carried between steps. `rows` is one batch."""
        return network.params, ()

    @abstractmethod
    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        """A direction of ascent of the loss on a batch of normalised rows, and the next carried state."""
