"""Plots of predictions against the truth."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import ConfigError, DataError, counted, quoted
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import choice, integer
from pyrtemis.metrics.ranking import auc, roc_points
from pyrtemis.metrics.results import ClassificationMetrics, measure
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import BLUE, GREY, MARKERS, PALE_BLUE, PALETTE, SQUARE, plain
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.training.verbs import models_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 10_000
_MOST_INSET_CLASSES = 3
_MOST_COUNTED_CLASSES = 20
_MOST_NAMED_CLASSES = 40


def _by_class(rows: Scoring) -> Iterator[tuple[str, Bools, Floats]]:
    """The positive class, or each of more than two: its label, rows and probabilities."""
    names = canvas.plain_each(rows.y.levels)
    for code, probabilities in rows.by_code.items():
        yield names[code], rows.y.values == code, probabilities


@frozen(eq=False)
class _Plotted:
    """One sample of a model: the predictions of each resample, and of all together."""

    mod: Supervised | SupervisedRes
    name: str
    parts: list[Scored]
    pooled: Scoring

    @classmethod
    def of(cls, mod: Supervised | SupervisedRes, what: str | None, verb: str) -> "_Plotted":
        models = models_of(mod, verb)
        name = best_sample(models[0]) if what is None else choice(*models[0].samples)("what", what)
        parts = [model.samples[name] for model in models]
        if not len((pooled := Scored.pooled(parts).scoring()).y):
            raise DataError(
                f"No {name} row could be scored, so there is nothing to plot. If features are "
                "missing, train with setup_SupervisedPreprocessor(impute=True)."
            )
        return cls(mod, name, parts, pooled)

    @classmethod
    def of_classes(cls, mod: Supervised | SupervisedRes, what: str | None, verb: str) -> "_Plotted":
        sample = cls.of(mod, what, verb)
        if not mod.outcome.levels:
            raise ConfigError(
                f"{verb}() is for classification, but the outcome {mod.outcome.name!r} is "
                "numeric. Use plot_true_pred(), or convert it with .astype('category')."
            )
        return sample

    def title(self, ax: "Axes", subject: str, note: str = "") -> None:
        n = len(self.pooled.y)
        rows = counted(n, "prediction")
        if isinstance(self.mod, SupervisedRes):
            rows += f" from {counted(len(self.parts), 'resample')}"
        if unscored := sum(len(part.prediction) for part in self.parts) - n:
            rows += f"; {unscored:,} unscored"
        canvas.title(ax, f"{self.mod.algorithm}: {subject}, {self.name} sample", rows, note)


def best_sample(model: Supervised) -> str:
    """The sample that says most of how a model does on new rows."""
    return next(name for name in ("test", "validation", "training") if name in model.samples)


@frozen(eq=False)
class _Curve:
    """One class's line. Those with the largest `fault` are named, if not all can be."""

    label: str
    fault: float
    points: tuple[Floats, Floats]


def _draw_classes(ax: "Axes | None", curves: list[_Curve], *, marked: bool) -> "Axes":
    crowded = len(curves) > _MOST_INSET_CLASSES
    ax = canvas.axes(ax, (9.4, SQUARE[1]) if crowded else SQUARE)
    named = sorted(curves, key=lambda curve: -curve.fault)[: len(PALETTE)]
    entries = []
    for k, curve in enumerate(each for each in curves if each in named):
        style: Any = {"marker": MARKERS[k]} if marked else {"linestyle": ("-", "--", "-.")[k % 3]}
        entries.append((ax.plot(*curve.points, color=PALETTE[k], **style)[0], curve.label))
    if rest := [curve for curve in curves if curve not in named]:
        for curve in rest:
            [line] = ax.plot(*curve.points, color=GREY, linewidth=0.6, alpha=0.6, zorder=1)
        entries.append((line, f"{len(rest):,} more, which do better"))
    canvas.diagonal(ax)
    canvas.legend(ax, entries, **(canvas.BESIDE if crowded else {"loc": "lower right"}))
    return ax


def _varies(positive: Bools) -> bool:
    return bool(positive.any() and not positive.all())


def plot_roc(
    mod: Supervised | SupervisedRes, what: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier's ROC curve; with more than two classes, each against the rest.

    - `mod`: a model from `train()`. If resampled, the curve is that of the pooled predictions,
      and with two classes each resample that tested both gets a thin curve too.
    - `what`: `"training"`, `"validation"` or `"test"`; by default the last that the model has.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    sample = _Plotted.of_classes(mod, what, "plot_roc")
    curves, measure = [], "pooled AUC" if len(sample.parts) > 1 else "AUC"
    for level, positive, probabilities in _by_class(sample.pooled):
        if _varies(positive):
            area, points = auc(positive, probabilities), roc_points(positive, probabilities)
            curves.append(_Curve(f"{level} ({measure} {dd_sci(area, 3)})", -area, points))
    if not curves:
        raise DataError(
            f"A ROC curve needs two classes, but {mod.outcome.name!r} is "
            f"{quoted(sample.pooled.y.drop_unused().levels)} in every {sample.name} row that was "
            "scored. Use plot_true_pred()."
        )
    ax, note = _draw_classes(ax, curves, marked=False), ""
    if len(sample.parts) > 1 and len(mod.outcome.levels) == 2:
        for part in sample.parts:
            [(_, positive, probabilities)] = _by_class(part.scoring())
            if _varies(positive):
                points, note = roc_points(positive, probabilities), "thin lines: each resample"
                ax.plot(*points, color=PALE_BLUE, linewidth=0.7, alpha=0.7, zorder=1)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity")
    sample.title(ax, "ROC", note)
    return ax


def plot_calibration(
    mod: Supervised | SupervisedRes,
    what: str | None = None,
    *,
    n_bins: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how often a class occurs against its predicted probability.

    - `mod`, `what`, `ax`: as in `plot_roc()`. Resamples are pooled.
    - `n_bins`: the number of points. Each stands for an equal share of the predictions, except
      that equal probabilities stay together.
    """
    sample = _Plotted.of_classes(mod, what, "plot_calibration")
    n_bins, curves = min(integer(1)("n_bins", n_bins), len(sample.pooled.y)), []
    for level, positive, probabilities in _by_class(sample.pooled):
        brier, points = (
            float(np.square(probabilities - positive).mean()),
            _bins(positive, probabilities, n_bins),
        )
        curves.append(_Curve(f"{level} (Brier score {dd_sci(brier, 3)})", brier, points))
    ax = _draw_classes(ax, curves, marked=True)
    ax.set(xlabel="Mean predicted probability", ylabel="Observed share")
    sample.title(ax, "calibration")
    return ax


def _bins(positive: Bools, probabilities: Floats, n_bins: int) -> tuple[Floats, Floats]:
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    bins = np.searchsorted(edges, probabilities)
    sizes = np.bincount(bins)
    x, y = (np.bincount(bins, v)[sizes > 0] / sizes[sizes > 0] for v in (probabilities, positive))
    return x, y


def plot_true_pred(
    mod: Supervised | SupervisedRes, what: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier's confusion matrix, or a regression's predictions against the truth.

    `mod`, `what` and `ax` are as in `plot_roc()`. Resamples are pooled. A cell's shade is its
    share of the true class. More than 10,000 points are drawn as a density.
    """
    sample = _Plotted.of(mod, what, "plot_true_pred")
    metrics = measure(sample.pooled.y, sample.pooled.prediction)
    if isinstance(metrics, ClassificationMetrics):
        ax = _confusion(ax, metrics)
        sample.title(ax, "confusion matrix")
    else:
        ax = _scatter(ax, sample.pooled.y.values, sample.pooled.prediction.values)
        rsq, rmse = (dd_sci(metrics.scores[name], 3) for name in ("rsq", "rmse"))
        note = f"{'Pooled ' * (len(sample.parts) > 1)}R² {rsq}, RMSE {rmse}"
        ax.text(0.03, 0.97, note, transform=ax.transAxes, va="top", fontsize="small")
        name = plain(mod.outcome.name)
        ax.set(xlabel=f"True {name}", ylabel=f"Predicted {name}")
        sample.title(ax, "true and predicted")
    return ax


def _scatter(ax: "Axes | None", true: Floats, predicted: Floats) -> "Axes":
    ax = canvas.axes(ax, SQUARE)
    canvas.diagonal(ax, min(true.min(), predicted.min()), max(true.max(), predicted.max()))
    if len(true) <= _MOST_POINTS:
        size = float(np.clip(600 / math.sqrt(len(true)), 6, 30))
        ax.scatter(true, predicted, size, color=BLUE, alpha=0.5, linewidths=0)
    else:
        extent = *ax.get_xlim(), *ax.get_ylim()
        cells = ax.hexbin(true, predicted, gridsize=70, bins="log", extent=extent, cmap="viridis")
        ax.figure.colorbar(cells, ax=ax, label="Predictions", shrink=0.6)
    return ax


def _confusion(ax: "Axes | None", metrics: ClassificationMetrics) -> "Axes":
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
