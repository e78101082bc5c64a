"""What leaves hold. Those for survival are in `curves.py`."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.core.storage import stored
from pyrtemis.trees.paths import NO_LEAF
from pyrtemis.trees.ranks import writable


class Members(NamedTuple):
    """The training rows of one leaf after another, each leaf's in their own order."""

    rows: Array
    draws: Array
    ends: Array


def narrowed(numbers: Array) -> Array:
    """Whole numbers in the smallest type that holds them."""
    low, high = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    return numbers.astype(np.min_scalar_type(min(low, ~high) if low else high))


def check_within(numbers: Array, low: float | Array, high: float | Array) -> None:
    """Kernels check no index, so those that a file gives are checked once, before any is used."""
    if ((numbers < low) | (numbers >= high)).any():
        raise ValueError("a tree points out of bounds")


@frozen(eq=False)
class LeafScores(ABC):
    """For each leaf, `width` numbers. A forest predicts their mean over its trees."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of leaves, and the width."""

    @abstractmethod
    def add(self, leaves: Ints, totals: Floats) -> None:
        """Add to each row of `totals` the scores of its column of `leaves`, tree by tree."""

    @abstractmethod
    def losses(self, leaves: Ints, y: Floats) -> Floats:
        """How badly each row of `leaves` predicts `y`, which has an outcome for each column."""


@stored("LeafMeans")
@frozen(eq=False)
class LeafMeans(LeafScores):
    """One number for each leaf: the mean outcome, which of two classes is the second's share."""

    values: Floats

    @classmethod
    def of(cls, members: Members, y: Floats) -> "LeafMeans":
        _average(members, y, values := np.empty(len(members.ends)))
        return cls(values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), 1

    def add(self, leaves: Ints, totals: Floats) -> None:
        _add_means(writable(self.values, np.float64), leaves, totals)

    def losses(self, leaves: Ints, y: Floats) -> Floats:
        losses: Floats = np.square(y - self.values[leaves]).mean(axis=1)
        return losses


@stored("LeafShares")
@frozen(eq=False)
class LeafShares(LeafScores):
    """Only the scores that are not 0, such as the shares of the few classes that a leaf has."""

    width: int
    lengths: Ints
    """How many each leaf has."""
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, members: Members, y: Floats, width: int) -> "LeafShares":
        """The training rows must be in order of class."""
        lengths, columns = np.zeros(len(members.ends), np.int32), np.empty_like(members.rows)
        n = _share(members, y, lengths, columns, values := np.zeros(len(columns)))
        return cls(width, narrowed(lengths), narrowed(columns[:n]), values[:n].copy())

    @classmethod
    def from_table(cls, table: Floats) -> "LeafShares":
        """From a row of scores for each leaf."""
        lengths, columns = np.count_nonzero(table, axis=1), table.nonzero()[1]
        return cls(table.shape[1], narrowed(lengths), narrowed(columns), table[table != 0])

    def __attrs_post_init__(self) -> None:
        check_within(self.columns, 0, self.width)
        if not self.lengths.sum() == len(self.columns) == len(self.values):
            raise ValueError("the leaves' scores are out of bounds")
        check_within(self.lengths, 0, self.width + 1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lengths), self.width

    def _sparse(self) -> tuple[Array, Array, Floats]:
        firsts = np.zeros(len(self.lengths) + 1, np.uint32)
        self.lengths.cumsum(dtype=np.uint32, out=firsts[1:])
        return firsts, self.columns.astype(np.uint32), writable(self.values, np.float64)

    def add(self, leaves: Ints, totals: Floats) -> None:
        _add_shares(*self._sparse(), leaves, totals)

    def losses(self, leaves: Ints, y: Floats) -> Floats:
        _miss_shares(*self._sparse(), leaves, y, errors := np.ones(leaves.shape))
        losses: Floats = np.square(errors).mean(axis=1)
        return losses


@lean
def _average(members: Members, y: Floats, means: Floats) -> None:
    leaf, total, n = 0, 0.0, 0.0
    for i in range(len(members.rows)):
        total += members.draws[i] * y[members.rows[i]]
        n += members.draws[i]
        means[leaf], goes_on = total / n, i + 1 < members.ends[leaf]
        leaf, total, n = leaf + (not goes_on), total * goes_on, n * goes_on


@lean
def _share(members: Members, y: Floats, lengths: Ints, columns: Array, shares: Floats) -> int:
    i = n_shares = 0
    for leaf in range(len(lengths)):
        n, last = 0.0, -1.0
        while i < members.ends[leaf]:
            is_new, last = y[members.rows[i]] != last, y[members.rows[i]]
            lengths[leaf] += is_new
            n_shares += is_new
            columns[n_shares - 1] = last
            shares[n_shares - 1] += members.draws[i]
            n += members.draws[i]
            i += 1
        for each in range(n_shares - lengths[leaf], n_shares):
            shares[each] /= n
    return n_shares


@lean
def _add_means(values: Floats, leaves: Ints, totals: Floats) -> None:
    for tree in range(len(leaves)):
        for row in range(len(totals)):
            totals[row, 0] += values[max(leaves[tree, row], 0)] * (leaves[tree, row] != NO_LEAF)


@lean
def _add_shares(
    firsts: Array, columns: Array, values: Floats, leaves: Ints, totals: Floats
) -> None:
    for row in range(len(totals)):
        for tree in range(len(leaves)):
            leaf = leaves[tree, row]
            if leaf != NO_LEAF:
                for each in range(firsts[leaf], firsts[leaf + 1]):
                    totals[row, columns[each]] += values[each]


@lean
def _miss_shares(
    firsts: Array, columns: Array, values: Floats, leaves: Ints, y: Floats, errors: Floats
) -> None:
    for tree in range(len(leaves)):
        for row in range(len(y)):
            for each in range(firsts[leaves[tree, row]], firsts[leaves[tree, row] + 1]):
                errors[tree, row] -= values[each] * (columns[each] == y[row])
