"""Traces that centering or filling by the mean leaves in a table, which outlast its mark.

Both make a column's mean over exactly these rows a special value: 0, or the value in its gaps. A
designed experiment does so too, but with round or symmetric values.
"""

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.data.table import Table

_ROUNDING = 1e-11


def traces_of_means(x: Table, sample: Ints) -> tuple[str, ...]:
    """The columns that were centered on, or filled with, their mean over all these rows."""
    means, values = x.numbers.sum(axis=1) / x.n_rows, x.numbers.take(sample, axis=1)
    values -= means[:, None]
    np.abs(values, out=values)
    tiny = _ROUNDING * values.max(axis=1)
    filled = (np.count_nonzero(values < tiny[:, None], axis=1) > 1) & ~is_round(means)
    traced = np.where(np.abs(means) < tiny, ~is_round(x.numbers[:, sample[0]]), filled)
    rows = np.flatnonzero(traced).tolist()
    fields = x.schema.number_fields
    return tuple(fields[row].name for row in rows if _is_skewed(x.numbers[row] - means[row]))


def is_round(values: Floats, n_digits: int = 6) -> Bools:
    """Whether so many significant digits are enough."""
    scaled = values * 10 ** (n_digits - 1 - np.floor(np.log10(np.abs(values))))
    inexact: Bools = np.abs(scaled - np.round(scaled)) > 1e-6
    return ~inexact


def _is_skewed(deviations: Floats) -> bool:
    squares = np.square(deviations)
    return bool(abs(squares @ deviations) > _ROUNDING * (squares @ np.abs(deviations)))
