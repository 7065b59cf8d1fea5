"""What the imputer and the outlier detector share: a generative gamma RBM, its file, and the checks of their input."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs, progress
from gammabm.estimators.rbm import GammaRBM
from gammabm.estimators.saving import SavedEstimator
from gammabm.estimators.sheets import Sheet
from gammabm.inference.posterior import Evidence
from gammabm.models.records import Record
from gammabm.storage.bundles import ModelFile
from gammabm.storage.entries import Entry
from gammabm.tables import cell_bounds, column_kinds, fitting
from gammabm.tables.columns import Kind, Label, Number
from gammabm.tables.schema import Schema

WRAPPER = "estimator"
"""The name of the entry that a wrapper adds to the file of its RBM."""


class _Header(msgspec.Struct):
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]


@dataclass(repr=False, eq=False)
class RBMWrapper(SavedEstimator):
    n_components: int | None = None
    _: KW_ONLY
    detection_limits: Any = None
    kinds: Any = None
    bounds: Any = None
    n_iter: int | None = None
    random_state: Any = 0
    verbose: bool = False

    stored_name: ClassVar[str]
    """What a file calls this class."""
    _file_class: ClassVar = ModelFile
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("rbm_",)

    @property
    def kinds_(self) -> dict[Label, Kind]:
        """The kind of each column."""
        return {column.label: column.kind for column in self._schema().columns}

    @property
    def bounds_(self) -> dict[Label, tuple[float, float]]:
        """For each column of numbers, the range that filled values stay within."""
        return {column.label: column.bounds for column in self._schema().columns if isinstance(column, Number)}

    @property
    def components_(self) -> np.ndarray:
        """Those of `rbm_`."""
        return self._fitted().components_

    @property
    def history_(self) -> list[Record]:
        """That of `rbm_`."""
        return self._fitted().history_

    @property
    def n_iter_(self) -> int:
        """That of `rbm_`."""
        return self._fitted().n_iter_

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        self = cls()
        parameters = header_of(stored).parameters
        if not parameters.keys() <= self.get_params().keys():
            raise InputError(f"the file is damaged: its parameters are not those of {cls.__name__}")
        for name in parameters.keys() & {"kinds", "bounds"}:
            parameters[name] = _from_pairs(parameters[name])
        self.set_params(**parameters)
        self._adopt_file(stored)
        return self

    def _fitted(self) -> GammaRBM:
        check_is_fitted(self)
        return self.rbm_

    def _new_rbm(self, limits: np.ndarray | None) -> GammaRBM:
        if np.size(self.n_components) > 1:  # type: ignore[arg-type]
            raise InputError(f"{type(self).__name__} needs the exact posterior of a single RBM, and cannot use a stack")
        return GammaRBM(
            self.n_components,
            recipe="generative",
            detection_limits=limits,
            n_iter=self.n_iter,
            random_state=self.random_state,
        )

    def _schema(self) -> Schema:
        """A model that sees the table as it is takes every column for a positive one."""
        schema = self._fitted()._table.schema
        labels = inputs.column_names(self) or range(self.n_features_in_)
        return schema if schema.columns else Schema(tuple(Number(label=label) for label in labels))

    def _infer_schema(self, sheet: Sheet, limits: np.ndarray | None) -> Schema:
        stated_kinds = inputs.by_label("kinds", {} if self.kinds is None else self.kinds, sheet.labels)
        stated_bounds = inputs.by_label("bounds", {} if self.bounds is None else self.bounds, sheet.labels)
        return column_kinds.infer(
            sheet.raw,
            limits,
            {label: options.convert(f"kinds[{label!r}]", kind, Kind) for label, kind in stated_kinds.items()},
            {label: _bounds(label, pair) for label, pair in stated_bounds.items()},
        )

    def _trained_rbm(self, cells: Evidence, limits: np.ndarray | None, schema: Schema, **changed: Any) -> GammaRBM:
        rbm = self._new_rbm(limits).set_params(**changed)
        inputs.set_columns(rbm, self.n_features_in_, inputs.column_names(self))
        cell_bounds.check_limits(cells, limits, [column.label for column in schema.columns])
        settings = rbm._settings((len(cells.lower), len(schema.names)))
        rbm._fit(fitting.Problem(cells, limits, schema, settings, progress.printer(self)))
        return rbm

    def _read(self, table: Any) -> tuple[Sheet, Evidence]:
        schema = self._schema()
        sheet = Sheet.of(self, table, reset=False)
        return sheet, sheet.cells(schema)

    def _own_values(self) -> dict[str, Any]:
        """What has been fitted beside the RBM, as numbers and lists."""
        return {}

    def _adopt_own_values(self, values: dict[str, Any]) -> None:
        """The inverse of `_own_values`."""

    def _to_file(self) -> ModelFile:
        table = self.rbm_._table
        parameters = {name: np.asarray(value).tolist() for name, value in self._plain_parameters().items()}
        parameters["detection_limits"] = inputs.limits_parameter(table.limits, inputs.column_names(self))
        parameters |= {name: _to_pairs(getattr(self, name)) for name in ("kinds", "bounds")}
        parameters["random_state"] = table.model.config.random_state
        header = _Header(self.stored_name, parameters, self._own_values())
        return ModelFile(self.rbm_._to_file().entries | {WRAPPER: Entry(msgspec.structs.asdict(header), {})})

    def _plain_parameters(self) -> dict[str, Any]:
        """Those parameters that a file holds as they were given."""
        return {"n_components": self.n_components, "n_iter": self.n_iter}

    def _adopt_file(self, stored: ModelFile) -> None:
        self.rbm_ = self._new_rbm(limits=None)
        self.rbm_._adopt_file(stored)
        self.rbm_.set_params(detection_limits=self.rbm_._table.limits)
        inputs.set_columns(self, self.rbm_.n_features_in_, inputs.column_names(self.rbm_))
        self._adopt_own_values(header_of(stored).fitted)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if hasattr(self, "rbm_"):  # so that a copy does not repeat the draws that have been made
            state["n_draws"] = getattr(self.rbm_, "_n_draws", 0)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        n_draws = state.pop("n_draws", 0)
        super().__setstate__(state)
        if n_draws:
            self.rbm_._n_draws = n_draws

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def header_of(stored: ModelFile) -> _Header:
    return msgspec.convert(stored.entries[WRAPPER].header, _Header)


def _bounds(label: Label, pair: Any) -> column_kinds.Bounds:
    """None and infinity both mean that there is no bound on that side."""
    try:
        low, high = (None if end is None or np.isinf(end) else float(end) for end in pair)
    except (TypeError, ValueError):
        raise InputError(f"bounds[{label!r}]={pair!r} must be two numbers, or None for a side that is open") from None
    if not (-np.inf if low is None else low) < (np.inf if high is None else high):
        raise InputError(f"bounds[{label!r}]={pair!r} must have its lower bound first")
    return low, high


def _to_pairs(mapping: Any) -> list[Any] | None:
    """A file would turn the labels of a mapping into text."""
    if mapping is None:
        return None
    pairs = [(inputs.as_label(label), value) for label, value in mapping.items()]
    return [[label, value if isinstance(value, str) else _bounds(label, value)] for label, value in pairs]


def _from_pairs(pairs: Any) -> dict[Label, Any] | None:
    checked = msgspec.convert(pairs, list[tuple[Label, Kind | column_kinds.Bounds]] | None)
    return None if checked is None else dict(checked)
