"""Predictions beside the truth: as points, or as a confusion matrix."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.metrics.results import Confusion
from pyrtemis.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 10_000
_MOST_COUNTED_CLASSES = 20
_MOST_NAMED_CLASSES = 40


def agreement(ax: "Axes", true: Floats, predicted: Floats) -> None:
    canvas.diagonal(ax, min(true.min(), predicted.min()), max(true.max(), predicted.max()))


def points(ax: "Axes", x: Floats, y: Floats, color: str, n_all: int, *, as_density: bool) -> Any:
    """Some of `n_all` points. Very many are drawn `as_density`, or else as one picture."""
    if n_all > _MOST_POINTS and as_density:
        extent = None if ax.get_autoscalex_on() else (*ax.get_xlim(), *ax.get_ylim())
        cells = ax.hexbin(x, y, gridsize=70, bins="log", extent=extent, cmap="viridis")
        ax.figure.colorbar(cells, ax=ax, label="Cases", shrink=0.6)
        return cells
    size = float(np.clip(600 / math.sqrt(n_all), 6, 30))
    return ax.scatter(x, y, size, color=color, alpha=0.5, lw=0, rasterized=n_all > _MOST_POINTS)


def confusion(ax: "Axes | None", metrics: Confusion) -> "Axes":
    counts, k = metrics.counts, len(metrics.levels)
    ticks = range(0, k, math.ceil(k / _MOST_NAMED_CLASSES))
    labels = canvas.plain_each(metrics.levels[tick] for tick in ticks)
    longest = max(map(len, labels))
    side = min(3.6 + 0.25 * k, 9) + longest / 16
    ax = canvas.axes(ax, (side, side))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, **(slant if longest * len(labels) > 36 else {}))
    ax.set_yticks(ticks, labels)
    ax.set(xlabel="Predicted", ylabel="Reference")
    ax.grid(False)
    if k <= _MOST_COUNTED_CLASSES:
        size = "medium" if k <= 6 else "x-small"
        for (row, column), n in np.ndenumerate(counts):
            color = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{n:,}", color=color, size=size, ha="center", va="center")
    return ax
