"""Imputation as a step of a scikit-learn pipeline."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gammabm.estimators import inputs
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.posterior import Posterior


@dataclass(repr=False, eq=False)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, RBMWrapper):
    """Fills the gaps and the values below detection limits in a table of numbers that are not negative.

    Parameters
    ----------
    n_components : int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table.
    detection_limits : array-like of shape (n_features,) or mapping, default=None
        One number for each column, with 0 for none, or a mapping from column names. A value below its limit means
        "somewhere below the limit".
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops when the likelihood of held-out rows no longer rises.
    random_state : int, RandomState instance or None, default=0
        The seed of training, and of draws that are given no seed.
    verbose : bool, default=False
        Whether to print the progress of training.

    Attributes
    ----------
    rbm_ : GammaRBM
        The fitted model, which also gives intervals and multiple imputations.
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` after each cycle of its search.
    n_iter_ : int
        The number of epochs that the model has been trained for, rounded up.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.

    Examples
    --------
    >>> make_pipeline(RBMImputer(), Ridge()).fit(X_with_nans, y)  # doctest: +SKIP
    """

    stored_name: ClassVar = "imputer"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X, gaps included. If that fails, the estimator stays as it was."""
        with inputs.all_or_nothing(self):
            self._fit_rbm(inputs.checked(self, X, reset=True))
        return self

    def transform(self, X: Any) -> Any:
        """X with each unknown value at its posterior geometric mean. A DataFrame keeps its index and columns."""
        x = self._rows(X)
        return inputs.like(X, self.rbm_._table.fill(x, Posterior.estimate))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
