"""One policy for the values of a table, with errors that name the column."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from gammabm.errors import InputError
from gammabm.models.transforms.base import HUGE
from gammabm.runtime.blocks import reduce_columns
from gammabm.tables.cell_bounds import DATES
from gammabm.tables.columns import Label

LARGEST, SMALLEST = HUGE, 1 / HUGE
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
    x = as_floats(estimator, _without_text(unwrapped(table)), reset=reset)
    allow_nan = allow_nan or estimator.__sklearn_tags__().input_tags.allow_nan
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


def as_floats(estimator: BaseEstimator, table: Any, *, reset: bool) -> np.ndarray:
    refuse_transposed(estimator, table, reset=reset)
    if isinstance(table, np.ndarray) and table.dtype.kind in "mM":
        raise InputError("the table holds dates or times, not numbers")
    return validate_data(estimator, table, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)


def refuse_transposed(estimator: BaseEstimator, table: Any, *, reset: bool) -> None:
    shape: Any = getattr(table, "shape", ())
    if len(shape) == 2 and not reset and shape[0] == estimator.n_features_in_ != shape[1]:
        raise InputError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {shape[0]} features as input; "
            "X is (samples, features), so it may be transposed"
        )


def unwrapped(table: Any) -> Any:
    """A tensor as a NumPy array, and a masked array with gaps in its masked cells. Any other table is unchanged."""
    if hasattr(table, "detach"):
        return table.detach().cpu().numpy()
    if not isinstance(table, np.ma.MaskedArray):
        return table
    return np.where(np.ma.getmaskarray(table), np.nan, table.data) if table.dtype.kind in "fiub" else table.tolist()


def is_frame(table: Any) -> bool:
    """Whether it is a pandas DataFrame."""
    return hasattr(table, "columns") and hasattr(table, "iloc")


def is_gap(cell: Any) -> bool:
    pandas = sys.modules.get("pandas")
    is_marker = pandas is not None and (cell is pandas.NA or cell is pandas.NaT)
    return cell is None or is_marker or (isinstance(cell, float | np.floating) and cell != cell)


def as_objects(table: Any) -> np.ndarray | None:
    """The cells of a table that is not all of a numeric type, or else None."""
    if not hasattr(table, "columns") and not isinstance(table, np.ndarray | list | tuple):
        return None
    cells = np.asarray(table)
    if cells.ndim != 2 or cells.dtype.kind not in "OUS":
        return None
    return cells.astype(str).astype(object) if cells.dtype.kind == "S" else np.array(table, object)


def labels(table: Any) -> list[Label]:
    """What a user calls each column: its label in a DataFrame, or else its position."""
    if not hasattr(table, "columns"):
        return list(range(table.shape[1] if hasattr(table, "shape") else np.asarray(table).shape[1]))
    return [as_label(label) for label in table.columns]


def by_label(option: str, given: Any, known: Sequence[Label]) -> dict[Label, Any]:
    """A mapping or a Series whose keys must be labels of columns."""
    if not hasattr(given, "items"):
        raise InputError(f"{option} must be a mapping from the labels of columns, not {given!r}")
    found = {as_label(label): value for label, value in given.items()}
    for label in found:
        if label not in known:
            raise InputError(f"{option} names the column {label!r}, which the table does not have")
    return found


def limits(given: Any, known: Sequence[Label]) -> np.ndarray | None:
    """`detection_limits` as one number for each of the `known` columns, or None if no column has one."""
    if given is None:
        return None
    if hasattr(given, "items"):
        named = by_label("detection_limits", given, known)
        given = [named.get(label, 0) for label in known]
    try:
        found = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError("detection_limits must hold numbers: one for each column, with 0 for none") from None
    if found.shape != (len(known),):
        raise InputError(f"detection_limits must have one number for each of the {len(known)} columns, 0 for none")
    for label, limit in zip(known, found, strict=True):
        if limit != 0 and not SMALLEST <= limit <= LARGEST:
            raise InputError(
                f"column {label!r} needs a value in detection_limits from {SMALLEST:g} to {LARGEST:g}, or 0 for none"
            )
    return found.astype(np.float32) if found.any() else None


def as_label(label: Any) -> Label:
    if isinstance(label, int | np.integer):
        return int(label)
    return str(label)


def _without_text(table: Any) -> Any:
    """`table` with NaN for every form of a gap. A cell that is no number is refused."""
    if is_frame(table):
        for label, dtype in zip(labels(table), table.dtypes, strict=True):
            if dtype.kind in "mM":
                raise InputError(f"column {label!r} holds dates or times; drop it, or use RBMImputer, which keeps it")
        if all(dtype.kind in "fiub" for dtype in table.dtypes):
            return table
    cells = as_objects(table)
    if cells is None:
        return table
    for (row, column), cell in np.ndenumerate(cells):
        if is_gap(cell):
            cells[row, column] = np.nan
        elif isinstance(cell, (str, bytes, *DATES)) or hasattr(cell, "closed_left"):
            try:
                cells[row, column] = float(cell if isinstance(cell, str | bytes) else "")
            except ValueError:
                what = "the text " if isinstance(cell, str | bytes) else ""
                raise InputError(
                    f"column {labels(table)[column]!r} holds {what}{cell!r}, which is not a number; RBMImputer and "
                    "RBMOutlierDetector take categories, dates, and cells such as '<0.5' or '>2420'"
                ) from None
    return like(table, cells)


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
