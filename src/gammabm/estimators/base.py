"""What the RBMs and the autoencoder share: fitting, codes and files."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from gammabm import recipes
from gammabm.errors import InputError
from gammabm.estimators import inputs, progress
from gammabm.estimators.saving import SavedEstimator
from gammabm.models.components import components
from gammabm.models.model import Model
from gammabm.models.records import Record
from gammabm.recipes import Settings
from gammabm.storage.bundles import ModelFile
from gammabm.storage.migrations import pickles
from gammabm.tables import fitting
from gammabm.tables.model import TableModel
from gammabm.training.callbacks import OnProgress


@dataclass(repr=False, eq=False)
class TableEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SavedEstimator):
    """Options that are left at None come from `recipe`. X is (samples, features), in the user's own units."""

    n_components: int | None = None
    _: KW_ONLY
    recipe: str = "default"
    n_iter: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    decay: str | None = None
    normalisation: str | None = None
    random_state: Any = 0
    verbose: bool = False

    if TYPE_CHECKING:  # a fitted attribute, which must not become a parameter
        _table: TableModel = field(init=False)

    kinds: ClassVar[dict[str, dict[str, bool]]]
    """Each kind of model that the class stands for, with the options that select it."""
    _file_class: ClassVar = ModelFile
    _fitted_attributes: ClassVar = ("_table",)

    @property
    @abstractmethod
    def _kind(self) -> str: ...

    def fit(self, X: Any, y: None = None) -> Self:
        """Train a new model on X. If that fails, the estimator stays as it was."""
        with inputs.all_or_nothing(self):
            self._fit(inputs.checked(self, X, reset=True), progress.printer(self))
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Make one pass over X. The first call fixes the transform of the columns and the number of units."""
        on_progress = progress.printer(self)
        with inputs.all_or_nothing(self):
            is_first = not self.__sklearn_is_fitted__()
            x = inputs.checked(self, X, reset=is_first)
            if is_first:
                self._table = fitting.untrained(x, self._settings(x.shape), self._limits(), on_progress)
            settings = self._settings(x.shape, self.model_.architecture.n_components)
            self._refuse_another_model(settings)
            self._table = fitting.partial_fit(self._table, x, settings.training, on_progress)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The code of each row. For an RBM, it is the mean of the hidden units given what is known of the row."""
        x = self._rows(X)
        return self._table.encode(x).astype(x.dtype, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes X stand for."""
        check_is_fitted(self)
        codes = check_array(X, dtype=[np.float64, np.float32])
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"codes have {self._n_features_out} columns, not {codes.shape[1]}")
        return self.model_.decode(codes.astype(np.float32, copy=False)).astype(codes.dtype, copy=False)

    @property
    def model_(self) -> Model:
        """The trained network, with the options that were in effect."""
        check_is_fitted(self)
        return self._table.model

    @model_.setter
    def model_(self, model: Model) -> None:
        self._table = replace(self._table, model=model)

    @property
    def components_(self) -> np.ndarray:
        """(units, features): how each unit's input changes with each standardised column, at a typical row."""
        return components(self.model_.network)

    @property
    def history_(self) -> list[Record]:
        """One record for each block of updates."""
        return [dict(record) for record in self.model_.history]

    @property
    def n_iter_(self) -> int:
        """The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`."""
        check_is_fitted(self)
        return self._table.n_epochs

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        """The fitted estimator, whose parameters are the options that were in effect."""
        self = cls()
        self._adopt_file(stored)
        used = stored.settings(self.model_).in_effect() | cls.kinds[self.model_.architecture.kind]
        used["detection_limits"] = inputs.limits_parameter(self._table.limits, stored.columns)
        return self.set_params(**{option.name: used[option.name] for option in fields(cls) if option.name in used})

    def _fit(self, x: np.ndarray, on_progress: OnProgress) -> None:
        """Fit rows that have been checked."""
        self._table = fitting.fit(x, self._settings(x.shape), self._limits(), on_progress)
        inputs.restart_draws(self)

    def _settings(self, shape: tuple[int, ...], n_components: int | None = None) -> Settings:
        """For a table of this shape. `n_components` takes the place of the recipe's choice."""
        skipped = (*self.kinds[self._kind], "detection_limits", "verbose")
        chosen = {name: value for name, value in self.get_params().items() if name not in skipped}
        chosen |= {"kind": self._kind, "random_state": inputs.seed(self.random_state)}
        if self.n_components is None:
            chosen["n_components"] = n_components
        settings = recipes.resolve(chosen, shape[1], shape[0])
        if settings.companions.noise_steps:
            raise InputError(f"recipe {self.recipe!r} is for audio; for a table, use recipe='generative'")
        return settings

    def _limits(self) -> np.ndarray | None:
        return inputs.limits(self, getattr(self, "detection_limits", None))

    def _refuse_another_model(self, settings: Settings) -> None:
        table = self._table
        wanted = settings.architecture, settings.training.whiten, settings.companions.imputer
        fitted = table.model.architecture, table.model.config.whiten, table.filler is not None
        same_limits = np.array_equal(np.asarray(self._limits(), object), np.asarray(table.limits, object))
        if wanted != fitted or not same_limits:
            raise InputError("partial_fit can change how a model is trained, but not the model itself; call fit")

    def _rows(self, table: Any, allow_nan: bool = False) -> np.ndarray:
        check_is_fitted(self)
        return inputs.checked(self, table, reset=False, allow_nan=allow_nan)

    def _to_file(self) -> ModelFile:
        return self._table.to_file(inputs.column_names(self))

    def _to_pickled_file(self) -> ModelFile:
        return self._table.to_file(inputs.column_names(self), with_optimiser=True)

    def _adopt_file(self, stored: ModelFile) -> None:
        self._table = TableModel.from_file(stored)
        inputs.set_columns(self, self._table.model.n_columns, stored.columns)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(pickles.of_estimator(state) if "model_" in state else state)

    @property
    def _n_features_out(self) -> int:
        return self.model_.architecture.n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._kind != "gauss-amp"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
