"""The picture of a CART."""

from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.core.errors import ConfigTypeError
from pyrtemis.core.options import integer
from pyrtemis.learners.cart import CARTModel
from pyrtemis.plots import canvas
from pyrtemis.plots.canvas import BLUE, GREY, PALETTE, plain
from pyrtemis.training.results import Supervised

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE = 17
"""The characters that fit above one leaf."""
_INCHES_PER_LEAF = _INCHES_PER_LEVEL = 1.25


def plot_tree(mod: Supervised, *, depth: int = 4, ax: "Axes | None" = None) -> "Axes":
    """Draw a CART. A node shows its prediction and training cases, under the rule that leads to it.

    - `mod`: a model trained with `setup_CART()`.
    - `depth`: the deepest level that is drawn. A node whose branch is left out has a dashed edge.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    if not isinstance(mod, Supervised) or not isinstance(tree := mod.model, CARTModel):
        raise ConfigTypeError(
            "plot_tree() takes one model trained with setup_CART(). Of a resampled model, pick a "
            "resample's: mod.models[0]."
        )
    whole = tree.frame()
    nodes = whole[whole.index < 2 ** (integer(1, 6)("depth", depth) + 1)]
    ends = [node for node in nodes.index if 2 * node not in nodes.index]
    across = {node: float(position) for position, node in enumerate(ends)}
    for node in nodes.index.difference(ends)[::-1]:
        across[node] = (across[2 * node] + across[2 * node + 1]) / 2
    down = {node: int(node).bit_length() - 1 for node in nodes.index}
    n_levels = max(down.values()) + 1
    ax = canvas.axes(ax, (max(_INCHES_PER_LEAF * len(ends), 4), _INCHES_PER_LEVEL * n_levels + 0.3))
    from matplotlib.colors import to_rgb

    centered: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small"}
    for node, (label, color, strength) in zip(nodes.index, _looks(nodes), strict=True):
        x, y, is_cut_off = across[node], down[node], node in ends and not nodes["is_leaf"][node]
        fill = 1 - 0.55 * strength * (1 - np.array(to_rgb(color)))
        box = {"boxstyle": "round", "fc": fill, "ec": "black", "ls": "--" if is_cut_off else "-"}
        ax.text(x, y, f"{label}\nn = {nodes['n'][node]:,}", bbox=box | {"lw": 0.7}, **centered)
        if node > 1:
            parent = across[node // 2]
            ax.plot([parent, parent, x, x], [y - 1, y - 0.72, y - 0.72, y], color=GREY, linewidth=1)
            backing = {"fc": "white", "ec": "none", "pad": 1}
            ax.text(x, y - 0.45, _wrapped(nodes["split"][node]), bbox=backing, **centered)
    ax.set(xlim=(-0.5, len(ends) - 0.5), ylim=(n_levels - 0.7, -0.3))
    ax.set_axis_off()
    canvas.title(
        ax,
        f"CART: {plain(mod.outcome.name)}, training sample",
        canvas.shown(len(nodes), len(whole), "highest", "nodes"),
    )
    return ax


def _looks(nodes: pd.DataFrame) -> list[tuple[str, str, float]]:
    """Each node's prediction in words, its colour, and from 0 to 1 how strongly it is filled."""
    shares, values = nodes.filter(regex=r"^yprob\.").to_numpy(), nodes["yval"]
    if not shares.size:
        strengths = (values - values.min()) / (values.max() - values.min() or 1)
        words = (f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}" for value in values)
        return [(word, BLUE, strength) for word, strength in zip(words, strengths, strict=True)]
    return [
        (f"{plain(name, 11)} {own.max():.0%}", PALETTE[own.argmax() % len(PALETTE)], own.max() ** 2)
        for name, own in zip(values, shares, strict=True)
    ]


def _wrapped(rule: str) -> str:
    """On at most three lines, which break before the sign and between levels."""
    spaced = rule.replace(",", ", ").replace("< ", " <\N{NBSP}").replace(">=", " ≥\N{NBSP}")
    lines = wrap(spaced.replace("=", " = ", 1), _LINE, max_lines=3, placeholder="…")
    return "\n".join(map(plain, lines))
