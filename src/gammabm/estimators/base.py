"""What the RBMs and the autoencoder share: fitting, codes and files."""

from abc import abstractmethod
from collections.abc import Sequence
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
from gammabm.estimators.sheets import Sheet
from gammabm.inference.posterior import Evidence
from gammabm.models.components import components
from gammabm.models.model import Model
from gammabm.models.records import Record
from gammabm.recipes import Settings
from gammabm.storage.bundles import ModelFile
from gammabm.storage.migrations import pickles
from gammabm.tables import cell_bounds, column_kinds, fitting
from gammabm.tables.model import TableModel
from gammabm.tables.schema import Schema


@dataclass(repr=False, eq=False)
class TableEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SavedEstimator):
    """Options that are left at None come from `recipe`. X is (samples, features), in the user's own units."""

    n_components: int | Sequence[int] | None = None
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
            self._fit(self._problem(X))
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Make one pass over X. The first call fixes the transform of the columns and the number of units."""
        with inputs.all_or_nothing(self):
            if np.size(self.n_components) > 1:  # type: ignore[arg-type]
                raise InputError("partial_fit is not possible with a stack, whose layers are trained one after another")
            if not self.__sklearn_is_fitted__():
                self._table = fitting.untrained(self._problem(X))
            _, cells = self._rows(X)
            settings = self._settings((len(cells.lower), self.model_.n_columns), self.model_.architecture.n_components)
            self._refuse_another_model(settings, self._limits(X))
            self._table = fitting.partial_fit(self._table, cells, settings.training, progress.printer(self))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The code of each row. For an RBM, it is the mean of the hidden units given what is known of the row."""
        return self.encode(X)

    def encode(self, X: Any, layer: int | None = None) -> np.ndarray:
        """The same as `transform`, always as an array. `layer` asks for a lower layer of a stack, counted from 1."""
        x, cells = self._rows(X)
        return self._table.encode(cells, layer).astype(x.dtype, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes X stand for."""
        check_is_fitted(self)
        codes = check_array(X, dtype=[np.float64, np.float32])
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"codes have {self._n_features_out} columns, not {codes.shape[1]}")
        rows = self.model_.decode(codes.astype(np.float32, copy=False))
        schema = self._table.schema
        return schema.shown(schema.decode(rows)) if schema.changes_units else rows.astype(codes.dtype, copy=False)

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
        used["detection_limits"] = inputs.limits_parameter(self._table.limits, inputs.column_names(self))
        return self.set_params(**{option.name: used[option.name] for option in fields(cls) if option.name in used})

    def _problem(self, table: Any) -> fitting.Problem:
        """What to fit to this table, whose columns become the estimator's."""
        x = inputs.checked(self, table, reset=True)
        labels, limits = inputs.labels(table), self._limits(table)
        settings = self._settings(x.shape)
        cells = Evidence.of(x)
        cell_bounds.check_limits(cells, limits, labels)
        schema = (
            column_kinds.infer_real(Sheet.of_numbers(x, labels).raw, limits) if settings.training.whiten else Schema()
        )
        if schema.columns:
            cells = Evidence.of(x.astype(float))
        return fitting.Problem(cells, limits, schema, settings, progress.printer(self))

    def _fit(self, problem: fitting.Problem) -> None:
        self._table = fitting.fit(problem)
        inputs.restart_draws(self)

    def _settings(self, shape: tuple[int, ...], n_components: int | None = None) -> Settings:
        """For a table of this shape. `n_components` takes the place of the recipe's choice."""
        skipped = (*self.kinds[self._kind], "detection_limits", "verbose")
        chosen = {name: value for name, value in self.get_params().items() if name not in skipped}
        chosen |= {"kind": self._kind, "random_state": inputs.seed(self.random_state)}
        if self.n_components is None:
            chosen["n_components"] = n_components
        settings = recipes.resolve(chosen, shape[1], shape[0])
        if settings.companions.noise_steps or settings.companions.false_alarms:
            raise InputError(f"recipe {self.recipe!r} is for audio; for a table, use recipe='generative'")
        return settings

    def _limits(self, table: Any) -> np.ndarray | None:
        given = getattr(self, "detection_limits", None)
        return None if given is None else inputs.limits(given, inputs.column_names(self) or inputs.labels(table))

    def _refuse_another_model(self, settings: Settings, limits: np.ndarray | None) -> None:
        table = self._table
        wanted = settings.architecture, settings.training.whiten, settings.companions.imputer
        fitted = table.model.architecture, table.model.config.whiten, table.filler is not None
        same_limits = np.array_equal(np.asarray(limits, object), np.asarray(table.limits, object))
        if wanted != fitted or not same_limits:
            raise InputError("partial_fit can change how a model is trained, but not the model itself; call fit")

    def _rows(self, table: Any, allow_nan: bool = False) -> tuple[np.ndarray, Evidence]:
        """The table as a float array, and its cells."""
        check_is_fitted(self)
        x = inputs.checked(self, table, reset=False, allow_nan=allow_nan)
        schema = self._table.schema
        return x, Sheet.of_numbers(x, inputs.labels(table)).cells(schema) if schema.columns else Evidence.of(x)

    def _to_file(self) -> ModelFile:
        return self._table.to_file(inputs.column_names(self))

    def _to_pickled_file(self) -> ModelFile:
        return self._table.to_file(inputs.column_names(self), with_optimiser=True)

    def _adopt_file(self, stored: ModelFile) -> None:
        self._table = TableModel.from_file(stored)
        inputs.set_columns(self, self._table.n_features, self._table.names(stored))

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
