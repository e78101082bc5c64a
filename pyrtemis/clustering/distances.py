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
    for feature in range(len(point)):
        values, own = block[feature, start:], point[feature]
        for i in range(len(out)):
            gap = values[i] - own
            out[i] += abs(gap) if manhattan else gap * gap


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
