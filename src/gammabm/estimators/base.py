"""What the RBMs and the autoencoder share: fitting, codes and files."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from gammabm.errors import InputError
from gammabm.estimators import tables
from gammabm.inference import likelihood
from gammabm.inference.evidence import Evidence
from gammabm.inference.posterior import Posterior
from gammabm.models import random
from gammabm.models.architectures import Architecture
from gammabm.models.components import components
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model, Record
from gammabm.storage.atomic import PathLike
from gammabm.storage.models import ModelFile
from gammabm.training import cycles, loop, online, recipes
from gammabm.training.plan import Plan
from gammabm.training.step import State
from gammabm.training.tables import completed, plan_table


@dataclass(repr=False, eq=False)
class TableModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Options left at None come from `recipe`. X is (samples, features), in the user's own units."""

    n_components: int | None = None
    _: KW_ONLY
    recipe: str = "default"
    n_iter: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    decay: str | None = None
    normalisation: str | None = None
    random_state: Any = 0

    if TYPE_CHECKING:  # fitted attributes, which must not become parameters
        model_: Model = field(init=False)
        _state: State | None = field(init=False)

    kinds: ClassVar[dict[str, dict[str, bool]]]
    """Each kind of model that the class stands for, with the options that select it."""

    @property
    @abstractmethod
    def _kind(self) -> str: ...

    def fit(self, X: Any, y: None = None) -> Self:
        """Train a new model on X. If that fails, the estimator stays as it was."""
        with tables.all_or_nothing(self):
            x = tables.checked(self, X, reset=True)
            plan = self._plan(x)
            model = cycles.train(plan, x) if plan.network.whitening else loop.train(loop.begin(plan))
            self._adopt(replace(model, log_z=likelihood.log_z(model)) if model.config.density else model)
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """One pass over X. The first call fixes the scale of each column, and any covariance or number of units."""
        with tables.all_or_nothing(self):
            first = not self.__sklearn_is_fitted__()
            x = tables.checked(self, X, reset=first)
            if first:
                self._adopt(loop.begin(self._plan(x)).model())
            model = self.model_
            architecture, config = self._options(x.shape, model.architecture.n_components)
            old = model.architecture, model.config.imputer, model.config.whiten
            if (architecture, config.imputer, config.whiten) != old or not np.array_equal(
                np.asarray(self._limits(), object), np.asarray(model.network.limits, object)
            ):
                raise InputError("partial_fit can change how a model is trained, but not the model itself; call fit")
            self.model_, self._state = online.partial_fit(model, config, self._state, completed(model, x))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The code of each row: for an RBM, the mean of the hidden units given what is known."""
        x = self._rows(X)
        evidence = Evidence.for_network(x, self.model_.network)
        codes = self.model_.encode(x.astype(np.float32, copy=False))
        if (rows := evidence.incomplete).any():
            codes[rows] = self._posterior(evidence.take(rows)).codes()
        return codes.astype(x.dtype, copy=False)

    @property
    def components_(self) -> np.ndarray:
        """(units, features): how each unit's input changes with each standardised column, at a typical row."""
        check_is_fitted(self)
        return components(self.model_.network)

    @property
    def history_(self) -> list[Record]:
        """One record for each block of updates."""
        check_is_fitted(self)
        return [dict(record) for record in self.model_.history]

    @property
    def n_iter_(self) -> int:
        """The epochs that the model has been trained for, rounded up."""
        check_is_fitted(self)
        config, model = self.model_.config, self.model_
        return config.n_iter or -(-model.n_steps * config.batch_size // model.n_rows)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes X stand for."""
        check_is_fitted(self)
        codes = check_array(X, dtype=[np.float64, np.float32])
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"codes have {self._n_features_out} columns, not {codes.shape[1]}")
        return self.model_.decode(codes.astype(np.float32, copy=False)).astype(codes.dtype, copy=False)

    def save(self, path: PathLike) -> None:
        check_is_fitted(self)
        ModelFile(self.model_, columns=tables.column_names(self)).save(path)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        model: Model = stored.model
        used: dict[str, Any] = recipes.in_effect(model.architecture, model.config) | cls.kinds[model.architecture.kind]
        if model.network.limits is not None:
            used["detection_limits"] = np.asarray(model.network.limits).tolist()
        self = cls(**{option.name: used[option.name] for option in fields(cls) if option.name in used})
        self._adopt(model)
        tables.set_columns(self, model.n_columns, stored.columns)
        return self

    def _adopt(self, model: Model) -> None:
        self.model_, self._state, self._n_draws = model, None, 0

    def _plan(self, x: np.ndarray) -> Plan:
        return plan_table(x, *self._options(x.shape), self._limits())

    def _limits(self) -> np.ndarray | None:
        return tables.limits(self, getattr(self, "detection_limits", None))

    def _posterior(self, evidence: Evidence, seed: int | None = None) -> Posterior:
        return Posterior(self.model_, evidence, random.key(self.model_.config.random_state if seed is None else seed))

    def _options(self, shape: tuple[int, ...], n_components: int | None = None) -> tuple[Architecture, TrainingConfig]:
        """For a table of this shape. `n_components` takes the place of the recipe's choice."""
        skipped = (*self.kinds[self._kind], "detection_limits")
        chosen = {name: value for name, value in self.get_params().items() if name not in skipped}
        chosen |= {"kind": self._kind, "random_state": tables.seed(self.random_state)}
        if self.n_components is None:
            chosen["n_components"] = n_components
        architecture, config = recipes.resolve(chosen, shape[1], shape[0])
        if config.noise_steps:
            raise InputError(f"recipe {config.recipe!r} is for audio; for a table, use recipe='generative'")
        return architecture, config

    def _rows(self, table: Any, allow_nan: bool = False) -> np.ndarray:
        check_is_fitted(self)
        return tables.checked(self, table, reset=False, allow_nan=allow_nan)

    @property
    def _n_features_out(self) -> int:
        return self.model_.architecture.n_components

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._kind != "gauss-amp"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
