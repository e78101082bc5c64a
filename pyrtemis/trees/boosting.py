"""Stochastic gradient boosting (Friedman, 2002) of the forest's trees."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.threads import check_cancelled
from pyrtemis.trees.bagging import Bagging, _training, _with_thresholds
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.leaves import LeafMeans, LeafShares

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
class _OnGivenDraws(Bagging):
    """Grows one tree at a time, on the sample that `draws` then holds."""

    draws: Array

    def _bags(self, n_trees: int, n_rows: int, rng: np.random.Generator) -> Array:
        return self.draws[None]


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
        data = _training(matrix, y, 0, np.zeros(len(matrix), bool), 1)
        wanted = y[:, None] if n_classes in (0, 2) else np.eye(n_classes)[y]
        start = np.average(wanted, 0, self.weights)
        if n_classes:
            start = np.log(start / (1 - start) if n_classes == 2 else start)
        grower = _OnGivenDraws(
            n_trees=1,
            node_size=1,
            leaf_size=self.leaf_size,
            depth=self.depth,
            n_random_cuts=int(self.cuts_at_random),
            draws=np.empty(len(y), np.uint32),
        )
        scores, gains = np.tile(start, (len(y), 1)), np.zeros(len(matrix))
        trees, steps, falls = [], [], [0.0]
        for turn, own_seed in enumerate(np.random.SeedSequence(seed).spawn(self.n_rounds)):
            check_cancelled()
            seen, grower.draws[:] = self._sample(np.random.default_rng(own_seed))
            fitted = expected(scores, n_classes)
            errors = wanted - fitted
            curvatures = fitted * (1 - fitted) if n_classes else np.ones_like(fitted)
            own = data._replace(y=errors[:, turn % len(start)].copy())
            tree, _, gain = grower._grove(own, 0, self.n_tried, slice(None), 1, *own_seed.spawn(1))
            [leaves] = tree.leaves(data.keys)
            # Newton's step. A probability's curvature is at most a quarter of a number's.
            step = self.rate * _by_leaf(leaves, seen * errors)
            step /= _by_leaf(leaves, seen * curvatures) + _IDLE_ROWS / (4 if n_classes else 1)
            scores += (moves := step[leaves])
            unseen = self.weights[:, None] - seen
            falls.append(falls[-1] + np.vdot(unseen * moves, errors - curvatures * moves / 2))
            trees.append(tree)
            steps.append(step)
            gains += gain
            # Earlier rounds have fitted the rows that one leaves out, so their loss turns early.
            if self.stops_early and len(trees) >= 3 * np.argmax(falls) + 10:
                break
        grove = _joined(trees, start + len(trees) * np.vstack(steps))
        return _with_thresholds([grove], data, 1), gains

    def _sample(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A round's weights, as a column, and whole numbers of draws that average in proportion."""
        n_groups = self.groups.max() + 1
        n_left_out = min(ceil(_LEFT_OUT * n_groups), n_groups - 1)
        is_seen = (rng.permutation(n_groups) >= n_left_out)[self.groups]
        seen = self.weights * is_seen
        return seen[:, None], np.floor(seen * (is_seen.sum() / seen.sum()) + rng.random(len(seen)))


def _by_leaf(leaves: Ints, values: Floats) -> Floats:
    return np.transpose([np.bincount(leaves, column) for column in values.T])


def _joined(trees: Sequence[Grove], scores: Floats) -> Grove:
    """One grove, from groves of one tree each, with a row of `scores` for each of their leaves."""
    n_splits = np.array([len(tree.left) for tree in trees])
    firsts: Ints = n_splits.cumsum() - n_splits

    def gathered(part: str) -> Ints:
        return np.concatenate([getattr(tree, part) for tree in trees], dtype=np.int64)

    def renumbered(nodes: Ints, owners: Ints) -> Ints:
        """A tree has one leaf more than it has splits."""
        return np.where(nodes >= 0, nodes + firsts[owners], nodes - firsts[owners] - owners)

    numbers = np.arange(len(trees))
    children = (renumbered(gathered(side), numbers.repeat(n_splits)) for side in ("left", "right"))
    return Grove.of(
        renumbered(gathered("roots"), numbers),
        [*map(gathered, ("feature", "cut", "way")), *children],
        LeafShares.from_table(scores) if scores.shape[1] > 1 else LeafMeans(scores[:, 0].copy()),
        gathered("weights").astype(np.uint32),
    )
