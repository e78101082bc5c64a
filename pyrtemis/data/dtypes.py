"""How each pandas dtype becomes a column of one of R's kinds, and how it goes back."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timezone, tzinfo
from typing import Any
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import DataError, DataTypeError, quoted
from pyrtemis.core.numbers import as_character
from pyrtemis.data.columns import (
    FACTORS,
    LABELLED,
    LOGICAL_LEVELS,
    MISSING,
    NUMERIC,
    SECONDS_PER_DAY,
    TIMES,
    Column,
    Field,
    Kind,
)

NUMBER_KINDS = {"f": Kind.DOUBLE, "i": Kind.INTEGER, "u": Kind.INTEGER, "b": Kind.LOGICAL}
"""By `dtype.kind`, which numpy, nullable and Arrow dtypes share."""

_INFERRED_KINDS = {
    "boolean": Kind.LOGICAL,
    "empty": Kind.DOUBLE,
    "integer": Kind.INTEGER,
    "floating": Kind.DOUBLE,
    "mixed-integer-float": Kind.DOUBLE,
    "decimal": Kind.DOUBLE,
    "date": Kind.DATE,
    "datetime": Kind.DATE,
    "datetime64": Kind.DATE,
}
_LARGEST_EXACT_INTEGER = 2**53
_TEXT_DTYPES: WeakKeyDictionary[Field, pd.CategoricalDtype] = WeakKeyDictionary()
"""Kept while a fitted object holds the field, since pandas is slow to build one."""


def label_of(value: object) -> str:
    """The label that R gives a value as a factor level."""
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    if isinstance(value, float | np.floating):
        # 1.0 is level "1": a gap makes floats of a column of integer codes.
        number = float(value)
        whole = number.is_integer() and abs(number) < _LARGEST_EXACT_INTEGER
        return str(int(number)) if whole else as_character(number)
    return str(value)


def as_column(name: str, values: Any) -> Column:
    """Convert a Series, or anything that pandas makes one of."""
    series = values if isinstance(values, pd.Series) else _as_series(name, values)
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        series = pd.Series(series.array.__arrow_array__().to_pandas())  # type: ignore[attr-defined]
    if isinstance(array := series.array, pd.Categorical):
        return _factor(name, array)
    if dtype.kind in NUMBER_KINDS:
        return _numbers(name, NUMBER_KINDS[dtype.kind], series)
    if dtype.kind == "M":
        return _times(name, series)
    if dtype.kind not in "OU" or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        raise _unsupported(name, f"has type {dtype}")
    return _objects(name, series)


def _as_series(name: str, values: Any) -> "pd.Series[Any]":
    if hasattr(values, "to_arrow"):
        return from_polars(values)
    if hasattr(values, "to_pylist") and hasattr(values, "type"):
        # An Arrow array, which would iterate as Arrow's own scalars.
        return pd.Series(values, dtype=pd.ArrowDtype(values.type))
    if not pd.api.types.is_list_like(values) or getattr(values, "ndim", 1) != 1:
        raise DataTypeError(
            f"{name} must be one column of values (a list, array or Series), "
            f"not {type(values).__name__}."
        )
    values = values if hasattr(values, "dtype") else list(values)
    try:
        return pd.Series(values)
    except UnicodeEncodeError:
        check_encodable(name, values)
        raise


def from_polars(series: Any) -> "pd.Series[Any]":
    """A Categorical's levels follow the rows, so they are sorted as text is. An Enum's stay."""
    values = series.to_arrow()
    if type(series.dtype).__name__ != "Categorical":
        return pd.Series(values, dtype=pd.ArrowDtype(values.type))
    text = as_column("", pd.Series(series.cast(str).to_arrow().to_pandas(), dtype="string"))
    return pd.Series(to_pandas(text.as_factor()))


def _unsupported(name: str, cause: str) -> DataTypeError:
    return DataTypeError(
        f"Column {name!r} {cause}. Convert it to numbers, text, booleans, dates or a "
        "Categorical, or drop it."
    )


def check_encodable(holder: str, values: Iterable[object]) -> None:
    """Refuse lone surrogates, which no pandas text column, file or terminal can hold."""
    labels = [value for value in values if isinstance(value, str)]
    try:
        "".join(labels).encode()
    except UnicodeEncodeError as error:
        label = next(label for label in labels if error.object[error.start] in label)
        raise DataError(
            f"{holder} holds {label!a}, which is not valid Unicode, as when a file was decoded "
            "with the wrong encoding. Read it again with the right one, or mend the text with "
            "text.encode(errors='replace').decode()."
        ) from None


def _factor(name: str, values: "pd.Categorical[Any]") -> Column:
    index = values.categories
    own = index.tolist()
    kind = Kind.ORDERED if values.ordered else Kind.FACTOR
    levels = tuple([value if type(value) is str else label_of(value) for value in own])
    check_encodable(f"Column {name!r}", levels)
    if len(set(levels)) < len(levels):
        raise DataError(
            f"Column {name!r} has categories that read the same, among {quoted(own)}. "
            f"Merge them with x[{name!r}].astype(str)."
        )
    categories = tuple(own) if own and index.dtype.kind in "iufb" else None
    return Column(Field(name, kind, levels, categories), values.codes.astype(np.int32))


def _numbers(name: str, kind: Kind, series: "pd.Series[Any]") -> Column:
    values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    if kind is Kind.INTEGER:
        check_exact([name], values[None])
    return Column(Field(name, kind), values)


def check_exact(names: list[str], integers: Floats) -> None:
    """Refuse integer columns (one per row of `integers`) that doubles would round."""
    largest = np.fmax.reduce(np.abs(integers), axis=1, initial=0)
    for row in np.flatnonzero(largest >= _LARGEST_EXACT_INTEGER):
        raise DataError(
            f"Column {names[row]!r} holds whole numbers of 2^53 or more, which would be rounded. "
            "Convert it with .astype(str) if it is an identifier, or .astype(float) if a quantity."
        )


def _times(name: str, series: "pd.Series[Any]") -> Column:
    times = pd.DatetimeIndex(series)
    zone = None if times.tz is None else zone_name(f"Column {name!r}", times.tz)
    instants = times.tz_convert(None) if zone else times
    seconds = (instants.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    days = seconds / SECONDS_PER_DAY
    if zone or (days > np.floor(days)).any():
        return Column(Field(name, Kind.DATETIME, timezone=zone), seconds)
    return Column(Field(name, Kind.DATE), days)


def zone_name(holder: str, zone: tzinfo) -> str:
    """The name by which pandas finds a time zone again, whichever library made it."""
    name = str(zone).rpartition("zoneinfo/")[2].removeprefix("tzfile('").removesuffix("')")
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name).key
    if (offset := zone.utcoffset(None)) is None:
        raise DataTypeError(
            f"{holder} is in a time zone with no standard name ({zone}). Convert it to a named "
            "one, as in tz_convert('Europe/Paris')."
        )
    return str(timezone(offset))


def _objects(name: str, series: "pd.Series[Any]") -> Column:
    """Text, or Python objects. Factorising first leaves only the distinct values to inspect."""
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):
        raise _unsupported(name, "holds lists or other containers") from None
    objects = np.asarray(distinct, dtype=object)
    inferred = infer_dtype(objects)
    if inferred == "string" or (not len(objects) and isinstance(series.dtype, pd.StringDtype)):
        check_encodable(f"Column {name!r}", labels := tuple(objects.tolist()))
        return Column(Field(name, Kind.CHARACTER, labels), codes.astype(np.int32))
    if inferred not in _INFERRED_KINDS:
        examples = {type(value): value for value in objects}.values()
        raise _unsupported(name, f"holds values of mixed or unknown types ({quoted(examples, 3)})")
    kind, plain = _INFERRED_KINDS[inferred], pd.Series(objects, dtype=object)
    try:
        column = _times(name, plain) if kind is Kind.DATE else _numbers(name, kind, plain)
    except DataError:
        raise
    except (ValueError, OverflowError) as error:
        raise _unsupported(name, f"cannot be read as one type ({error})") from None
    return Column(column.field, np.append(column.values, np.nan).take(codes))


def conform(column: Column, trained: Field) -> Column:
    """A new column as the kind that it had in training, whatever dtype it arrived in."""
    now, then = column.kind, trained.kind
    if now is then and (then in LABELLED or column.field == trained):
        return column
    if column.is_missing().all():
        fill, dtype = (MISSING, np.int32) if then in LABELLED else (np.nan, np.float64)
        return Column(trained, np.full(len(column), fill, dtype=dtype))
    if then in LABELLED and (now in LABELLED or _reads_as_levels(column, trained)):
        if now in NUMERIC:
            are_flags = set(trained.levels) <= set(LOGICAL_LEVELS) and _holds_flags(column)
            kind = Kind.LOGICAL if are_flags else Kind.INTEGER
            column = Column(Field(column.name, kind), column.values)
        return column.relevel(trained)
    if then in NUMERIC and now in NUMERIC:
        return Column(trained, column.values)
    if then in NUMERIC and column.field.categories is not None:
        return Column(trained, np.array([*column.field.categories, np.nan]).take(column.values))
    if then is Kind.LOGICAL and now in LABELLED and set(column.levels) <= set(LOGICAL_LEVELS):
        codes = column.codes_in(Field(column.name, Kind.FACTOR, LOGICAL_LEVELS))
        return Column(trained, np.where(codes < 0, np.nan, codes))
    if then is Kind.LOGICAL and now in NUMERIC and _holds_flags(column):
        return Column(trained, column.values)
    if then in TIMES and now in TIMES:
        return _conform_times(column, trained)
    fix = f"Or convert it first, with pd.to_{'datetime' if then in TIMES else 'numeric'}(...)."
    if then is Kind.LOGICAL:
        fix = "Or turn it into True and False first, as with .map({'yes': True, 'no': False})."
    elif now is Kind.LOGICAL:
        fix = "Or give it the values that it had there, as with .map({True: 1, False: 0})."
    elif then in LABELLED:
        fix = (
            f"Or read it with character={[column.name]}. Turning the numbers back into text is not "
            "safe: 250.10 has become 250.1, and 02139 has become 2139."
        )
    raise DataTypeError(
        f"Column {column.name!r} was {then} in training but is now {now}. If the rows come from "
        f"a file, pass its path in place of the table, and it is read by the training types. {fix}"
    )


def _holds_flags(column: Column) -> bool:
    return bool(np.isin(np.nan_to_num(column.values), (0, 1)).all())


def _reads_as_levels(column: Column, trained: Field) -> bool:
    """Whether numbers can stand for a factor's levels. For text they can't: 2139 is not 02139."""
    if column.kind is Kind.LOGICAL:
        return set(trained.levels) <= set(LOGICAL_LEVELS)
    return column.kind in NUMERIC and trained.kind in FACTORS and trained.categories is not None


def _conform_times(column: Column, trained: Field) -> Column:
    if (column.field.timezone is None) != (trained.timezone is None):
        raise DataTypeError(
            f"Column {column.name!r} has time zone {column.field.timezone}, but had "
            f"{trained.timezone} in training. Match them with .dt.tz_localize(...)."
        )
    seconds = {Kind.DATE: SECONDS_PER_DAY, Kind.DATETIME: 1}
    return Column(trained, column.values * seconds[column.kind] / seconds[trained.kind])


def to_pandas(column: Column) -> Any:
    """A column's values as an array for a Series or DataFrame. Doubles are not copied."""
    field, values = column.field, column.values
    if field.kind in FACTORS:
        return pd.Categorical.from_codes(values, dtype=_categorical_dtype(field), validate=False)
    if field.kind is Kind.CHARACTER:
        return pd.Index(field.levels).array.take(values, allow_fill=True)
    if field.kind in TIMES:
        seconds = values * SECONDS_PER_DAY if field.kind is Kind.DATE else values
        times = pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))
        if field.timezone:
            times = times.tz_localize("UTC").tz_convert(field.timezone)
        return times.array
    return values if field.kind is Kind.DOUBLE else _whole_numbers(field.kind, values)


def _categorical_dtype(field: Field) -> pd.CategoricalDtype:
    ordered = field.kind is Kind.ORDERED
    if field.categories:
        return pd.CategoricalDtype(list(field.categories), ordered)
    if (dtype := _TEXT_DTYPES.get(field)) is None:
        dtype = _TEXT_DTYPES[field] = pd.CategoricalDtype(list(field.levels), ordered)
    return dtype


def _whole_numbers(kind: Kind, values: Floats) -> Any:
    """numpy's int64 or bool, or pandas's nullable forms of them where values are missing."""
    missing = np.isnan(values)
    filled: Array = np.where(missing, 0, values)
    if (np.abs(filled) > _LARGEST_EXACT_INTEGER).any() or (filled != np.trunc(filled)).any():
        return values
    if kind is Kind.LOGICAL:
        flags = filled.astype(bool)
        return pd.arrays.BooleanArray(flags, missing) if missing.any() else flags
    integers = filled.astype(np.int64)
    return pd.arrays.IntegerArray(integers, missing) if missing.any() else integers
