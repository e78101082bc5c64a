"""R's `rbind()` and `sapply()`, and the matrix that they return."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from pyrtemis.base_r.vectors import is_vector, names_of, values_of
from pyrtemis.core.errors import DataError, DataTypeError, quoted
from pyrtemis.core.numbers import as_character
from pyrtemis.core.options import function
from pyrtemis.core.records import NamedList
from pyrtemis.data.dtypes import check_encodable, label_of


class Matrix(pd.DataFrame):
    """A DataFrame that `show` prints as R prints a matrix, with its index as row names."""

    @property
    def _constructor(self) -> type["Matrix"]:
        return Matrix


def rbind(*rows: Any, **named_rows: Any) -> Matrix:
    """R's `rbind()` of vectors: a matrix with one row each, as a DataFrame.

    Keywords name rows, and the vectors' own names name the columns. Named vectors are matched
    by name, and a scalar fills its row.
    """
    for row in (vectors := [*rows, *named_rows.values()]):
        if not is_vector(row):
            raise DataTypeError(
                f"rbind() takes vectors, not a {type(row).__name__}. "
                "Stack tables with pd.concat([...], ignore_index=True)."
            )
    return _stack(vectors, [""] * len(rows) + list(named_rows) if named_rows else None)


def _stack(vectors: Sequence[Any], row_names: list[str] | None) -> Matrix:
    rows = [list(values_of(vector)) for vector in vectors]
    n_columns = max(map(len, rows), default=0)
    if len(lengths := {len(row) for row in rows} - {1}) > 1:
        raise DataError(f"The vectors must be of one length, not {quoted(sorted(lengths))}.")
    names = [own if own and len(own) == n_columns else None for own in map(names_of, vectors)]
    columns = next(filter(None, names), None)
    for position, own in enumerate(names):
        if columns and own and own != columns:
            rows[position] = _by_name(dict(zip(own, rows[position], strict=True)), columns)
    cells = _of_one_type([c for row in rows for c in (row * n_columns if len(row) == 1 else row)])
    return Matrix(cells.to_numpy().reshape(len(rows), n_columns), row_names, columns)


def _of_one_type(cells: list[Any]) -> "pd.Series[Any]":
    """As in R, booleans become numbers beside numbers, and both become text beside text."""
    flags = [pd.api.types.is_bool(cell) for cell in cells if not pd.isna(cell)]
    if any(isinstance(cell, str) for cell in cells):
        check_encodable("A vector", cells)
        cells = [None if pd.isna(cell) else _as_text(cell) for cell in cells]
    elif not all(flags):
        cells = [int(cell) if pd.api.types.is_bool(cell) else cell for cell in cells]
    return pd.Series(cells)


def _as_text(cell: Any) -> str:
    return as_character(cell) if isinstance(cell, float) else label_of(cell)


def _by_name(values: dict[str, Any], names: list[str]) -> list[Any]:
    if unmatched := values.keys() ^ set(names):
        raise DataError(
            f"Only some of the vectors have a value named {quoted(sorted(unmatched))}. "
            "Give them all the same names, or align them with pd.DataFrame([...])."
        )
    return [values[name] for name in names]


def sapply(x: Any, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """R's `sapply()`: call `fun(item, *args, **kwargs)` on each item of `x`, and simplify.

    `x` is a named list, dict, vector, or table (whose items are its columns). Scalar results
    give a Series, vectors of one length a matrix with a column per item, and anything else a
    list. Each keeps the names of `x`; text without names is its own names.
    """
    function("fun", fun)
    if isinstance(x, pd.DataFrame):
        x = NamedList.of((str(name), column) for name, column in x.items())
    items, names = list(values_of(x)), names_of(x)
    if names is None and items and all(isinstance(item, str) for item in items):
        names = items
    results = [fun(item, *args, **kwargs) for item in items]
    lengths = {len(values_of(result)) if is_vector(result) else 0 for result in results}
    if lengths == {1}:
        cells = _of_one_type([next(iter(values_of(result))) for result in results])
        return cells if names is None else cells.set_axis(names)
    if len(lengths) == 1 and lengths != {0}:
        return _stack(results, names).T
    return results if names is None else NamedList.of(zip(names, results, strict=True))
