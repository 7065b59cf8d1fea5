"""Random keys for each row of a table."""

import numpy as np

from gammabm.runtime.random import Key


def by_position(key: Key, n_rows: int) -> np.ndarray:
    """Keys that all differ, so that equal rows get independent draws."""
    return np.random.default_rng(np.asarray(key)).integers(2**32, size=(n_rows, 2), dtype=np.uint32)


def by_content(key: Key, values: np.ndarray) -> np.ndarray:
    """Keys that are hashes of the rows' values, so that a row's result does not depend on the rows around it."""
    words = np.nan_to_num(values, nan=-1).astype(np.float32, order="C").view(np.uint32)
    return words @ (by_position(key, words.shape[1]) | 1) + np.asarray(key)


def as_uniform(row_keys: np.ndarray) -> np.ndarray:
    """A number from 0 to just below 1 for each row."""
    return row_keys[:, 0] / 2**32


def shuffled(draws: np.ndarray, row_keys: np.ndarray) -> np.ndarray:
    """The (rows, draws, columns) with the draws of each row in an order of its own."""
    rng = np.random.default_rng(row_keys[0])
    order = rng.random(draws.shape[:2]).argsort(1)
    return np.take_along_axis(draws, order[..., None], 1)
