"""Spectrogram pictures, and pictures as bytes. No global matplotlib state is touched."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gammabm.reports.pages import data_uri
from gammabm.storage.atomic import PathLike, write_bytes

RANGE_DB = 84
"""A logarithmic spectrogram shows this many decibels below the peak."""


class Grid(NamedTuple):
    """Where the frames and the bins of a spectrogram lie."""

    frame_rate: float
    top_hertz: float

    @classmethod
    def of(cls, front_end: Any) -> Self:
        return cls(front_end.frame_rate, front_end.sample_rate / 2)


def spectrograms(panels: Mapping[str, np.ndarray], grid: Grid, *, log: bool = True) -> Figure:
    """Magnitudes of shape (frames, bins), on the colour scale of the first. Negative values are red points."""
    figure = Figure((9, 0.4 + 1.7 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    first = next(iter(panels.values()))
    peak = max(float(first.max()), 1e-12)
    extent = (0, len(first) / grid.frame_rate, 0, grid.top_hertz / 1000)
    for axis, (title, magnitudes) in zip(axes, panels.items(), strict=True):
        relative = np.abs(magnitudes.T) / peak
        if log:
            shown = 20 * np.log10(relative + 1e-12)
            limits: tuple[float, float] = (-RANGE_DB, 0)
        else:
            shown = relative
            limits = (0, 0.5)
        image = axis.imshow(shown, origin="lower", aspect="auto", extent=extent, clim=limits)
        frames, bins = np.nonzero(magnitudes < 0)
        axis.plot(frames / grid.frame_rate, bins / (first.shape[1] - 1) * extent[3], ",", color="red")
        axis.set(ylabel="kHz", xlim=extent[:2], ylim=extent[2:])
        axis.set_title(title, fontsize=10, loc="left", parse_math=False)
    axes[-1].set_xlabel("seconds")
    figure.colorbar(image, ax=axes, aspect=12 * len(panels), pad=0.01, label="dB" if log else "share of peak")
    return figure


def panel(title: str, height: float = 3.0) -> tuple[Figure, Axes]:
    """A plot that is narrow enough to be read on a phone."""
    figure = Figure((4.2, height), layout="constrained", label=title)
    axis = figure.subplots()
    axis.set_title(title, fontsize=10, loc="left", parse_math=False)
    return figure, axis


def picture(figure: Figure) -> dict[str, str]:
    """A `panel`, as the macro `panels` of a page takes it."""
    return {"source": data_uri(encoded(figure, dpi=130), "image/png"), "title": str(figure.get_label())}


def encoded(figure: Figure, form: str = "png", dpi: int = 100) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=form, dpi=dpi)
    return buffer.getvalue()


def timeline(deviations: np.ndarray, frame_rate: float, title: str) -> Figure:
    """A plot of how unusual each frame is. `deviations` has shape (channels, frames)."""
    figure = Figure((9, 2.6), layout="constrained")
    axis = figure.subplots()
    seconds = np.arange(deviations.shape[1]) / frame_rate
    axis.axhspan(-2, 2, color="0.9")
    axis.plot(seconds, deviations.T, linewidth=0.8)
    axis.set(xlabel="seconds (gaps are silence)", ylabel="standard deviations\nfrom training", xmargin=0)
    axis.set_title(title, loc="left", parse_math=False)
    return figure


def save(path: PathLike, figure: Figure) -> None:
    write_bytes(path, encoded(figure))
