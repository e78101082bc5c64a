"""Growing the trees of a forest (Breiman, 2001), with ranger's rules for drawing and stopping."""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.trees.bits import uniform
from pyrtemis.trees.criteria import (
    NO_GAIN,
    ClassCounts,
    NodeSums,
    log_rank_scores,
    score_classes,
    score_means,
    sum_node,
)
from pyrtemis.trees.indicators import NodeWords, Packed, add_up_indicator
from pyrtemis.trees.leaves import Members
from pyrtemis.trees.paths import BY_LEVEL, CUT, FEATURE, GAPS_RIGHT, LEFT, RIGHT, UNDECIDED, WAY
from pyrtemis.trees.ranks import GAP
from pyrtemis.trees.tally import KeyTally, add_up, add_up_sides, take_in

MAX_GROUPED_LEVELS = 53
"""ranger's limit on the levels that a split may group freely."""


class Training(NamedTuple):
    """`Ranks`, with the outcome. With more than two classes, a key is a value and a class."""

    keys: Array
    firsts: Ints
    values: Floats
    labels: Array
    """The class of each key."""
    is_grouped: Bools
    """The features whose levels are grouped anew in each node."""
    y: Floats
    indicators: Packed


class Limits(NamedTuple):
    n_fixed: int
    """The first so many candidates are tried in every node."""
    n_tried: int
    n_random_cuts: int
    """0 to try every cut."""
    node_size: int
    leaf_size: int
    depth: int


class Workspace(NamedTuple):
    """What one thread changes as it works."""

    state: Array
    candidates: Ints
    chances: Floats
    """Of each feature's being drawn; empty if all are alike."""
    amounts: Ints
    residuals: Floats
    """For survival, each row's score in the node in hand; otherwise empty."""
    gains: Floats
    spare: Array
    node_words: NodeWords
    constant_until: Ints
    """For each feature, the end of the last node in which it had one value, as in all below it."""
    pending: Ints
    """A stack of nodes: the first row, the end, the depth, the draws, and the parent's cell."""


class Growth(NamedTuple):
    """As `Splitting`, but that a cut is a key."""

    roots: Ints
    rules: Ints
    sides: Ints
    members: Members
    weights: Array
    importance: Floats


@lean
def grow(
    data: Training,
    limits: Limits,
    bags: Array,
    classes: ClassCounts,
    tally: KeyTally,
    room: Workspace,
    out: Growth,
) -> tuple[int, int]:
    """Grow a tree on each row of `bags`, its draws of each case. Counts the splits and sides."""
    rows, pending = out.members.rows, room.pending
    n_splits = n_leaves = n_sides = n_rows = 0
    for tree in range(len(bags)):
        draws, first, n_draws = bags[tree], n_rows, 0
        for row in range(len(draws)):
            rows[n_rows] = row
            n_rows, n_draws = n_rows + (draws[row] > 0), n_draws + draws[row]
        n_pending = _put(pending, 0, first, n_rows, 0, n_draws, ~tree)
        while n_pending:
            n_pending -= 1
            start, end, depth = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
            n_draws, cell, own = pending[n_pending, 3], pending[n_pending, 4], rows[start:end]
            gain, rule, sides = NO_GAIN, out.rules[n_splits], out.sides[n_sides:]
            if n_draws > limits.node_size and depth < limits.depth:
                gain = _search(data, limits, own, end, draws, classes, tally, room, rule, sides)
            node = ~n_leaves if gain < 0 else n_splits
            if cell < 0:
                out.roots[~cell] = node
            else:
                out.rules[cell >> 1, LEFT + (cell & 1)] = node
            if gain < 0:
                out.members.ends[n_leaves], out.weights[n_leaves] = end, n_draws
                n_leaves += 1
                continue
            share = uniform(room.state) if limits.n_random_cuts else 0.5
            values = data.values[data.firsts[rule[FEATURE]] :]
            rule[CUT] = _key_between(values, rule[CUT], rule[LEFT], share)
            n_left, left = _part(data, own, draws, n_draws, rule, sides, room.spare)
            if rule[WAY] & BY_LEVEL:
                rule[CUT], n_sides = n_sides, n_sides + MAX_GROUPED_LEVELS + 1
            out.importance[rule[FEATURE]] += gain
            middle, right = start + n_left, n_draws - left
            n_pending = _put(pending, n_pending, middle, end, depth + 1, right, 2 * node + 1)
            n_pending = _put(pending, n_pending, start, middle, depth + 1, left, 2 * node)
            n_splits += 1
        for i in range(first, n_rows):
            out.members.draws[i] = draws[rows[i]]
    return n_splits, n_sides


@lean
def _put(stack: Ints, n: int, start: int, end: int, depth: int, n_draws: int, cell: int) -> int:
    stack[n, 0], stack[n, 1], stack[n, 2] = start, end, depth
    stack[n, 3], stack[n, 4] = n_draws, cell
    return n + 1


@lean
def _search(
    data: Training,
    limits: Limits,
    rows: Array,
    place: int,
    draws: Array,
    classes: ClassCounts,
    tally: KeyTally,
    room: Workspace,
    rule: Ints,
    sides: Ints,
) -> float:
    """Write a node's best split to `rule`, and return its gain, which is negative if it has none.

    A feature that is constant in the node still counts as drawn. `rule` gets the keys on either
    side of the cut, as `CUT` and `LEFT`, and as `RIGHT` whether the node has gaps in the feature.
    `place` is where its `rows` end among all the members.
    """
    y = log_rank_scores(rows, draws, data.y, room.residuals) if len(room.residuals) else data.y
    node, varies = sum_node(rows, draws, y, classes, room.amounts)
    best, keys, sums = NO_GAIN, tally.keys, tally.sums
    has_one_cut = limits.n_random_cuts == 1 and not len(classes.weights)
    for block in range(len(room.node_words.is_known)):
        room.node_words.is_known[block] = False
    for position in range(limits.n_tried if varies else 0):
        feature = room.candidates[position] if position < limits.n_fixed else _draw(room, position)
        if place <= room.constant_until[feature]:
            continue
        first, end = data.firsts[feature], data.firsts[feature + 1]
        values, labels = data.values[first:end], data.labels[first:end]
        n, is_drawn = _tally(data, feature, rows, has_one_cut, tally, room)
        if values[keys[0]] == values[keys[n - 1]]:
            room.constant_until[feature] = place
            continue
        is_grouped, has_gaps = data.is_grouped[feature], values[keys[0]] == -np.inf
        # Each order of the keys is scanned: gaps first and last, or levels by each class's share.
        by_class = is_grouped and not limits.n_random_cuts and len(classes.weights) > 0
        n_orders = len(classes.weights) if by_class else 1 + (has_gaps and not is_grouped)
        for order in range(n_orders):
            if is_grouped or order:
                by = -1 if not is_grouped else -2 if limits.n_random_cuts else order
                _reorder(node, keys[:n], sums, values, labels, by, by_class, room)
            if len(classes.weights):
                gain, at = score_classes(
                    node, classes, keys, sums, n - 1, values, labels, limits.leaf_size, room.gains
                )
            else:
                gain, at = score_means(node, sums[: n - 1], limits.leaf_size, room.gains)
            if limits.n_random_cuts and not is_drawn:
                gain, at = _random_cut(keys[:n], values, is_grouped, limits.n_random_cuts, room)
            # Gaps alone on the right are the first order's split over again, with no threshold.
            if gain > best and (is_grouped or values[keys[at + 1]] > -np.inf):
                best, rule[FEATURE], rule[CUT], rule[LEFT] = gain, feature, keys[at], keys[at + 1]
                rule[WAY], rule[RIGHT] = BY_LEVEL if is_grouped else order * GAPS_RIGHT, has_gaps
                if is_grouped:
                    for code in range(MAX_GROUPED_LEVELS + 1):
                        sides[code] = UNDECIDED
                    for i in range(n):
                        sides[_level(values[keys[i]])] = i > at
    return best * node.unit if best >= 0 else NO_GAIN


@lean
def _tally(
    data: Training, feature: int, rows: Array, has_one_cut: bool, tally: KeyTally, room: Workspace
) -> tuple[int, bool]:
    """Add up a feature in a node, and count the keys met. Also says if its one random cut has been
    drawn: unless there are gaps or levels to put in order, only the sides of that need adding."""
    keys, first, amounts = data.keys[feature], data.firsts[feature], room.amounts
    if data.indicators.places[feature] >= 0:
        n = add_up_indicator(tally, data.indicators, room.node_words, feature, rows, amounts)
        return n, False
    if has_one_cut and not data.is_grouped[feature]:
        low, high = take_in(tally, keys, rows)
        if GAP < low < high:
            cut = _key_between(data.values[first:], low, high, uniform(room.state))
            return add_up_sides(tally, len(rows), amounts, cut), True
    return add_up(tally, keys, data.firsts[feature + 1] - first, rows, amounts), False


@lean
def _level(value: float) -> int:
    """The code of a level's position, or of a gap."""
    return int(max(value + 1, 0))


@lean
def _draw(room: Workspace, position: int) -> int:
    """One step of a shuffle: swap one of the candidates from `position` on into that place."""
    candidates, share = room.candidates, uniform(room.state)
    chosen = position + int(share * (len(candidates) - position))
    if len(room.chances):
        total = 0.0
        for each in range(position, len(candidates)):
            total += room.chances[candidates[each]]
        total *= share
        for chosen in range(position, len(candidates)):
            total -= room.chances[candidates[chosen]]
            if total < 0:
                break
    candidates[position], candidates[chosen] = candidates[chosen], candidates[position]
    return candidates[position]  # type: ignore[no-any-return]


@lean
def _reorder(
    node: NodeSums,
    keys: Array,
    sums: Ints,
    values: Floats,
    labels: Array,
    by: int,
    by_class: bool,
    room: Workspace,
) -> None:
    """Sort a tally's values: gaps last (-1), at random (-2), or by mean outcome or class share."""
    scores, start = room.gains, 0
    while start < len(keys):
        end, total, hits = start, 0, 0
        while end < len(keys) and values[keys[end]] == values[keys[start]]:
            total += sums[end]
            hits += sums[end] if by_class and labels[keys[end]] == by else 0
            end += 1
        score = (hits + (total >> node.n_bits)) / (total & ~(-1 << node.n_bits))
        if by < 0:
            score = uniform(room.state) if by == -2 else 1.0 * (values[keys[start]] == -np.inf)
        # The value's keys stay together, and change places with all that score higher.
        place = start
        while place and scores[place - 1] > score:
            place -= 1
        for i in range(start, end):
            scores[i] = score
        if place < start:
            for low, high in (place, start), (start, end), (place, end):
                for i in range((high - low) // 2):
                    a, b = low + i, high - 1 - i
                    keys[a], keys[b], sums[a], sums[b] = keys[b], keys[a], sums[b], sums[a]
                    scores[a], scores[b] = scores[b], scores[a]
        start = end


@lean
def _random_cut(
    keys: Array, values: Floats, is_grouped: bool, n_cuts: int, room: Workspace
) -> tuple[float, int]:
    """The best of a few cuts at random (Geurts, Ernst and Wehenkel, 2006), of those just scored."""
    low, high, n_steps = np.inf, -np.inf, 0
    for i in range(len(keys)):
        if values[keys[i]] > -np.inf:
            low, high = min(low, values[keys[i]]), max(high, values[keys[i]])
        n_steps += i > 0 and values[keys[i]] != values[keys[i - 1]]
    best, where = NO_GAIN, 0
    for _ in range(n_cuts):
        # Each level after the first joins the left with even chance, but one must stay out.
        share, n_passed, at = uniform(room.state), n_steps if is_grouped else 0, 0
        while is_grouped and n_passed == n_steps:
            n_passed = 0
            for _ in range(n_steps):
                n_passed += uniform(room.state) < 0.5
        threshold = -np.inf if is_grouped else low * (1 - share) + high * share
        for i in range(len(keys) - 1):
            if values[keys[i]] != values[keys[i + 1]]:
                at, n_passed = i, n_passed - 1
                if n_passed < 0 and (is_grouped or values[keys[i + 1]] > threshold):
                    break
        if room.gains[at] > best:
            best, where = room.gains[at], at
    return best, where


@lean
def _key_between(values: Floats, low: int, high: int, share: float) -> int:
    """The last key before the cut at `share` of the way from one key's value to another's."""
    threshold = values[low] * (1 - share) + values[high] * share
    # Rounding may have put it on either end.
    threshold = max(threshold, values[low]) if threshold < values[high] else values[low]
    n = high - low - 1
    while n > 0:
        low += (n + 1) // 2 * (values[low + (n + 1) // 2] <= threshold)
        n //= 2
    return low


@lean
def _part(
    data: Training, rows: Array, draws: Array, n_draws: int, rule: Ints, sides: Ints, spare: Array
) -> tuple[int, int]:
    """Put the rows that go left first, and finish `rule`. Returns their number, and their draws."""
    keys, values = data.keys[rule[FEATURE]], data.values[data.firsts[rule[FEATURE]] :]
    low, way, has_gaps = rule[CUT], rule[WAY], rule[RIGHT]
    n_left, n_right, left_draws = np.uint64(0), np.uint64(0), 0
    for i in range(len(rows)):
        row = rows[i]
        goes_right = keys[row] > low
        if way & BY_LEVEL:
            goes_right = sides[_level(values[keys[row]])] == 1
        elif way & GAPS_RIGHT:
            goes_right |= values[keys[row]] == -np.inf
        rows[n_left] = spare[n_right] = row
        n_left, n_right = n_left + np.uint64(not goes_right), n_right + np.uint64(goes_right)
        left_draws += draws[row] * (not goes_right)
    for i in range(np.int64(n_right)):
        rows[n_left + np.uint64(i)] = spare[i]
    if not has_gaps:
        rule[WAY] |= GAPS_RIGHT * (2 * left_draws < n_draws)
    elif way & BY_LEVEL:
        rule[WAY] |= GAPS_RIGHT * sides[0]
    return np.int64(n_left), left_draws  # type: ignore[return-value]
