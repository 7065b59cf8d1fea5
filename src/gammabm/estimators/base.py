"""What the RBMs and the autoencoder share: fitting, codes and files."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from gammabm.errors import InputError
from gammabm.estimators import tables
from gammabm.models.model import Model
from gammabm.storage import models
from gammabm.storage.atomic import PathLike
from gammabm.training import recipes
from gammabm.training.online import Online
from gammabm.training.rows import ArrayRows
from gammabm.training.run import Run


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

    kinds: ClassVar[dict[str, dict[str, bool]]]
    """Each kind of model that the class stands for, with the options that select it."""

    @property
    @abstractmethod
    def _kind(self) -> str: ...

    def fit(self, X: Any, y: None = None) -> Self:
        self.model_ = self._run(tables.checked(self, X, reset=True)).train()
        self._online: Online | None = None
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """One pass over X. The first call fixes the scale of each column, and an imputer's covariance."""
        first = not self.__sklearn_is_fitted__()
        x = tables.checked(self, X, reset=first).astype(np.float32)
        if first or self._online is None:
            self._online = Online(self._run(x).model() if first else self.model_, x)
        self.model_ = self._online.absorb(x)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The code of each row: for an RBM, the mean of the hidden units."""
        x = self._rows(X)
        return self.model_.encode(x.astype(np.float32, copy=False)).astype(x.dtype, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes X stand for."""
        check_is_fitted(self)
        codes = check_array(X, dtype=[np.float64, np.float32])
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"codes have {self._n_features_out} columns, not {codes.shape[1]}")
        return self.model_.decode(codes.astype(np.float32, copy=False)).astype(codes.dtype, copy=False)

    def save(self, path: PathLike) -> None:
        check_is_fitted(self)
        models.save(path, models.ModelFile(self.model_, columns=tables.column_names(self)))

    @classmethod
    def from_file(cls, stored: models.ModelFile) -> Self:
        model: Model = stored.model
        used: dict[str, Any] = recipes.in_effect(model.structure, model.schedule) | cls.kinds[model.structure.kind]
        self = cls(**{field.name: used[field.name] for field in fields(cls) if field.name in used})
        self.model_, self._online = model, None
        tables.set_columns(self, model.n_columns, stored.columns)
        return self

    def _run(self, x: np.ndarray) -> Run:
        chosen = {name: value for name, value in self.get_params().items() if name not in self.kinds[self._kind]}
        chosen |= {"kind": self._kind, "random_state": tables.seed(self.random_state)}
        return Run(ArrayRows(np.ascontiguousarray(x, np.float32)), *recipes.resolve(chosen))

    def _rows(self, table: Any, allow_nan: bool = False) -> np.ndarray:
        check_is_fitted(self)
        return tables.checked(self, table, reset=False, allow_nan=allow_nan)

    @property
    def _n_features_out(self) -> int:
        return self.model_.structure.n_components

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._kind != "gauss-amp"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
