"""What all plots share: their Axes, colours, and the handling of users' text."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrtemis.base_r.vectors import names_of, values_of
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, needs_extra
from pyrtemis.core.options import Rule, instance, integer, many
from pyrtemis.data.columns import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, less their faint yellow.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, PALE_BLUE, GREY = PALETTE[0], PALETTE[1], PALETTE[5], "#999999"
MARKERS = "osD^vPX"
SQUARE = (5.2, 5.2)
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
LONGEST_LABEL, _LONGEST_NAME = 120, 32
MOST_ROWS = 200
a_top = integer(1, MOST_ROWS)


def axes(ax: "Axes | None", size: tuple[float, float] = (6.4, 4.2)) -> "Axes":
    """The caller's Axes, or those of a new figure of `size` inches."""
    with needs_extra("plot", "Plotting"):
        from matplotlib.axes import Axes
    if ax is not None:
        instance(Axes, "one matplotlib Axes")("ax", ax)
        return ax
    from matplotlib import pyplot

    _, ax = pyplot.subplots(figsize=size, layout="compressed")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def row_axes(ax: "Axes | None", labels: Sequence[str]) -> "Axes":
    """Axes with a labelled row at 0, 1, ... from the top. A new figure grows to fit them."""
    longest = max(map(len, labels), default=0)
    ax = axes(ax, (5.6 + longest / 12, max(1.5 + 0.26 * len(labels), 2.6)))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def plain(name: object, width: int = _LONGEST_NAME) -> str:
    """A user's name on one short line, which matplotlib will not read as mathematics."""
    text, half = " ".join(str(name).split()), width // 2
    if len(text) > width:
        # Derived names differ at their ends, so it is the middle that goes.
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def plain_each(names: Iterable[object]) -> list[str]:
    """`plain` names, left long enough to tell apart."""
    names = list(names)
    for width in _LONGEST_NAME, 2 * _LONGEST_NAME, 3 * _LONGEST_NAME:
        labels = [plain(name, width) for name in names]
        if len(set(labels)) == len(labels):
            break
    return labels


def given_names(argument: str, names: object, x: Any) -> list[str]:
    """A caller's names for the values of `x`, of any type, as texts. By default, its own."""
    own = names_of(x) if names is None else list(many(Rule("a name", str))(argument, names))
    return own or [f"Feature {k + 1}" for k in range(len(values_of(x)))]


def axis_label(given: str | None, values: Any, otherwise: str) -> str:
    """The caller's, or else the name of the Series."""
    labels = given, getattr(values, "name", None), otherwise
    return next(str(label) for label in labels if label is not None)


def title(ax: "Axes", headline: str, *notes: str) -> None:
    """A headline, with a line for each note that is not empty."""
    ax.set_title("\n".join(filter(None, [headline, *notes])), fontsize="medium")


def legend(ax: "Axes", entries: Iterable[tuple[Any, str]], **placement: Any) -> None:
    """A legend of artists and their labels."""
    handles, labels = zip(*entries, strict=True)
    # Some versions of matplotlib leave out a label that starts with `_`, so set them afterwards.
    box = ax.legend(handles, [" "] * len(labels), fontsize="small", **placement)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def diagonal(ax: "Axes", low: float = 0, high: float = 1) -> None:
    """Equal axes that show `low` to `high`, with the line on which they agree."""
    margin = (high - low or 1) / 40
    limits = low - margin, high + margin
    ax.plot(limits, limits, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=limits, ylim=limits, aspect="equal")


def dots(ax: "Axes", by_row: Sequence[Floats] | Floats, *, standing: bool = False) -> None:
    """Each row's value in each resample."""
    rows = np.repeat(np.arange(len(by_row)), list(map(len, by_row)))
    values = np.concatenate(list(by_row))
    x, y = (rows, values) if standing else (values, rows)
    ax.plot(x, y, "o", color="#333333", markersize=3.5, alpha=0.6, mew=0)


def shown(n_shown: int, n_all: int, which: str, nouns: str) -> str:
    """A title's note that some rows are left out: `the 20 largest of 300 variables`."""
    return f"the {n_shown} {which} of {n_all:,} {nouns}" if n_shown < n_all else ""


def labelled(
    ax: "Axes", main: str | None, xlab: str | None = None, ylab: str | None = None
) -> "Axes":
    """With those of a caller's title and labels that are given."""
    if main is not None:
        title(ax, plain(main, LONGEST_LABEL))
    for axis, label in (ax.xaxis, xlab), (ax.yaxis, ylab):
        if label is not None:
            axis.set_label_text(plain(label, LONGEST_LABEL))
    return ax


def coded(group: Column) -> tuple[Ints, list[str]]:
    """The codes and labels of groups that each get a colour."""
    factor = group.as_factor().drop_unused()
    if len(factor.levels) > len(PALETTE):
        raise DataError(
            f"group has {len(factor.levels):,} values, and only {len(PALETTE)} colours can be told "
            "apart. Merge some, or put numbers into bins with pd.qcut()."
        )
    return factor.values, list(factor.levels)
