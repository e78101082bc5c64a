"""The stored form of trees, for one or for a forest, and what they predict."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled, in_threads
from pyrtemis.trees.leaves import LeafScores, check_within, narrowed
from pyrtemis.trees.paths import BY_LEVEL, GAPS_STAY, RIGHT, Splitting, descend
from pyrtemis.trees.ranks import Thresholds, writable

_CELLS_AT_ONCE = 4_000_000
_WALKS_WORTH_A_THREAD = 50_000
_NONE = np.empty(0, np.int8)


@stored("Grove")
@frozen(eq=False)
class Grove:
    """A few trees, whose splits and leaves are numbered together.

    Its whole numbers are each in the smallest type that holds them; `paths.py` has their meaning.
    """

    roots: Ints
    feature: Ints
    cut: Ints
    way: Ints
    left: Ints
    right: Ints
    """Surrogates have no children, so these two are shorter than the others where there are any."""
    scores: LeafScores
    weights: Array | None
    """The training weight, or draws, of each leaf; a split's is the sum over the leaves below it
    and its own. None in trees that were saved without them."""
    sides: Ints
    surrogates: Ints

    @classmethod
    def of(
        cls,
        roots: Ints,
        columns: Iterable[Ints],
        scores: LeafScores,
        weights: Array | None,
        sides: Ints = _NONE,
        surrogates: Ints = _NONE,
    ) -> "Grove":
        """From the five columns of its rules, in whole numbers of any type."""
        feature, cut, way, left, right = map(narrowed, columns)
        rest = scores, weights, sides.astype(np.int8), narrowed(surrogates)
        return cls(narrowed(roots), feature, cut, way, left, right, *rest)

    @property
    def n_leaves(self) -> int:
        """Apart from the splits' own, which follow if a row can stay at a split."""
        return len(self.left) + len(self.roots)

    def splitting(self) -> Splitting:
        rules = np.empty((len(self.feature), RIGHT + 1), np.int32)
        for column, values in enumerate([self.feature, self.cut, self.way, self.left, self.right]):
            rules[: len(values), column] = values
        roots, surrogates = self.roots.astype(np.int32), self.surrogates.astype(np.int32)
        return Splitting(roots, rules, writable(self.sides, np.int8), surrogates, self.n_leaves)

    def leaves(self, codes: Array, skipped: Bools | None = None) -> Ints:
        """The leaf of each row, in a row for each tree."""
        leaves = np.empty((len(self.roots), codes.shape[1]), np.int32)
        skipped = np.zeros(leaves.shape, bool) if skipped is None else skipped
        descend(self.splitting(), codes, skipped, leaves)
        return leaves

    def check(self, n_codes: Ints, width: int) -> None:
        """Raise unless every path ends, within bounds."""
        n_splits, n_rules = len(self.left), len(self.feature)
        n_scored = self.n_leaves + n_splits * bool((self.way & GAPS_STAY).any())
        sizes = len(self.cut), len(self.way), len(self.right), self.scores.shape[1]
        if sizes != (n_rules, n_rules, n_splits, width) or self.scores.shape[0] < n_scored:
            raise ValueError("a tree's parts differ in size")
        check_within(np.array([len(self.surrogates) or n_splits + 1]), n_splits + 1, n_rules + 2)
        check_within(self.surrogates, 0, n_rules + 1)
        check_within(self.feature, 0, len(n_codes))
        check_within(self.roots, -self.n_leaves, n_splits)
        for children in self.left, self.right:
            check_within(children, -self.n_leaves, n_splits)
            check_within((children >= 0) & (children <= np.arange(n_splits)), 0, 1)
        by_level = np.flatnonzero(self.way & BY_LEVEL)
        check_within(self.cut[by_level], 0, len(self.sides) + 1 - n_codes[self.feature[by_level]])
        check_within(self.sides, 0, 3)


@stored("DecisionTrees")
@frozen(eq=False)
class Trees:
    """Trees over the same features. They take a matrix with a row for each feature."""

    thresholds: Thresholds
    groves: tuple[Grove, ...]

    def __attrs_post_init__(self) -> None:
        n_codes = np.diff(self.thresholds.firsts) + 2
        for grove in self.groves:
            grove.check(n_codes, self.width)

    @cached_property
    def n_trees(self) -> int:
        return sum(len(grove.roots) for grove in self.groves)

    @property
    def width(self) -> int:
        return self.groves[0].scores.shape[1]

    def mean(
        self, matrix: Floats, n_threads: int = 1, bags: Sequence[Array] | None = None
    ) -> Floats:
        """Each row's mean scores. No other row, and no thread, changes their last digit.

        `bags` has each grove's training rows, as bits packed over its trees. A row is then scored
        only by the trees that did not draw it, and gets NaN if all did.
        """

        def of_rows(codes: Array, rows: slice) -> Floats:
            totals = np.zeros((codes.shape[1], self.width))
            n_trees = np.full((len(totals), 1), float(self.n_trees))
            for position, grove in enumerate(self.groves):
                check_cancelled()
                drawn = None if bags is None else unpacked(bags[position][:, rows], grove)
                grove.scores.add(grove.leaves(codes, drawn), totals)
                if drawn is not None:
                    n_trees[:, 0] -= drawn.sum(axis=0, dtype=np.int32)
            totals /= np.where(n_trees, n_trees, np.nan)
            return totals

        return self._in_parts(of_rows, matrix, n_threads, max(len(g.roots) for g in self.groves))

    def quantiles(
        self, matrix: Floats, samples: Sequence[Floats], probabilities: Floats, n_threads: int
    ) -> Floats:
        """Those of the samples of a row's leaves (Meinshausen, 2006), one from each tree."""

        def of_rows(codes: Array, _: slice) -> Floats:
            pairs = zip(self.groves, samples, strict=True)
            each = in_threads(lambda pair: pair[1].take(pair[0].leaves(codes)).T, pairs, 1)
            return np.quantile(np.sort(np.hstack(each)), probabilities, axis=1).T

        return self._in_parts(of_rows, matrix, n_threads, self.n_trees)

    def _in_parts(
        self, score: Callable[[Array, slice], Floats], matrix: Floats, n_threads: int, n_cells: int
    ) -> Floats:
        """Score the codes of some rows at a time, which each take `n_cells` of memory."""
        n_rows = matrix.shape[1]
        n_threads = max(min(n_threads, n_rows * self.n_trees // _WALKS_WORTH_A_THREAD), 1)
        n_rounds = 1 + n_rows * (n_cells + len(matrix)) // (_CELLS_AT_ONCE * n_threads)
        ends = np.linspace(0, n_rows, n_rounds * n_threads + 1).astype(int).tolist()
        parts = in_threads(
            lambda rows: score(self.thresholds.code(matrix[:, rows]), rows),
            map(slice, ends, ends[1:]),
            n_threads,
        )
        return np.concatenate(parts)


def unpacked(bag: Array, grove: Grove) -> Bools:
    """For each tree of a grove, which rows it drew."""
    return np.unpackbits(bag, axis=0, count=len(grove.roots)).view(bool)


def of_both_classes(scores: Floats, n_classes: int) -> Floats:
    """Trees for two classes hold only the second's share. Give the first its column too."""
    return np.hstack([1 - scores, scores]) if scores.shape[1] < n_classes else scores
