"""Plots of many tests: the volcano and the Manhattan plot."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.analyses.mass_glm import MassGLM
from pyrtemis.base_r.adjusting import ADJUSTMENTS, p_adjust
from pyrtemis.base_r.vectors import as_numbers, as_vector
from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.options import choice, flag, instance, integer, number, optional
from pyrtemis.plots import canvas
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.canvas import BLUE, GREY, MARKERS, PALETTE, RED, plain, plain_each

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Transform = Callable[[Floats], Any] | None

_MOST_TICKS = 50
_MOST_VECTOR_MARKS = 5_000
_N_NAMED = integer(0, 20)


@frozen(eq=False)
class _Tests:
    """Estimates with their adjusted p-values. One that lacks either has a height of NaN."""

    x: Floats
    names: list[str]
    p_values: Floats
    heights: Floats
    sides: Ints
    """-1 if significantly low, 1 if significantly high, and else 0."""
    line: float
    """The height of the threshold."""
    label: str

    @classmethod
    def of(
        cls,
        x: Any,
        pvals: Any,
        xnames: Any,
        x_thresh: float,
        p_thresh: float,
        method: str,
        transform: Transform,
    ) -> "_Tests":
        estimates, p = as_numbers("x", x), as_numbers("pvals", pvals)
        names = canvas.given_names("xnames", xnames, x)
        if not len(estimates) == len(p) == len(names):
            raise DataError(
                f"x, pvals and xnames have {len(estimates):,}, {len(p):,} and {len(names):,} "
                "values. Give each one value for each test."
            )
        if ((p < 0) | (p > 1)).any():
            raise DataError("pvals must be from 0 to 1. Give p-values, and not their logarithms.")
        if np.isnan(p := np.where(np.isfinite(estimates), p, np.nan)).all():
            raise DataError(
                "No test has both an estimate and a p-value, so there is nothing to draw."
            )
        adjusted = p_adjust(p, choice(*ADJUSTMENTS)("p_adjust_method", method))
        level = number(0, 1, above=True)("p_thresh", p_thresh)
        sides = np.where(adjusted < level, np.sign(estimates - number()("x_thresh", x_thresh)), 0)
        optional(instance(Callable, "a function of an array"))("p_transform", transform)
        # A p-value too small for a double is still drawn.
        shown = np.append(adjusted, level).clip(np.finfo(np.float64).tiny)
        heights = -np.log10(shown) if transform is None else np.asarray(transform(shown), float)
        if heights.shape != shown.shape:
            raise ConfigError("p_transform must give one number for each p-value of an array.")
        label = "-log10(p-value)" if transform is None else "Transformed p-value"
        label += f", {method[0].upper()}{method[1:]}-corrected" * (method != "none")
        return cls(estimates, names, p, heights[:-1], sides.astype(int), heights[-1], label)

    def strongest(self, among: Bools, n: int) -> Ints:
        rows = np.flatnonzero(among)
        return rows[self.p_values[rows].argsort(kind="stable")[:n]]

    def note(self) -> str:
        n_drawn = int(np.count_nonzero(~np.isnan(self.heights)))
        lacking = f"; {len(self.x) - n_drawn:,} more not drawn" * (n_drawn < len(self.x))
        return (
            f"{np.count_nonzero(self.sides):,} of {counted(n_drawn, 'test')} significant{lacking}"
        )


@refusing_r_arguments
def draw_volcano(
    x: Any,
    pvals: Any,
    xnames: Any = None,
    group: Any = None,
    x_thresh: float = 0,
    p_thresh: float = 0.05,
    p_adjust_method: str = "holm",
    p_transform: Transform = None,
    *,
    label_lo: str = "Low",
    label_hi: str = "High",
    main: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    annotate: bool = True,
    annotate_n: int = 7,
    verbosity: int = 1,
    ax: "Axes | None" = None,
) -> "Axes":
    """Volcano plot: estimates against their adjusted p-values.

    - `x`, `pvals`: the estimates, and their unadjusted p-values. A pair with a gap is left out.
    - `xnames`: their names; by default the index of `x`.
    - `group`: labels to colour by, in place of a significant test's side of `x_thresh`.
    - `p_thresh`: an adjusted p-value below this is significant. A line marks it.
    - `p_adjust_method`: "holm", "hochberg", "hommel", "bonferroni", "BH", "fdr", "BY" or "none".
    - `p_transform`: a function from an array of p-values to heights; by default, minus log10.
    - `label_lo`, `label_hi`: the legend's names for the two sides.
    - `main`, `xlab`, `ylab`: the title, and the labels of the axes.
    - `annotate`, `annotate_n`: name that many of the most significant tests on each side.
    - `verbosity`: has no effect. The legend holds the counts that R prints.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    tests = _Tests.of(x, pvals, xnames, x_thresh, p_thresh, p_adjust_method, p_transform)
    n_named = _N_NAMED("annotate_n", annotate_n) * flag("annotate", annotate)
    codes, labels, colors = tests.sides + 1, [label_lo, "NS", label_hi], [BLUE, GREY, RED]
    if group is not None:
        codes, labels, colors = _groups(group, len(codes))
    ax, entries = canvas.axes(ax, (7.6, 4.8)), []
    for code, label in enumerate(plain_each(labels)):
        rows = (codes == code) & ~np.isnan(tests.heights)
        marker = "o" if group is None else MARKERS[code // len(PALETTE)]
        style: Any = {"color": colors[code], "rasterized": len(codes) > _MOST_VECTOR_MARKS}
        [dots] = ax.plot(
            tests.x[rows], tests.heights[rows], marker, ms=4, alpha=0.7, mew=0, **style
        )
        entries.append((dots, f"{label} ({rows.sum():,})"))
    ax.axvline(x_thresh, color=GREY, linewidth=0.8)
    _finish(ax, tests, entries, "" if main is None else main, ylab)
    canvas.labelled(ax, None, canvas.axis_label(xlab, x, "Estimate"))
    if n_named and tests.sides.any():
        ax.margins(x=0.3)
        for side in -1, 1:
            _name_at_edge(ax, tests, tests.strongest(tests.sides == side, n_named), tests.x, side)
    return ax


def _groups(group: Any, n: int) -> tuple[Ints, list[str], list[str]]:
    factor = as_vector("group", group).as_factor().drop_unused()
    if len(factor) != n or len(factor.levels) > 3 * len(PALETTE):
        raise DataError(
            f"group must have a label for each of the {n:,} tests, and at most {3 * len(PALETTE)} "
            f"distinct ones, but has {len(factor):,} and {len(factor.levels):,}."
        )
    labels = [*factor.levels, *["NA"] * bool(factor.is_missing().any())]
    return factor.values % len(labels), labels, [*PALETTE] * 4


def _finish(ax: "Axes", tests: _Tests, entries: Any, headline: str, ylab: str | None) -> None:
    line = ax.axhline(tests.line, color=GREY, linestyle="--", linewidth=1)
    canvas.legend(ax, [*entries, (line, "Threshold")], frameon=False, **canvas.BESIDE)
    canvas.title(ax, plain(headline, canvas.LONGEST_LABEL), tests.note())
    canvas.labelled(ax, None, None, tests.label if ylab is None else ylab)


def _name_at_edge(ax: "Axes", tests: _Tests, rows: Ints, x: Array, side: int) -> None:
    """Names down one edge, each as near its point's height as the others allow."""
    low, high = ax.get_ylim()
    rows = rows[np.argsort(-tests.heights[rows], kind="stable")]
    steps = 0.045 * np.arange(len(rows))
    places = np.minimum.accumulate((tests.heights[rows] - low) / (high - low) + steps) - steps
    places = np.maximum(places, 0.03 + steps[::-1])
    names = plain_each(tests.names[row] for row in rows)
    for row, name, place in zip(rows, names, places, strict=True):
        pointer = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "relpos": (side < 0, 0.5)}
        ax.annotate(
            name,
            (x[row], tests.heights[row]),
            (0.5 + 0.49 * side, place),
            textcoords="axes fraction",
            ha="left" if side < 0 else "right",
            va="center",
            fontsize="x-small",
            arrowprops=pointer,
        )


def _coefficient(mod: MassGLM, name: str | None) -> tuple[str, "pd.Series[float]", Floats]:
    instance(MassGLM, "the result of massGLM()")("mod", mod)
    name = mod.coefnames[0] if name is None else choice(*mod.coefnames)("coefname", name)
    estimates = pd.Series(mod.summary[f"Coefficient_{name}"].to_numpy(), mod.ynames)
    p_values = mod.summary[f"p_value_{name}"].to_numpy()
    # Where separation sent a coefficient off without end, its test says nothing.
    endless = estimates.index.isin(mod.separated) & (p_values > 0.9)
    return name, estimates.mask(endless), p_values


def plot_volcano(mod: MassGLM, coefname: str | None = None, **options: Any) -> "Axes":
    """Draw one coefficient of `massGLM()` against its p-value, for every outcome.

    - `coefname`: one of `mod.coefnames`; by default the first.
    - `options`: those of `draw_volcano()`, such as `p_adjust_method` and `ax`.
    """
    name, estimates, p_values = _coefficient(mod, coefname)
    defaults: Any = {"main": f"Coefficient of {name}", "xlab": "Coefficient"}
    return draw_volcano(estimates, p_values, **defaults | options)


@refusing_r_arguments
def plot_manhattan(
    mod: MassGLM,
    coefname: str | None = None,
    p_adjust_method: str = "holm",
    p_transform: Transform = None,
    ylab: str | None = None,
    *,
    p_thresh: float = 0.05,
    annotate_n: int = 7,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the p-value of one coefficient of `massGLM()` for each outcome, in their order.

    Significant ones are coloured by their sign. Up to 50 outcomes are all named; among more, the
    `annotate_n` most significant. The other arguments are those of `plot_volcano()`.
    """
    name, estimates, p_values = _coefficient(mod, coefname)
    tests = _Tests.of(estimates, p_values, None, 0, p_thresh, p_adjust_method, p_transform)
    named = tests.strongest(tests.sides != 0, _N_NAMED("annotate_n", annotate_n))
    at, entries = np.arange(1, len(tests.x) + 1), []
    ax, are_few = canvas.axes(ax, (9, 4.4)), len(at) <= _MOST_TICKS
    for side, label, color in (-1, "Negative", BLUE), (0, "NS", GREY), (1, "Positive", RED):
        rows = (tests.sides == side) & ~np.isnan(tests.heights)
        style: Any = {"color": color, "rasterized": len(at) > _MOST_VECTOR_MARKS}
        stems = rows & (are_few or tests.heights > 0)
        ax.vlines(at[stems], 0, tests.heights[stems], linewidth=2 if are_few else 0.6, **style)
        [dots] = ax.plot(at[rows], tests.heights[rows], "o", ms=4, mew=0, **style)
        entries.append((dots, f"{label} ({rows.sum():,})"))
    _finish(ax, tests, entries, f"Coefficient of {name}", ylab)
    if are_few:
        ax.set_xticks(at, plain_each(tests.names), rotation=90, fontsize="small")
    else:
        ax.set(xlabel="Outcome", xticks=np.linspace(1, len(at), 5).astype(int))
        ax.margins(x=0.15 if len(named) else 0.02)
        for side in -1, 1:
            _name_at_edge(ax, tests, named[(2 * named >= len(at)) == (side > 0)], at, side)
    return ax
