"""A row's path through a tree: the one place that knows what a split means."""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Ints
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.trees.ranks import GAP

FEATURE, CUT, WAY, LEFT, RIGHT = range(5)
"""The columns of a rule. Codes above `CUT` go right. A child is a split, or `~leaf`."""

REVERSED, BY_LEVEL, GAPS_RIGHT, GAPS_STAY = 1, 2, 4, 8
"""The bits of `WAY`.

- `REVERSED`: codes above `CUT` go left.
- `BY_LEVEL`: a code goes to `sides[CUT + code]`.
- `GAPS_RIGHT`: a row that neither the split nor a surrogate decides goes right, and not left.
- `GAPS_STAY`: such a row goes no further. The split's own leaf is `first_stay + split`.
"""

UNDECIDED = 2
"""Beside 0 for left and 1 for right."""

NO_LEAF = -1
_ROWS_AT_ONCE = 512


class Splitting(NamedTuple):
    """The splits of some trees, as kernels take them. A split comes before its children."""

    roots: Ints
    rules: Ints
    """A row per split, and then one per surrogate."""
    sides: Ints
    surrogates: Ints
    """Each split's first surrogate in `rules`, and the end of the last; empty if none has any."""
    first_stay: int


@lean
def side_of(rules: Ints, sides: Ints, rule: int, codes: Array, row: int) -> int:
    """Where one rule sends a row."""
    at = np.uint32(rule)
    code, cut, way = codes[np.uint32(rules[at, FEATURE]), row], rules[at, CUT], rules[at, WAY]
    if code == GAP:
        return UNDECIDED
    if way & BY_LEVEL:
        return np.int64(sides[cut + code])  # type: ignore[return-value]
    return (code > cut) ^ (way & REVERSED)  # type: ignore[no-any-return]


@lean
def child_of(trees: Splitting, split: int, codes: Array, row: int) -> int:
    """The split or `~leaf` to which a row goes from `split`, by whatever decides it."""
    side = side_of(trees.rules, trees.sides, split, codes, row)
    if side == UNDECIDED and len(trees.surrogates):
        for rule in range(trees.surrogates[split], trees.surrogates[split + 1]):
            side = side_of(trees.rules, trees.sides, rule, codes, row)
            if side != UNDECIDED:
                break
    if side == UNDECIDED:
        if trees.rules[split, WAY] & GAPS_STAY:
            return ~(trees.first_stay + split)
        side = trees.rules[split, WAY] & GAPS_RIGHT != 0
    return trees.rules[np.uint32(split), np.uint32(LEFT + side)]  # type: ignore[no-any-return]


@kernel
def descend(trees: Splitting, codes: Array, skipped: Bools, leaves: Ints) -> None:
    """Fill `leaves`, which has a row per tree, with each row's leaf, or `NO_LEAF` if `skipped`.

    Many rows take a step in turn, so that the processor works on several paths at once.
    """
    going = np.empty(_ROWS_AT_ONCE, np.uint32)
    for tree in range(len(leaves)):
        _descend_one(trees, trees.roots[tree], codes, skipped[tree], leaves[tree], going)


@lean
def _descend_one(
    trees: Splitting, root: int, codes: Array, skipped: Bools, nodes: Ints, going: Array
) -> None:
    for first in range(0, len(nodes), len(going)):
        n_going = 0
        for row in range(first, min(first + len(going), len(nodes))):
            nodes[row], going[n_going] = root, row
            n_going += (root >= 0) & (not skipped[row])
        while n_going:
            n_left = np.uint64(0)
            for i in range(n_going):
                at = going[i]
                nodes[at] = child = child_of(trees, nodes[at], codes, at)
                going[n_left] = at
                n_left += np.uint64(child >= 0)
            n_going = np.int64(n_left)  # type: ignore[assignment]
    for row in range(len(nodes)):
        nodes[row] = NO_LEAF if skipped[row] else ~nodes[row]
