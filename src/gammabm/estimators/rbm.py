"""The restricted Boltzmann machines as estimators."""

from dataclasses import dataclass
from typing import Any, ClassVar

from gammabm.estimators.density import RBMEstimator


@dataclass(repr=False, eq=False, kw_only=True)
class GammaRBM(RBMEstimator):
    """A restricted Boltzmann machine with gamma visible and binary hidden units, for tables of positive numbers.

    Parameters
    ----------
    n_components : int or tuple of int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table. Several numbers give a
        stack of RBMs, whose code is its top layer.
    recipe : {"default", "generative", "paper"}, default='default'
        Fills in every option that is left at None. "default" trains for codes, "generative" trains an RBM for
        densities, samples and imputation, and "paper" trains as published.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops sooner if its likelihood of hidden cells falls.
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
    gibbs_steps : int, default=None
        The number of Gibbs sweeps in one update of contrastive divergence.
    persistent : bool, default=None
        Whether the chains of contrastive divergence persist from one update to the next.
    density : bool, default=None
        Whether the model is meant as a probability density. `fit` then also computes log Z.
    whiten : bool, default=None
        Whether the columns are warped and decorrelated before the RBM sees them. It needs `density`, and either
        Gaussian visible units or the default parametrisation of `GammaRBM`.
    imputer : bool, default=None
        Whether to train a second network that fills wide bands of a spectrum. It needs Gaussian visible units or the
        default parametrisation of `GammaRBM`.
    detection_limits : array-like of shape (n_features,) or mapping, default=None
        One number for each column, with 0 for none, or a mapping from column labels. A value below its limit means
        "somewhere below the limit".
    biases : {"bd", "bcd", "bc", "b", "cd"}, default=None
        Which of the biases b, c and d the model has (Table I). It selects the paper's parametrisation.
    rate_link : {"softplus", "exp"}, default=None
        The function that keeps -W positive (Eq. 28). It selects the paper's parametrisation.
    shape_link : {"softplus", "exp"}, default=None
        The function that keeps V positive (Eq. 28). It selects the paper's parametrisation.
    epsilon : float, default=None
        The ε of Section III-D. With 0, the state with all hidden units off is excluded. It selects the paper's
        parametrisation.
    decoder : {"mean", "literal"}, default=None
        Whether decoding puts E[exp(h)] or exp(E[h]) in the rate. It selects the paper's parametrisation.
    balanced : bool, default=False
        Whether to learn the balance γ between the terms in v and in log v (Appendix A).
    t : float, default=None
        With `balanced`, the position of the Beta prior of γ, between 0 and 1 (Eq. 47).
    s : float, default=None
        With `balanced`, the variance of the Beta prior of γ, at most 1/12.
    prior_weight : float, default=None
        With `balanced`, the weight of the prior against the mean log-likelihood of a batch.
    finetune : bool, default=None
        Whether a last stage unties the decoder and trains on the error of the reconstruction. A fine-tuned model does
        not define a probability density.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    model_ : Model
        The trained network, with the options that were in effect.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` of the cells that its search hid.
    n_iter_ : int
        The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.

    Examples
    --------
    >>> rbm = GammaRBM(recipe="generative").fit(X_with_nans)  # doctest: +SKIP
    >>> filled, low, high = rbm.impute(X_with_nans, interval=0.9)  # doctest: +SKIP
    """

    detection_limits: Any = None
    biases: str | None = None
    rate_link: str | None = None
    shape_link: str | None = None
    epsilon: float | None = None
    decoder: str | None = None
    balanced: bool = False
    t: float | None = None
    s: float | None = None
    prior_weight: float | None = None
    finetune: bool | None = None

    kinds: ClassVar = {"gamma": {"balanced": False}, "gamma-balanced": {"balanced": True}}

    @property
    def _kind(self) -> str:
        return "gamma-balanced" if self.balanced else "gamma"


@dataclass(repr=False, eq=False, kw_only=True)
class GammaGammaRBM(RBMEstimator):
    """Gamma visible and gamma hidden units (Appendix B): codes are positive numbers.

    Parameters
    ----------
    n_components : int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table.
    recipe : {"default", "generative", "paper"}, default='default'
        Fills in every option that is left at None. "default" trains for codes, "generative" trains an RBM for
        densities, samples and imputation, and "paper" trains as published.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops sooner if its likelihood of hidden cells falls.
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
    gibbs_steps : int, default=None
        The number of Gibbs sweeps in one update of contrastive divergence.
    persistent : bool, default=None
        Whether the chains of contrastive divergence persist from one update to the next.
    density : bool, default=None
        Whether the model is meant as a probability density. `fit` then also computes log Z.
    whiten : bool, default=None
        Whether the columns are warped and decorrelated before the RBM sees them. It needs `density`, and either
        Gaussian visible units or the default parametrisation of `GammaRBM`.
    imputer : bool, default=None
        Whether to train a second network that fills wide bands of a spectrum. It needs Gaussian visible units or the
        default parametrisation of `GammaRBM`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    model_ : Model
        The trained network, with the options that were in effect.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` of the cells that its search hid.
    n_iter_ : int
        The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    kinds: ClassVar = {"gamma-gamma": {}}

    @property
    def _kind(self) -> str:
        return "gamma-gamma"


@dataclass(repr=False, eq=False, kw_only=True)
class GaussianRBM(RBMEstimator):
    """Gaussian visible units with learned variances (Eq. 8); with `log`, on the logarithms of positive data.

    Parameters
    ----------
    n_components : int or tuple of int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table. Several numbers give a
        stack of RBMs, whose code is its top layer.
    recipe : {"default", "generative", "paper"}, default='default'
        Fills in every option that is left at None. "default" trains for codes, "generative" trains an RBM for
        densities, samples and imputation, and "paper" trains as published.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops sooner if its likelihood of hidden cells falls.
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
    gibbs_steps : int, default=None
        The number of Gibbs sweeps in one update of contrastive divergence.
    persistent : bool, default=None
        Whether the chains of contrastive divergence persist from one update to the next.
    density : bool, default=None
        Whether the model is meant as a probability density. `fit` then also computes log Z.
    whiten : bool, default=None
        Whether the columns are warped and decorrelated before the RBM sees them. It needs `density`, and either
        Gaussian visible units or the default parametrisation of `GammaRBM`.
    imputer : bool, default=None
        Whether to train a second network that fills wide bands of a spectrum. It needs Gaussian visible units or the
        default parametrisation of `GammaRBM`.
    log : bool, default=False
        Whether the model sees the logarithms of the data, which must then not be negative.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    model_ : Model
        The trained network, with the options that were in effect.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` of the cells that its search hid.
    n_iter_ : int
        The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    log: bool = False

    kinds: ClassVar = {"gauss-amp": {"log": False}, "gauss-log": {"log": True}}

    @property
    def _kind(self) -> str:
        return "gauss-log" if self.log else "gauss-amp"


@dataclass(repr=False, eq=False, kw_only=True)
class BernoulliRBM(RBMEstimator):
    """Binary units (Eq. 4), for values from 0 to 1, such as another RBM's codes.

    A column that goes above 1 is divided by its largest value. `score_samples` is a log probability for
    binary rows only.

    Parameters
    ----------
    n_components : int or tuple of int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table. Several numbers give a
        stack of RBMs, whose code is its top layer.
    recipe : {"default", "generative", "paper"}, default='default'
        Fills in every option that is left at None. "default" trains for codes, "generative" trains an RBM for
        densities, samples and imputation, and "paper" trains as published.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops sooner if its likelihood of hidden cells falls.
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
    gibbs_steps : int, default=None
        The number of Gibbs sweeps in one update of contrastive divergence.
    persistent : bool, default=None
        Whether the chains of contrastive divergence persist from one update to the next.
    density : bool, default=None
        Whether the model is meant as a probability density. `fit` then also computes log Z.
    whiten : bool, default=None
        Whether the columns are warped and decorrelated before the RBM sees them. It needs `density`, and either
        Gaussian visible units or the default parametrisation of `GammaRBM`.
    imputer : bool, default=None
        Whether to train a second network that fills wide bands of a spectrum. It needs Gaussian visible units or the
        default parametrisation of `GammaRBM`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    model_ : Model
        The trained network, with the options that were in effect.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` of the cells that its search hid.
    n_iter_ : int
        The number of epochs that `fit` took, rounded up, plus one for each call of `partial_fit`.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.
    """

    kinds: ClassVar = {"bernoulli": {}}

    @property
    def _kind(self) -> str:
        return "bernoulli"
