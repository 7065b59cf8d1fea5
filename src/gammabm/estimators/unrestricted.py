"""The unrestricted Boltzmann machines as estimators. Every unit is a column of the data."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import jax
import numpy as np
from jax import Array, lax
from msgspec import Meta
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.estimators.saving import SavedEstimator
from gammabm.models.units import Bernoulli, TruncatedGamma, Units
from gammabm.models.unrestricted import Unrestricted
from gammabm.recipes import Recipe
from gammabm.runtime import random
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.storage import machines
from gammabm.training import pseudo_likelihood

MAX_UNITS = 1024


@dataclass(repr=False, eq=False, kw_only=True)
class TableMachine(SavedEstimator):
    """Fitted by maximum pseudo-likelihood, in at most `n_iter` L-BFGS iterations. All recipes do the same."""

    recipe: str = "default"
    n_iter: int | None = None
    random_state: Any = 0

    _units: ClassVar[Units]
    _signs: ClassVar[tuple[int, ...]]
    _file_class: ClassVar = machines.MachineFile
    _fitted_attributes: ClassVar = ("couplings_", "biases_", "floor_", "history_")

    @abstractmethod
    def _choose_floor(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _values(self, x: np.ndarray) -> np.ndarray:
        """The values of the units for rows in the user's units."""

    def fit(self, X: Any, y: None = None) -> Self:
        options.convert("recipe", self.recipe, Recipe)
        n_iter = options.convert("n_iter", 500 if self.n_iter is None else self.n_iter, Annotated[int, Meta(ge=1)])
        with inputs.all_or_nothing(self):
            x = inputs.checked(self, X, reset=True).astype(np.float64)
            if x.shape[1] > MAX_UNITS:
                raise InputError(f"{x.shape[1]:,} columns are more than the limit of {MAX_UNITS:,}")
            self.floor_ = self._choose_floor(x)
            inputs.restart_draws(self)
            machine, history = pseudo_likelihood.fit(self._units, self._values(x), self._signs, n_iter)
            self.couplings_: Any = machine.couplings
            self.biases_: Any = machine.biases
            self.history_ = list(history)
        return self

    @property
    def n_iter_(self) -> int:
        check_is_fitted(self)
        return self.history_[-1]["step"] if self.history_ else 0

    def energy(self, X: Any) -> np.ndarray:
        return self._apply(Unrestricted.energy, X)

    def conditionals(self, X: Any) -> np.ndarray:
        """The natural parameters of each unit given the rest of its row: (statistics, samples, features)."""
        return np.stack(np.split(self._apply(Unrestricted.natural, X), len(self.biases_), 1))

    def score(self, X: Any, y: None = None) -> float:
        """The mean log pseudo-likelihood, Σ_i log p(x_i | the others), in the units of X."""
        return float(self._apply(Unrestricted.log_pseudo_likelihood, X).mean() - np.log(self.floor_).sum())

    def sample(self, n_samples: int = 1, *, random_state: Any = None, n_steps: int = 200) -> np.ndarray:
        """Each row is the end of its own Gibbs chain of `n_steps` sweeps. Unseeded calls differ."""
        check_is_fitted(self)
        key = random.key(inputs.draw_seed(self, random_state))
        return np.asarray(_chains(self._machine(), key, n_steps, n_samples)) * self.floor_

    @classmethod
    def from_file(cls, stored: machines.MachineFile) -> Self:
        couplings, signs = stored.couplings, np.array(cls._signs)
        if not np.allclose(couplings, couplings.swapaxes(1, 2)) or couplings.diagonal(0, 1, 2).any():
            raise InputError("couplings must be symmetric, with a zero diagonal")
        wrong_bias = (signs[:, None] * stored.biases <= 0)[signs != 0]
        if (signs[:, None, None] * couplings < 0).any() or wrong_bias.any():
            raise InputError("a gamma Boltzmann machine needs U <= 0, u < 0, S >= 0 and s > -1")
        self = cls()
        self._adopt_file(stored)
        return self

    def _to_file(self) -> machines.MachineFile:
        columns = inputs.column_names(self)
        return machines.MachineFile(self.couplings_, self.biases_, self.floor_, columns, tuple(self.history_))

    def _adopt_file(self, stored: machines.MachineFile) -> None:
        self.couplings_, self.biases_, self.floor_ = stored.couplings, stored.biases, stored.floor
        self.history_ = list(stored.history)
        inputs.set_columns(self, len(stored.floor), stored.columns)

    def _machine(self) -> Unrestricted:
        return Unrestricted(self._units, self.couplings_, self.biases_)

    def _apply(self, method: Callable[[Unrestricted, Array], Array], table: Any) -> np.ndarray:
        check_is_fitted(self)
        values = self._values(inputs.checked(self, table, reset=False).astype(np.float64))
        return map_rows(partial(_on_values, method, self._machine()), values)


@dataclass(repr=False, eq=False, kw_only=True)
class GammaBoltzmannMachine(TableMachine):
    """Eq. 12, on x / floor >= 1: on all positive values its Z is infinite and its shapes can be negative.

    Parameters
    ----------
    recipe : str, default='default'
        It is accepted as by the other estimators, and all recipes do the same.
    n_iter : int, default=None
        The most iterations of L-BFGS; by default 500.
    random_state : int, RandomState instance or None, default=0
        The seed of draws that are given no seed.
    floor : float or array-like of shape (n_features,), default=None
        The least value of each column; by default, half its smallest positive training value. Smaller values, zeros
        too, are read as the floor.

    Attributes
    ----------
    couplings_ : ndarray of shape (n_statistics, n_features, n_features)
        The paper's U, and for gamma units also S. Each is symmetric, with a zero diagonal.
    biases_ : ndarray of shape (n_statistics, n_features)
        The paper's u, and for gamma units also s + 1.
    floor_ : ndarray of shape (n_features,)
        What each column is divided by. It is 1 for binary units.
    history_ : list of dict
        The `step`, `stage` and `loss`, minus the mean log pseudo-likelihood, of each iteration.
    n_iter_ : int
        The number of iterations that L-BFGS took.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    floor: Any = None

    _units: ClassVar = TruncatedGamma(1.0)
    _signs: ClassVar = (-1, 1)

    @classmethod
    def from_parameters(cls, U: Any, u: Any, S: Any, s: Any, floor: Any = 1.0) -> Self:
        floors = np.broadcast_to(floor, np.shape(u)).astype(float)
        return cls.from_file(machines.MachineFile(np.array([U, S], float), np.array([u, np.add(s, 1.0)]), floors, None))

    def _choose_floor(self, x: np.ndarray) -> np.ndarray:
        if self.floor is None:
            least = np.where(x > 0, x, np.inf).min(0)
            return np.where(np.isfinite(least), least / 2, 1.0)
        floor = np.broadcast_to(self.floor, x.shape[1:]).astype(float)
        inputs.refuse(self, ~(floor > 0), "needs a floor above 0")
        return floor

    def _values(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x / self.floor_, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class BoltzmannMachine(TableMachine):
    """Eq. 2 on binary units: every pair of columns is coupled, and there are no hidden units.

    Parameters
    ----------
    recipe : str, default='default'
        It is accepted as by the other estimators, and all recipes do the same.
    n_iter : int, default=None
        The most iterations of L-BFGS; by default 500.
    random_state : int, RandomState instance or None, default=0
        The seed of draws that are given no seed.
    threshold : float, default=0.5
        A unit is on if its value is above this.

    Attributes
    ----------
    couplings_ : ndarray of shape (n_statistics, n_features, n_features)
        The paper's U, and for gamma units also S. Each is symmetric, with a zero diagonal.
    biases_ : ndarray of shape (n_statistics, n_features)
        The paper's u, and for gamma units also s + 1.
    floor_ : ndarray of shape (n_features,)
        What each column is divided by. It is 1 for binary units.
    history_ : list of dict
        The `step`, `stage` and `loss`, minus the mean log pseudo-likelihood, of each iteration.
    n_iter_ : int
        The number of iterations that L-BFGS took.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    threshold: float = 0.5

    _units: ClassVar = Bernoulli()
    _signs: ClassVar = (0,)

    @classmethod
    def from_parameters(cls, U: Any, u: Any) -> Self:
        return cls.from_file(machines.MachineFile(np.array([U], float), np.array([u], float), np.ones(len(u)), None))

    def _choose_floor(self, x: np.ndarray) -> np.ndarray:
        return np.ones(x.shape[1])

    def _values(self, x: np.ndarray) -> np.ndarray:
        return (x > self.threshold).astype(np.float64)


@partial(jit, float64=True, static_argnums=0)
def _on_values(method: Callable[[Unrestricted, Array], Array], machine: Unrestricted, values: Array) -> Array:
    return method(machine, machine.units.statistics(values))


@partial(jit, float64=True, static_argnums=3)
def _chains(machine: Unrestricted, key: random.Key, n_steps: int, n_chains: int) -> Array:
    start = machine.units.sample(random.fold_in(key, 0), jax.numpy.tile(machine.biases.ravel(), (n_chains, 1)))
    return machine.units.values(
        lax.fori_loop(1, n_steps + 1, lambda i, x: machine.gibbs(random.fold_in(key, i), x), start)
    )
