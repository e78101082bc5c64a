"""vtreat's small functions of tables: new values, scaling, and the value of each column."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import DataTypeError
from pyrtemis.core.options import many, text
from pyrtemis.data.columns import LABELLED, TIMES
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.steps.treatments.r_arguments import checked
from pyrtemis.steps.treatments.readers import as_labels


def track_values(dframe: Any, varlist: Iterable[str]) -> dict[str, list[str | None]]:
    """The distinct values of each column in `varlist`, as text, for `prepare`."""
    frame, names = as_frame(dframe, "dframe"), many(text)("varlist", varlist)
    positions_of(frame, names, "dframe")
    coded = {name: _labels(frame, name) for name in names}
    return {name: labels[pd.unique(codes)].tolist() for name, (labels, codes) in coded.items()}


def novel_value_summary(
    dframe: Any, trackedValues: Mapping[str, Iterable[str | None]]
) -> pd.DataFrame:
    """A row for each cell whose value `track_values` did not see: `row_index`, `column`, `value`.

    `row_index` is a position, from 0.
    """
    tracked = checked({"trackedValues": trackedValues})["trackedValues"] or {}
    found = [(np.empty(0, np.intp), *np.empty((2, 0), object))]
    for name, rows, values in novel_values(
        as_frame(dframe, "dframe"), dict(sorted(tracked.items()))
    ):
        found.append((rows, np.full(len(rows), name, object), values))
    columns = map(np.concatenate, zip(*found, strict=True))
    return pd.DataFrame(dict(zip(("row_index", "column", "value"), columns, strict=True)))


def novel_values(
    frame: pd.DataFrame, tracked: Mapping[str, Iterable[str | None]]
) -> Iterator[tuple[str, Ints, Array]]:
    """Each tracked column's name, its rows that hold another value, and those values."""
    for name in filter(frame.__contains__, tracked):
        known, (labels, codes) = set(tracked[name]), _labels(frame, name)
        rows = np.flatnonzero(np.array([label not in known for label in labels])[codes])
        yield name, rows, labels[codes[rows]]


def _labels(frame: pd.DataFrame, name: str) -> tuple[Array, Ints]:
    """A column's values as text, the last being None, and each row's place among them."""
    column = as_labels(as_column(name, frame[name]))
    return np.array([*column.levels, None], dtype=object), column.values


def center_scale(
    d: Any, center: Mapping[str, float] | None, scale: Mapping[str, float] | None
) -> pd.DataFrame:
    """A copy of `d` with `center` subtracted from the columns that it names, over their `scale`.

    Each is a dict or a Series. Names that `d` lacks, and scales that are 0 or not finite, are
    passed over.
    """
    frame = as_frame(d, "d").copy()
    shifts, sizes = _by_column("center", center), _by_column("scale", scale)
    sizes = {name: size for name, size in sizes.items() if size and np.isfinite(size)}
    for name in filter(frame.__contains__, shifts | sizes):
        if (column := as_column(name, frame[name])).kind in LABELLED | TIMES:
            raise DataTypeError(
                f"Column {name!r} is {column.kind}, not numbers. Leave it out of center and scale."
            )
        frame[name] = (column.values - shifts.get(name, 0)) / sizes.get(name, 1)
    return frame


def _by_column(argument: str, given: Any) -> dict[str, float]:
    try:
        return {} if given is None else {str(name): float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError):
        raise DataTypeError(
            f"{argument} must be a dict or Series of numbers, by column name, or None."
        ) from None


def variable_values(sf: Any) -> pd.DataFrame:
    """A row for each source column `var` of a score frame, in order of name.

    `count` is its number of variables, `rsq` the largest of theirs, and `sig` the least, times
    `count`.
    """
    scores = as_frame(sf, "sf")
    positions_of(scores, ["origName", "rsq", "sig"], "sf")
    columns = scores.groupby("origName", observed=True)
    count = columns.size().astype(float)
    values = {"rsq": columns["rsq"].max(), "count": count}
    values["sig"] = (columns["sig"].min() * count).clip(upper=1)
    return pd.DataFrame(values).assign(var=count.index).reset_index(drop=True)
