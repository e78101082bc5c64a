"""The one door for data: a caller's DataFrame becomes a `Table` here, and goes back here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.errors import DataError, DataTypeError, quoted, suggestion
from pyrtemis.data.columns import LABELLED, NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import (
    NUMBER_KINDS,
    as_column,
    check_encodable,
    check_exact,
    conform,
    from_polars,
    to_pandas,
)
from pyrtemis.data.table import Schema, Table

_CELLS_PER_COPY = 250_000
_TABLE_OF = {
    "Preprocessor": "preprocessed({})",
    "Treatments": "treated({})",
    "Decomposition": "{}.transformed",
}
_NOT_DOUBLE = frozenset(Kind) - {Kind.DOUBLE}


def as_frame(x: object, argument: str = "x") -> pd.DataFrame:
    """A pandas, polars or Arrow table as a DataFrame with distinct text names."""
    if (
        hasattr(x, "__arrow_c_stream__")
        and hasattr(x, "columns")
        and not isinstance(x, pd.DataFrame)
    ):
        import pyarrow

        given: Any = x
        x = frame = pyarrow.table(given).to_pandas(types_mapper=pd.ArrowDtype)
        for series in given.get_columns() if hasattr(given, "get_columns") else ():
            if type(series.dtype).__name__ == "Categorical":
                frame[series.name] = from_polars(series)
    if not isinstance(x, pd.DataFrame):
        kind = type(x).__name__
        fix = "Build one with pd.DataFrame(...), or load a file with read(path)."
        if kind in _TABLE_OF:
            fix = f"Take its table, with {_TABLE_OF[kind].format(argument)}."
        raise DataTypeError(
            f"{argument} must be a pandas, polars or Arrow table, not {kind}. {fix}"
        )
    if isinstance(x.columns, pd.MultiIndex):
        raise DataError(
            f"{argument} has more than one row of column names. "
            f"Join them first: {argument}.columns = {argument}.columns.map('_'.join)."
        )
    if x.columns.dtype == object:
        check_encodable(f"A column name of {argument}", x.columns)
    if x.columns.inferred_type != "string" or x.columns.hasnans:
        attrs, x = x.attrs, x.copy(deep=False)
        x.columns, x.attrs = pd.Index([str(name) for name in x.columns]), attrs
    if not x.columns.is_unique:
        repeated = [name for name, n in Counter(x.columns).items() if n > 1]
        raise DataError(
            f"{argument} has more than one column named {quoted(repeated)}. Rename or drop one."
        )
    return x


def from_matrix(x: object) -> object:
    """A 2-D array as a table, whose columns are V1, V2, ... as in R. Anything else stays."""
    if not isinstance(x, np.ndarray) or x.ndim != 2:
        return x
    return pd.DataFrame(x, columns=[f"V{n + 1}" for n in range(x.shape[1])], copy=False)


def positions_of(
    frame: pd.DataFrame, names: Sequence[str], argument: str = "x", *, as_trained: bool = False
) -> list[int]:
    """Where the named columns stand. A missing one is an error that names it.

    Columns that are wanted `as_trained` are not the caller's to choose, so no others are offered.
    """
    known = {name: position for position, name in enumerate(frame.columns.tolist())}
    if absent := [name for name in names if name not in known]:
        add, wanted = f"Add {'it' if len(absent) == 1 else 'them'}.", set(names)
        spare = [name for name in known if name not in wanted]
        hint = suggestion(absent[0], spare, add if as_trained or not spare else None)
        raise DataError(f"{argument} has no column {quoted(absent)}. {hint}")
    return [known[name] for name in names]


def to_table(frame: pd.DataFrame, names: Sequence[str] | None = None) -> Table:
    """Copy a frame from `as_frame`, or its named columns, into a table."""
    return _convert(frame, frame.columns.tolist() if names is None else names, None, "x")


def to_table_like(frame: pd.DataFrame, trained: Schema, argument: str = "new_data") -> Table:
    """Copy the columns that training saw, matched by name, as the kinds that they had there.

    A factor may still have other levels than in training; see `Column.codes_in`.
    """
    return _convert(frame, trained.names, trained, argument)


def _convert(
    frame: pd.DataFrame, names: Sequence[str], trained: Schema | None, argument: str
) -> Table:
    positions = positions_of(frame, names, argument, as_trained=trained is not None)
    dtypes = frame.dtypes.tolist()
    fields: list[Field] = []
    converted: list[Column] = []
    plain: dict[str, int] = {}
    integers: list[str] = []
    for name, position, then in zip_longest(names, positions, trained or ()):
        dtype = dtypes[position]
        kind = NUMBER_KINDS.get(dtype.kind) if isinstance(dtype, np.dtype) else None
        if kind in NUMERIC and (then is None or then.kind in NUMERIC):
            fields.append(then or Field(name, kind))
            plain[name] = position
            if dtype.kind != "f":
                integers.append(name)
        else:
            column = as_column(name, frame[name])
            converted.append(column if then is None else conform(column, then))
            fields.append(converted[-1].field)
    # The training schema has its look-ups ready.
    schema = trained if trained and trained.fields == tuple(fields) else Schema(tuple(fields))
    table = Table.empty(schema, len(frame))
    for column in converted:
        table[column.name].values[:] = column.values
    _copy_numbers(frame, plain, table)
    if integers:
        check_exact(integers, table.numbers[[table.schema.locate(name)[1] for name in integers]])
    return table


def _copy_numbers(frame: pd.DataFrame, positions: dict[str, int], table: Table) -> None:
    """Copy numpy columns in batches: pandas is slow per column, and a batch stays in cache."""
    sources = list(positions.values())
    rows = [table.schema.locate(name)[1] for name in positions]
    step = max(_CELLS_PER_COPY // max(len(frame), 1), 1)
    for start in range(0, len(rows), step):
        batch = frame.take(sources[start : start + step], axis=1)
        table.numbers[rows[start : start + step]] = batch.to_numpy(dtype=np.float64).T


def to_frame(table: Table, index: "pd.Index[Any]") -> pd.DataFrame:
    """Hand a table to the caller. The frame takes over its blocks, so keep no other use of them."""
    is_double = [field.kind is Kind.DOUBLE for field in table.schema.number_fields]
    block = table.numbers if all(is_double) else table.numbers[is_double]
    # Names come last, as pandas is much quicker with positions.
    frame = pd.DataFrame(block.T, copy=False)
    if others := table.of_kind(_NOT_DOUBLE):
        rest = pd.DataFrame(dict(enumerate(map(to_pandas, others))), copy=False)
        sources = np.argsort([f.kind in _NOT_DOUBLE for f in table.schema], kind="stable")
        frame = pd.concat([frame, rest], axis=1, ignore_index=True) if len(block) else rest
        frame = frame.take(sources.argsort(), axis=1)
    # A view, so that naming the result's index does not name the caller's.
    frame.index, frame.columns = index.view(), _as_index(table.names).copy(deep=True)
    return frame


@lru_cache(maxsize=16)
def _as_index(names: tuple[str, ...]) -> "pd.Index[str]":
    """Building it is a good part of the cost of handing back a single row."""
    return pd.Index(list(names))


def named_numbers(values: Mapping[str, float]) -> "pd.Series[float]":
    numbers = np.fromiter(values.values(), np.float64)
    return pd.Series(numbers, _as_index(tuple(values)).view(), copy=False)


def to_series(column: Column, index: "pd.Index[Any]") -> "pd.Series[Any]":
    """Hand a copy of one column to the caller."""
    values = to_pandas(column)
    return pd.Series(values, index.view(), name=column.name, copy=column.kind not in LABELLED)
