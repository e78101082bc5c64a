"""Limits on the size of dense matrices and of numbers, checked before any work is done."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, SizeError
from pyrtemis.data.table import Table

MAX_CELLS = 500_000_000
"""The most cells in a one-hot table or design matrix: 4 GB of doubles."""
MAX_LEVELS = 100_000
"""The most levels of a feature that a learner takes. Trees make no matrix that would stop them."""
MAX_MAGNITUDE = 1e100
"""Up to this, sums of squares and cubes do not overflow."""


def check_cells(what: str, n_rows: int, widths: Mapping[str, int]) -> None:
    """Refuse a matrix past `MAX_CELLS`. `widths` gives the columns that each feature becomes."""
    n_columns = sum(widths.values())
    if n_rows * n_columns > MAX_CELLS:
        raise SizeError(
            f"The {what} would have {n_rows:,} rows and {n_columns:,} columns "
            f"({n_rows * n_columns * 8 / 1e9:,.1f} GB); the limit is {MAX_CELLS:,} cells. "
            + widest_feature(widths)
        )


def widest_feature(widths: Mapping[str, int]) -> str:
    """Sentences that name the feature which makes a matrix too wide, and the way out."""
    name = max(widths, key=widths.__getitem__)
    if widths[name] == 1:
        return "Use fewer rows or features, for example with setup_FeatureSelection()."
    return f"Column {name!r} alone gives {widths[name]:,} columns. {_without_levels(name)}"


def check_levels(x: Table) -> None:
    """Refuse a feature past `MAX_LEVELS`, before the seconds that sorting its labels takes."""
    for name in [field.name for field in x.schema.code_fields if len(field.levels) > MAX_LEVELS]:
        if (n := np.count_nonzero(x[name].level_counts())) > MAX_LEVELS:
            raise SizeError(
                f"Column {name!r} has {n:,} levels; a learner takes at most "
                f"{MAX_LEVELS:,}. {_without_levels(name)}"
            )


def _without_levels(name: str) -> str:
    return (
        f"Drop it if it is an identifier (or pass groups={name!r} to train()), "
        "or impact-code it with setup_Treatments()."
    )


def check_magnitudes(names: Sequence[str], block: Floats, limit: float = MAX_MAGNITUDE) -> None:
    """Refuse a column (a row of `block`) with a number past `limit`. Missing values pass."""
    highs, lows = np.fmax.reduce(block, axis=1, initial=0), np.fmin.reduce(block, axis=1, initial=0)
    for row in np.flatnonzero(np.maximum(highs, -lows) > limit).tolist():
        raise DataError(
            f"Column {names[row]!r} holds numbers too large to fit on (past {limit:g}). "
            "Divide it by a power of ten, or take its logarithm."
        )
