"""Harrell's C: of two cases, how often the one with the higher score has the event first."""

import math

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.outcomes.follow_up import FollowUp

_TIED = 1e-12
"""Equal rows can get log hazards this far apart, by the order in which products were summed."""


def concordance(
    follow_up: FollowUp, scores: Floats, weights: Floats | None = None, strata: Ints | None = None
) -> tuple[float, Floats]:
    """C, and each row's influence on it, as R's `concordance` gives them, in n log n time.

    Tied scores count half. Two events at one time are not compared, nor are two strata.
    """
    c, own, pairs = _compared(follow_up, scores, weights, strata, 2)
    with np.errstate(invalid="ignore"):
        return c, 2 * own * (pairs[0] - c * pairs[1]) / (pairs[1] @ own)


def harrell(
    follow_up: FollowUp, scores: Floats, weights: Floats | None = None, strata: Ints | None = None
) -> float:
    """C alone, for which each pair need be met from one side only."""
    return _compared(follow_up, scores, weights, strata, 1)[0]


def _compared(
    follow_up: FollowUp, scores: Floats, weights: Floats | None, strata: Ints | None, n_sides: int
) -> tuple[float, Floats, Floats]:
    order, n_rows = follow_up.order, len(scores)
    strata = np.zeros(n_rows, dtype=np.intp) if strata is None else strata.astype(np.intp)
    if strata.any():
        order = order[strata[order].argsort(kind="stable")]
    rising, ranks = scores.argsort(), np.ones(n_rows, dtype=np.intp)
    ranks[rising[1:]] += (np.diff(scores[rising]) > _TIED).cumsum()
    own = np.ones(n_rows) if weights is None else weights / weights.max(initial=0)
    # Each row's pairs: the weight of those that are in order, and of all.
    pairs = np.zeros((2, n_rows))
    _count(order, follow_up.steps, follow_up.events, strata, ranks, own, n_sides, pairs)
    right, compared = pairs @ own
    return right / compared if compared > 0 else math.nan, own, pairs


@kernel
def _count(
    order: Ints,
    steps: Ints,
    events: Bools,
    strata: Ints,
    ranks: Ints,
    weights: Floats,
    n_sides: int,
    pairs: Floats,
) -> None:
    """Backwards in time, each event meets all that outlast it. Forwards, they meet it."""
    n, top = len(order), len(order) + 1
    tree = np.zeros(top)
    for forwards in range(n_sides):
        first = done = 0
        total = 0.0
        rows = order[::-1].copy() if forwards else order
        for at in range(n):
            row = rows[at]
            if strata[row] != strata[rows[first]]:
                for each in rows[first:done]:
                    _clear(tree, top - ranks[each] if forwards else ranks[each])
                first, done, total = at, at, 0.0
            last = rows[at - 1]
            if not (events[row] and events[last] and steps[row] == steps[last]):
                for each in rows[done:at]:
                    if events[each] or not forwards:
                        _add(tree, top - ranks[each] if forwards else ranks[each], weights[each])
                        total += weights[each]
                done = at
            if events[row] or forwards:
                rank = top - ranks[row] if forwards else ranks[row]
                pairs[0, row] += (_up_to(tree, rank - 1) + _up_to(tree, rank)) / 2
                pairs[1, row] += total
        tree[:] = 0


# The weights by rank are in a tree of Fenwick's (1994).
@lean
def _add(tree: Floats, rank: int, weight: float) -> None:
    while rank < len(tree):
        tree[rank] += weight
        rank += rank & -rank


@lean
def _clear(tree: Floats, rank: int) -> None:
    while rank < len(tree):
        tree[rank] = 0
        rank += rank & -rank


@lean
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank:
        total += tree[rank]
        rank -= rank & -rank
    return total
