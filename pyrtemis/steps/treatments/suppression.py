"""`rareSig`'s test of each level against all other rows."""

import numpy as np
from attrs import evolve

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.steps.treatments.impacts import LevelSums, ratio

_EXACT_UP_TO = 10
_LEAST_EXPECTED = 5


def level_p_values(levels: LevelSums, n_rows: Array, one_row: float) -> Floats:
    """For each fit and level. A level that holds no row, or every row, gets 1."""
    from scipy.special import chdtrc, fdtrc

    sums = "weight", "total", "all_weight", "all_squares"
    levels = evolve(levels, **{name: getattr(levels, name) / one_row for name in sums})
    rest = np.maximum(levels.all_weight - levels.weight, 0)
    excess = levels.total - levels.weight * levels.all_mean
    # The share of the outcome's variance that one unit of squared excess explains.
    unit = ratio(np.ones(1), levels.weight * rest * levels.all_variance)
    if not levels.binary:
        degrees, rsq = np.maximum(n_rows - 2, 1), np.minimum(excess**2 * unit, 1)
        with np.errstate(divide="ignore"):
            f_test: Floats = fdtrc(1, degrees, degrees * rsq / (1 - rsq))
        return f_test

    # Pearson's test with Yates's correction; for small counts, Fisher's.
    yates = levels.all_weight * unit * np.maximum(np.abs(excess) - 0.5, 0) ** 2
    p_values: Floats = chdtrc(1, yates)
    ones = levels.total, levels.all_weight * levels.all_mean - levels.total
    cells = np.stack([ones[0], levels.weight - ones[0], ones[1], rest - ones[1]], -1).round(9)
    expected = np.minimum(levels.weight, rest) * np.minimum(levels.all_mean, 1 - levels.all_mean)
    small = (cells.min(axis=-1) <= _EXACT_UP_TO) | (expected < _LEAST_EXPECTED)
    tables, which = np.unique(cells[small].round().clip(0), axis=0, return_inverse=True)
    p_values[small] = np.array([_fisher(*table) for table in tables]).take(which.ravel())
    return p_values


def _fisher(a: float, b: float, c: float, d: float) -> float:
    """The two-sided exact test. scipy's takes a millisecond, and there may be thousands."""
    from scipy.special import gammaln

    center = (a + b) * (a + c) / max(a + b + c + d, 1)
    # Tables further from the expected count than this have no probability in doubles.
    reach = 40 * np.sqrt(center) + 200
    low, high = max(-min(a, d), center - a - reach), min(b, c, center - a + reach)
    moved = np.append(np.arange(np.ceil(low), np.floor(high) + 1), 0)
    logs = -gammaln(np.array([a + moved, b - moved, c - moved, d + moved]) + 1).sum(axis=0)
    *_, observed = odds = np.exp(logs - logs.max())
    return float(odds[:-1][odds[:-1] <= observed * (1 + 1e-7)].sum() / odds[:-1].sum())
