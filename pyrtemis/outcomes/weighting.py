"""What whole case weights stand for: the counts of a table's cells, or a sample's design."""

import numpy as np
import pandas as pd

from pyrtemis.data.digests import row_digests
from pyrtemis.outcomes.cases import Cases

_IN_CELLS = 2 / 3
"""Of independent cases of two classes, at most half are expected to pair up so."""
_MOST_CASES = 2.0**53


def are_cells(cases: Cases) -> bool:
    """Whether weights are whole, and mostly where equal features have as many rows per class."""
    weights = cases.weights
    if weights is None or cases.groups is not None or cases.times is not None:
        return False
    if (weights % 1).any() or not 1 < weights.max() < _MOST_CASES:
        return False
    cells, distinct = pd.factorize(row_digests(cases.x))
    k = len(cases.outcome.tally())
    places = cells * k + cases.outcome.values.astype(np.intp)
    rows = np.bincount(places, None, len(distinct) * k).reshape(-1, k)
    is_even = rows.min(axis=1) == rows.max(axis=1)
    return bool(np.average(is_even[cells], weights=weights) > _IN_CELLS)


def are_tabulated(cases: Cases) -> bool:
    """Whether features and outcomes both mostly recur, but never together, as in a life table."""
    pairs = pd.DataFrame({"x": row_digests(cases.x), "y": cases.outcome.identities})
    recurring = (pairs[name].duplicated(keep=False).mean() for name in pairs)
    return min(recurring) > _IN_CELLS and not pairs.duplicated().any()


def are_set_by_outcome(cases: Cases) -> bool:
    """Whether each of two outcomes has one weight of its own, as in a case-control sample."""
    if (weights := cases.weights) is None or len(cases.outcome.tally()) != 2:
        return False
    had = cases.outcome.values > 0
    own = [np.unique(weights[rows]).tolist() for rows in (had, ~had)]
    return len(own[0]) == len(own[1]) == 1 and own[0] != own[1] and not are_cells(cases)
