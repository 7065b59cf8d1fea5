"""The paper's baselines as an estimator."""

from dataclasses import dataclass
from typing import ClassVar

from gammabm.estimators.base import TableEstimator


@dataclass(repr=False, eq=False, kw_only=True)
class Autoencoder(TableEstimator):
    """An AE, or with `variational` a VAE, on the standardised logarithms of positive data (Section IV-D).

    Parameters
    ----------
    n_components : int, default=None
        The width of the code and of every hidden layer.
    recipe : {"default", "paper"}, default='default'
        Fills in every option that is left at None.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table.
    batch_size : int, default=None
        The number of rows in one update.
    learning_rate : float, default=None
        Adam's learning rate at the start of training.
    decay : {"none", "cosine"}, default=None
        How the learning rate decays.
    normalisation : {"mean", "std", "max", "none"}, default=None
        What each column is divided by before the model sees it.
    random_state : int, RandomState instance or None, default=0
        The seed of training, and of draws that are given no seed.
    verbose : bool, default=False
        Whether to print the progress of training.
    variational : bool, default=False
        Whether the model is a variational autoencoder.
    depth : int, default=None
        The number of dense layers in the encoder, and in the decoder.
    enhanced : bool, default=None
        Whether the layers have batch normalisation and skip connections.
    decoder_variance : float, default=None
        With `variational`, the variance of the decoder on standardised logarithms.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The slope of the code along each standardised column at a typical row.
    model_ : Model
        The trained network, with the options that were in effect.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` after each cycle of its search.
    n_iter_ : int
        The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    variational: bool = False
    depth: int | None = None
    enhanced: bool | None = None
    decoder_variance: float | None = None

    kinds: ClassVar = {"ae": {"variational": False}, "vae": {"variational": True}}

    @property
    def _kind(self) -> str:
        return "vae" if self.variational else "ae"
