"""Path-dependent Shapley values of trees, in time linear in their depth.

A leaf's path holds, for each feature `j`, the share `z[j]` of training weight that its splits let
through, and `o[j]`, which is 1 if they let the row through. The leaf gives feature `i` its score
times the integral, over `t` from 0 to 1, of

    (o[i] - z[i]) * product over the other j of (z[j] * (1 - t) + o[j] * t).

That is a polynomial, so a few Gauss-Legendre points give it exactly. As in Linear TreeShap (Yu and
others, 2022), the products are carried down the tree and their sums back up, and each edge credits
its feature with the change from the last edge above it that has the same feature.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.core.threads import in_threads
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.paths import FEATURE, GAPS_STAY, LEFT, RIGHT, WAY, Splitting, child_of

_ROWS_AT_ONCE = 128
"""Rows walk a tree together, so that the inner loops fill the processor's vectors."""


class _Weighed(NamedTuple):
    """A grove, with what its Shapley values need."""

    trees: Splitting
    reach: Floats
    """The share of its tree's training weight at each split or, from the end, each `~leaf`."""
    scores: Floats
    points: Floats
    weights: Floats
    depth: int


class _Descent(NamedTuple):
    """The path to the node in hand. All but `last` are by level, and the root's is 0."""

    node: Ints
    n_visited: Ints
    feature: Ints
    """That of the edge into the node."""
    above: Ints
    """The level of the last edge above with that feature, or 0."""
    last: Ints
    """For each feature, the level of its last edge so far."""
    z: Floats
    o: Floats
    goes: Ints
    """The child that each row takes."""
    products: Floats
    sums: Floats


def shapley_values(trees: Trees, matrix: Floats, n_threads: int = 1) -> tuple[Floats, Floats]:
    """Those of `trees.mean`, as rows x features x scores, and the scores that they start from."""
    n_features, n_rows = matrix.shape
    parts = np.array_split(trees.thresholds.code(matrix), 1 + n_rows // _ROWS_AT_ONCE, axis=1)
    blocks = [
        (np.ascontiguousarray(codes), np.zeros((n_features, trees.width, codes.shape[1])))
        for codes in parts
    ]
    baseline = np.zeros(trees.width)
    for grove in trees.groves:
        weighed = _weighed(grove, n_features)
        baseline += weighed.reach[len(grove.left) :][::-1] @ weighed.scores
        in_threads(partial(_add_block, weighed), blocks, n_threads)
    values = np.concatenate([values.transpose(2, 0, 1) for _, values in blocks])
    return values / trees.n_trees, baseline / trees.n_trees


def _weighed(grove: Grove, n_features: int) -> _Weighed:
    trees, (n_leaves, width), n_splits = grove.splitting(), grove.scores.shape, len(grove.left)
    scores = np.zeros((n_leaves, width))
    grove.scores.add(np.arange(n_leaves, dtype=np.int32)[None], scores)
    own = np.zeros(grove.n_leaves + n_splits)
    own[:n_leaves] = grove.weights
    reach = np.concatenate([own[grove.n_leaves :], own[:n_leaves][::-1]])
    depths = np.zeros(len(reach), np.int32)
    _weigh(trees, n_splits, reach, np.empty(len(reach)), depths)
    depth = int(depths.max())
    return _Weighed(trees, reach, scores, *_quadrature(min(depth, n_features)), depth)


@cache
def _quadrature(n_factors: int) -> tuple[Floats, Floats]:
    """Points in (0, 1), and weights, that integrate a product of one less than so many lines."""
    points, weights = np.polynomial.legendre.leggauss(max((n_factors + 1) // 2, 1))
    return (points + 1) / 2, weights / 2


@lean
def _weigh(trees: Splitting, n_splits: int, reach: Floats, totals: Floats, depths: Ints) -> None:
    """Turn the weight that ends at each node into the share that passes it, and find its depth."""
    for split in range(n_splits - 1, -1, -1):
        reach[split] += reach[trees.rules[split, LEFT]] + reach[trees.rules[split, RIGHT]]
    for root in trees.roots:
        totals[root] = reach[root]
    has_stays = len(reach) > n_splits + trees.first_stay
    for split in range(n_splits):
        for branch in range(2 + has_stays):
            child = _child(trees, split, branch)
            totals[child], depths[child] = totals[split], depths[split] + 1
    for node in range(len(reach)):
        reach[node] /= totals[node]


@lean
def _child(trees: Splitting, split: int, branch: int) -> int:
    """The left one, the right one, or the leaf of the rows that go no further."""
    return trees.rules[split, LEFT + branch] if branch < 2 else ~(trees.first_stay + split)


def _add_block(grove: _Weighed, block: tuple[Array, Floats]) -> None:
    codes, values = block
    (n_features, width, n_rows), n_levels = values.shape, grove.depth + 1
    node, n_visited, feature, above = np.zeros((4, n_levels), np.int32)
    path = _Descent(
        *(node, n_visited, feature, above, np.zeros(n_features, np.int32)),
        z=np.ones(n_levels),
        o=np.ones((n_levels, n_rows)),
        goes=np.empty((n_levels, n_rows), np.int32),
        products=np.ones((n_levels, len(grove.points), n_rows)),
        sums=np.zeros((n_levels, len(grove.points), width, n_rows)),
    )
    _add_grove(grove, path, codes, values)


@lean
def _add_grove(grove: _Weighed, path: _Descent, codes: Array, values: Floats) -> None:
    trees = grove.trees
    has_stays = len(grove.scores) > trees.first_stay
    for root in trees.roots:
        level, path.node[0], path.n_visited[0] = 0, root, 0
        while root >= 0:
            node, branch = path.node[level], path.n_visited[level]
            if node >= 0 and branch == 0:
                for row in range(codes.shape[1]):
                    path.goes[level, row] = child_of(trees, node, codes, row)
            stays = node >= 0 and has_stays and _can_stay(grove, node)
            if node >= 0 and branch < 2 + stays:
                path.n_visited[level] += 1
                level += 1
                _enter(grove, path, level, _child(trees, node, branch))
            elif level:
                _leave(grove, path, level, values)
                level -= 1
            else:
                break


@lean
def _can_stay(grove: _Weighed, split: int) -> bool:
    has_weight: bool = grove.reach[_child(grove.trees, split, 2)] > 0
    return has_weight or grove.trees.rules[split, WAY] & GAPS_STAY != 0


@lean
def _enter(grove: _Weighed, path: _Descent, level: int, node: int) -> None:
    """Follow an edge down, and put its feature's new factor in the place of the old one."""
    parent = path.node[level - 1]
    feature, share = grove.trees.rules[parent, FEATURE], grove.reach[node] / grove.reach[parent]
    above, path.last[feature] = path.last[feature], level
    path.node[level], path.n_visited[level] = node, 0
    path.feature[level], path.above[level] = feature, above
    path.z[level] = z = path.z[above] * share
    o, old_o, goes = path.o[level], path.o[above], path.goes[level - 1]
    for row in range(len(o)):
        o[row] = old_o[row] * (goes[row] == node)
    for point, t in enumerate(grove.points):
        inverse = 1 / (path.z[above] * (1 - t) + t)
        if_lost, if_kept = z * (1 - t) * inverse, (z * (1 - t) + t) * inverse
        products, earlier = path.products[level, point], path.products[level - 1, point]
        for row in range(len(o)):
            ratio = if_lost if old_o[row] else share
            products[row] = earlier[row] * (if_kept if o[row] else ratio)
        for output in range(grove.scores.shape[1]):
            sums, score = path.sums[level, point, output], 0.0
            if node < 0:
                score = grove.scores[~node, output]
            for row in range(len(o)):
                sums[row] = score * products[row]


@lean
def _leave(grove: _Weighed, path: _Descent, level: int, values: Floats) -> None:
    """Go back up an edge, and credit its feature for the leaves below."""
    feature, above = path.feature[level], path.above[level]
    path.last[feature] = above
    z, old_z, o, old_o = path.z[level], path.z[above], path.o[level], path.o[above]
    for point, t in enumerate(grove.points):
        old = (1 - old_z) / (old_z * (1 - t) + t)
        if_kept = grove.weights[point] * ((1 - z) / (z * (1 - t) + t) - old)
        if_lost = grove.weights[point] * (-1 / (1 - t) - old)
        for output in range(grove.scores.shape[1]):
            sums, totals = path.sums[level, point, output], path.sums[level - 1, point, output]
            credits = values[feature, output]
            for row in range(len(o)):
                credits[row] += sums[row] * (if_kept if o[row] else if_lost) * old_o[row]
                totals[row] += sums[row]
