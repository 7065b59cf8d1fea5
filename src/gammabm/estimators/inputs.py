"""One policy for the values of a table, with errors that name the column."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from gammabm.errors import InputError
from gammabm.runtime.blocks import reduce_columns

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
    """`table` as a float array, with NaN in its gaps; with `reset`, its columns become the estimator's."""
    table = _numeric(table)
    allow_nan = allow_nan or estimator.__sklearn_tags__().input_tags.allow_nan
    shape: Any = getattr(table, "shape", ())
    if len(shape) == 2 and not reset and shape[0] == estimator.n_features_in_ != shape[1]:
        raise InputError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {shape[0]} features as input; "
            "X is (samples, features), so it may be transposed"
        )
    x = validate_data(estimator, table, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
    low = reduce_columns(np.fmin if allow_nan else np.minimum, x)
    high = reduce_columns(np.fmax if allow_nan else np.maximum, x)
    peak = np.maximum(high, -low)
    if not allow_nan:
        refuse(estimator, np.isnan(peak), "holds NaN; fill the gaps first, for example with RBMImputer")
    refuse(estimator, np.isnan(peak) & reset, "holds only NaN, so nothing can be learned about it; drop it")
    refuse(estimator, peak > LARGEST, f"holds infinity or a value beyond {LARGEST:g}")
    if estimator.__sklearn_tags__().input_tags.positive_only:
        refuse(estimator, low < 0, "is below 0", "Negative values in data: ")
    refuse(estimator, (peak > 0) & (peak < SMALLEST) & reset, f"is all below {SMALLEST:g}; change its units")
    return x


def _numeric(table: Any) -> Any:
    """`table` with NaN for masked cells and `pd.NA`. A cell of text that is no number is refused."""
    if hasattr(table, "detach"):
        return table.detach().cpu().numpy()
    if isinstance(table, np.ma.MaskedArray):
        if table.dtype.kind in "fiub":
            table = np.where(np.ma.getmaskarray(table), np.nan, table.data)
        else:
            table = table.tolist()
    is_frame = hasattr(table, "columns") and hasattr(table, "iloc")
    if is_frame and all(dtype.kind in "fiub" for dtype in table.dtypes):
        return table
    cells = np.asarray(table) if is_frame or isinstance(table, np.ndarray | list | tuple) else None
    if cells is None or cells.ndim != 2 or cells.dtype.kind not in "OUS":
        return table
    cells = cells.astype(object)
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    for (row, column), cell in np.ndenumerate(cells):
        if cell is missing:
            cells[row, column] = np.nan
        elif isinstance(cell, str | bytes):
            try:
                cells[row, column] = float(cell)
            except ValueError:
                name = list(table.columns)[column] if is_frame else column
                raise InputError(
                    f"column {name!r} holds the text {cell!r}; write a gap as NaN, and write a value below a "
                    "detection limit as 0 and give the limit in detection_limits"
                ) from None
    return like(table, cells)


def limits(estimator: BaseEstimator, given: Any) -> np.ndarray | None:
    """`detection_limits` as one number for each column, or None if no column has one."""
    if given is None:
        return None
    columns: list[Any] = list(column_names(estimator) or range(estimator.n_features_in_))
    by_name = hasattr(given, "keys") and (isinstance(given, Mapping) or any(k in columns for k in list(given.keys())))
    if by_name:
        unknown = [name for name in list(given.keys()) if name not in columns]
        if unknown:
            raise InputError(f"detection_limits names the column {unknown[0]!r}, which the table does not have")
        given = [given.get(name, 0) for name in columns]
    try:
        found = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError("detection_limits must hold numbers: one for each column, with 0 for none") from None
    if found.shape != (len(columns),):
        raise InputError(f"detection_limits must have one number for each of the {len(columns)} columns, 0 for none")
    allowed = (found == 0) | ((found >= SMALLEST) & (found <= LARGEST))
    refuse(estimator, ~allowed, f"needs a value in detection_limits from {SMALLEST:g} to {LARGEST:g}, or 0 for none")
    return found.astype(np.float32) if found.any() else None


def limits_parameter(found: np.ndarray | None, columns: list[str] | None) -> Any:
    """The inverse of `limits`. It names the columns if it can, so that it still fits them in another order."""
    if found is None:
        return None
    if columns is None:
        return found.tolist()
    return {name: limit for name, limit in zip(columns, found.tolist(), strict=True) if limit}


def refuse(estimator: BaseEstimator, bad: np.ndarray, fault: str, lead: str = "") -> None:
    """Raise `InputError` for the first column that is marked in `bad`, if there is one."""
    if bad.any():
        index = int(bad.argmax())
        names = column_names(estimator)
        column = names[index] if names else index
        raise InputError(f"{lead}column {column!r} {fault}")


def column_names(estimator: BaseEstimator) -> list[str] | None:
    return estimator.feature_names_in_.tolist() if hasattr(estimator, "feature_names_in_") else None


def set_columns(estimator: BaseEstimator, count: int, names: list[str] | None) -> None:
    estimator.n_features_in_ = count
    if names:
        estimator.feature_names_in_ = np.array(names, object)


def like(table: Any, values: np.ndarray) -> Any:
    """`values`, with the index and columns of `table` if that is a pandas DataFrame."""
    return type(table)(values, index=table.index, columns=table.columns) if hasattr(table, "iloc") else values


def named(estimator: BaseEstimator, values: np.ndarray) -> Any:
    """New rows, as a DataFrame if the estimator was fitted on named columns and pandas is installed."""
    if not column_names(estimator) or not find_spec("pandas"):
        return values
    import pandas

    return pandas.DataFrame(values, columns=column_names(estimator))


def seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def restart_draws(estimator: BaseEstimator) -> None:
    """Begin the sequence of `draw_seed` again, as a new model does."""
    vars(estimator).pop("_n_draws", None)


def draw_seed(estimator: BaseEstimator, random_state: Any) -> int:
    """The seed of one call: `random_state` if given, or else the next of a sequence that the estimator's own fixes."""
    if random_state is not None:
        return seed(random_state)
    estimator._n_draws = getattr(estimator, "_n_draws", 0) + 1
    sequence = np.random.SeedSequence([seed(estimator.random_state), estimator._n_draws])
    return int(sequence.generate_state(1)[0])
