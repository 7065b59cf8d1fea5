"""The entries of the estimators' docstrings. Most are shared by several classes, so each is written once here."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)
Entry = tuple[str, str]
"""A type and a description."""

_PAPER = "It selects the paper's parametrisation."
_PARAMETERS: dict[str, Entry] = {
    "n_components": ("int", "The number of hidden units. The generative recipe chooses it from the size of the table."),
    "recipe": (
        '{"default", "generative", "paper"}',
        'Fills in every option that is left at None. "default" trains for codes, "generative" trains an RBM for '
        'densities, samples and imputation, and "paper" trains as published.',
    ),
    "n_iter": (
        "int",
        "The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened "
        "model stops when the likelihood of held-out rows no longer rises.",
    ),
    "batch_size": ("int", "The number of rows in one update."),
    "learning_rate": ("float", "Adam's learning rate at the start of training."),
    "decay": ('{"none", "cosine"}', "How the learning rate decays."),
    "normalisation": ('{"mean", "std", "max", "none"}', "What each column is divided by before the model sees it."),
    "random_state": ("int, RandomState instance or None", "The seed of training, and of draws that are given no seed."),
    "gibbs_steps": ("int", "The number of Gibbs sweeps in one update of contrastive divergence."),
    "persistent": ("bool", "Whether the chains of contrastive divergence persist from one update to the next."),
    "density": ("bool", "Whether the model is meant as a probability density. `fit` then also computes log Z."),
    "whiten": (
        "bool",
        "Whether the columns are warped and decorrelated before the RBM sees them. It needs `density`, and either "
        "Gaussian visible units or the default parametrisation of `GammaRBM`.",
    ),
    "imputer": (
        "bool",
        "Whether to train a second network that fills wide bands of a spectrum. It needs Gaussian visible units or "
        "the default parametrisation of `GammaRBM`.",
    ),
    "detection_limits": (
        "array-like of shape (n_features,) or mapping",
        "One number for each column, with 0 for none, or a mapping from column names. A value below its limit means "
        '"somewhere below the limit".',
    ),
    "biases": ('{"bd", "bcd", "bc", "b", "cd"}', f"Which of the biases b, c and d the model has (Table I). {_PAPER}"),
    "rate_link": ('{"softplus", "exp"}', f"The function that keeps -W positive (Eq. 28). {_PAPER}"),
    "shape_link": ('{"softplus", "exp"}', f"The function that keeps V positive (Eq. 28). {_PAPER}"),
    "epsilon": ("float", f"The ε of Section III-D. With 0, the state with all hidden units off is excluded. {_PAPER}"),
    "decoder": ('{"mean", "literal"}', f"Whether decoding puts E[exp(h)] or exp(E[h]) in the rate. {_PAPER}"),
    "balanced": ("bool", "Whether to learn the balance γ between the terms in v and in log v (Appendix A)."),
    "t": ("float", "With `balanced`, the position of the Beta prior of γ, between 0 and 1 (Eq. 47)."),
    "s": ("float", "With `balanced`, the variance of the Beta prior of γ, at most 1/12."),
    "prior_weight": ("float", "With `balanced`, the weight of the prior against the mean log-likelihood of a batch."),
    "finetune": (
        "bool",
        "Whether a last stage unties the decoder and trains on the error of the reconstruction. A fine-tuned model "
        "does not define a probability density.",
    ),
    "log": ("bool", "Whether the model sees the logarithms of the data, which must then not be negative."),
    "variational": ("bool", "Whether the model is a variational autoencoder."),
    "depth": ("int", "The number of dense layers in the encoder, and in the decoder."),
    "enhanced": ("bool", "Whether the layers have batch normalisation and skip connections."),
    "decoder_variance": ("float", "With `variational`, the variance of the decoder on standardised logarithms."),
    "contamination": (
        "float",
        "The share of normal new rows to flag. The threshold is set on n rows that the model did not fit, so the "
        "share is rounded down to a multiple of 1 / (n + 1), and is at least that.",
    ),
    "floor": (
        "float or array-like of shape (n_features,)",
        "The least value of each column; by default, half its smallest positive training value. Smaller values, "
        "zeros too, are read as the floor.",
    ),
    "threshold": ("float", "A unit is on if its value is above this."),
}
_ATTRIBUTES: dict[str, Entry] = {
    "components_": (
        "ndarray of shape (n_components, n_features)",
        "For each hidden unit, the slope of its input along each standardised column at a typical row.",
    ),
    "history_": (
        "list of dict",
        "The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each "
        "block of updates, and for a whitened model the mean log density `held_out` after each cycle of its search.",
    ),
    "n_iter_": ("int", "The number of epochs that the model has been trained for, rounded up."),
    "model_": ("Model", "The trained network, with the options that were in effect."),
    "rbm_": ("GammaRBM", "The fitted model, which also gives intervals and multiple imputations, and can be saved."),
    "signed_scale_": (
        "ndarray of shape (n_features,)",
        "For each column, its largest magnitude if it was negative anywhere in training, and otherwise 0. For such "
        "a column, `rbm_` sees exp(asinh(x / signed_scale_)).",
    ),
    "offset_": ("float", "The score below which a row is an outlier."),
    "couplings_": (
        "ndarray of shape (n_statistics, n_features, n_features)",
        "The paper's U, and for gamma units also S. Each is symmetric, with a zero diagonal.",
    ),
    "biases_": ("ndarray of shape (n_statistics, n_features)", "The paper's u, and for gamma units also s + 1."),
    "floor_": ("ndarray of shape (n_features,)", "What each column is divided by. It is 1 for binary units."),
    "n_features_in_": ("int", "The number of columns that `fit` saw."),
    "feature_names_in_": ("ndarray of shape (n_features,)", "The names of those columns, if they all had names."),
}


def documented(*attributes: str, **own: Entry) -> Callable[[Estimator], Estimator]:
    """Adds the sections "Parameters" and "Attributes" to the docstring of a class, before any examples.

    The parameters are those of its signature. `own` has the entries that differ for this class.
    """
    entries = _PARAMETERS | _ATTRIBUTES | own

    def section(title: str, suffixes: dict[str, str]) -> str:
        lines = [title, "-" * len(title)]
        for name, suffix in suffixes.items():
            kind, text = entries[name]
            lines += [f"{name} : {kind}{suffix}", textwrap.indent(textwrap.fill(text, 84), "    "), ""]
        return "\n".join(lines)

    def decorate(cls: Estimator) -> Estimator:
        summary, *examples = inspect.cleandoc(cls.__doc__ or "").partition("Examples\n")
        defaults = {name: f", default={p.default!r}" for name, p in inspect.signature(cls).parameters.items()}
        fitted = dict.fromkeys((*attributes, "history_", "n_iter_", "n_features_in_", "feature_names_in_"), "")
        parts = (
            summary.rstrip() + "\n",
            section("Parameters", defaults),
            section("Attributes", fitted),
            "".join(examples),
        )
        cls.__doc__ = "\n".join(parts).rstrip()
        return cls

    return decorate
