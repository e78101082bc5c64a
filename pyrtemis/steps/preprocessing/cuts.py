"""Numbers cut into bins, of equal width or at quantiles."""

from collections.abc import Callable, Iterable

import numpy as np
from attrs import frozen

from pyrtemis.base_r.bins import equal_breaks, interval_labels, quantiles
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import MISSING, NUMERIC, Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.moments import finite, warn_of_empty

_QUANTILE_MARGIN = 0.02
_FEW_BORDERS = 32


@stored("Cuts")
@frozen(eq=False)
class Cuts(Step):
    """Makes factors of numbers. `borders` lie between the levels, so the outer bins have no end."""

    fields: tuple[Field, ...]
    borders: tuple[Floats, ...]

    def apply(self, x: Table) -> Table:
        columns = []
        for field, borders in zip(self.fields, self.borders, strict=True):
            values = x[field.name].values
            codes = _bins(values, borders)
            codes[np.isnan(values)] = MISSING
            columns.append(Column(field, codes))
        return x.replace(columns)


def _bins(values: Floats, borders: Floats) -> Ints:
    """How many borders lie below each value. Counting a few is far quicker than searching."""
    if len(borders) > _FEW_BORDERS:
        return borders.searchsorted(values)
    return np.asarray((values > borders[:, None]).view(np.int8).sum(axis=0, dtype=np.int8))


def _bin_sizes(values: Floats, borders: Floats) -> Ints:
    if len(borders) > _FEW_BORDERS:
        n_up_to = np.sort(values).searchsorted(borders, "right").tolist()
    else:
        n_up_to = [np.count_nonzero(values <= border) for border in borders.tolist()]
    return np.diff([0, *n_up_to, len(values)])


def learn_equal_cuts(x: Table, n_bins: int, labelled: bool) -> Cuts:
    return _learn_cuts(x.of_kind(NUMERIC), lambda values: equal_breaks(values, n_bins), labelled)


def learn_quantile_cuts(x: Table, n_breaks: int, only_incomplete: bool) -> Cuts:
    def find_breaks(values: Floats) -> Floats:
        breaks = quantiles(values, np.linspace(0, 1, n_breaks))
        if not (margin := _QUANTILE_MARGIN * (breaks[-1] - breaks[0])):
            return equal_breaks(values, 1)
        return np.unique([breaks[0] - margin, *breaks[1:-1], breaks[-1] + margin])

    columns = [c for c in x.of_kind(NUMERIC) if not only_incomplete or c.is_missing().any()]
    return _learn_cuts(columns, find_breaks, labelled=True)


def _learn_cuts(
    columns: Iterable[Column], find_breaks: Callable[[Floats], Floats], labelled: bool
) -> Cuts:
    """`find_breaks` is given a column's finite values."""
    fields, borders = [], []
    for column in columns:
        values = finite(column.values)
        if not len(values):
            warn_of_empty(column.name)
            continue
        if max(-values.min(), values.max()) > np.finfo(float).max / 4:
            raise DataError(
                f"Column {column.name!r} holds numbers too large to cut. "
                "Divide it by a power of ten, or take its logarithm."
            )
        breaks = find_breaks(values)
        labels = interval_labels(breaks) if labelled else range(1, len(breaks))
        # R drops the bins that training leaves empty. Their neighbours share them here.
        kept = np.flatnonzero(_bin_sizes(values, breaks[1:-1]))
        borders.append((breaks[kept[:-1] + 1] + breaks[kept[1:]]) / 2)
        fields.append(Field(column.name, Kind.FACTOR, tuple([str(labels[i]) for i in kept])))
    return Cuts(tuple(fields), tuple(borders))
