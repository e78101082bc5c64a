"""What a grown forest learns by sending its training rows down again."""

import numpy as np

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.threads import check_cancelled, in_threads
from pyrtemis.trees.bagging import Bagged
from pyrtemis.trees.forest import unpacked
from pyrtemis.trees.paths import descend


def shuffling_losses(
    forest: Bagged, matrix: Floats, y: Floats, seed: int, n_threads: int
) -> Floats:
    """By tree and feature, the rise in its leaves' loss on the tree's out-of-bag rows when the
    feature is shuffled among them (Breiman, 2001)."""
    codes = forest.trees.thresholds.code(matrix)

    def of_grove(position: int) -> Floats:
        grove, rng = forest.trees.groves[position], np.random.default_rng([seed, position])
        splitting, rises = grove.splitting(), np.zeros((len(grove.roots), len(codes)))
        # A tree's splits run from its root to the next root.
        end = len(grove.feature)
        for tree, drawn in reversed(list(enumerate(unpacked(forest.bags[position], grove)))):
            check_cancelled()
            if (root := int(grove.roots[tree])) < 0:
                continue
            used, end, rows = np.unique(grove.feature[root:end]), root, np.flatnonzero(~drawn)
            one = splitting._replace(roots=splitting.roots[tree : tree + 1])
            own, none = codes.take(rows, axis=1), np.zeros((1, len(rows)), bool)
            leaves = np.empty((1 + len(used), 1, len(rows)), np.int32)
            descend(one, own, none, leaves[0])
            for feature, shuffled, reached in zip(
                used, rng.permuted(own[used], axis=1), leaves[1:], strict=True
            ):
                own[feature], kept = shuffled, own[feature].copy()
                descend(one, own, none, reached)
                own[feature] = kept
            if len(rows):
                losses = grove.scores.losses(leaves[:, 0], y[rows])
                rises[tree, used] = losses[1:] - losses[0]
        return rises

    return np.concatenate(in_threads(of_grove, range(len(forest.bags)), n_threads))


def leaf_samples(
    forest: Bagged, matrix: Floats, y: Floats, weights: Floats | None, seed: int, n_threads: int
) -> tuple[Floats, ...]:
    """For each grove's leaves, the outcome of a training row that reaches it, drawn by weight."""
    codes = forest.trees.thresholds.code(matrix)

    def of_grove(position: int) -> Floats:
        grove, rng = forest.trees.groves[position], np.random.default_rng([seed, position])
        leaves: Ints = grove.leaves(codes)
        # The first of exponential clocks to ring (Efraimidis and Spirakis, 2006).
        times = rng.standard_exponential(leaves.shape) / (1 if weights is None else weights)
        firsts, samples = np.full((2, grove.n_leaves), np.inf)
        np.minimum.at(firsts, leaves.ravel(), times.ravel())
        trees, rows = np.nonzero(times == firsts[leaves])
        samples[leaves[trees, rows]] = y[rows]
        return samples  # type: ignore[no-any-return]

    return tuple(in_threads(of_grove, range(len(forest.bags)), n_threads))
