"""Means and spreads of a block of columns, from their finite values."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints, spans
from pyrtemis.core.errors import DataError, quoted
from pyrtemis.core.notices import DataWarning, warn

_CELLS_PER_BATCH = 200_000


@frozen(eq=False)
class Moments:
    """For each column: its finite values' count, mean (0 if none) and squares about the mean."""

    counts: Floats
    means: Floats
    squares: Floats

    def spreads(self, centers: Floats) -> Floats:
        """R's divisors: the root mean square about `centers`, over n - 1. But 0 becomes 1."""
        roots = np.sqrt(self.squares)
        if centers is not self.means:
            roots = np.hypot(roots, np.sqrt(self.counts) * (self.means - centers))
        spreads: Floats = roots / np.sqrt(np.maximum(self.counts - 1.0, 1.0))
        spreads[spreads == 0] = 1
        return spreads


def moments(block: Floats, rows: Ints | Sequence[int], names: Sequence[str]) -> Moments:
    """The moments of some rows of a block, in its order, a few at a time to stay in cache."""
    result = np.empty((3, len(rows)))
    step = max(_CELLS_PER_BATCH // max(block.shape[1], 1), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for batch in spans(len(rows), step):
            own = block[batch] if len(rows) == len(block) else block.take(rows[batch], axis=0)
            result[:, batch] = _moments(own)
    if not np.isfinite(result).all():
        huge = [names[int(row)] for row in np.flatnonzero(~np.isfinite(result).all(axis=0))]
        raise DataError(
            f"Column {quoted(huge)} holds numbers whose squares overflow. "
            "Divide it by a power of ten, or take its logarithm."
        )
    return Moments(*result)


def _moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    n_columns, n_rows = values.shape
    counts, gaps, sums = np.full(n_columns, n_rows), None, values.sum(axis=1)
    if not math.isfinite(sums.sum()):
        gaps, values = np.flatnonzero(~np.isfinite(values)), values.copy()
        values.put(gaps, 0)
        counts, sums = counts - np.bincount(gaps // n_rows, minlength=n_columns), values.sum(axis=1)
    divisors = np.maximum(counts, 1)
    means = sums / divisors
    values = values - means[:, None]
    if gaps is not None:
        values.put(gaps, 0)
    # Correcting for the mean's rounding error leaves a constant column with no spread at all.
    sums = values.sum(axis=1)
    errors = sums / divisors
    squares = np.vecdot(values, values) - sums * errors
    return counts, means + errors, np.maximum(squares, 0)


def finite(values: Floats) -> Floats:
    """The values that are neither missing nor infinite."""
    usable = np.isfinite(values)
    return values if usable.all() else values.compress(usable)


def warn_of_empty(name: str) -> None:
    """Say that a step found nothing to learn from in a column."""
    warn(
        DataWarning,
        "The training rows have no value in {}, so no fill, scale, bin or level was learned "
        "there. Drop such columns with remove_constants=True.",
        [repr(name)],
    )
