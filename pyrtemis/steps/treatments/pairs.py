"""Finds the columns that say little alone, and much together with another."""

from collections.abc import Sequence

import numpy as np

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.steps.treatments.impacts import ratio
from pyrtemis.steps.treatments.levels import LevelSource
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.sources import ColumnCodes

_LEVEL = 0.001
_MOST_CELLS = 1_000_000
"""Rows times tests. Past it, rows are skipped, so that time does not grow with columns squared."""
_LEAST_ROWS = 100


def joint_only(
    asked: Sequence[int], sources: Sequence[ColumnCodes], whole: FitRows, n_cases: float
) -> list[int]:
    """Those of the `asked` positions in `sources` that have a clear effect only beside another."""
    n_rows, n_tests = len(whole.rows), len(asked) * len(sources) * len(whole.responses)
    if not 0 < n_tests <= _MOST_CELLS // _LEAST_ROWS:
        return []
    # Steps of the golden ratio spread the rows evenly, and follow no period of the table.
    some = np.arange(min(n_rows, _MOST_CELLS // n_tests))
    if len(some) < n_rows:
        some = np.unique((some * (np.sqrt(5) - 1) / 2 % 1 * n_rows).astype(np.intp))
    rows = whole.rows.take(some)
    # The last partner is a constant, beside which a column is tested alone.
    partners = np.array([*(_parts(source, rows) for source in sources), np.zeros_like(rows)])
    found: set[int] = set()
    for y in whole.responses[:, some]:
        p = _p_values(partners[list(asked)], partners, y, n_rows / n_cases)
        is_joint = (p[:, -1] > _LEVEL) & (p.min(axis=1) < _LEVEL / n_tests)
        found.update(np.compress(is_joint, asked).tolist())
    return sorted(found)


def _parts(source: ColumnCodes, rows: Ints) -> Ints:
    """Each row's part of a column: a common level or the rest; for numbers, a side of the mean."""
    values = source.values.take(rows)
    if isinstance(source, LevelSource):
        common = source.indicated[0]
        parts: Ints = common.cumsum() * common
        return parts.take(values)
    good = values[np.isfinite(values)]
    return np.where(values > (good / len(good)).sum(), 1, 0)


def _p_values(columns: Ints, partners: Ints, y: Floats, rows_per_case: float) -> Floats:
    """By column and partner: does `y` vary with the column, within the partner's parts?"""
    from scipy.special import chdtrc

    n_parts = partners.max() + 1
    strata = partners + n_parts * np.arange(len(partners))[:, None]
    n_strata, repeated = n_parts * len(partners), np.tile(y, len(partners))
    p_values = []
    for column in columns:
        cells, shape = (strata + n_strata * column).ravel(), (column.max() + 1, -1, n_parts)
        n = np.bincount(cells, None, shape[0] * n_strata).reshape(shape)
        total = np.bincount(cells, repeated, n.size).reshape(shape)
        excess = total - n * ratio(total.sum(axis=0), n.sum(axis=0))
        # One event in a cell of a few rows would otherwise pass for an effect.
        squares = (excess**2 / np.maximum(n, rows_per_case)).sum(axis=(0, 2))
        degrees = ((n > 0).sum(axis=0) - 1).clip(0).sum(axis=1)
        p_values.append(chdtrc(degrees.clip(1), ratio(squares, np.var(y, keepdims=True))))
    return np.array(p_values)
