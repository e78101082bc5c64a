"""The best split of a CART's node (Therneau and Atkinson, "An Introduction to Recursive
Partitioning Using the RPART Routines", sections 3, 5.1 and 6).

Of two splits that are equally good, rpart takes the one that rounding favours, and otherwise the
first. So the criteria are computed here in the very form, and order of rows, in which it has them.
"""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.compiled import inlined, kernel, lean
from pyrtemis.trees.bits import count_ones
from pyrtemis.trees.paths import BY_LEVEL, CUT, LEFT, REVERSED, UNDECIDED, WAY
from pyrtemis.trees.ranks import GAP

MAX_SEARCHED_LEVELS = 20
"""With more than two classes, every grouping is tried of up to this many levels in a node."""
_EPSILON = 2.0**-52


class SortedRows(NamedTuple):
    """The training rows, as `Ranks`, and for each feature in the order in which it is scanned."""

    keys: Array
    firsts: Ints
    is_factor: Bools
    order: Array
    """Each node is one stretch of every row. Gaps come first, and a factor is not sorted."""
    y: Floats
    weights: Floats
    priors: Floats
    """What a class's weights are multiplied by: 1, but for rounding. Empty for numbers."""


class Offers(NamedTuple):
    """Each feature's best rule for one node, whose `CUT` and `LEFT` are the keys on either side."""

    rules: Ints
    sides: Ints
    merits: Floats


@inlined
def known_rows(data: SortedRows, feature: int, start: int, end: int) -> Array:
    """A node's rows that have the feature."""
    while start < end and data.keys[feature, data.order[feature, start]] == GAP:
        start += 1
    return data.order[feature, start:end]


@kernel
def offer_splits(data: SortedRows, start: int, end: int, least: int, offers: Offers) -> None:
    """A merit is the fall in squared error or Gini impurity, among rows that have the feature."""
    sums = np.empty((2, max(len(data.priors), 1)))
    for feature in range(len(data.keys)):
        rows, keys = known_rows(data, feature, start, end), data.keys[feature]
        offers.merits[feature], rule = 0, offers.rules[feature]
        if len(rows) == 0 or not (data.is_factor[feature] or keys[rows[0]] < keys[rows[-1]]):
            continue
        center, weight, unsplit = _begin(data, rows, sums)
        if data.is_factor[feature]:
            sides = offers.sides[data.firsts[feature] : data.firsts[feature + 1]]
            best = _group(data, rows, keys, center, weight, unsplit, least, sums, sides)
            rule[CUT], rule[WAY] = data.firsts[feature], BY_LEVEL
        else:
            best = _cut(data, rows, keys, center, weight, unsplit, least, sums, rule)
        offers.merits[feature] = best - unsplit


@lean
def _begin(data: SortedRows, rows: Array, sums: Floats) -> tuple[float, float, float]:
    """Put all rows on the right of `sums`. Returns their mean, their weight and their `_fit`."""
    for each in range(sums.shape[1]):
        sums[0, each] = sums[1, each] = 0
    total = weight = impurity = 0.0
    if len(data.priors) == 0:
        for row in rows:
            total, weight = total + data.y[row] * data.weights[row], weight + data.weights[row]
        return total / weight, weight, 0.0
    for row in rows:
        each, amount, mass = _share(data, row, 0.0)
        sums[1, each] += amount
        weight += mass
    for each in range(len(data.priors)):
        share = data.priors[each] * sums[1, each] / weight
        impurity += weight * (share * (1 - share))
    return 0.0, weight, -impurity


@lean
def _share(data: SortedRows, row: int, center: float) -> tuple[int, float, float]:
    """The column of `sums` to which a row adds, what it adds, and its weight."""
    if len(data.priors) == 0:
        return 0, (data.y[row] - center) * data.weights[row], data.weights[row]
    each = int(data.y[row])
    return each, data.weights[row], data.priors[each] * data.weights[row]


@lean
def _fit(priors: Floats, sums: Floats, left: float, right: float) -> float:
    """The squares that two sides explain, or minus their impurity. They have the weights given."""
    # A side's weight comes of subtraction, which can leave nothing of one that is slight.
    if left <= 0 or right <= _EPSILON * left:
        return -np.inf
    if len(priors) == 0:
        return sums[0, 0] * sums[0, 0] / left + sums[1, 0] * sums[1, 0] / right  # type: ignore[no-any-return]
    impurity = 0.0
    for each in range(len(priors)):
        on_left, on_right = (
            priors[each] * sums[0, each] / left,
            priors[each] * sums[1, each] / right,
        )
        impurity += left * (on_left * (1 - on_left))
        impurity += right * (on_right * (1 - on_right))
    return -impurity


@lean
def _is_reversed(priors: Floats, sums: Floats, left: float, right: float) -> bool:
    """The side with the lower mean, or mean number of class, is to be the left child."""
    if len(priors) == 0:
        return sums[0, 0] >= sums[1, 0]  # type: ignore[no-any-return]
    on_left = on_right = 0.0
    for each in range(len(priors)):
        on_left += priors[each] * sums[0, each] / left * each
        on_right += priors[each] * sums[1, each] / right * each
    return on_left >= on_right


@lean
def _cut(
    data: SortedRows,
    rows: Array,
    keys: Array,
    center: float,
    right: float,
    best: float,
    least: int,
    sums: Floats,
    rule: Ints,
) -> float:
    left = 0.0
    for i in range(len(rows) - least):
        each, amount, weight = _share(data, rows[i], center)
        sums[0, each] += amount
        sums[1, each] -= amount
        left, right = left + weight, right - weight
        if i + 1 >= least and keys[rows[i]] != keys[rows[i + 1]]:
            fit = _fit(data.priors, sums, left, right)
            if fit > best:
                best, rule[CUT], rule[LEFT] = fit, keys[rows[i]], keys[rows[i + 1]]
                rule[WAY] = REVERSED * _is_reversed(data.priors, sums, left, right)
    return best


@kernel
def _group(
    data: SortedRows,
    rows: Array,
    keys: Array,
    center: float,
    right: float,
    best: float,
    least: int,
    sums: Floats,
    sides: Ints,
) -> float:
    """Move levels across one at a time.

    For numbers or two classes, the best grouping is a cut in their order of outcome. For more, a
    Gray code passes through every grouping; past `MAX_SEARCHED_LEVELS`, each class gives an order.
    """
    width, n_levels = sums.shape[1], 0
    table = np.zeros((len(sides), width + 2))
    for row in rows:
        each, amount, weight = _share(data, row, center)
        table[keys[row], each] += amount
        table[keys[row], width] += weight
        table[keys[row], width + 1] += 1
    levels, places = np.empty(len(sides), np.int64), np.empty(len(sides), np.int64)
    for level in range(len(sides)):
        sides[level], levels[n_levels] = UNDECIDED, level
        n_levels += table[level, width + 1] > 0
    is_gray = width > 2 and n_levels <= MAX_SEARCHED_LEVELS
    for by in range(1 if is_gray or width <= 2 else width):
        if not is_gray:
            _sort_levels(levels[:n_levels], table, by, width, places)
        n_moves = (1 << (n_levels - 1)) - 1 if is_gray else n_levels - 1
        on_left, left, rest, n_left, best_move, reverse = 0, 0.0, right, 0.0, 0, False
        for move in range(1, n_moves + 1):
            position = count_ones((move & -move) - 1) if is_gray else move - 1
            level, sign = levels[position], -1.0 if is_gray and on_left >> position & 1 else 1.0
            on_left = move ^ move >> 1
            for each in range(width):
                sums[0, each] += sign * table[level, each]
                sums[1, each] -= sign * table[level, each]
            left, rest = left + sign * table[level, width], rest - sign * table[level, width]
            n_left += sign * table[level, width + 1]
            if least <= n_left <= len(rows) - least:
                fit = _fit(data.priors, sums, left, rest)
                if fit > best:
                    best, best_move = fit, move
                    reverse = _is_reversed(data.priors, sums, left, rest)
        for position in range(n_levels if best_move else 0):
            is_left = (
                (best_move ^ best_move >> 1) >> position & 1 if is_gray else position < best_move
            )
            sides[levels[position]] = is_left == reverse
        for each in range(width):
            sums[0, each], sums[1, each] = 0, sums[1, each] + sums[0, each]
    return best


@lean
def _sort_levels(levels: Ints, table: Floats, by: int, weight: int, spare: Ints) -> None:
    """A stable merge sort, by one column of `table` over another."""
    run, n = 1, len(levels)
    while run < n:
        for start in range(0, n, 2 * run):
            a, b = start, min(start + run, n)
            middle, end = b, min(b + run, n)
            for i in range(start, end):
                takes_a = b == end or (
                    a < middle
                    and table[levels[a], by] / table[levels[a], weight]
                    <= table[levels[b], by] / table[levels[b], weight]
                )
                spare[i] = levels[a if takes_a else b]
                a, b = a + takes_a, b + (not takes_a)
        for i in range(n):
            levels[i] = spare[i]
        run *= 2
