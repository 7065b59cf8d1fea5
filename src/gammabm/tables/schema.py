"""How the columns of a user's table correspond to those of its model.

*Cells* are `Evidence` about the user's columns, in the user's units.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gammabm.inference.posterior import Evidence
from gammabm.tables.columns import Category, Column, Ignored, Number


@dataclass(frozen=True)
class Schema:
    """Without `columns`, the model sees the table as it is."""

    columns: tuple[Column, ...] = ()

    @property
    def names(self) -> list[str]:
        """Of the model's columns."""
        return [name for column, _, _ in self._parts() for name in column.names]

    @property
    def changes_units(self) -> bool:
        """Whether any of the model's columns is not simply the user's column at the same place."""
        return any(not isinstance(column, Number) or column.scale is not None for column in self.columns)

    @property
    def is_discrete(self) -> bool:
        """Whether the estimate of any column needs draws."""
        return any(isinstance(column, Category) or column.is_coarse for column, _, _ in self._parts())

    def is_impossible(self, cells: Evidence) -> np.ndarray:
        """Whether each cell holds a value that cannot occur in its column."""
        found = np.zeros(cells.lower.shape, bool)
        for column, own, _ in self._parts():
            found[:, own] = column.is_impossible(cells.take(np.s_[:, own]))
        return found

    def encode(self, cells: Evidence) -> Evidence:
        if not self.columns:
            return cells
        parts = [column.encode(cells.take(np.s_[:, own])) for column, own, _ in self._parts()]
        return Evidence(np.hstack([part.lower for part in parts]), np.hstack([part.upper for part in parts]))

    def decode(self, x: np.ndarray) -> np.ndarray:
        """Rows of the model, with any leading axes, as values that the user's columns can hold."""
        if not self.columns:
            return x
        values = np.zeros((*x.shape[:-1], len(self.columns)))
        for column, own, latent in self._parts():
            values[..., own] = column.decode(x[..., latent])
        return values

    def estimate(self, typical: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The values to fill in, from the model's estimates and its (rows, draws, columns)."""
        values = np.zeros((len(typical), len(self.columns)))
        for column, own, latent in self._parts():
            values[:, own] = column.estimate(typical[:, latent], draws[..., latent])
        return values

    def within(self, filled: np.ndarray, cells: Evidence) -> np.ndarray:
        """`filled`, with no value outside the bounds of its cell."""
        inside = filled.copy()
        for column, own, _ in self._parts():
            inside[..., own] = column.within(filled[..., own], cells.take(np.s_[:, own]))
        return inside

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Decoded values with the level of each category in place of its position, and NaN in ignored columns."""
        if not self.columns:
            return values
        return np.stack([column.shown(values[..., index]) for index, column in enumerate(self.columns)], -1)

    def log_det(self, cells: Evidence) -> np.ndarray:
        """What turns the log density of each encoded row into that of the user's row."""
        total = np.zeros(len(cells.lower))
        for column, own, _ in self._parts():
            if isinstance(column, Number) and column.scale is not None:
                part = cells.take(np.s_[:, own])
                total += np.where(column.encode(part).unknown, 0, column.log_slope(part.values))[:, 0]
        return total

    def _parts(self) -> Iterator[tuple[Number | Category, slice, slice]]:
        """Each column that the model sees, with its place among the user's columns and among the model's."""
        start = 0
        for index, column in enumerate(self.columns):
            if not isinstance(column, Ignored):
                width = len(column.names)
                yield column, slice(index, index + 1), slice(start, start + width)
                start += width
