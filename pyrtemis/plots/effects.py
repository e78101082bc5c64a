"""The plot of one feature's effect on a model's predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.explaining.effects import effects
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import GREY, MARKERS, PALETTE, plain, plain_each
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS = 40
_WORDS = {
    "partial": ("partial dependence", "Mean predicted {}"),
    "accumulated": ("accumulated local effect", "Change in predicted {}"),
    "smooth": ("term, with its pointwise band", "Change in {}"),
}


def plot_effect(
    mod: Supervised | SupervisedRes,
    x: Any,
    feature: str,
    method: str = "partial",
    *,
    n_points: int = 40,
    grid: Any = None,
    confidence_level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw `effects()`, whose arguments it takes: a curve for a number, or a dot for each level.

    Ticks mark the quantiles at which a curve was computed, and a dashed line the effect of a gap.

    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    table = effects(
        mod, x, feature, method, n_points=n_points, grid=grid, confidence_level=confidence_level
    )
    classes = list(table.index.unique(0)) if table.index.nlevels > 1 else []
    curves = [table.loc[name] for name in classes] or [table]
    headline, measure = _WORDS[method]
    measure, index = measure.format(_predicted(mod, method)), curves[0].index
    if index.dtype.kind in "iufM":
        ax, note = canvas.axes(ax), "dashed: where it is missing" * index.hasnans
        handles = [_curve(ax, each, i) for i, each in enumerate(curves)]
        if grid is None:
            ticks, along = index.dropna(), ax.get_xaxis_transform()
            ax.plot(ticks, np.full(len(ticks), 0.015), "|", color=GREY, transform=along)
        if index.dtype.kind == "M":
            ax.tick_params("x", labelrotation=30)
        ax.set(xlabel=plain(feature), ylabel=measure)
    else:
        reach = sum((each["estimate"] - each["estimate"].mean()).abs() for each in curves)
        rows = np.sort(np.argsort(-np.asarray(reach), kind="stable")[:_MOST_LEVELS])
        ax = canvas.row_axes(ax, plain_each("(missing)" if pd.isna(v) else v for v in index[rows]))
        note = canvas.shown(len(rows), len(index), "most extreme", "levels")
        handles = [_dots(ax, each.iloc[rows], i) for i, each in enumerate(curves)]
        ax.set(xlabel=measure, ylabel=plain(feature))
    if classes:
        canvas.legend(ax, zip(handles, plain_each(classes), strict=True), **canvas.BESIDE)
    held_out = ", held-out rows" * isinstance(mod, SupervisedRes)
    canvas.title(ax, f"{mod.algorithm}: {headline}{held_out}", note)
    return ax


def _predicted(mod: Supervised | SupervisedRes, method: str) -> str:
    levels, scale = mod.outcome.levels, "log odds" if method == "smooth" else "probability"
    if not levels:
        return plain(mod.outcome.predicted, 48)
    return f"{scale} of {plain(levels[1])}" if len(levels) == 2 else scale


def _curve(ax: "Axes", table: pd.DataFrame, position: int) -> Any:
    color, known = PALETTE[position % len(PALETTE)], table[table.index.notna()].sort_index()
    if "lower" in table:
        ax.fill_between(known.index, known["lower"], known["upper"], color=color, alpha=0.2, lw=0)
    for estimate in table["estimate"][table.index.isna()].dropna():
        ax.axhline(estimate, color=color, linestyle="--", linewidth=1)
    marker = "o" if len(known) < 10 else ""
    return ax.plot(known.index, known["estimate"], color=color, marker=marker)[0]


def _dots(ax: "Axes", table: pd.DataFrame, position: int) -> Any:
    color, rows = PALETTE[position % len(PALETTE)], range(len(table))
    if "lower" in table:
        ax.hlines(rows, table["lower"], table["upper"], color=color)
    return ax.plot(table["estimate"], rows, MARKERS[position % len(MARKERS)], color=color)[0]
