"""Predictions beside the truth: as points, or as a confusion matrix."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.metrics.intervals import UNSET, among, mean_test, two_way
from pyrtemis.metrics.results import Confusion
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 10_000
_FEWEST_IN_BIN = 10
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


def means_by_bin(
    ax: "Axes | None", named: Mapping[str, Scoring], n_bins: int, level: float | None
) -> "Axes":
    """For cases with like predictions, their mean outcome and its interval."""
    ax, entries, reached = canvas.axes(ax, canvas.SQUARE), [], []
    for name, rows, color in zip(canvas.plain_each(named), named.values(), cycle(PALETTE)):
        predicted, n = rows.prediction.values, max(min(n_bins, len(rows.y) // _FEWEST_IN_BIN), 1)
        bins = np.quantile(predicted, np.arange(1, n) / n).searchsorted(predicted)
        ways = [way.groups for way in rows.each_way()]
        for own in (bins == k for k in np.unique(bins)):
            part = rows.take(np.flatnonzero(own))
            x, y = part.mean(part.prediction.values), part.y.values
            if part.weights is not None:
                # The plain mean of these is the weighted one, and has its variance.
                y = part.mean(y) + (y - part.mean(y)) * part.weights / part.weights.mean()
            ends = np.array(UNSET)
            if level:
                each = [mean_test(y, among(way, own), level, plain=True)[0] for way in ways]
                ends = two_way(y.mean(), np.array(each))
            ax.vlines(x, *ends, color=color, linewidth=1)
            [dot] = ax.plot(x, y.mean(), "o", color=color)
            reached += [x, y.mean(), *ends]
        entries.append((dot, name))
    canvas.diagonal(ax, np.nanmin(reached), np.nanmax(reached))
    if len(entries) > 1:
        canvas.legend(ax, entries, loc="upper left")
    outcome = canvas.plain(rows.y.name)
    ax.set(xlabel=f"Mean predicted {outcome}", ylabel=f"Mean observed {outcome}")
    return ax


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
