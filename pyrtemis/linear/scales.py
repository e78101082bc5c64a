"""Scales at which a solver's fixed thresholds would decide the fit."""

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.data.table import Table

_LARGEST_MEAN_WEIGHT = 1e6


def weight_unit(weights: Floats, least: float = 0.1) -> float:
    """A divisor for weights: their mean, or 1 where that is ordinary, so that R's numbers hold."""
    largest = float(weights.max(initial=0))
    mean = largest and largest * float((weights / largest).mean())
    return mean if 0 < mean < least or mean > _LARGEST_MEAN_WEIGHT else 1.0


def check_not_vanishing(x: Table, least: float = 1 / MAX_MAGNITUDE) -> None:
    """Refuse a feature whose numbers are all so near 0 that it would be taken for a constant."""
    highs, lows = (end.reduce(x.numbers, axis=1, initial=0) for end in (np.fmax, np.fmin))
    sizes = np.maximum(highs, -lows)
    if (tiny := (sizes > 0) & (sizes < least)).any():
        name = x.schema.number_fields[tiny.argmax()].name
        raise DataError(
            f"Column {name!r} holds numbers too small to fit on (below {least:g}). "
            "Multiply it by a power of ten."
        )
