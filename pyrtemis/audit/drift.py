"""Errors that neighbours in time share, where the splits put such neighbours on both sides.

A forest that is given the date learns each week's level from the training rows of that week, and
its own errors then show nothing. So the errors are those of predictions with the date held fixed.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.notices import gather_warnings
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import TIMES, Column
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases

Test = tuple[Ints, Callable[[Table], Prediction]]
"""Some rows, and the way to predict them by a model that did not see them."""

_MOST_COLUMNS = 3
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
"""Such a date stands for an age, whose effect holds for future cases too."""
_N_RUNS, _RUN = 20, 100
_FEWEST_CROSSINGS = 10
_LEAST_CORRELATION = 0.15
_STANDARD_ERRORS = 3.3


@stored("LeakDrift")
@frozen
class Drift:
    """A date column, and the correlation between the errors of rows that are neighbours in it."""

    name: str
    correlation: float


def dates_of(cases: Cases) -> list[Column]:
    """The columns to examine: the first few dates, unless an order is declared."""
    dates = cases.x.of_kind(TIMES) if cases.times is None else []
    return [date for date in dates if not _BIRTH.search(date.name)][:_MOST_COLUMNS]


def find_drift(cases: Cases, sides: Ints, tests: Sequence[Test]) -> Drift | None:
    """The strongest of any column."""
    found = (each for date in dates_of(cases) for each in _drift(date, cases, sides, tests))
    return max(found, key=lambda drift: drift.correlation, default=None)


def _drift(date: Column, cases: Cases, sides: Ints, tests: Sequence[Test]) -> Iterator[Drift]:
    # Rows of one date are shuffled, as the table may be sorted by its outcome.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(date.values)))
    rows = rows[date.values[rows].argsort(kind="stable")]
    # Blocks of time cross from one side to another about once for each split.
    n_sides = min(len(np.unique(sides)), math.isqrt(len(rows)))
    if np.count_nonzero(np.diff(sides[rows])) < max(_FEWEST_CROSSINGS, 3 * n_sides):
        return
    rows = rows[sides[rows] > 0]
    rows = np.concatenate([run[:_RUN] for run in np.array_split(rows, _N_RUNS)])
    errors = _errors_without(date, cases, rows, tests)
    known = np.isfinite(errors).all(axis=1)
    rows, errors = rows[known], errors[known]
    # Rows of one group may agree as much as they like, and two groups count as one pair.
    units = rows if cases.groups is None else cases.groups[rows]
    pairs, at = np.unique(np.sort([units[:-1], units[1:]], axis=0), axis=1, return_index=True)
    if not len(at := at[pairs[0] != pairs[1]]):
        return
    errors -= errors.mean(axis=0)
    errors /= np.sqrt(np.square(errors).sum(axis=1).mean()) or 1
    products = (errors[at] * errors[at + 1]).sum(axis=1)
    is_clear = products.sum() > _STANDARD_ERRORS * math.sqrt(products @ products)
    if is_clear and products.mean() > _LEAST_CORRELATION:
        yield Drift(date.name, min(float(products.mean()), 1.0))


def _errors_without(date: Column, cases: Cases, rows: Ints, tests: Sequence[Test]) -> Floats:
    """For each of `rows`, from the first model that is tested on it, with `date` at its middle."""
    shape = len(rows), cases.outcome.baseline(1).values.size
    errors, left = np.full(shape, np.nan), np.ones(len(rows), dtype=bool)
    for tested, predict in tests:
        if len(own := np.flatnonzero(left & np.isin(rows, tested))):
            fixed = evolve(date, values=np.full(len(own), date.values[rows[len(rows) // 2]]))
            x = cases.x.take(rows[own])
            x = Table.of((fixed if each.name == date.name else each for each in x), len(own))
            # These rows have been warned of already.
            with gather_warnings():
                residuals = cases.outcome.take(rows[own]).residuals(predict(x))
            errors[own] = residuals.reshape(len(own), -1)
            left[own] = False
    return errors
