"""Plots of what a model made of its variables: importance, selection and impact codes."""

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.base_r.labels import labelify as as_labels
from pyrtemis.base_r.vectors import as_numbers
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.options import choice, flag, instance, number, text
from pyrtemis.plots import canvas
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.canvas import BLUE, GREY, MARKERS, PALE_BLUE, PALETTE, plain, plain_each
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAN = instance(
    Treatments | TreatmentPlan | Experiment | Supervised | SupervisedRes,
    "the result of treat(), a vtreat plan, or a model from train()",
)


def _bars(ax: "Axes | None", labels: list[str], lengths: Any, color: Any = BLUE) -> "Axes":
    ax = canvas.row_axes(ax, labels)
    ax.barh(range(len(labels)), lengths, 0.7, color=color)
    ax.axvline(0, color=GREY, linewidth=0.8)
    return ax


def _mean_bars(
    ax: "Axes | None", labels: list[str], values: pd.DataFrame, lengths: Any = None
) -> "Axes":
    """A bar for each row, by default its mean, and a dot for each of several resamples."""
    if values.shape[1] == 1:
        return _bars(ax, labels, values.iloc[:, 0])
    ax = _bars(ax, labels, values.mean(axis=1) if lengths is None else lengths, PALE_BLUE)
    canvas.dots(ax, values.to_numpy())
    return ax


def _standing_bars(
    ax: "Axes | None", labels: list[str], values: pd.DataFrame, lengths: Any
) -> "Axes":
    ax = canvas.axes(ax, (max(6.4, 1.5 + 0.3 * len(labels)), 4.8))
    is_resampled = values.shape[1] > 1
    ax.bar(range(len(labels)), lengths, 0.7, color=PALE_BLUE if is_resampled else BLUE)
    ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.axhline(0, color=GREY, linewidth=0.8)
    if is_resampled:
        canvas.dots(ax, values.to_numpy(), standing=True)
    return ax


def _averaged(n_resamples: int) -> str:
    return f"dots: each of {n_resamples:,} resamples" if n_resamples > 1 else ""


@refusing_r_arguments
def plot_varimp(
    mod: Supervised | SupervisedRes,
    *,
    measure: str | None = None,
    top: int = 20,
    plot_top: float | None = None,
    show_top: int | None = None,
    orientation: str = "h",
    summarize_fn: str = "mean",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the most important variables, by the learner's own measure.

    - `mod`: a model from `train()`. If resampled, a bar is the mean and a dot one resample; a
      variable counts as 0 in a resample whose model lacks it.
    - `measure`: the name of that measure, for R's scripts. Each learner here has one.
    - `top`: the number of variables. A coefficient is drawn, and ranked, times its column's
      standard deviation, so that units do not matter.
    - `plot_top`, `show_top`: R's names for `top`. A `plot_top` of up to 1 is a share of them all.
    - `orientation`: "h" for bars that lie, "v" for bars that stand.
    - `summarize_fn`: "mean" or "median", for a bar over resamples.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    models = models_of(mod, "plot_varimp", with_rows=False)
    top = canvas.a_top("top", top) if show_top is None else canvas.a_top("show_top", show_top)
    each = [model.model.comparable_varimp() for model in models]
    if not (found := [varimp for varimp in each if varimp is not None]):
        raise ConfigError(
            f"This {mod.algorithm} model has no measure of importance. GLM and CART have one, "
            "and so has Ranger if its importance option is set."
        )
    if measure is not None:
        choice(str(next(m.varimp.name for m in models if m.varimp is not None)))("measure", measure)
    table = pd.concat(found, axis=1, ignore_index=True)
    table = table.drop("(Intercept)", errors="ignore").dropna(how="all").fillna(0)
    if table.empty:
        raise DataError(f"This {mod.algorithm} model uses no variable, so there is none to draw.")
    lengths = table.agg(choice("mean", "median")("summarize_fn", summarize_fn), axis=1).to_numpy()
    top = top if plot_top is None else _n_shown(plot_top, len(table))
    ax = _largest(ax, table, lengths, top, orientation, str(found[0].name).replace("_", " "))
    canvas.title(
        ax,
        f"{mod.algorithm}: variable importance, training sample",
        canvas.shown(top, len(table), "largest", "variables"),
        _averaged(table.shape[1]),
    )
    return ax


@refusing_r_arguments
def draw_varimp(
    x: Any,
    names: Any = None,
    *,
    main: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    plot_top: float = 1,
    orientation: str = "v",
    labelify: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Bars of importance, as `plot_varimp()` draws them.

    - `x`, `names`: numbers, and their names; by default those of a Series or dict.
    - `plot_top`, `orientation`, `ax`: as in `plot_varimp()`. At most 200 are drawn.
    - `labelify`: write `age_at_visit` as `Age at Visit`.
    - `main`, `xlab`, `ylab`: the title, and the labels of the axes.
    """
    lengths = np.nan_to_num(as_numbers("x", x))
    if (np.abs(lengths) > 1e300).any():
        raise DataError("x holds infinite values, which no bar can show. Leave them out.")
    names = canvas.given_names("names", names, x)
    if not len(names) == len(lengths) > 0:
        raise DataError(
            f"x has {len(lengths):,} values and {len(names):,} names. Give one of each."
        )
    table = pd.DataFrame(lengths, list(as_labels(names)) if flag("labelify", labelify) else names)
    top = _n_shown(plot_top, len(table))
    ax = _largest(ax, table, lengths, top, orientation, "variable importance")
    return canvas.labelled(ax, main, xlab, ylab)


def _n_shown(plot_top: float, n_all: int) -> int:
    share = number(0, above=True)("plot_top", plot_top)
    n = share if share > 1 else min(ceil(round(share * n_all, 9)), canvas.MOST_ROWS)
    return int(canvas.a_top("plot_top", n))


def _largest(
    ax: "Axes | None", table: pd.DataFrame, lengths: Any, top: int, orientation: str, measure: str
) -> "Axes":
    is_lying = choice("h", "v")("orientation", orientation) == "h"
    largest = table.iloc[order := np.argsort(-np.abs(lengths), kind="stable")[:top]]
    draw = _mean_bars if is_lying else _standing_bars
    ax = draw(ax, plain_each(largest.index), largest, lengths[order])
    (ax.xaxis if is_lying else ax.yaxis).set_label_text(measure.capitalize())
    return ax


def plot_selection(
    mod: Supervised | SupervisedRes, *, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """Draw the best features' p-values or, if resampled, how often each feature was selected.

    - `mod`: a model trained with `selection_config`. A method with no p-values shows its scores.
    - `top`, `ax`: as in `plot_varimp()`.
    """
    models, top = models_of(mod, "plot_selection", with_rows=False), canvas.a_top("top", top)
    if (selection := models[0].selection) is None:
        raise ConfigError(
            "The model has no feature selection to plot. "
            "Train it with selection_config=setup_FeatureSelection()."
        )
    if isinstance(mod, SupervisedRes) and (shares := mod.selection_frequency) is not None:
        ax = _bars(ax, plain_each(shares.index[:top]), shares.iloc[:top])
        ax.set(xlabel=f"Share of {counted(len(models), 'resample')} that selected it", xlim=(0, 1))
        note = canvas.shown(top, len(shares), "commonest", "features ever selected")
    else:
        ax = _selection_scores(ax, selection.scores.head(top))
        note = f"{len(selection.selected):,} of {counted(len(selection.features), 'feature')} kept"
    canvas.title(ax, "Feature selection, training sample", note)
    return ax


def _selection_scores(ax: "Axes | None", scores: pd.DataFrame) -> "Axes":
    p_values, selected = scores["p_value"].to_numpy(), scores["selected"].tolist()
    tested = not np.isnan(p_values).all()
    lengths: Any = -np.log10(np.maximum(p_values, np.finfo(float).tiny))
    lengths = lengths if tested else scores["statistic"].replace([np.inf, -np.inf], np.nan)
    colors = [BLUE if kept else "#CCCCCC" for kept in selected]
    ax = _bars(ax, plain_each(scores.index), lengths, colors)
    ax.set_xlabel("-log10(p)" if tested else "Score")
    bars = dict(zip(selected, ax.containers[-1], strict=True))
    entries = [(bar, "Selected" if kept else "Not selected") for kept, bar in bars.items()]
    canvas.legend(ax, entries, loc="lower right")
    return ax


def plot_impact(x: Any, column: str, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw the impact codes of a column's commonest levels, each labelled with its rows.

    - `x`: the result of `treat()`, a `vtreat` plan or experiment, or a model trained with
      `treatment_config`. If resampled, a bar is the mean over the resamples that saw the level.
    - `column`: the name of a categorical column.
    - `top`, `ax`: as in `plot_varimp()`.

    With more than two classes, each of the first seven has its own marker.
    """
    plans, column, top = _plans(x), text("column", column), canvas.a_top("top", top)
    # A resample that saw only two levels has no codes. If none has any, the first says why.
    plans = [plan for plan in plans if column in plan.level_weights] or plans
    tables = [plan.impact_table(column) for plan in plans]
    # Coded by position, since a missing level is a level too.
    keys, levels = pd.factorize(pd.concat(t["level"] for t in tables), use_na_sentinel=False)
    resamples = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    stacked = pd.concat(tables).drop(columns="level").set_index([keys, resamples])
    means = stacked.groupby(level=0).mean()
    codes = means.columns[1:]
    common = means.nlargest(top, "n").sort_values(codes[0], ascending=False, kind="stable")
    names = plain_each("(missing)" if pd.isna(levels[key]) else levels[key] for key in common.index)
    labels = [f"{name} ({round(n, 1):,.10g})" for name, n in zip(names, common["n"], strict=True)]
    classes = plans[0].class_labels or []
    notes = [canvas.shown(len(common), len(means), "commonest", "levels")]
    if len(classes) > 1:
        ax = _class_markers(ax, labels, common[codes], classes)
        notes.append(canvas.shown(len(PALETTE), len(classes), "first", "classes"))
    else:
        ax = _mean_bars(ax, labels, stacked[codes[0]].unstack().loc[common.index])
        notes.append(_averaged(len(plans)))
    of_class = f" of {plain(classes[0])}" if len(classes) == 1 else ""
    measure = f"log odds{of_class}" if classes else "the mean outcome"
    ax.set(xlabel=f"Change in {measure}", ylabel="Level (rows)")
    canvas.title(ax, f"Impact of {plain(column)}, training sample", *notes)
    return ax


def _plans(x: object) -> list[Treatments]:
    _PLAN("x", x)
    if isinstance(x, Experiment):
        x = x.treatments
    if isinstance(x, TreatmentPlan):
        x = x.learned
    if isinstance(x, Treatments):
        return [x]
    plans = [model.treatments for model in models_of(x, "plot_impact", with_rows=False)]
    if plans[0] is None:
        raise ConfigError(
            "The model has no impact codes to plot. "
            "Train it with treatment_config=setup_Treatments()."
        )
    return plans


def _class_markers(
    ax: "Axes | None", labels: list[str], codes: pd.DataFrame, classes: list[str]
) -> "Axes":
    ax, entries = canvas.row_axes(ax, labels), []
    for name, values, color, marker in zip(classes, codes.T.values, PALETTE, MARKERS, strict=False):
        entries.append((ax.plot(values, range(len(labels)), marker, color=color)[0], plain(name)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.grid(axis="y", color="#EEEEEE")
    canvas.legend(ax, entries, **canvas.BESIDE)
    return ax
