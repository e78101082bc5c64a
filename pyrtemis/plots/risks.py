"""Predicted risks of one event, as the lines of a plot. Nothing here knows of models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, quoted
from pyrtemis.core.options import choice, many, number
from pyrtemis.data.dtypes import label_of
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import GREY, PALETTE, SQUARE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Limits = tuple[float, float]
Entry = tuple[Any, str]
_DASHES = "-", "--", "-."
_FAINT: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "alpha": 0.6, "zorder": 1}
_MOST_INSET_ENTRIES, _MOST_INSET_LETTERS = 5, 170
_TAIL = 0.01
"""The share of the risks that an axis may leave out at either end."""


@frozen(eq=False)
class Risks:
    """One model's probabilities of one class, and where it occurred. `label` names its line."""

    label: str
    event: str
    positive: Bools
    risks: Floats
    weights: Floats | None
    ways: list[Ints | None]
    """The rows' groups, for each of `Scoring.each_way`."""

    @classmethod
    def each(cls, named: Mapping[str, Scoring], class_: object = None) -> list["Risks"]:
        """For each scoring: the positive class, each of more than two, or else `class_` alone."""
        lines = []
        for name, rows in zip(canvas.plain_each(named), named.values(), strict=True):
            by_code, events = rows.by_code, canvas.plain_each(rows.y.levels)
            ways = [way.groups for way in rows.each_way()]
            if class_ is not None:
                codes = {rows.y.levels[code]: code for code in by_code}
                code = codes[choice(*codes)("class_", label_of(class_))]
                by_code = {code: by_code[code]}
            for code, risks in by_code.items():
                event, positive = events[code], rows.y.values == code
                label = event if len(named) == 1 else name + f": {event}" * (len(by_code) > 1)
                lines.append(cls(label, event, positive, risks, rows.weights, ways))
        return lines

    @classmethod
    def varying(cls, named: Mapping[str, Scoring], class_: object, plot: str) -> list["Risks"]:
        """As `each`, less the classes that every row has, or none."""
        if lines := [line for line in cls.each(named, class_) if 0 < line.prevalence < 1]:
            return lines
        y = next(iter(named.values())).y
        raise DataError(
            f"{plot} needs rows with and without the event, but {y.name!r} is "
            f"{quoted(y.drop_unused().levels)} in every row that was scored. Use plot_true_pred()."
        )

    def mean(self, values: Any) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def prevalence(self) -> float:
        return self.mean(self.positive)

    def quantiles(self, shares: Sequence[float] | Floats) -> Floats:
        if self.weights is None:
            return np.quantile(self.risks, shares)
        reached = self.weights[order := self.risks.argsort()].cumsum()
        places = reached.searchsorted(np.multiply(shares, reached[-1]))
        return np.asarray(self.risks[order[places]])

    def shares(self, bins: Ints, n_bins: int) -> tuple[Floats, Floats]:
        """The share of all rows that are in each bin and have the event, and that lack it."""
        cells = np.bincount(2 * bins + self.positive, self.weights, 2 * n_bins)
        return cells[1::2] / cells.sum(), cells[::2] / cells.sum()

    def called(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The share of all rows that are true, and false, positives at each rising threshold."""
        parts = self.shares(thresholds.searchsorted(self.risks, "right"), len(thresholds) + 1)
        hits, false_alarms = (part[:0:-1].cumsum()[::-1] for part in parts)
        return hits, false_alarms


def one_event(lines: list[Risks], plot: str) -> list[Risks]:
    if len(events := dict.fromkeys(line.event for line in lines)) > 1:
        raise ConfigError(
            f"{plot} is for one class against the rest. Name it as class_: one of {quoted(events)}."
        )
    return lines


def given_limits(
    limits: Any, argument: str = "limits", noun: str = "probability", most: float = 1
) -> Limits | None:
    if limits is None:
        return None
    ends = many(number(0, most))(argument, limits)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ConfigError(f"{argument} must be a lower and a higher {noun}, not {limits!r}.")
    return ends[0], ends[1]


def bulk(lines: Iterable[Risks]) -> Floats:
    """For each line, the ends between which nearly all of its risks lie."""
    return np.array([line.quantiles([_TAIL, 1 - _TAIL]) for line in lines])


def limits_for(values: Floats) -> Limits:
    """0 to 1, less either end that all `values` are far from: a rare outcome fills the plot."""

    def reach(most: float) -> float:
        step = 10 ** np.floor(np.log10(most := max(most, 1e-6))) / 2
        return float(np.ceil(1.02 * most / step) * step) if most < 0.5 else 1.0

    low, high = 1 - reach(1 - np.nanmin(values)), reach(np.nanmax(values))
    return (0.0, high) if high < 1 else (low, 1.0)


def styles(faults: Sequence[float]) -> list[dict[str, Any]]:
    """A colour and dash for each line. Past the palette, those with the least fault are faint."""
    named = sorted(np.argsort(np.negative(faults), kind="stable")[: len(PALETTE)])
    own = {at: {"color": PALETTE[k], "linestyle": _DASHES[k % 3]} for k, at in enumerate(named)}
    return [own.get(at, _FAINT) for at in range(len(faults))]


def is_named(style: Mapping[str, Any]) -> bool:
    return style is not _FAINT


@frozen(eq=False)
class Sheet:
    """Axes with room for a legend: inside if it is small, or else beside them."""

    ax: "Axes"
    inset: bool

    @classmethod
    def of(cls, ax: "Axes | None", labels: Sequence[str], height: float = SQUARE[1]) -> "Sheet":
        longest = max(map(len, labels))
        inset = len(labels) <= _MOST_INSET_ENTRIES and len(labels) * longest <= _MOST_INSET_LETTERS
        return cls(canvas.axes(ax, (SQUARE[0] + (not inset) * (0.8 + longest / 15), height)), inset)

    def legend(self, entries: Sequence[Entry], corner: str, *references: Entry) -> None:
        """Faint lines share an entry."""
        named = [entry for entry in entries if entry[0].get_color() != GREY]
        if rest := [line for line, _ in entries if line.get_color() == GREY]:
            named.append((rest[0], f"{len(rest):,} more, which do better"))
        placement = {"loc": corner} if self.inset else canvas.BESIDE
        canvas.legend(self.ax, [*named, *references], **placement)


def of_event(label: str, lines: Sequence[Risks]) -> str:
    """An axis's label, with the class if the legend does not give it."""
    events = {line.event for line in lines}
    return f"{label} ({events.pop()})" if len(events) == 1 and len(lines) > 1 else label
