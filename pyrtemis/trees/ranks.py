"""Features as small whole numbers, which is all that trees are grown on and walked by."""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import in_threads

GAP = 0
"""The code of a missing value."""
_CELLS_AT_ONCE = 100_000


class Ranks(NamedTuple):
    """Training features, with each value as its key: its rank among its feature's values."""

    keys: Array
    """uint32, a row per feature. `GAP` is set aside, whether or not any value is missing."""
    firsts: Ints
    """Where each feature starts in `values`, and where the last one ends."""
    values: Floats
    """The value of each key, with minus infinity for a gap."""


def rank(matrix: Floats, n_threads: int = 1) -> Ranks:
    """`matrix` has a row per feature, and no infinite value."""
    keys, step = np.empty(matrix.shape, np.uint32), max(_CELLS_AT_ONCE // matrix.shape[1], 1)

    def rank_some(first: int) -> Floats:
        some = np.fmax(matrix[first : first + step], -np.inf)
        order = some.argsort(axis=1)
        rising = np.full((len(some), some.shape[1] + 1), -np.inf)
        rising[:, 1:] = np.take_along_axis(some, order, axis=1)
        is_new = np.ones(rising.shape, dtype=bool)
        np.greater(rising[:, 1:], rising[:, :-1], out=is_new[:, 1:])
        np.put_along_axis(keys[first : first + step], order, is_new[:, 1:].cumsum(axis=1), axis=1)
        return rising[is_new]

    values = np.concatenate(in_threads(rank_some, range(0, len(matrix), step), n_threads))
    return Ranks(keys, np.append(np.flatnonzero(values == -np.inf), len(values)), values)


def halfway(low: Floats, high: Floats) -> Floats:
    """Thresholds above `low` and not above `high`, or minus infinity where `low` is a gap."""
    middle = low / 2 + high / 2
    return np.where((middle > low) | (low == -np.inf), middle, high)


@stored("TreeThresholds")
@frozen(eq=False)
class Thresholds:
    """The values at which some trees cut each feature, in rising order.

    A value's code is 1 more than the number of its feature's thresholds that it reaches. So the
    codes up to `k` are the values below the `k`th threshold, and a split need only store `k`.
    """

    firsts: Ints
    """Where each feature starts in `values`, and where the last one ends."""
    values: Floats

    @classmethod
    def of(cls, n_features: int, features: Ints, values: Floats) -> tuple["Thresholds", Ints]:
        """From pairs of feature and threshold, in any order. Also gives each pair's `k`."""
        order = np.lexsort([values, features])
        firsts, cuts = np.searchsorted(features[order], range(n_features + 1)), np.empty_like(order)
        cuts[order] = np.arange(1, len(order) + 1)
        return cls(firsts, values[order]), cuts - firsts[features]

    def __attrs_post_init__(self) -> None:
        if (np.diff(self.firsts, prepend=0, append=len(self.values)) < 0).any():
            raise ValueError("the thresholds are out of bounds")

    def code(self, matrix: Floats) -> Array:
        """`matrix` has a row per feature. A factor's row holds the positions of its levels."""
        codes = np.empty((len(self.firsts) - 1, matrix.shape[1]), np.uint32)
        matrix = writable(matrix, np.float64).reshape(codes.shape)
        _code(writable(self.firsts, np.int64), writable(self.values, np.float64), matrix, codes)
        return codes


def writable(array: Array, dtype: type) -> Array:
    """An array of the one type that a kernel is compiled for, wherever it came from."""
    return np.require(array, dtype, ["C", "A", "W"])


@lean
def _code(firsts: Ints, values: Floats, matrix: Floats, codes: Array) -> None:
    """A binary search in which all rows take each step together, so none waits for another."""
    for feature in range(len(codes)):
        own, found = matrix[feature], codes[feature]
        for row in range(len(found)):
            found[row] = GAP if np.isnan(own[row]) else 1
        n = firsts[feature + 1] - firsts[feature]
        while n:
            middles, step = values[firsts[feature] + (n - 1) // 2 :], (n + 1) // 2
            for row in range(len(found)):
                found[row] += step * (middles[np.uint32(max(found[row], 1) - 1)] <= own[row])
            n //= 2
