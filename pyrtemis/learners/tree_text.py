"""A CART's nodes as a table, and as the text that rpart prints."""

from math import floor, log10

import numpy as np
import pandas as pd

from pyrtemis.core.numbers import format_numbers
from pyrtemis.learners.backend import Target
from pyrtemis.learners.trees import Ordinal
from pyrtemis.trees.forest import Trees
from pyrtemis.trees.paths import BY_LEVEL, REVERSED
from pyrtemis.trees.single import Outline, visits

_DIGITS = 7
_MOST_ALIGNED_CLASSES = 4


def node_table(
    coding: Ordinal, target: Target, trees: Trees, outline: Outline, classes: tuple[str, ...]
) -> pd.DataFrame:
    """`dev` is a node's risk, and `yval` its prediction. A class's share is `yprob.<class>`."""
    [grove] = trees.groves
    nodes = list(visits(grove))
    leaves = np.array([[node.leaf for node in nodes]], np.int32)
    grove.scores.add(leaves, scores := np.zeros((len(nodes), trees.width)))
    columns = {
        "split": [_rule(coding, trees, node.parent, node.number % 2) for node in nodes],
        "is_leaf": [node.split is None for node in nodes],
        "n": outline.n_rows[leaves[0]],
        "dev": outline.risk[leaves[0]],
        "yval": scores[:, 0],
    }
    if classes:
        shares = np.zeros((len(nodes), len(classes)))
        shares[:, target.present] = scores
        columns["yval"] = [classes[each] for each in shares.argmax(axis=1)]
        columns |= {f"yprob.{name}": own for name, own in zip(classes, shares.T, strict=True)}
    return pd.DataFrame(columns, pd.Index([node.number for node in nodes], name="node"))


def _rule(coding: Ordinal, trees: Trees, split: int | None, side: int) -> str:
    """What sends a row to one side of a split."""
    if split is None:
        return "root"
    [grove] = trees.groves
    feature, cut, way = int(grove.feature[split]), int(grove.cut[split]), int(grove.way[split])
    name, is_above = coding.names[feature], side != way & REVERSED
    factor = coding.factors.get(name)
    if factor is not None and way & BY_LEVEL:
        goes = grove.sides[cut + 1 : cut + 1 + len(factor.positions)] == side
    else:
        threshold = trees.thresholds.values[trees.thresholds.firsts[feature] + cut - 1]
        if factor is None:
            return f"{name}{'>=' if is_above else '< '}{threshold:.{_DIGITS}g}"
        goes = (factor.positions > threshold) == is_above
    return f"{name}=" + ",".join(factor.levels.field.levels[each] for each in np.flatnonzero(goes))


def printed_tree(frame: pd.DataFrame) -> str:
    shares = frame.filter(regex=r"^yprob\.").to_numpy()
    if not (n_classes := shares.shape[1]):
        legend, values = "deviance, yval", _aligned(frame["yval"])
    else:
        cells = [f"{share:.2g}" for share in shares.flat]
        if n_classes <= _MOST_ALIGNED_CLASSES:
            cells = format_numbers(shares.ravel().tolist(), _DIGITS, nsmall=_DIGITS, trim=False)
        rows = np.reshape(cells, shares.shape).tolist()
        legend = "loss, yval, (yprob)"
        values = [f"{y} ({' '.join(row)})" for y, row in zip(frame["yval"], rows, strict=True)]
    size = f"n= {frame['n'].iloc[0]} "
    width = len(str(frame.index.max()))
    lines = [
        f"{'  ' * (int(node).bit_length() - 1)}{node:{width}}) {rule} {n} {risk} {value} "
        + ("*" if is_leaf else " ")
        for node, rule, n, risk, value, is_leaf in zip(
            frame.index,
            frame["split"],
            frame["n"],
            _aligned(frame["dev"]),
            values,
            frame["is_leaf"],
            strict=True,
        )
    ]
    return "\n".join(
        [size, "", f"node), split, n, {legend}", "      * denotes terminal node", "", *lines]
    )


def _aligned(numbers: "pd.Series[float]") -> list[str]:
    """R's `signif` rounds the scaled number, and so can differ from `format` on a half."""
    powers = (_DIGITS - 1 - floor(log10(abs(each) or 1)) for each in numbers)
    rounded = [float(np.round(each, power)) for each, power in zip(numbers, powers, strict=True)]
    return format_numbers(rounded, _DIGITS, trim=False)
