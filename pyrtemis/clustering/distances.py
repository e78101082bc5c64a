"""Distances, measured to many rows at once. Blocks have one row per feature, as in a `Table`.

A distance here is the sum of squared differences or, with `manhattan`, of absolute ones. Each is
added up in the order of the features, so it is the same whatever other rows it is measured with.
"""

from collections.abc import Iterator

import numpy as np

from pyrtemis.clustering.base import spans
from pyrtemis.core.arrays import Floats
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.core.options import choice, option

CELLS_IN_CACHE = 32_768
TILE = 256
"""So many rows, with their distances, stay in the nearest cache."""


def dist_option() -> str:
    return option("euclidean", "The distance between rows.", choice("euclidean", "manhattan"))


@lean
def measure(point: Floats, block: Floats, start: int, manhattan: bool, out: Floats) -> None:
    """Fill `out` with the distances from a point to the block's rows from `start` on."""
    for i in range(len(out)):
        out[i] = 0.0
    first = 0
    while first < len(point):
        # Each count compiles to a loop of its own.
        if first + 4 <= len(point):
            first = _add_gaps(point, block, start, manhattan, out, first, 4)
        else:
            first = _add_gaps(point, block, start, manhattan, out, first, 1)


@lean
def _add_gaps(
    point: Floats, block: Floats, start: int, manhattan: bool, out: Floats, first: int, count: int
) -> int:
    """Add `count` features from the `first`, in one pass over `out`. Returns the next."""
    own, values = point[first:], block[first:]
    for i in range(len(out)):
        total = out[i]
        for feature in range(count):
            gap = values[feature, np.uint64(start + i)] - own[feature]
            total += abs(gap) if manhattan else gap * gap
        out[i] = total
    return first + count


def in_slices(points: Floats, block: Floats, manhattan: bool) -> Iterator[tuple[slice, Floats]]:
    """One slice of the block's rows after another, with their distances from each of `points`."""
    for start, stop in spans(block.shape[1], max(CELLS_IN_CACHE // len(points), TILE)):
        yield slice(start, stop), _distances(points, block, start, stop, manhattan)


@kernel
def _distances(points: Floats, block: Floats, start: int, stop: int, manhattan: bool) -> Floats:
    out = np.empty((len(points), stop - start))
    for at in range(0, stop - start, TILE):
        for j in range(len(points)):
            measure(points[j], block, start + at, manhattan, out[j, at : at + TILE])
    return out
