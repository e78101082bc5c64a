"""Surrogate splits, and dividing a CART's node (Therneau and Atkinson, section 5.2)."""

import numpy as np

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.trees.paths import BY_LEVEL, CUT, LEFT, REVERSED, UNDECIDED, WAY, side_of
from pyrtemis.trees.primaries import Offers, SortedRows, known_rows

_LEAST_ADJUSTED = 1e-10


@kernel
def offer_surrogates(
    data: SortedRows,
    start: int,
    end: int,
    primary: int,
    among_known: bool,
    offers: Offers,
    side: Array,
    adjusted: Floats,
) -> int:
    """Let every other feature imitate the primary split. Returns the side that has more weight.

    A merit is the share of the weight that a rule sends the same way, or 0 if sending all to one
    side does as well. `adjusted` is the share of that side's errors which the rule avoids.
    """
    sent = np.zeros(3)
    for row in data.order[primary, start:end]:
        side[row] = side_of(offers.rules, offers.sides, primary, data.keys, row)
        sent[side[row]] += data.weights[row]
    for feature in range(len(data.keys)):
        offers.merits[feature] = 0
        if feature == primary:
            continue
        rows, keys = known_rows(data, feature, start, end), data.keys[feature]
        left = right = 0.0
        n_sent = 0
        for row in rows[::-1]:
            left += data.weights[row] * (side[row] == 0)
            right += data.weights[row] * (side[row] == 1)
            n_sent += side[row] != UNDECIDED
        rule = offers.rules[feature]
        if data.is_factor[feature]:
            sides = offers.sides[data.firsts[feature] : data.firsts[feature + 1]]
            agreed = _imitate_by_level(rows, keys, data.weights, side, left <= right, sides)
            rule[CUT], rule[WAY] = data.firsts[feature], BY_LEVEL
        else:
            agreed = _imitate_by_cut(rows, keys, data.weights, side, left, right, n_sent, rule)
        if not among_known:
            left, right = sent[0], sent[1]
        share, blind = agreed / (left + right), max(left, right) / (left + right)
        adjusted[feature] = (share - blind) / (1 - blind)
        if agreed > 0 and adjusted[feature] > _LEAST_ADJUSTED:
            offers.merits[feature] = share
    return UNDECIDED if sent[0] == sent[1] else int(sent[0] < sent[1])


@lean
def _imitate_by_cut(
    rows: Array,
    keys: Array,
    weights: Floats,
    side: Array,
    left_above: float,
    right_above: float,
    n_sent: int,
    rule: Ints,
) -> float:
    """The weight on which the best cut agrees. It must have two rows on each side."""
    blind = best = max(left_above, right_above)
    left_below, right_below, n_below = 0.0, 0.0, 0
    for i in range(len(rows) - 1):
        row = rows[i]
        left, right = weights[row] * (side[row] == 0), weights[row] * (side[row] == 1)
        left_below, left_above = left_below + left, left_above - left
        right_below, right_above = right_below + right, right_above - right
        n_below += side[row] != UNDECIDED
        alike, reversed_ = left_below + right_above, left_above + right_below
        is_cut = (keys[row] != keys[rows[i + 1]]) & (n_below >= 2) & (n_sent - n_below >= 2)
        if is_cut & (max(alike, reversed_) > best):
            rule[CUT], rule[LEFT] = keys[row], keys[rows[i + 1]]
            rule[WAY], best = REVERSED * (reversed_ > alike), max(alike, reversed_)
    return best if best > blind else 0.0


@kernel
def _imitate_by_level(
    rows: Array, keys: Array, weights: Floats, side: Array, ties_go_right: bool, sides: Ints
) -> float:
    """The weight that agrees if each level goes where most of its weight does."""
    sent, counts = np.zeros((len(sides), 3)), np.zeros((len(sides), 3))
    for row in rows:
        sent[keys[row], side[row]] += weights[row]
        counts[keys[row], side[row]] += 1
    agreed = n_agreeing = n_others = 0.0
    for level in range(len(sides)):
        left, right = sent[level, 0], sent[level, 1]
        way = int(left < right or (left == right and ties_go_right))
        sides[level] = way if left + right > 0 else UNDECIDED
        agreed += sent[level, way]
        n_agreeing, n_others = n_agreeing + counts[level, way], n_others + counts[level, 1 - way]
    return agreed if min(n_agreeing, n_others) > 1 else 0.0


@lean
def divide(
    data: SortedRows,
    start: int,
    end: int,
    offers: Offers,
    chosen: Ints,
    last_resort: int,
    side: Array,
    spare: Array,
) -> tuple[int, int]:
    """Send each row by the first of the `chosen` features' rules that decides it.

    Returns the ends of the two children. A row that nothing decides belongs to neither.
    """
    for row in data.order[0, start:end]:
        way = last_resort
        for feature in chosen:
            own = side_of(offers.rules, offers.sides, feature, data.keys, row)
            if own != UNDECIDED:
                way = own
                break
        side[row] = way
    n_left = n_right = np.uint64(0)
    for feature in range(len(data.keys)):
        rows, n_left, n_right = data.order[feature, start:end], np.uint64(0), np.uint64(0)
        for i in range(len(rows)):
            rows[n_left] = spare[n_right] = row = rows[i]
            n_left, n_right = (
                n_left + np.uint64(side[row] == 0),
                n_right + np.uint64(side[row] == 1),
            )
        for i in range(np.int64(n_right)):
            rows[n_left + np.uint64(i)] = spare[i]
    return start + np.int64(n_left), start + np.int64(n_left + n_right)  # type: ignore[return-value]
