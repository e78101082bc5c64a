"""Plots of Shapley values: every case's, one case's, and one feature's."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, counted
from pyrtemis.data.columns import DISCRETE, NUMERIC, Column, Kind
from pyrtemis.data.frames import to_series
from pyrtemis.explaining.results import SHAP, an_explanation, as_numbers, shap_case
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import BLUE, GREY, RED, plain, plain_each

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS = 30
_N_BINS = 100
_QUANTITIES = {"logit": "log odds of", "log": "log of", "cloglog": "log cumulative hazard of"}


def quantity(x: SHAP, output: str) -> str:
    """What the contributions add up to."""
    outcome = x.model.outcome
    if not outcome.levels and x.link == "identity":
        return plain(outcome.predicted, 48)
    kind = _QUANTITIES.get(x.link, "probability of" if x.link == "identity" else "score of")
    return f"{kind} {plain(output if outcome.levels else outcome.name)}"


def _title(ax: "Axes", x: SHAP, subject: str, note: str = "") -> None:
    calibration = f"{x.calibration} calibration" if x.calibration else ""
    canvas.title(ax, f"{x.algorithm}: {x.estimator} {subject}", calibration, note)


def _swarm(values: Floats, span: float) -> Floats:
    """Offsets within 0.4 of 0 that fan out the dots of each narrow bin."""
    bins = pd.Series(np.rint(values / (span or 1) * _N_BINS))
    places = bins.groupby(bins, dropna=False).cumcount().to_numpy()
    offsets: Floats = (places + 1) // 2 * (-1.0) ** places
    return 0.4 * offsets / max(np.abs(offsets).max(initial=0), 4)


def _dots(ax: "Axes", across: Any, up: Any, color: Any, **style: Any) -> Any:
    many = len(across) > 2_000
    return ax.scatter(across, up, 5 if many else 12, color, lw=0, rasterized=many, **style)


def _shades(column: Column) -> Floats:
    """Each value's rank from 0 to 1, so that no outlier takes up the colours. NaN if unordered."""
    if column.kind in (Kind.FACTOR, Kind.CHARACTER):
        return np.full(len(column), np.nan)
    ranks = pd.Series(as_numbers(column)).rank()
    return np.asarray((ranks - ranks.min()) / (ranks.max() - ranks.min()), np.float64)


def plot_beeswarm(
    x: SHAP, *, class_: object = None, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """Draw each case's contributions as dots, coloured by the rank of the feature's value.

    - `x`: the result of `explain()`. A missing value, or a level without an order, is grey.
    - `class_`: which of more than two classes.
    - `top`: the number of features, by their mean absolute contribution.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    an_explanation("x", x)
    output = x.output(class_)
    sizes = x.varimp[output].sort_values(ascending=False, kind="stable")
    phi = x.phi[output][sizes.index[: canvas.a_top("top", top)]]
    ax = canvas.row_axes(ax, plain_each(phi.columns))
    from matplotlib.colors import LinearSegmentedColormap

    colors = LinearSegmentedColormap.from_list("", [BLUE, "#9467BD", RED]).with_extremes(bad=GREY)
    span = phi.max().max() - phi.min().min()
    rows = [row + _swarm(phi[name].to_numpy(), span) for row, name in enumerate(phi.columns)]
    shades = np.concatenate([_shades(x.features[name]) for name in phi.columns])
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    style = {"cmap": colors, "vmin": 0, "vmax": 1, "plotnonfinite": True}
    dots = _dots(ax, phi.to_numpy().ravel(order="F"), np.concatenate(rows), shades, **style)
    bar = ax.figure.colorbar(dots, ax=ax, label="Value of the feature", aspect=30)
    bar.set_ticks([0, 1], labels=["Low", "High"])
    ax.set_xlabel(f"Contribution to {quantity(x, output)}")
    _title(ax, x, "contributions", canvas.shown(phi.shape[1], len(sizes), "largest", "features"))
    return ax


def plot_waterfall(
    x: SHAP, case: int | str = 0, *, class_: object = None, top: int = 12, ax: "Axes | None" = None
) -> "Axes":
    """Draw the steps from the baseline to one case's prediction, the largest first.

    - `case`: a position, from 0, or a text label of the index.
    - `top`: the number of features that get a bar of their own. The others share one.
    - `x`, `class_`, `ax`: as in `plot_beeswarm()`.
    """
    one, top = shap_case(x, None, case, class_), canvas.a_top("top", top)
    if not np.isfinite(one["predicted"]):
        raise DataError(f"Case {one['case']!r} got no prediction. Fill its gaps, or pick another.")
    steps, rest = one["steps"][:top], one["steps"][top:]
    values = [
        "missing" if pd.isna(value) else f"{float(value):.4g}" if is_number else plain(value, 20)
        for value, is_number in zip(
            steps["value"], (x.features[n].kind in NUMERIC for n in steps["feature"]), strict=True
        )
    ]
    labels = list(map("{} = {}".format, plain_each(steps["feature"]), values))
    sizes = steps["contribution"].to_numpy()
    if len(rest):
        labels.append(counted(len(rest), "other feature"))
        sizes = np.append(sizes, rest["contribution"].sum())
    ends, rows = one["baseline"] + sizes.cumsum(), np.arange(len(sizes))
    ax = canvas.row_axes(ax, labels)
    ax.barh(rows, sizes, 0.7, ends - sizes, color=np.where(sizes > 0, RED, BLUE))
    ax.vlines(ends[:-1], rows[:-1] - 0.35, rows[1:] + 0.35, color=GREY, linewidth=0.8)
    for row, size, right in zip(rows.tolist(), sizes, np.maximum(ends, ends - sizes), strict=True):
        ax.text(right, row, f" {size:+.3g}", va="center", fontsize="small")
    lines = [
        (ax.axvline(one[name], color=color, ls="--", lw=1, zorder=0), f"{name} {one[name]:.4g}")
        for name, color in (("baseline", GREY), ("predicted", "black"))
    ]
    canvas.legend(ax, lines, **canvas.BESIDE)
    ax.use_sticky_edges = False
    ax.margins(x=0.16)
    ax.set_xlabel(f"Predicted {quantity(x, one['class'])}")
    _title(ax, x, f"contributions for case {plain(one['case'])}")
    return ax


def plot_dependence(
    x: SHAP, feature: str, *, class_: object = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw each case's contribution from one feature against that feature's value.

    Spread at one value comes from interactions. Cases that lack the feature are grey marks at the
    left, or a row of their own among levels. The other arguments are those of `plot_beeswarm()`.
    """
    an_explanation("x", x)
    column, output = x.column(feature), x.output(class_)
    phi, note = x.phi[output][feature].to_numpy(), ""
    label = f"Contribution to {quantity(x, output)}"
    if column.kind in DISCRETE:
        factor = column.as_factor()
        codes, counts = np.unique(factor.values, return_counts=True)
        shown = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        note = canvas.shown(len(shown), len(codes), "commonest", "levels")
        ax = canvas.row_axes(ax, plain_each((*factor.levels, "(missing)")[code] for code in shown))
        span = float(pd.Series(phi).max() - pd.Series(phi).min())
        for row, own in enumerate(phi[factor.values == code] for code in shown):
            _dots(ax, own, row + _swarm(own, span), BLUE)
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        ax.set(xlabel=label, ylabel=plain(feature))
    else:
        ax, gaps = canvas.axes(ax), column.is_missing()
        _dots(ax, to_series(column, pd.RangeIndex(len(phi)))[~gaps], phi[~gaps], BLUE, alpha=0.7)
        if gaps.any():
            edge = ax.get_yaxis_transform()
            marks = ax.plot(np.full(gaps.sum(), 0.015), phi[gaps], "_", color=GREY, transform=edge)
            canvas.legend(ax, [(marks[0], "missing")])
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        ax.set(xlabel=plain(feature), ylabel=label)
    _title(ax, x, f"contributions of {plain(feature)}", note)
    return ax
