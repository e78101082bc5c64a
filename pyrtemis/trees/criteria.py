"""How a forest scores the cuts of one feature in a node, from its tally.

A tally's sum holds a number of draws in its low bits, and their outcomes in the bits above, as
whole numbers on a scale of the node's own. So one exact addition moves both across a cut.
"""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import lean

NO_GAIN = -1.0
"""Of a cut that is not allowed. As in ranger, one that gains 0 is taken if none is better."""


class NodeSums(NamedTuple):
    n_draws: int
    n_bits: int
    """Those that count draws."""
    mean: float
    """On the node's scale."""
    unit: float
    """What a gain on that scale is in the outcome's own."""
    squares: float
    """For many classes, the weighted sum of the squares of their draws."""


class ClassCounts(NamedTuple):
    """For each of more than two classes. With fewer, or with numbers, the arrays are empty."""

    weights: Floats
    in_node: Floats
    on_left: Floats


@lean
def log_rank_scores(rows: Array, draws: Array, exits: Floats, scores: Floats) -> Floats:
    """Each row's events less those that the node's own hazard expects of it.

    Their sum on one side of a cut is the log-rank statistic, so `score_means` gives its square over
    its variance under permutation (Hothorn and Lausen, 2003). `rows` are in order of `exits`, which
    are as in `curves.py`.
    """
    at_risk, hazard, start, n_tied = 0, 0.0, 0, 0
    for row in rows:
        at_risk += draws[row]
    for i in range(len(rows)):
        n_tied += draws[rows[i]]
        if i + 1 == len(rows) or exits[rows[i + 1]] != exits[rows[i]]:
            is_event = 1 - (int(exits[rows[i]]) & 1)
            hazard += is_event * n_tied / at_risk
            for tied in range(start, i + 1):
                scores[rows[tied]] = is_event - hazard
            at_risk, start, n_tied = at_risk - n_tied, i + 1, 0
    return scores


@lean
def sum_node(
    rows: Array, draws: Array, y: Floats, classes: ClassCounts, amounts: Ints
) -> tuple[NodeSums, bool]:
    """Set the amount that each row adds to a tally. Also says whether the outcome varies."""
    n_draws, low, high = 0, np.inf, -np.inf
    for row in rows:
        n_draws, low, high = n_draws + draws[row], min(low, y[row]), max(high, y[row])
    n_bits = 1
    while n_draws >> n_bits:
        n_bits += 1
    if len(classes.weights):
        for each in range(int(low), int(high) + 1):
            classes.in_node[each] = 0
        squares = 0.0
        for i in range(len(rows)):
            each, amounts[i] = int(y[rows[i]]), draws[rows[i]]
            squares += classes.weights[each] * amounts[i] * (2 * classes.in_node[each] + amounts[i])
            classes.in_node[each] += amounts[i]
        return NodeSums(n_draws, n_bits, 0.0, 1.0, squares), low < high
    total, scale = 0, (1 << (62 - 2 * n_bits)) / max(high - low, 1e-100)
    for i in range(len(rows)):
        amounts[i] = (int((y[rows[i]] - low) * scale) << n_bits | 1) * draws[rows[i]]
        total += amounts[i]
    return NodeSums(
        n_draws, n_bits, (total >> n_bits) / n_draws, n_draws / scale**2, 0.0
    ), low < high


@lean
def score_means(node: NodeSums, sums: Ints, least: int, gains: Floats) -> tuple[float, int]:
    """The fall in squared error from a cut after each sum. Returns the best, and its position."""
    total, best, where = 0, NO_GAIN, 0
    for i in range(len(sums)):
        total += sums[i]
        n_left = total & ~(-1 << node.n_bits)
        n_right = node.n_draws - n_left
        excess = (total >> node.n_bits) - node.mean * n_left
        gain = excess * excess / (n_left * n_right)
        gains[i] = gain = gain if min(n_left, n_right) >= least else NO_GAIN
        where, best = i if gain > best else where, max(gain, best)
    return best, where


@lean
def score_classes(
    node: NodeSums,
    classes: ClassCounts,
    keys: Array,
    sums: Ints,
    n_cuts: int,
    values: Floats,
    labels: Array,
    least: int,
    gains: Floats,
) -> tuple[float, int]:
    """As `score_means`, for Gini impurity. A key is a value and a class, so a cut costs the same
    however many classes there are. No cut may part two keys of one value."""
    n_left, squares, products, best, where = 0, 0.0, 0.0, NO_GAIN, 0
    unsplit = node.squares / node.n_draws
    for i in range(n_cuts):
        each = labels[keys[i]]
        moved = classes.weights[each] * sums[i]
        squares += moved * (2 * classes.on_left[each] + sums[i])
        products += moved * classes.in_node[each]
        classes.on_left[each] += sums[i]
        n_left += sums[i]
        n_right = node.n_draws - n_left
        on_right = node.squares - 2 * products + squares
        gain = max((squares * n_right + on_right * n_left) / (n_left * n_right) - unsplit, 0.0)
        is_allowed = (min(n_left, n_right) >= least) & (values[keys[i]] != values[keys[i + 1]])
        gains[i] = gain = gain if is_allowed else NO_GAIN
        where, best = i if gain > best else where, max(gain, best)
    for i in range(n_cuts):
        classes.on_left[labels[keys[i]]] = 0
    return best, where
