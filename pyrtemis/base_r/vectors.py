"""Reading a scalar, list, array, dict or Series as one of R's vectors."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataTypeError
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import NUMERIC, Column, Kind
from pyrtemis.data.dtypes import as_column, label_of


def values_of(x: Any) -> Any:
    """The values of a dict or named list, a scalar as a list of one, and anything else as it is."""
    if isinstance(x, Mapping | NamedList):
        return list(x.values())
    if getattr(x, "ndim", None) == 0:
        return x.reshape(1)
    return x if pd.api.types.is_list_like(x) else [x]


def names_of(x: Any) -> list[str] | None:
    """R's `names()`."""
    if isinstance(x, Mapping | NamedList):
        return list(map(label_of, x.keys()))
    return index_names(x.index) if isinstance(x, pd.Series) else None


def index_names(index: "pd.Index[Any]") -> list[str] | None:
    """An index as names. One of integers only counts rows or columns, so it gives none."""
    return None if index.dtype.kind in "iu" else list(map(label_of, index))


def as_vector(argument: str, x: Any) -> Column:
    return as_column(argument, values_of(x))


def as_numbers(argument: str, x: Any) -> Floats:
    """Numbers, or booleans as 0 and 1, with NaN for missing."""
    column = as_vector(argument, x)
    if column.kind not in NUMERIC | {Kind.LOGICAL}:
        raise DataTypeError(
            f"{argument} must hold numbers, not {column.kind} values. "
            "Convert it first, for example with pd.to_numeric(...)."
        )
    return column.values


def is_vector(x: Any) -> bool:
    """Whether `x` is a scalar or a flat collection of scalars, as against one of R's lists."""
    values = values_of(x)
    if hasattr(values, "ndim"):
        return bool(values.ndim == 1)
    return isinstance(values, Collection) and all(map(pd.api.types.is_scalar, values))
