"""What follows from cutting risks at each threshold, drawn from scorings by name."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.ranking import auc, average_precision, roc_points
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import GREY, PALE_BLUE
from pyrtemis.plots.risks import (
    Limits,
    Risks,
    Sheet,
    bulk,
    is_named,
    limits_for,
    of_event,
    one_event,
    styles,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_THRESHOLDS = 201
_UNIT = -0.025, 1.025
_REFERENCE: dict[str, Any] = {"color": "black", "linewidth": 1}


def roc_curves(
    named: Mapping[str, Scoring], ax: "Axes | None", class_: object = None, measure: str = "AUC"
) -> "Axes":
    lines = Risks.varying(named, class_, "A ROC curve")
    areas = [auc(line.positive, line.risks, line.weights) for line in lines]
    labels = _labels(lines, measure, areas)
    ax, entries = (sheet := Sheet.of(ax, labels)).ax, []
    for line, style, label in zip(lines, styles([-area for area in areas]), labels, strict=True):
        points = roc_points(line.positive, line.risks, line.weights)
        entries.append((ax.plot(*points, **style)[0], label))
    canvas.diagonal(ax)
    sheet.legend(entries, "lower right")
    ax.set(xlabel="1 - specificity", ylabel=of_event("Sensitivity", lines))
    return ax


def thin_roc_curves(ax: "Axes", scorings: Sequence[Scoring]) -> bool:
    """Behind the others, a curve for each scoring that has both classes. Says if any had."""
    each = [line for rows in scorings if len(rows.y) for line in Risks.each({"": rows})]
    lines = [line for line in each if 0 < line.prevalence < 1]
    for line in lines:
        points, alpha = roc_points(line.positive, line.risks, line.weights), 7 / max(len(lines), 10)
        ax.plot(*points, color=PALE_BLUE, linewidth=0.7, alpha=max(alpha, 0.1), zorder=1)
    return bool(lines)


def _labels(lines: Sequence[Risks], measure: str, scores: Sequence[float]) -> list[str]:
    pairs = zip(lines, scores, strict=True)
    return [f"{line.label} ({measure} {dd_sci(score, 3)})" for line, score in pairs]


def _baselines(
    lines: Sequence[Risks], drawn: Sequence[Mapping[str, Any]]
) -> list[tuple[float, str]]:
    """The prevalence in grey if the lines share it, or else each named line's in its colour."""
    shares = [line.prevalence for line in lines]
    if np.ptp(shares) <= max(shares) / 200:
        return [(shares[0], GREY)]
    return [(p, style["color"]) for p, style in zip(shares, drawn, strict=True) if is_named(style)]


def precision_recall_curves(
    named: Mapping[str, Scoring], ax: "Axes | None", class_: object = None
) -> "Axes":
    lines = Risks.varying(named, class_, "A precision-recall curve")
    areas = [average_precision(line.positive, line.risks, line.weights) for line in lines]
    labels = _labels(lines, "PR AUC", areas)
    ax, entries = (sheet := Sheet.of(ax, labels)).ax, []
    drawn = styles([-area for area in areas])
    for line, style, label in zip(lines, drawn, labels, strict=True):
        alarms, recall = roc_points(line.positive, line.risks, line.weights)
        hits = recall[1:] * line.prevalence
        with np.errstate(invalid="ignore"):
            precision = hits / (hits + alarms[1:] * (1 - line.prevalence))
        [curve] = ax.plot(recall, np.append(precision[0], precision), ds="steps-pre", **style)
        entries.append((curve, label))
    chance = _baselines(lines, drawn)
    for share, color in chance:
        rule = ax.axhline(share, color=color, linestyle=":", linewidth=1.2)
    value = f" ({share:.3g})" if len(chance) == 1 else ""
    corner = "upper right" if np.mean(areas) < 0.55 else "lower left"
    sheet.legend(entries, corner, (rule, f"Prevalence{value}"))
    ax.set(xlim=_UNIT, ylim=_UNIT, aspect="equal", xlabel="Recall (sensitivity)")
    ax.set_ylabel(of_event("Precision", lines))
    return ax


def _thresholds(lines: Sequence[Risks], limits: Limits | None, *more: float) -> Floats:
    reached = np.append(bulk(lines), [*more, *(line.prevalence for line in lines)])
    return np.linspace(*limits or limits_for(reached), _N_THRESHOLDS)


def decision_curves(
    named: Mapping[str, Scoring],
    ax: "Axes | None",
    class_: object = None,
    limits: Limits | None = None,
) -> "Axes":
    """Net benefit (Vickers and Elkin, 2006): a false positive costs the threshold's odds."""
    lines = one_event(Risks.varying(named, class_, "A decision curve"), "A decision curve")
    thresholds = (grid := _thresholds(lines, limits, 0))[grid < 1]
    odds = thresholds / (1 - thresholds)
    benefits = [hits - alarms * odds for hits, alarms in (own.called(thresholds) for own in lines)]
    labels = [line.label for line in lines] if len(lines) > 1 else canvas.plain_each(named)
    ax, entries = (sheet := Sheet.of(ax, labels, 4.6)).ax, []
    drawn = styles([-benefit.mean() for benefit in benefits])
    for benefit, style, label in zip(benefits, drawn, labels, strict=True):
        entries.append((ax.plot(thresholds, benefit, **style)[0], label))
    for share, color in _baselines(lines, drawn):
        benefit = share - (1 - share) * odds
        [everyone] = ax.plot(thresholds, benefit, color=color, linewidth=3, alpha=0.5, zorder=1)
    nobody = ax.axhline(0, zorder=1, **_REFERENCE)
    sheet.legend(entries, "best", (everyone, "Treat all"), (nobody, "Treat none"))
    most = max(line.prevalence for line in lines)
    ax.set(xlim=(grid[0], grid[-1]), ylim=(-most / 5, most * 1.05), ylabel="Net benefit")
    ax.set_xlabel(f"Threshold probability of {lines[0].event}")
    return ax


def threshold_curves(
    rows: Scoring,
    ax: "Axes | None",
    class_: object = None,
    limits: Limits | None = None,
    marks: Sequence[float] = (),
) -> "Axes":
    """Four rates against the threshold. `marks` are thresholds that are in use."""
    plot = "A plot of thresholds"
    [line] = one_event(Risks.varying({"": rows}, class_, plot), plot)
    # A mark far beyond every risk would squeeze the curves into a corner.
    thresholds = _thresholds([line], limits, *(m for m in marks if m <= 2 * bulk([line]).max()))
    # From one set of sums, so that rounding leaves no row out where all are called.
    (events, *_), (others, *_) = called = line.called(np.append(0, thresholds))
    hits, alarms = (each[1:] for each in called)
    with np.errstate(invalid="ignore"):
        rates = {
            "Sensitivity": hits / events,
            "Specificity": 1 - alarms / others,
            "PPV": hits / (hits + alarms),
            "NPV": (others - alarms) / (others - alarms + (events - hits)),
        }
    ax = canvas.axes(ax, (7.4, 4.4))
    entries = [
        (ax.plot(thresholds, rate, **style)[0], name)
        for (name, rate), style in zip(rates.items(), styles([0] * len(rates)), strict=True)
    ]
    if marks:
        low, high = min(marks), max(marks)
        rule = ax.axvline(np.median(marks), linestyle=":", **_REFERENCE)
        text = f"Threshold {np.median(marks):.3g}"
        if low < high:
            ax.axvspan(low, high, color=GREY, alpha=0.15, linewidth=0)
            text = f"Median {text.lower()}\n({low:.3g} to {high:.3g})"
        shown = thresholds[0] <= np.median(marks) <= thresholds[-1]
        entries.append((rule, text + "\n(beyond the axis)" * (not shown)))
    canvas.legend(ax, entries, **canvas.BESIDE)
    ax.set(xlim=(thresholds[0], thresholds[-1]), ylim=_UNIT, ylabel="Rate")
    ax.set_xlabel(f"Threshold probability of {line.event}")
    return ax
