"""Imputation as a step of a scikit-learn pipeline."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gammabm.estimators import tables
from gammabm.estimators.docstrings import documented
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.evidence import Evidence


@documented("rbm_", "components_")
@dataclass(repr=False, eq=False)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, RBMWrapper):
    """Fills the gaps and the values below detection limits in a table of numbers that are not negative.

    Examples
    --------
    >>> make_pipeline(RBMImputer(), Ridge()).fit(X_with_nans, y)  # doctest: +SKIP
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X, gaps included. If that fails, the estimator stays as it was."""
        with tables.all_or_nothing(self):
            self._fit_rbm(tables.checked(self, X, reset=True))
        return self

    def transform(self, X: Any) -> Any:
        """X with each unknown value at its posterior geometric mean. A DataFrame keeps its index and columns."""
        evidence = Evidence.for_network(self._rows(X), self.rbm_.model_.network)
        return tables.like(X, self.rbm_._posterior(evidence).estimate())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
