"""What the imputer and the outlier detector share: a generative gamma RBM, its file, and the checks of their input."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm.errors import InputError
from gammabm.estimators import inputs, progress
from gammabm.estimators.rbm import GammaRBM
from gammabm.estimators.saving import SavedEstimator
from gammabm.models.records import Record
from gammabm.storage.bundles import ModelFile
from gammabm.storage.entries import Entry

WRAPPER = "estimator"
"""The name of the entry that a wrapper adds to the file of its RBM."""


class _Header(msgspec.Struct):
    name: str
    parameters: dict[str, int | float | list[float] | dict[str, float] | None]
    fitted: dict[str, Any]


@dataclass(repr=False, eq=False)
class RBMWrapper(SavedEstimator):
    n_components: int | None = None
    _: KW_ONLY
    detection_limits: Any = None
    n_iter: int | None = None
    random_state: Any = 0
    verbose: bool = False

    stored_name: ClassVar[str]
    """What a file calls this class."""
    _file_class: ClassVar = ModelFile
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("rbm_",)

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
        self.set_params(**parameters)
        self._adopt_file(stored)
        return self

    def _fitted(self) -> GammaRBM:
        check_is_fitted(self)
        return self.rbm_

    def _new_rbm(self, limits: np.ndarray | None) -> GammaRBM:
        return GammaRBM(
            self.n_components,
            recipe="generative",
            detection_limits=limits,
            n_iter=self.n_iter,
            random_state=self.random_state,
        )

    def _fit_rbm(self, x: np.ndarray) -> None:
        """Set `rbm_` from rows that have been checked."""
        rbm = self._new_rbm(inputs.limits(self, self.detection_limits))
        inputs.set_columns(rbm, x.shape[1], inputs.column_names(self))
        rbm._fit(x, progress.printer(self))
        self.rbm_ = rbm

    def _rows(self, table: Any) -> np.ndarray:
        check_is_fitted(self)
        return inputs.checked(self, table, reset=False)

    def _own_values(self) -> dict[str, Any]:
        """What has been fitted beside the RBM, as numbers and lists."""
        return {}

    def _adopt_own_values(self, values: dict[str, Any]) -> None:
        """The inverse of `_own_values`."""

    def _to_file(self) -> ModelFile:
        table = self.rbm_._table
        parameters = {name: np.asarray(value).tolist() for name, value in self._plain_parameters().items()}
        parameters["detection_limits"] = inputs.limits_parameter(table.limits, inputs.column_names(self))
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
        inputs.set_columns(self, self.rbm_.n_features_in_, stored.columns)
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
        tags.input_tags.positive_only = tags.input_tags.allow_nan = True
        return tags


def header_of(stored: ModelFile) -> _Header:
    return msgspec.convert(stored.entries[WRAPPER].header, _Header)
