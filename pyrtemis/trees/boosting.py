"""Stochastic gradient boosting (Friedman, 2002) of the forest's trees."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.core.threads import check_cancelled
from pyrtemis.trees.bagging import Bagging, as_draws, as_training, with_thresholds
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.growing import Growth
from pyrtemis.trees.leaves import LeafMeans, LeafShares
from pyrtemis.trees.paths import LEFT, Splitting, descend

_LEFT_OUT = 0.2
"""The share of the rows, or of their groups, that a round does not see."""
_IDLE_ROWS = 10
"""A leaf's step is shrunk as if it also held so many rows that ask for none."""


def expected(scores: Floats, n_classes: int) -> Floats:
    """Numbers, the second of two classes' probability, or each class's, in a column each."""
    from scipy.special import expit, softmax

    if not n_classes:
        return scores
    return expit(scores) if n_classes == 2 else softmax(scores, axis=1)


@frozen(eq=False, kw_only=True)
class Boosting:
    """How trees are added up. `weights` have a mean of 1, and `groups` count from 0."""

    n_rounds: int
    stops_early: bool
    rate: float
    depth: int
    leaf_size: int
    n_tried: int
    cuts_at_random: bool
    weights: Floats
    groups: Ints

    def fit(self, matrix: Floats, y: Array, n_classes: int, seed: int) -> tuple[Trees, Floats]:
        """Trees whose mean is the score of `expected`, and the gain from each feature.

        `y` is as for `Bagging`. Of several classes, each in turn shapes a tree, whose leaves then
        move the scores of all.
        """
        data = as_training(matrix, y, 0, np.zeros(len(matrix), bool), 1)
        wanted = y[:, None] if n_classes in (0, 2) else np.eye(n_classes)[y]
        start = np.average(wanted, 0, self.weights)
        if n_classes:
            start = np.log(start / (1 - start) if n_classes == 2 else start)
        nursery = Bagging(
            n_trees=1,
            node_size=1,
            leaf_size=self.leaf_size,
            depth=self.depth,
            n_random_cuts=int(self.cuts_at_random),
        ).nursery(data, 0, self.n_tried, 1, len(y))
        wanted, scores = wanted.T.copy(), start[:, None].repeat(len(y), axis=1)
        curvatures, gains = np.ones_like(scores), np.zeros(len(matrix))
        # A probability's curvature is at most a quarter of a number's.
        idle, seeds = _IDLE_ROWS / (4 if n_classes else 1), np.random.SeedSequence(seed)
        trees, falls = [], [0.0]
        for turn in range(self.n_rounds):
            check_cancelled()
            [own_seed] = seeds.spawn(1)
            seen, draws = self._sample(np.random.default_rng(own_seed))
            fitted = expected(scores.T, n_classes).T
            errors = wanted - fitted
            if n_classes:
                curvatures = fitted * (1 - fitted)
            data.y[:] = errors[turn % len(errors)]
            tree = nursery.grow(draws[None], np.random.default_rng(*own_seed.spawn(1)))
            leaves = _leaves(tree, data.keys, draws)
            steps = np.zeros((len(scores), len(tree.weights)))
            own = errors, curvatures, scores, steps
            falls.append(falls[-1] + _step(leaves, self.weights, seen, self.rate, idle, *own))
            trees.append(_Stage(tree.roots[0], tree.rules.copy(), tree.weights.copy(), steps.T))
            gains += tree.importance
            # Earlier rounds have fitted the rows that one leaves out, so their loss turns early.
            if self.stops_early and len(trees) >= 3 * np.argmax(falls) + 10:
                break
        return with_thresholds([_joined(trees, start)], data, 1), gains

    def _sample(self, rng: np.random.Generator) -> tuple[Floats, Array]:
        """A round's weights, and its draws."""
        n_groups = self.groups.max() + 1
        n_left_out = min(ceil(_LEFT_OUT * n_groups), n_groups - 1)
        is_seen = (rng.permutation(n_groups) >= n_left_out)[self.groups]
        seen = self.weights * is_seen
        return seen, as_draws(seen, int(np.count_nonzero(is_seen)), rng)


class _Stage(NamedTuple):
    """A tree, as in `Growth`, with a row of `steps` for each leaf."""

    root: int
    rules: Ints
    weights: Array
    steps: Floats


def _leaves(tree: Growth, keys: Array, draws: Array) -> Ints:
    """Each row's leaf. Only those that the tree did not draw have still to find theirs."""
    leaves, (rows, _, ends) = np.empty((1, len(draws)), np.int32), tree.members
    splitting = Splitting(tree.roots, tree.rules, tree.sides, np.empty(0, np.int32), len(ends))
    descend(splitting, keys, draws[None] > 0, leaves)
    _place(rows, ends, leaves[0])
    return leaves[0]  # type: ignore[no-any-return]


@lean
def _place(rows: Array, ends: Array, leaves: Ints) -> None:
    leaf = 0
    for i in range(len(rows)):
        leaves[rows[i]] = leaf
        leaf += i + 1 == ends[leaf]


@kernel
def _step(
    leaves: Ints,
    weights: Floats,
    seen: Floats,
    rate: float,
    idle: float,
    errors: Floats,
    curvatures: Floats,
    scores: Floats,
    steps: Floats,
) -> float:
    """Fill `steps` with a share of Newton's in each leaf, and move `scores` by them.

    Returns the fall in the loss of the rows that were not seen.
    """
    fall = 0.0
    for k in range(len(scores)):
        own, masses = steps[k], np.zeros(steps.shape[1])
        for row in range(len(leaves)):
            own[np.uint32(leaves[row])] += seen[row] * errors[k, row]
            masses[np.uint32(leaves[row])] += seen[row] * curvatures[k, row]
        for leaf in range(len(own)):
            own[leaf] = rate * own[leaf] / (masses[leaf] + idle)
        for row in range(len(leaves)):
            move = own[np.uint32(leaves[row])]
            scores[k, row] += move
            slope = errors[k, row] - curvatures[k, row] * move / 2
            fall += (weights[row] - seen[row]) * move * slope
    return fall


def _joined(trees: Sequence[_Stage], start: Floats) -> Grove:
    """One grove, whose mean is `start` and the sum of the trees' steps."""
    roots, rules, weights, steps = zip(*trees, strict=True)
    n_splits = np.array([len(each) for each in rules])
    firsts: Ints = n_splits.cumsum() - n_splits

    def renumbered(nodes: Ints, owners: Ints) -> Ints:
        """A tree has one leaf more than it has splits."""
        return np.where(nodes >= 0, nodes + firsts[owners], nodes - firsts[owners] - owners)

    numbers, columns = np.arange(len(trees)), np.vstack(rules).T.copy()
    columns[LEFT:] = renumbered(columns[LEFT:], numbers.repeat(n_splits))
    scores = start + len(trees) * np.vstack(steps)
    return Grove.of(
        renumbered(np.array(roots), numbers),
        columns,
        LeafShares.from_table(scores) if scores.shape[1] > 1 else LeafMeans(scores[:, 0].copy()),
        np.concatenate(weights),
    )
