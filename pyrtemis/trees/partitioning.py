"""Growing and pruning one tree as rpart does (Therneau and Atkinson, sections 3 to 5)."""

from collections.abc import Iterator
from math import fsum

import numpy as np
from attrs import define, field, frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.core.threads import check_cancelled
from pyrtemis.trees.paths import FEATURE, RIGHT, UNDECIDED
from pyrtemis.trees.primaries import Offers, SortedRows, offer_splits
from pyrtemis.trees.ranks import Ranks
from pyrtemis.trees.surrogates import divide, offer_surrogates

_ROUNDING = 1e-10
"""The share of a merit that may be rounding error."""


@define(eq=False, repr=False)
class TreeNode:
    """A node while its tree is grown. Risk is the squared error, or the weight of wrong labels."""

    n_rows: int
    weight: float
    risk: float
    scores: Floats
    complexity: float
    """The price of a split at which this node's own would be pruned."""
    children: tuple["TreeNode", ...] = ()
    rules: Ints = field(init=False)
    """The primary split and its surrogates, as in `Offers`."""
    sides: dict[int, Ints] = field(init=False)
    credits: Floats = field(init=False)
    """What each rule adds to its feature's importance."""
    is_tied: bool = False

    def walk(self) -> Iterator["TreeNode"]:
        """Each node before its children, the left one first."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children[::-1]


@frozen(eq=False, kw_only=True)
class Partitioning:
    """How a tree is grown, under rpart's names."""

    cp: float
    maxdepth: int
    minsplit: int
    minbucket: int
    maxsurrogate: int
    usesurrogate: int
    surrogatestyle: int
    cost: Floats

    def fit(
        self, ranks: Ranks, is_factor: Bools, y: Array, n_classes: int, weights: Floats
    ) -> TreeNode:
        """`y` is numbers, if `n_classes` is 0, or classes counted from 0."""
        # Sorting keys with the row in their low bits is stable, and quicker than a stable sort.
        order = np.where(is_factor[:, None], ranks.keys > 0, ranks.keys).astype(np.uint64) << 32
        order |= np.arange(len(y), dtype=np.uint64)
        order.sort(axis=1)
        priors = _priors(y, weights) if n_classes else np.empty(0)
        rows = order.astype(np.uint32)
        data = SortedRows(
            ranks.keys, ranks.firsts, is_factor, rows, y.astype(float), weights, priors
        )
        return _Grower(self, data).root


def _priors(y: Ints, weights: Floats) -> Floats:
    """Each class's altered prior (section 3.2.2), under even losses, over its share of the rows."""
    totals = np.array([fsum(weights[y == each]) for each in range(y.max() + 1)])
    losses = np.outer(totals / fsum(totals), np.ones(max(len(totals) - 1, 1)))
    shares = np.bincount(y, weights) / weights.cumsum()[-1]
    priors: Floats = losses.cumsum(axis=1)[:, -1] / (losses.cumsum()[-1] * shares)
    return priors


class _Grower:
    def __init__(self, rules: Partitioning, data: SortedRows) -> None:
        n_features, n_rows = data.keys.shape
        self._options, self._data, self._largest_merit = rules, data, 0.0
        self._offers = Offers(
            np.zeros((n_features, RIGHT + 1), np.int32),
            np.zeros(data.firsts[-1], np.int8),
            np.zeros(n_features),
        )
        self._offers.rules[:, FEATURE] = np.arange(n_features)
        self._adjusted = np.zeros(n_features)
        self._side, self._spare = np.zeros(n_rows, np.uint8), np.zeros(n_rows, np.uint32)
        self.root = self._node(0, n_rows)
        self._price = rules.cp * self.root.risk
        self._grow(self.root, 0, 0, self.root.risk)

    def _node(self, start: int, end: int) -> TreeNode:
        scores = np.zeros(max(len(self._data.priors), 1))
        return TreeNode(end - start, *_assess(self._data, start, end, scores), scores, 0.0)

    def _grow(self, node: TreeNode, start: int, depth: int, ceiling: float) -> tuple[float, int]:
        """Grow a branch, unless `ceiling`, the most that it can be worth above, is too low.

        Returns the branch's risk and number of splits at the price at which it is itself pruned.
        """
        node.complexity = price = self._price
        bound, options = min(node.risk, ceiling), self._options
        may_split = bound > price and node.n_rows >= options.minsplit and depth < options.maxdepth
        if not (may_split and self._split(node, start, start + node.n_rows)):
            return node.risk, 0
        left, right = node.children
        branches = {left: self._grow(left, start, depth + 1, bound - price)}
        gained = max(
            (node.risk - branches[left][0]) / (branches[left][1] + 1), node.risk - left.risk
        )
        bound = min(gained, ceiling)
        branches[right] = self._grow(right, start + left.n_rows, depth + 1, bound - price)

        # The weakest link: a child whose splits gain less than the branch's do goes before it.
        for child in [*sorted([right, left], key=lambda each: each.complexity), None]:
            risk = branches[left][0] + branches[right][0]
            n_splits = branches[left][1] + branches[right][1] + 1
            node.complexity = (node.risk - risk) / n_splits
            if child is None or child.complexity >= node.complexity:
                break
            branches[child] = child.risk, 0
        if node.complexity > price:
            return risk, n_splits
        node.children = ()
        return node.risk, 0

    def _split(self, node: TreeNode, start: int, end: int) -> bool:
        check_cancelled()
        options, data, offers = self._options, self._data, self._offers
        offer_splits(data, start, end, options.minbucket, offers)
        unit = 1.0 if len(data.priors) else node.risk
        merits = offers.merits / unit
        self._largest_merit = max(self._largest_merit, merits.max())
        merits *= merits > self._largest_merit * _ROUNDING
        merits /= options.cost
        if not merits[primary := int(merits.argmax())]:
            return False
        node.is_tied = bool(np.count_nonzero(merits > merits[primary] * (1 - _ROUNDING)) > 1)
        among_known, side = options.surrogatestyle == 1, self._side
        larger = offer_surrogates(
            data, start, end, primary, among_known, offers, side, self._adjusted
        )
        offers.merits[primary], self._adjusted[primary] = 2, 1
        n_rules = min(1 + options.maxsurrogate, np.count_nonzero(offers.merits))
        chosen = (-offers.merits).argsort(kind="stable")[:n_rules]
        node.rules = offers.rules[chosen]
        node.credits = self._adjusted[chosen] * (merits[primary] * unit)
        factors = chosen[data.is_factor[chosen]].tolist()
        node.sides = {f: offers.sides[data.firsts[f] : data.firsts[f + 1]].copy() for f in factors}
        used = chosen if options.usesurrogate else chosen[:1]
        last_resort = larger if options.usesurrogate == 2 else UNDECIDED
        middle, end = divide(data, start, end, offers, used, last_resort, side, self._spare)
        node.children = self._node(start, middle), self._node(middle, end)
        return True


@lean
def _assess(data: SortedRows, start: int, end: int, scores: Floats) -> tuple[float, float]:
    """Set a node's mean, or its classes' shares. Returns its weight and its risk."""
    rows, weight, risk, has_classes = data.order[0, start:end], 0.0, 0.0, len(data.priors) > 0
    for row in rows:
        weight += data.weights[row]
        each = int(data.y[row]) if has_classes else 0
        scores[each] += data.weights[row] * (1.0 if has_classes else data.y[row])
    likeliest = 0
    for each in range(len(scores)):
        likeliest = each if scores[each] > scores[likeliest] else likeliest
    for each in range(len(scores)):
        risk += scores[each] * (each != likeliest)
        scores[each] /= weight
    for row in rows[: 0 if has_classes else len(rows)]:
        risk += (data.y[row] - scores[0]) ** 2 * data.weights[row]
    return weight, risk
