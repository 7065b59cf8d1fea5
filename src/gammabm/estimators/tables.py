"""One policy for the values of a table, with errors that name the column."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from gammabm.errors import InputError

LARGEST, SMALLEST = 1e30, 1e-30
"""Models compute in float32, so values other than 0 must have a magnitude between these."""


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Leave the estimator's attributes as they were if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def checked(estimator: BaseEstimator, table: Any, *, reset: bool, allow_nan: bool = False) -> np.ndarray:
    """`table` as a float array; with `reset`, its columns become the estimator's."""
    table = table.detach().cpu().numpy() if hasattr(table, "detach") else table
    shape: Any = getattr(table, "shape", ())
    if len(shape) == 2 and not reset and shape[0] == estimator.n_features_in_ != shape[1]:
        raise InputError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {shape[0]} features as input; "
            "X is (samples, features), so it may be transposed"
        )
    x = validate_data(estimator, table, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
    low, high = (np.fmin.reduce(x), np.fmax.reduce(x)) if allow_nan else (x.min(0), x.max(0))
    peak = np.maximum(high, -low)
    if not allow_nan:
        refuse(estimator, np.isnan(peak), "holds NaN; only `impute` takes missing values")
    refuse(estimator, peak > LARGEST, f"holds infinity or a value beyond {LARGEST:g}")
    if estimator.__sklearn_tags__().input_tags.positive_only:
        refuse(estimator, low < 0, "is below 0", "Negative values in data: ")
    refuse(estimator, (peak > 0) & (peak < SMALLEST) & reset, f"is all below {SMALLEST:g}; change its units")
    return x


def refuse(estimator: BaseEstimator, bad: np.ndarray, fault: str, lead: str = "") -> None:
    if bad.any():
        index = int(bad.argmax())
        names = column_names(estimator)
        raise InputError(f"{lead}column {names[index] if names else index!r} {fault}")


def column_names(estimator: BaseEstimator) -> list[str] | None:
    return estimator.feature_names_in_.tolist() if hasattr(estimator, "feature_names_in_") else None


def set_columns(estimator: BaseEstimator, count: int, names: list[str] | None) -> None:
    estimator.n_features_in_ = count
    if names:
        estimator.feature_names_in_ = np.array(names, object)


def like(table: Any, values: np.ndarray) -> Any:
    """`values`, with the index and columns of `table` if that is a pandas DataFrame."""
    return type(table)(values, index=table.index, columns=table.columns) if hasattr(table, "iloc") else values


def seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def draw_seed(estimator: BaseEstimator, random_state: Any) -> int:
    """The seed of one call: `random_state` if given, or else the next of a sequence that the estimator's own fixes."""
    if random_state is not None:
        return seed(random_state)
    estimator._n_draws += 1
    return int(np.random.SeedSequence([seed(estimator.random_state), estimator._n_draws]).generate_state(1)[0])
