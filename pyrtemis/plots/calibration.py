"""Observed against predicted risks, drawn from scorings by name."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.calibration import CalibrationCurve, calibration_curve
from pyrtemis.metrics.intervals import two_way
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import GREY
from pyrtemis.plots.risks import Limits, Risks, Sheet, bulk, is_named, limits_for, styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_BARS, _N_POINTS = 60, 10
_MOST_BANDS = 3


def calibration_curves(
    named: Mapping[str, Scoring],
    ax: "Axes | None",
    class_: object = None,
    limits: Limits | None = None,
    n_bins: int | None = None,
    confidence_level: float | None = 0.95,
    by_width: bool = False,
) -> "Axes":
    """A smooth curve for each line, above the distribution of its risks."""
    lines = Risks.each(named, class_)
    n_bins = _N_POINTS * (len(lines) == 1) if n_bins is None else n_bins
    briers = [line.mean(np.square(line.risks - line.positive)) for line in lines]
    labels = [f"{a.label} (Brier {dd_sci(b, 3)})" for a, b in zip(lines, briers, strict=True)]
    curves = [_curve(line, confidence_level or 0.95) for line in lines]
    points = [_bins(line, n_bins, by_width) for line in lines] if n_bins else []
    if limits is None:
        ends = bulk(lines)
        observed = [np.interp(own, c.risk, c.observed) for own, c in zip(ends, curves, strict=True)]
        limits = limits_for(np.concatenate([*ends, *observed, *(y for _, y in points)]))
    ax, entries, drawn = (sheet := Sheet.of(ax, labels, 5.9)).ax, [], styles(briers)
    for xy, style in zip(points, drawn, strict=False):
        ax.plot(*xy, "o", color=style["color"], markersize=4)
    for curve, style, label in zip(curves, drawn, labels, strict=True):
        # Where all risks are equal, the curve is a point.
        marker = "none" if curve.risk[0] < curve.risk[-1] else "D"
        entries.append((ax.plot(curve.risk, curve.observed, marker=marker, **style)[0], label))
    notes = []
    if confidence_level and len(lines) <= _MOST_BANDS:
        for curve, style in zip(curves, drawn, strict=True):
            shade: Any = {"color": style["color"], "alpha": 0.14, "linewidth": 0}
            band = ax.fill_between(curve.risk, curve.lower, curve.upper, **shade)
        notes.append((band, f"{100 * confidence_level:g}% band"))
    canvas.diagonal(ax, *limits)
    _distributions(ax, lines, drawn, limits)
    sheet.legend(entries, "upper left", *notes)
    event = f" of {lines[0].event}" if len({line.event for line in lines}) == 1 else ""
    outside = max(line.mean((line.risks < limits[0]) | (line.risks > limits[1])) for line in lines)
    cut = f"\n({'up to ' * (len(lines) > 1)}{100 * outside:.2g}% of risks lie beyond the axis)"
    ax.set(xlabel=f"Predicted probability{event}{cut * bool(outside)}", ylabel="Observed share")
    return ax


def _curve(line: Risks, level: float) -> CalibrationCurve:
    each = [
        calibration_curve(line.positive, line.risks, line.weights, way, level) for way in line.ways
    ]
    ends = two_way(each[0].observed, np.array([(curve.lower, curve.upper) for curve in each]))
    return CalibrationCurve(each[0].risk, each[0].observed, *ends.clip(0, 1))


def _bins(line: Risks, n_bins: int, by_width: bool) -> tuple[Floats, Floats]:
    n_bins = min(n_bins, len(line.risks))
    shares = np.arange(1, n_bins) / n_bins
    bins = np.searchsorted(shares if by_width else line.quantiles(shares), line.risks)
    weights = np.ones(len(bins)) if line.weights is None else line.weights
    sizes, x, y = (np.bincount(bins, weights * v) for v in (1, line.risks, line.positive))
    return x[sizes > 0] / sizes[sizes > 0], y[sizes > 0] / sizes[sizes > 0]


def _distributions(
    ax: "Axes", lines: Sequence[Risks], drawn: Sequence[Mapping[str, Any]], limits: Limits
) -> None:
    """Histograms under the curves, each to its own scale. One line's is parted by its outcome."""
    edges, strips = np.linspace(*limits, _N_BARS + 1), []
    for line, style in zip(lines, drawn, strict=True):
        bins = np.searchsorted(edges[:-1], line.risks, "right") + (line.risks > limits[1])
        events, others = (part[1:-1] for part in line.shares(bins, _N_BARS + 2))
        if len(lines) == 1:
            strips += [(events, style["color"], "Events"), (others, GREY, "Others")]
        elif is_named(style):
            strips.append((events + others, style["color"], ""))
    floor, span = ax.get_ylim()[0], limits[1] - limits[0]
    height, ticks = span * min(0.08, 0.22 / len(strips)), ax.get_yticks()
    # Curves that leave the limits must not run into the histograms.
    ax.axhspan(
        floor - span, floor, facecolor=ax.get_facecolor(), edgecolor=GREY, lw=0.5, zorder=2.1
    )
    for shares, color, name in strips:
        floor -= height
        tops = floor + 0.85 * height * shares / (shares.max() or 1)
        ax.stairs(tops, edges, baseline=floor, fill=True, color=color, alpha=0.8, zorder=2.2)
        place: Any = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": "center"}
        ax.text(-0.015, floor + height / 3, name, fontsize="x-small", **place)
    ax.set_yticks(ticks[(limits[0] - 1e-9 <= ticks) & (ticks <= limits[1] + 1e-9)])
    ax.set_ylim(floor - span / 100, limits[1] + span / 40)
