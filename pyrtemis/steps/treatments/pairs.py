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


def searches_every_row(n_asked: int, n_sources: int, whole: FitRows) -> bool:
    return n_asked * n_sources * whole.responses.size <= _MOST_CELLS


def joint_only(
    asked: Sequence[int], sources: Sequence[ColumnCodes], whole: FitRows, n_cases: float
) -> list[int]:
    """Those of the `asked` positions in `sources` that have a clear effect only beside another."""
    n_rows, n_tests = len(whole.rows), len(asked) * len(sources) * len(whole.responses)
    if not 0 < n_tests * min(n_rows, _LEAST_ROWS) <= _MOST_CELLS:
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

    n_parts = partners.max(axis=1) + 1
    starts, n_strata = n_parts.cumsum() - n_parts, n_parts.sum()
    strata = np.ascontiguousarray(partners.T) + starts

    def sums(parts: Ints, rows: Ints) -> Floats:
        """The count and the total of some rows, by part and stratum."""
        cells = (strata.take(rows, axis=0) + n_strata * parts.take(rows)[:, None]).ravel()
        size, repeated = (parts.max() + 1) * n_strata, y.take(rows).repeat(len(partners))
        both = [np.bincount(cells, weights, size) for weights in (None, repeated)]
        return np.array(both, dtype=float).reshape(2, -1, n_strata)

    in_all = sums(np.zeros(len(y), np.intp), np.arange(len(y)))[:, 0]
    means, squares, n_cells = ratio(in_all[1], in_all[0]), [], []
    for column in columns:
        # The largest part is what the others leave, so most rows need not be read.
        largest = np.bincount(column).argmax()
        n, total = table = sums(column, np.flatnonzero(column != largest))
        table[:, largest] = in_all - table.sum(axis=1)
        # One event in a cell of a few rows would otherwise pass for an effect.
        squares.append(((total - n * means) ** 2 / np.maximum(n, rows_per_case)).sum(axis=0))
        n_cells.append(np.count_nonzero(n, axis=0))
    degrees = np.add.reduceat((np.array(n_cells) - 1).clip(0), starts, axis=1)
    chi_squared = ratio(np.add.reduceat(squares, starts, axis=1), np.var(y, keepdims=True))
    p_values: Floats = chdtrc(degrees.clip(1), chi_squared)
    return p_values
