"""Kaplan and Meier's curves, with the numbers at risk: of a model's risk groups, or of any."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.assessing.performance import a_level
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import flag, integer, optional
from pyrtemis.data.dtypes import label_of
from pyrtemis.metrics.intervals import t_quantile
from pyrtemis.metrics.verbs import aligned_columns, complete_rows
from pyrtemis.outcomes.follow_up import LifeTable
from pyrtemis.outcomes.reading import as_survival
from pyrtemis.outcomes.survival import SurvivalOutcome, SurvivalPrediction
from pyrtemis.plots import canvas
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.canvas import BLUE, GREY, PALETTE, RED, plain, plain_each
from pyrtemis.plots.risks import Limits, given_limits
from pyrtemis.plots.samples import Plotted
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKED = 300
"""Of more censored times than this in a group, none gets a tick."""
_LEVEL = optional(a_level)
_RISK_NAMES = {1: ["All"], 2: ["Low", "High"], 3: ["Low", "Middle", "High"]}
_RISK_COLORS = {2: (BLUE, RED), 3: (BLUE, GREY, RED)}


def plot_survival(
    mod: Supervised | SupervisedRes,
    what: str | None = None,
    *,
    n_groups: int = 3,
    confidence_level: float | None = 0.95,
    marks_censored: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the observed survival of the cases with low to high predicted risk, and their numbers.

    - `mod`, `what`, `ax`: as in `plot_roc()`. A case that several resamples tested counts once.
    - `n_groups`: of about equal size. With a horizon, dots show each group's mean prediction.
    - `confidence_level`: that of the pointwise bands, or None. They are for independent rows, so
      groups, periods and weights get none.
    - `marks_censored`: whether to put a tick where a case was censored.
    """
    sample = Plotted.of(mod, what, "plot_survival")
    every, n_groups = Scored.pooled(sample.parts), integer(1, len(PALETTE))("n_groups", n_groups)
    y, prediction = every.truth.y, every.prediction
    if not (isinstance(y, SurvivalOutcome) and isinstance(prediction, SurvivalPrediction)):
        raise ConfigError("plot_survival() is for a model from train(followup=...).")
    rows = np.arange(len(y)) if every.rows is None else every.rows
    each = pd.DataFrame(np.column_stack([prediction.scores, prediction.risks]), rows).dropna()
    means, weights = each.groupby(level=0).mean(), every.truth.weights
    if weights is not None:
        means = means[weights[means.index] > 0]
        weights = None if sample.pooled.weights is None else weights[means.index]
    cuts = np.quantile(scores := means.iloc[:, 0], np.arange(1, n_groups) / n_groups)
    used, codes = np.unique(cuts.searchsorted(scores), return_inverse=True)
    names = _RISK_NAMES.get(len(used), [f"Risk {k + 1}" for k in range(len(used))])
    colors = dict(zip(names, _RISK_COLORS.get(len(used), PALETTE), strict=False))
    level = _LEVEL("confidence_level", confidence_level)
    has_periods = mod.config.time_column() and sample.pooled.groups is not None
    level = None if mod.config.group_column() or has_periods or weights is not None else level
    ticks = flag("marks_censored", marks_censored)
    ax = _curves(
        ax, y.take(means.index.to_numpy()), codes, colors, level, ticks=ticks, weights=weights
    )
    for code, color in enumerate(colors.values()):
        own = (codes == code) * (1 if weights is None else weights)
        risks = own @ means.to_numpy()[:, 1:] / own.sum()
        ax.plot(y.times, 1 - risks, "o", ms=4, mfc="white", color=color)
    ax.set(xlabel=plain(y.followup), ylabel=f"Share without {plain(y.event)}")
    headline = f"{mod.algorithm}: survival by predicted risk, {sample.name} sample"
    canvas.title(ax, headline, sample.size, "dots: mean prediction" * y.has_risks)
    return ax


@refusing_r_arguments
def draw_survfit(
    time: Any,
    event: Any,
    group: Any = None,
    *,
    positive_class: Any = None,
    confidence_level: float | None = 0.95,
    nrisk_table: bool = True,
    xlim: tuple[float, float] | None = None,
    xlab: str = "Time",
    ylab: str = "Survival",
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Survival curves: what R draws from `survfit(Surv(time, event) ~ group)`.

    - `time`, `event`, `positive_class`: as the follow-up and the outcome of `train()`.
    - `group`: labels, each with a curve. A case with a missing value is left out.
    - `confidence_level`: that of R's pointwise bands, or None for none.
    - `nrisk_table`: whether to give the numbers at risk, under the curves.
    - `xlim`, `xlab`, `ylab`, `main`, `ax`: the span of time, the labels, the title and the Axes.
    """
    columns = aligned_columns(time=time, event=event, **{} if group is None else {"group": group})
    rows = complete_rows(columns)
    followup, seen, *groups = (column.take(rows) for column in columns)
    named = None if positive_class is None else label_of(positive_class)
    y = as_survival(seen, followup, None, named)
    codes, names = canvas.coded(*groups) if groups else (np.zeros(len(y), np.intp), ["All"])
    colors = dict(zip(names, PALETTE, strict=False))
    level = _LEVEL("confidence_level", confidence_level)
    span = given_limits(xlim, "xlim", "time", math.inf)
    ax = _curves(ax, y, codes, colors, level, span, counts=flag("nrisk_table", nrisk_table))
    return canvas.labelled(ax, main, xlab, ylab)


def _curves(
    ax: "Axes | None",
    y: SurvivalOutcome,
    codes: Ints,
    colors: dict[str, str],
    level: float | None,
    span: Limits | None = None,
    *,
    counts: bool = True,
    ticks: bool = True,
    weights: Floats | None = None,
) -> "Axes":
    """`colors` has each group's, by its name, in the order of the `codes`."""
    ax, entries, tables = canvas.axes(ax, (6.4, 4.4 + 0.2 * len(colors) * counts)), [], []
    for code, (name, color) in enumerate(zip(plain_each(colors), colors.values(), strict=True)):
        follow_up = y.take(np.flatnonzero(codes == code)).follow_up
        tables.append(follow_up.table())
        table = tables[-1] if weights is None else follow_up.table(weights[codes == code])
        times, left = np.append(0, table.times), table.censored > 0
        entries.append((ax.step(times, table.survival, where="post", color=color)[0], name))
        if ticks and left.sum() <= _MOST_TICKED:
            ax.plot(table.times[left], table.survival[1:][left], "|", ms=5, color=color)
        if level is not None:
            ax.fill_between(times, *_band(table, level), step="post", color=color, alpha=0.14, lw=0)
    ax.set(xlim=span or (0, 1.02 * y.time.max() or 1), ylim=(0, 1.02))
    if len(colors) > 1:
        canvas.legend(ax, entries, loc="best")
    if counts:
        _numbers_at_risk(ax, tables, entries)
    return ax


def _band(table: LifeTable, level: float) -> tuple[Floats, Floats]:
    """From Greenwood's variance of the log, as R's `survfit` has it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = table.events / (table.at_risk * (table.at_risk - table.events))
        reach = np.exp(t_quantile(level, np.inf) * np.sqrt(np.append(0, steps.cumsum())))
        return table.survival / reach, (table.survival * reach).clip(max=1)


def _numbers_at_risk(ax: "Axes", tables: list[LifeTable], lines: list[tuple[Any, str]]) -> None:
    low, high = ax.get_xlim()
    ticks = (ticks := ax.get_xticks())[(low <= ticks) & (ticks <= high)]
    under: Any = {"textcoords": "offset points", "va": "top", "size": "small"}
    ax.annotate("At risk", (0, 0), (-18, -34), "axes fraction", ha="right", **under)
    for k, (table, (line, name)) in enumerate(zip(tables, lines, strict=True)):
        drop, color = -47 - 12 * k, line.get_color()
        ax.annotate(name, (0, 0), (-18, drop), "axes fraction", ha="right", color=color, **under)
        numbers = np.append(table.at_risk, 0)[table.times.searchsorted(ticks)]
        for tick, n in zip(ticks, numbers, strict=True):
            place: Any = (tick, 0), (0, drop), ax.get_xaxis_transform()
            ax.annotate(f"{n:,.0f}", *place, ha="center", **under)
