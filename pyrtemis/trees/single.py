"""One pruned tree in its stored form, with what rpart's tables say of its nodes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.leaves import LeafMeans, LeafShares
from pyrtemis.trees.partitioning import TreeNode
from pyrtemis.trees.paths import BY_LEVEL, CUT, FEATURE, GAPS_RIGHT, GAPS_STAY, LEFT, WAY
from pyrtemis.trees.ranks import Ranks, Thresholds, halfway


class Visit(NamedTuple):
    number: int
    """rpart's: the root is 1, and the children of `k` are `2k` and `2k + 1`."""
    leaf: int
    """Its place among the leaves, which the splits' own follow."""
    split: int | None
    parent: int | None
    """The split above it."""


@stored("TreeOutline")
@frozen(eq=False)
class Outline:
    """The rows and risk of each leaf, and then of each split."""

    n_rows: Ints
    risk: Floats
    complexity: Floats
    """Of each split, as a share of the root's risk. None is above its parent's."""
    cp: float
    has_ties: bool
    """Whether two features were as good as each other for some split."""

    @classmethod
    def of(cls, nodes: list[TreeNode], cp: float) -> "Outline":
        splits = [node for node in nodes if node.children]
        return cls(
            np.array([node.n_rows for node in nodes]),
            np.array([node.risk for node in nodes]),
            np.array([node.complexity for node in splits]),
            cp,
            any(node.is_tied for node in splits),
        )

    def cptable(self, grove: Grove) -> pd.DataFrame:
        """The nested subtrees, each with the lowest `cp` that gives it."""
        own = np.concatenate([self.risk[grove.n_leaves :], self.risk[: grove.n_leaves][::-1]])
        gains = own[: len(grove.left)] - own[grove.left] - own[grove.right]
        order = np.argsort(-self.complexity, kind="stable")
        prices = np.append(np.unique(self.complexity)[::-1], self.cp)
        n_splits = np.searchsorted(-self.complexity[order], -prices)
        errors = 1 - np.append(0, gains[order].cumsum())[n_splits] / (own[0] or 1)
        columns = {"CP": prices, "nsplit": n_splits, "rel error": errors.clip(0)}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(prices) + 1))


def visits(grove: Grove) -> Iterator[Visit]:
    """The first tree's nodes, each before its children, the left one first."""
    pending: list[tuple[int, int, int | None]] = [(1, int(grove.roots[0]), None)]
    while pending:
        number, node, parent = pending.pop()
        if node < 0:
            yield Visit(number, ~node, None, parent)
            continue
        yield Visit(number, grove.n_leaves + node, node, parent)
        pending.append((2 * number + 1, int(grove.right[node]), node))
        pending.append((2 * number, int(grove.left[node]), node))


def prune(root: TreeNode, cp: float, prune_cp: float) -> float:
    """Snip each split that gains no more than either price. Returns the table's last `CP`."""
    root.complexity /= root.risk or 1
    last = cp if root.children else root.complexity
    for node in root.walk():
        if node.children and node.complexity <= prune_cp:
            node.children, last = (), prune_cp
        for child in node.children:
            child.complexity = min(child.complexity / root.risk, node.complexity)
    return last


def as_trees(
    root: TreeNode, ranks: Ranks, is_factor: Bools, is_ordered: Bools, usesurrogate: int
) -> tuple[Trees, list[TreeNode]]:
    """The stored form, and the node behind each of its leaves."""
    splits = [node for node in root.walk() if node.children]
    leaves = [node for node in root.walk() if not node.children]
    numbers = {node: i for i, node in enumerate(splits)} | {n: ~i for i, n in enumerate(leaves)}
    primaries = [(node, node.rules[0]) for node in splits]
    spares = [[(node, rule) for rule in node.rules[1:] if usesurrogate] for node in splits]
    owned = [*primaries, *(each for own in spares for each in own)]
    rules = np.array([rule for _, rule in owned], np.int64).reshape(len(owned), LEFT + 2)
    feature, cut, way = rules[:, FEATURE], rules[:, CUT], rules[:, WAY]

    is_plain = way & BY_LEVEL == 0
    sides = [node.sides[rule[FEATURE]] for node, rule in owned if rule[WAY] & BY_LEVEL]
    cut[~is_plain] = np.cumsum([0, *map(len, sides)])[:-1]
    firsts, cut_features = ranks.firsts[feature[is_plain]], feature[is_plain]
    values = halfway(*(ranks.values[firsts + rules[is_plain, key]] for key in (CUT, LEFT)))
    # A level halfway between two that a node has goes with the lower one.
    values = np.where(is_ordered[cut_features], np.floor(values) + 0.5, values)
    of_levels = np.repeat(
        np.arange(len(is_factor)), (np.diff(ranks.firsts) - 2).clip(0) * is_factor
    )
    between = np.arange(len(of_levels)) - of_levels.searchsorted(of_levels) + 0.5
    thresholds, cuts = Thresholds.of(
        len(is_factor), np.append(cut_features, of_levels), np.append(values, between)
    )
    cut[is_plain] = cuts[: len(values)]

    for position, node in enumerate(splits):
        n_left, n_right = (child.n_rows for child in node.children)
        stays = usesurrogate < 2 or n_left == n_right
        way[position] |= GAPS_STAY if stays else GAPS_RIGHT * (n_right > n_left)
    nodes = [*leaves, *splits]
    scores = np.array([node.scores for node in nodes])
    children = (np.array([numbers[node.children[i]] for node in splits], int) for i in (0, 1))
    grove = Grove.of(
        np.array([numbers[root]]),
        [feature, cut, way, *children],
        LeafShares.from_table(scores) if scores.shape[1] > 1 else LeafMeans(scores[:, 0].copy()),
        np.array([_staying(node) for node in nodes]),
        np.concatenate([np.empty(0, np.int8), *sides]),
        np.cumsum([len(splits), *map(len, spares)]),
    )
    return Trees(thresholds, (grove,)), nodes


def _staying(node: TreeNode) -> float:
    """The weight of the training rows that go no further."""
    if node.n_rows == sum(child.n_rows for child in node.children):
        return 0.0
    return node.weight - sum(child.weight for child in node.children)
