"""Silhouette widths (Rousseeuw, 1987), without a matrix of distances."""

from collections.abc import Sequence

import numpy as np

from pyrtemis.clustering.base import spans
from pyrtemis.clustering.distances import measure
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.core.errors import SizeError
from pyrtemis.core.threads import in_threads

MAX_ROWS = 100_000
_ROWS_PER_CALL = 128


def check_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise SizeError(
            f"Silhouettes compare every pair of rows, so they take at most {MAX_ROWS:,}, not "
            f"{n_rows:,}. A sample tells as much: x.sample(10_000, random_state=1)."
        )


def silhouettes(
    block: Floats, labellings: Sequence[Ints], manhattan: bool, n_threads: int
) -> tuple[Floats, Ints]:
    """For each labelling and row, its width and its nearest other cluster.

    Each distance is measured for all the labellings at once. A row that is alone in its cluster
    has width 0, and with no other cluster every width is NaN.
    """
    coded = [np.unique(each, return_inverse=True, return_counts=True) for each in labellings]
    ends = np.cumsum([len(names) for names, _, _ in coded])
    slots = np.column_stack(
        [codes + end - len(names) for (names, codes, _), end in zip(coded, ends, strict=True)]
    )
    rows = block.T.copy()
    widths, neighbours = np.empty(slots.T.shape), np.empty(slots.T.shape, dtype=np.int64)

    def fill(span: tuple[int, int]) -> None:
        start, stop = span
        sums = _sums_by_cluster(rows, slots, ends[-1], block[:, start:stop].copy(), manhattan)
        for i, (names, codes, counts) in enumerate(coded):
            means = sums[ends[i] - len(names) : ends[i]] / counts[:, None]
            own, size = (codes[start:stop], np.arange(stop - start)), counts[codes[start:stop]]
            inside = means[own] * size / np.maximum(size - 1, 1)
            means[own] = np.inf
            outside, neighbours[i, start:stop] = means.min(axis=0), names[means.argmin(axis=0)]
            with np.errstate(invalid="ignore"):
                width = (outside - inside) / np.maximum(inside, outside)
            widths[i, start:stop] = np.where((size == 1) | (inside == outside), 0, width)

    in_threads(fill, spans(len(rows), _ROWS_PER_CALL), n_threads)
    widths[[len(names) == 1 for names, _, _ in coded]] = np.nan
    return widths, neighbours


@kernel
def _sums_by_cluster(
    rows: Floats, slots: Ints, n_slots: int, tile: Floats, manhattan: bool
) -> Floats:
    """The total distance from each cluster's rows to each row of the tile."""
    sums, gaps = np.zeros((n_slots, tile.shape[1])), np.empty(tile.shape[1])
    for row in range(len(rows)):
        measure(rows[row], tile, 0, manhattan, gaps)
        if not manhattan:
            for i in range(len(gaps)):
                gaps[i] = np.sqrt(gaps[i])
        for slot in slots[row]:
            for i in range(len(gaps)):
                sums[slot, i] += gaps[i]
    return sums
