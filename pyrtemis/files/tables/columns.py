"""Columns as `read()` hands them over, whatever format they came from."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyrtemis.core.errors import FileError
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.threads import in_threads
from pyrtemis.data.dtypes import label_of
from pyrtemis.files.tables.options import ReadOptions

T = TypeVar("T")
U = TypeVar("U")

_ROWS_FOR_THREADS = 20_000


def side_by_side(function: Callable[[T], U], columns: Iterable[T], n_rows: int) -> list[U]:
    """Map over columns, on as many threads as Arrow uses if they are long enough to gain."""
    return in_threads(function, columns, pa.cpu_count() if n_rows > _ROWS_FOR_THREADS else 1)


def from_arrow(values: pa.Array | pa.ChunkedArray) -> Any:
    """An array in pandas's default dtypes. Only integers and booleans with gaps are nullable."""
    if pa.types.is_floating(kind := values.type):
        return _numbers(values, "float64")
    if pa.types.is_integer(kind):
        return _numbers(values, "uint64" if pa.types.is_uint64(kind) else "int64")
    if pa.types.is_boolean(kind) and values.null_count:
        return values.to_pandas(types_mapper=lambda _: pd.BooleanDtype()).array
    column = values.to_pandas(date_as_object=False)
    if column.dtype == object:
        return column.to_numpy(na_value=np.nan, copy=True)  # Before pandas 3, text is objects.
    return column.array.copy()  # Arrow lends its memory, but the caller may write to the table.


def _numbers(values: pa.Array | pa.ChunkedArray, dtype: str) -> Any:
    """They take over the memory of `values`, where it can be written to."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values if values.type.bit_width == 64 else values.cast(dtype)
    numbers = np.frombuffer(values.buffers()[1] or b"", dtype, len(values), 8 * values.offset)
    numbers = numbers if numbers.flags.writeable else numbers.copy()
    if values.null_count:
        gaps = values.is_null().to_numpy(zero_copy_only=False)
        if dtype != "float64":
            return pd.arrays.IntegerArray(numbers, gaps)
        numbers[gaps] = np.nan
    return numbers


def from_seconds(name: str, seconds: Any, unit: str) -> Any:
    """Times since 1970 as `datetime64`, or lengths of time as `timedelta64`."""
    if (beyond := np.abs(seconds) > 9e12).any():
        raise FileError(
            f"column {name!r} holds a date or time that cannot be one ({seconds[beyond][0]:g} "
            "seconds). Make it missing, or store the column as plain numbers."
        )
    whole = np.floor(seconds)
    return whole.astype(f"{unit}[s]") + np.round((seconds - whole) * 1e6).astype("timedelta64[us]")


def with_labels(
    name: str,
    values: pa.Array,
    labels: Mapping[Any, str],
    missing: list[tuple[Any, Any]],
    options: ReadOptions,
) -> Any:
    """A factor if every value has a label, with its levels in the order of their codes.

    Codes within the ranges `missing` are missing. New rows follow the training rows, whichever of
    their own values have labels.
    """
    for low, high in missing:
        within = pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high))
        values = pc.if_else(within, None, values)
        labels = {code: label for code, label in labels.items() if not low <= code <= high}
    codes = pd.Series(from_arrow(values), copy=False)
    labelled = codes.isin(list(labels))
    trained = options.trained[name] if options.trained and name in options.trained else None
    if trained is None:
        is_factor = bool(labels) and labelled.sum() == codes.count()
    else:
        is_factor = not set(labels.values()).isdisjoint(trained.levels)
    if is_factor:
        named = {code: label_of(code) for code in codes.dropna().unique()} | dict(labels)
        return pd.Categorical(codes.map(named), list(dict.fromkeys(map(named.get, sorted(named)))))
    if labelled.any() and options.trained is None:
        code = codes[labelled].iloc[0]
        warn(
            DataWarning,
            "Only some values have labels in {}, so the values were kept and the labels left "
            "out. Set any that stand for 'no answer' to missing.",
            [f"{name!r} ({label_of(code)} is {labels[code]!r})"],
        )
    return codes.array


def frame_of(columns: list[tuple[Any, Any]], index: Any = None) -> pd.DataFrame:
    """A table that keeps columns of one name apart, for `read()` to report."""
    x = pd.DataFrame(dict(enumerate(values for _, values in columns)), index, copy=False)
    x.columns = pd.Index([name for name, _ in columns])
    return x
