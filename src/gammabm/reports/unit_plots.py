"""Plots of the weights of hidden units, and of how much they are used."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gammabm.reports.plots import panel

N_DETAILED = 6
_MOST_NAMES, _LONGEST_NAME = 32, 18
"""An axis names its columns only if there are at most this many, and cuts each name to this length."""


@dataclass(frozen=True)
class Columns:
    """The horizontal axis: frequencies, or the columns of a table."""

    label: str
    kilohertz: np.ndarray | None = None
    names: list[str] | None = None
    part: slice = field(default_factory=lambda: slice(None))
    """The columns that are shown. If a row stacks several frames, they are the columns of the middle frame."""

    @classmethod
    def of_table(cls, names: list[str] | None) -> Self:
        if not names or len(names) > _MOST_NAMES:
            return cls("column")
        return cls("column", names=[name[:_LONGEST_NAME] for name in names])

    def shown(self, values: np.ndarray) -> np.ndarray:
        return values[..., self.part]

    def positions(self, count: int) -> np.ndarray:
        return np.arange(count) if self.kilohertz is None else self.kilohertz

    def mark(self, axis: Axes) -> None:
        if self.names:
            axis.set_xticks(range(len(self.names)), self.names, rotation=90, fontsize=8, parse_math=False)
            return
        axis.xaxis.set_major_locator(MaxNLocator(8, integer=self.kilohertz is None))
        axis.set_xlabel(self.label)


def weights(title: str, matrix: np.ndarray, columns: Columns) -> Figure:
    """A heat map with one row for each unit. With up to 2,000 units, each row is at least one pixel high."""
    height = float(np.clip(1 + len(matrix) / 125, 3.2, 17))
    figure, axis = _heat_map(title, columns.shown(matrix), columns, height)
    axis.set_ylabel("hidden units, by peak")
    return figure


def couplings(name: str, matrix: np.ndarray, columns: Columns) -> Figure:
    figure, axis = _heat_map(f"Couplings {name}", matrix, columns, 3.8)
    if columns.names:
        axis.set_yticks(range(len(matrix)), columns.names, fontsize=8, parse_math=False)
    return figure


def detail(title: str, lines: Mapping[str, np.ndarray], columns: Columns) -> Figure:
    figure, axis = panel(title, 3.2 if columns.names else 2.4)
    for label, values in lines.items():
        shown = columns.shown(values)
        style = ".-" if len(shown) < 40 else "-"
        axis.plot(columns.positions(len(shown)), shown, style, linewidth=1, label=label)
    if all((values > 0).all() for values in lines.values()):
        axis.set_yscale("log")
    axis.legend(fontsize=8)
    columns.mark(axis)
    return figure


def usage(mean: np.ndarray, std: np.ndarray) -> list[Figure]:
    figures = []
    for title, values in ("Mean code of each unit", mean), ("Standard deviation of each unit's code", std):
        figure, axis = panel(title)
        axis.stairs(np.sort(values)[::-1], fill=True)
        axis.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axis.set(xlabel="hidden units, sorted", xmargin=0)
        figures.append(figure)
    return figures


def _heat_map(title: str, matrix: np.ndarray, columns: Columns, height: float) -> tuple[Figure, Axes]:
    """Positive values have a logarithmic scale. Outlying values do not widen the scale."""
    figure, axis = panel(title, height)
    if (matrix > 0).all():
        low, high = np.percentile(matrix, [0.5, 99.5])
        colours = {"norm": LogNorm(low, max(high, 1.1 * low)), "cmap": "viridis"}
    else:
        colours = {"norm": CenteredNorm(halfrange=np.percentile(np.abs(matrix), 95) or 1), "cmap": "RdBu_r"}
    mesh = axis.pcolormesh(columns.positions(matrix.shape[1]), np.arange(len(matrix)), matrix, **colours)  # type: ignore[arg-type]
    figure.colorbar(mesh, aspect=8 * height, pad=0.02, extend="both", extendfrac=0.02)
    axis.yaxis.set_major_locator(MaxNLocator(integer=True))
    columns.mark(axis)
    return figure, axis
