"""Plots that compare scores: between candidates, between models, and with chance."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.assessing.performance import a_level, performance
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, ConfigTypeError, counted
from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.catalog import label, reported_metrics
from pyrtemis.metrics.metric import Metric
from pyrtemis.plots import canvas
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.canvas import BLUE, GREY, MARKERS, PALE_BLUE, PALETTE, RED, plain
from pyrtemis.plots.samples import Plotted, plotted
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of
from pyrtemis.tuning.tuner import Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CANDIDATES = 20
_RING: dict[str, Any] = {"marker": "o", "ms": 13, "mfc": "none", "color": "black", "ls": "none"}


@frozen(eq=False)
class _Combination:
    """One combination of options, over the resamples that tried it."""

    options: dict[str, Any]
    score: float
    chosen: bool

    def name(self, without: str | None = None) -> str:
        options = ((name, value) for name, value in self.options.items() if name != without)
        return ", ".join(f"{name}={plain(_option_text(value))}" for name, value in options)


def _option_text(value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_option_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(getattr(value, "__name__", value))


def _candidates(searches: list[Search]) -> list[_Combination]:
    tried: dict[str, dict[str, Any]] = {}
    scores, chosen = defaultdict(list), set()
    for search in searches:
        names = [axis.name for axis in search.axes] or search.grid
        for position, score in enumerate(search.scores.get(searches[0].metric, ())):
            options = {name: search.grid[name][position] for name in names}
            tried[key := repr(options)] = options
            scores[key].append(score)
            if position == search.best:
                chosen.add(key)
    return [_Combination(tried[key], float(np.mean(scores[key])), key in chosen) for key in tried]


def plot_tuning(mod: Supervised | SupervisedRes, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each candidate's validation score, with a ring around the one that was chosen.

    - `mod`: a tuned model. If resampled, scores are means over the resamples, and every
      candidate that one of them chose has a ring.
    - `ax`: the Axes to draw on and return; by default those of a new figure.

    The numeric option with most values runs along the x axis, with a line for each combination
    of the others. Without such an option, or past seven lines, the 20 best candidates are ranked.
    """
    searches = [
        model.tuner for model in models_of(mod, "plot_tuning", with_rows=False) if model.tuner
    ]
    if not searches:
        raise ConfigError(
            f"This {mod.algorithm} model was not tuned. Give an option several candidates with "
            "tune_over(), and train again."
        )
    first, candidates = searches[0], _candidates(searches)
    numeric = [axis for axis in first.axes if all(type(v) in (int, float) for v in axis.values)]
    along = max(numeric, key=lambda axis: len(axis.values)).name if numeric else None
    lines = defaultdict(list)
    for candidate in candidates:
        lines[candidate.name(without=along)].append(candidate)
    notes = [f"mean of {len(searches):,} outer resamples" if len(searches) > 1 else ""]
    if along is not None and len(lines) <= len(PALETTE):
        ax = _curves(ax, lines, along)
        ax.set_ylabel(label(first.metric))
    else:
        ax = _ranking(ax, candidates, maximize=first.maximize)
        ax.set_xlabel(label(first.metric))
        notes.append(canvas.shown(_MOST_CANDIDATES, len(candidates), "best", "candidates"))
    canvas.title(ax, f"{mod.algorithm}: tuning, validation sample", *notes)
    return ax


def _curves(ax: "Axes | None", lines: Mapping[str, list[_Combination]], along: str) -> "Axes":
    def points(candidates: Iterable[_Combination]) -> Floats:
        return np.array(sorted((each.options[along], each.score) for each in candidates)).T

    ax, entries = canvas.axes(ax), []
    for (name, line), color, marker in zip(lines.items(), PALETTE, MARKERS, strict=False):
        entries.append((ax.plot(*points(line), color=color, marker=marker)[0], name))
    every = [candidate for line in lines.values() for candidate in line]
    [ring] = ax.plot(*points(each for each in every if each.chosen), **_RING)
    values = np.unique(points(every)[0])
    if values[0] > 0 and values[-1] >= 20 * values[0] and np.median(values) < values[-1] / 3:
        ax.set_xscale("log")
    elif not (values % 1).any():
        ax.locator_params(axis="x", integer=True)
    ax.set_xlabel(along)
    canvas.legend(
        ax, [*(entry for entry in entries if entry[1]), (ring, "Chosen")], **canvas.BESIDE
    )
    return ax


def _ranking(ax: "Axes | None", candidates: list[_Combination], *, maximize: bool) -> "Axes":
    scores = np.array([candidate.score for candidate in candidates])
    order = np.argsort(-scores if maximize else scores, kind="stable")[:_MOST_CANDIDATES]
    ax = canvas.row_axes(ax, [candidates[position].name() for position in order])
    ax.plot(scores[order], range(len(order)), "o", color=BLUE)
    chosen = np.flatnonzero([candidates[position].chosen for position in order])
    [ring] = ax.plot(scores[order][chosen], chosen, **_RING)
    ax.grid(axis="y", color="#EEEEEE")
    canvas.legend(ax, [(ring, "Chosen")], **canvas.BESIDE)
    return ax


@refusing_r_arguments
def present(
    models: Any, metric: Any = None, *, confidence_level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Compare models of one outcome by their test scores, with the intervals of `performance()`.

    Intervals that overlap do not show that models are equal: `compare()` tests the differences.

    - `models`: a dict of models by name, or a list. A resampled model has a dot for each resample;
      use one seeded resampler, so that the folds match.
    - `metric`: any that `performance()` takes; by default `"balanced_accuracy"`, or `"rsq"`.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    samples, level = plotted(models, None, "present"), a_level("confidence_level", confidence_level)
    y, name = next((sample.mod.outcome, sample.name) for sample in samples.values())
    [metric] = reported_metrics([y.reported_metric if metric is None else metric], y)
    scores = np.array([_score(sample, metric, level) for sample in samples.values()])
    spreads = [_by_resample(sample, metric) for sample in samples.values()]
    ax, rows = canvas.row_axes(ax, canvas.plain_each(samples)), range(len(samples))
    ax.plot(scores[:, 0], rows, "D", color=BLUE, markersize=7, zorder=3)
    ax.hlines(rows, scores[:, 1], scores[:, 2], color=PALE_BLUE, linewidth=6, zorder=1.8)
    canvas.dots(ax, spreads)
    for row, score in enumerate(scores):
        center, lower, upper = (dd_sci(value, 3) for value in score)
        text = center + f" ({lower} to {upper})" * bool(~np.isnan(score[1:]).any())
        ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center")
    ax.set_xlabel(metric.label)
    ax.grid(axis="y", color="#EEEEEE")
    notes = {
        f"bars: {100 * level:g}% intervals": not np.isnan(scores[:, 1:]).all(),
        "under case weights": any(each.pooled.weights is not None for each in samples.values()),
        "dots: each resample": any(map(len, spreads)),
    }
    note = "; ".join(text for text, applies in notes.items() if applies)
    canvas.title(ax, f"Models of {plain(y.name)}, {name} sample", note)
    return ax


def _score(sample: Plotted, metric: Metric, level: float) -> Floats:
    """The estimate and its interval. Only test rows give one."""
    if sample.name != "test":
        return np.array([metric.score(sample.pooled), np.nan, np.nan])
    table = performance(sample.mod, [metric], confidence_level=level)
    return table[["estimate", "lower", "upper"]].to_numpy()[0]  # type: ignore[no-any-return]


def _by_resample(sample: Plotted, metric: Metric) -> Floats:
    """The score of each resample, if the estimate is their mean."""
    if isinstance(sample.mod, Supervised) or metric.pooled or sample.mod.is_pooled:
        return np.empty(0)
    return np.array([metric.score(scoring_of(part)) for part in sample.parts])


def plot_permutation(x: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the scores with shuffled outcomes, and the observed score among them.

    - `x`: the result of `permutation_test()`.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    if not all(hasattr(x, name) for name in ("metric", "observed", "null", "p_value")):
        raise ConfigTypeError(
            f"plot_permutation() takes the result of permutation_test(), not {type(x).__name__}."
        )
    null = np.asarray(x.null, dtype=np.float64)
    defined = null[np.isfinite(null)]
    ax = canvas.axes(ax)
    # Scores that are all equal still get a narrow bar.
    low, high = (defined.min(), defined.max()) if len(defined) else (x.observed, x.observed)
    pad = 0 if low < high else (abs(low) or 1) / 200
    n_bins = 1 if pad else min(int(2 * np.sqrt(len(defined))), 40)
    *_, bars = ax.hist(
        defined, n_bins, range=(low - pad, high + pad), color=PALE_BLUE, edgecolor=GREY
    )
    line = ax.axvline(x.observed, color=RED, linewidth=2)
    entries = [(bars, "Shuffled outcomes"), (line, f"Observed: {dd_sci(x.observed, 3)}")]
    canvas.legend(ax, entries, loc="best")
    ax.set(xlabel=label(x.metric), ylabel="Permutations")
    ax.locator_params(axis="y", integer=True)
    undefined = len(null) - len(defined)
    canvas.title(
        ax,
        f"Permutation test, test sample: p = {x.p_value:.3g}",
        counted(len(null), "permutation"),
        f"{undefined:,} with no score" if undefined else "",
    )
    return ax
