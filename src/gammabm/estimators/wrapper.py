"""What the imputer and the outlier detector share: a generative gamma RBM, and the checks of their input."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gammabm.estimators import tables
from gammabm.estimators.rbm import GammaRBM
from gammabm.models.model import Record


@dataclass(repr=False, eq=False)
class RBMWrapper(BaseEstimator):
    n_components: int | None = None
    _: KW_ONLY
    detection_limits: Any = None
    n_iter: int | None = None
    random_state: Any = 0

    @property
    def components_(self) -> np.ndarray:
        return self._fitted().components_

    @property
    def history_(self) -> list[Record]:
        return self._fitted().history_

    @property
    def n_iter_(self) -> int:
        return self._fitted().n_iter_

    def _fitted(self) -> GammaRBM:
        check_is_fitted(self, "rbm_")
        return self.rbm_

    def _fit_rbm(self, x: np.ndarray, **options: Any) -> None:
        """Sets `rbm_`, which knows the column names, from rows that have been checked."""
        limits = tables.limits(self, self.detection_limits)
        options |= {"detection_limits": limits, "n_iter": self.n_iter, "random_state": self.random_state}
        self.rbm_ = GammaRBM(self.n_components, recipe="generative", **options).fit(x)
        tables.set_columns(self.rbm_, x.shape[1], tables.column_names(self))

    def _rows(self, table: Any) -> np.ndarray:
        check_is_fitted(self, "rbm_")
        return tables.checked(self, table, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.allow_nan = True
        return tags
