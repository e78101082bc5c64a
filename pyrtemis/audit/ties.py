"""What the audit's searches share: sorting many columns at once, and weighing a count."""

import math
from collections.abc import Iterator

import numpy as np

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.table import Table

_CELLS_PER_BATCH = 30_000
_GOLDEN_RATIO = 0.6180339887498949


def sorted_columns(x: Table, rows: Ints) -> Iterator[tuple[tuple[Field, ...], Ints, Ints]]:
    """Batches of fields, with each one's sorted keys, and the places in `rows` that they came from.

    Equal values have equal keys, and stay in the order of `rows`. Missing values are equal.
    """
    step = max(_CELLS_PER_BATCH // len(rows), 1)
    for fields, block in (x.schema.number_fields, x.numbers), (x.schema.code_fields, x.codes):
        for start in range(0, len(fields), step):
            batch = fields[start : start + step]
            values = block[start : start + step].take(rows, axis=1)
            if block is x.codes:
                # The order of a factor's levels means nothing, but may follow a sorted table's.
                values = values * [[1 if f.kind is Kind.ORDERED else _GOLDEN_RATIO] for f in batch]
                values[[f.kind is not Kind.ORDERED for f in batch]] %= 1
            yield batch, *_sorted(values.astype(np.float64, copy=False))


def _sorted(values: Floats) -> tuple[Ints, Ints]:
    """Overwrites `values`. A stable `argsort` would take several times as long.

    The bits of a positive double sort as it does. Its last few, which hardly count once the least
    value is subtracted, make way for its place.
    """
    n_bits = values.shape[1].bit_length()
    least = np.fmin.reduce(values, axis=1, keepdims=True)
    values -= np.where(np.isfinite(least), least, 0)
    keys = values.view(np.int64)
    keys &= 2**63 - 2**n_bits
    keys |= np.arange(values.shape[1])
    keys.sort(axis=1)
    return keys >> n_bits, keys & (2**n_bits - 1)


def surprise(observed: float, expected: float) -> float:
    """Minus the log of Chernoff's bound on a Poisson count's lying this far from its mean."""
    return expected - observed + (observed and observed * math.log(observed / expected))
