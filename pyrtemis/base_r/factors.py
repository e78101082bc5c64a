"""R's `factor()` and `cut()`."""

from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.base_r.bins import bin_codes, equal_breaks, interval_labels
from pyrtemis.base_r.vectors import as_numbers, as_vector, values_of
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.options import flag, integer
from pyrtemis.data.columns import MISSING, NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import label_of, to_pandas

_MOST_BINS = 1_000_000


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool | None = None) -> Any:
    """R's `factor()`: a Categorical with text levels, in a Series if `x` is one.

    - `levels`: the values to keep, in order; others become missing. By default, those that
      occur, sorted as R sorts them in an English locale.
    - `labels`: a new name for each level. Levels given the same name merge.
    - `ordered`: whether the levels have an order; by default, only if those of `x` have.
    """
    column = as_vector("x", x)
    ordered = column.kind is Kind.ORDERED if ordered is None else flag("ordered", ordered)
    found = column.as_factor().drop_unused()
    known = found.field if levels is None else Field("x", Kind.FACTOR, _levels(levels, column))
    codes = found.codes_in(known)
    codes = np.where(codes < len(known.levels), codes, MISSING)
    return _like(x, _labelled(codes, known.levels, labels, ordered))


def _levels(levels: Any, column: Column) -> tuple[str, ...]:
    given = as_vector("levels", levels)
    if given.kind in NUMERIC and column.kind in NUMERIC:
        # 100000 is written differently as an integer and as a double.
        given = Column(column.field, given.values)
    named = given.as_factor()
    texts = tuple(named.levels[code] for code in named.values if code != MISSING)
    if len(set(texts)) < len(texts):
        raise ConfigError("levels holds a value twice. To merge levels, repeat a name in labels.")
    return texts


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    """R's `cut()`: the bin of each number as a Categorical, in a Series if `x` is one.

    - `breaks`: a number of equal-width bins, or the breaks themselves. Values outside them
      become missing.
    - `labels`: a name for each bin, or False for bin numbers, which start at 1 as in R.
    - `include_lowest`: close the outermost open end.
    - `right`: close bins on the right, as `(0,1]`, or else on the left.
    - `dig_lab`: the fewest digits in the default labels.
    - `ordered_result`: make the Categorical ordered.
    """
    values = as_numbers("x", x)
    edges = _breaks(values, as_numbers("breaks", breaks))
    ends = {"right": flag("right", right), "include_lowest": flag("include_lowest", include_lowest)}
    codes = bin_codes(values, edges, **ends)
    if labels is False:
        numbers = np.where(codes == MISSING, np.nan, codes + 1)
        return _like(x, to_pandas(Column(Field("x", Kind.INTEGER), numbers)))
    intervals = interval_labels(edges, digits=integer(1, 22)("dig_lab", dig_lab), **ends)
    return _like(x, _labelled(codes, intervals, labels, flag("ordered_result", ordered_result)))


def _breaks(values: Floats, given: Floats) -> Floats:
    if len(given) == 1:
        n_bins = integer(2, _MOST_BINS)("breaks", float(given[0]))
        if np.isnan(values).all() or np.isinf(values).any():
            raise DataError(
                "x is empty or holds infinite values, so it has no range to divide. "
                "Give the breaks themselves."
            )
        given = equal_breaks(values, n_bins)
    edges = np.sort(given[~np.isnan(given)])
    if len(edges) < 2 or (edges[1:] == edges[:-1]).any():
        raise ConfigError("breaks must give at least two breaks, all of them different.")
    return edges


def _labelled(codes: Ints, levels: tuple[str, ...], labels: Any, ordered: bool) -> Any:
    if labels is not None:
        texts = list(map(label_of, values_of(labels)))
        if len(texts) != len(levels):
            raise ConfigError(
                f"labels has {counted(len(texts), 'name')} for {counted(len(levels), 'level')}. "
                "Give one name per level."
            )
        merged = Field("x", Kind.FACTOR, tuple(dict.fromkeys(texts)))
        levels, codes = merged.levels, np.array([*map(merged.positions.get, texts), MISSING])[codes]
    return to_pandas(Column(Field("x", Kind.ORDERED if ordered else Kind.FACTOR, levels), codes))


def _like(x: Any, values: Any) -> Any:
    return pd.Series(values, x.index, name=x.name) if isinstance(x, pd.Series) else values
