"""How an estimator is saved and pickled. Both keep what it has learned as one model file."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gammabm.storage import container
from gammabm.storage.atomic import PathLike


class SavedEstimator(BaseEstimator, ABC):
    """A pickle holds the class, its parameters and the bytes of the file. It names only the class's own module."""

    _file_class: ClassVar[type[container.File]]
    _fitted_attributes: ClassVar[tuple[str, ...]]
    """Those that the file takes the place of, beside the number and the names of the columns."""

    @abstractmethod
    def _to_file(self) -> container.File: ...

    @abstractmethod
    def _adopt_file(self, stored: Any) -> None:
        """Set the fitted attributes, and leave the parameters as they are."""

    def save(self, path: PathLike) -> None:
        """Write a model file, which `gammabm.load` opens."""
        check_is_fitted(self)
        self._to_file().save(path)

    def _to_pickled_file(self) -> container.File:
        return self._to_file()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            for name in (*self._fitted_attributes, "n_features_in_", "feature_names_in_"):
                state.pop(name, None)
            state["model_file"] = self._to_pickled_file().to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = state.pop("model_file", None)
        super().__setstate__(state)
        if content is not None:
            self._adopt_file(self._file_class.from_bytes(content))

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_attributes[0] in vars(self)
