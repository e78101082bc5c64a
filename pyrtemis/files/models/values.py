"""How each kind of value, other than our own classes, is split into parts and joined again."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from attrs import frozen
from pandas.tseries.frequencies import to_offset

from pyrtemis.core.arrays import Array
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Kind
from pyrtemis.data.dtypes import zone_name
from pyrtemis.metrics.metric import METRICS, Metric


@stored("UnsavedFunction")
@frozen(repr=False)
class UnsavedFunction:
    """Stands where a saved model's config held a function, which a file cannot."""

    name: str

    def __getattr__(self, name: str) -> str:
        if name != "__name__":
            raise AttributeError(name)
        return self.name

    def __repr__(self) -> str:
        return f"{self.name}()"

    def __call__(self, *args: object) -> None:
        raise ConfigError(
            f"The function {self!r} was not saved with the model, which predicts without it. "
            "To train again, put the function back into the config with attrs.evolve()."
        )


@frozen
class Codec:
    """`join(*split(value))` gives back a value of the type `kind`. Parts are values in turn."""

    kind: Any
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]


def _as_text(kind: type, parse: Callable[[str], Any]) -> Codec:
    return Codec(kind, lambda value: [str(value)], parse)


def _in_array(kind: Any, array: Callable[[Any], Any]) -> Codec:
    return Codec(kind, lambda value: [array([value])], lambda values: values[0])


def _values(holder: Any) -> Any:
    """The numpy or extension array of an Index or Series."""
    return holder.to_numpy() if isinstance(holder.dtype, np.dtype) else holder.array


def _objects(*items: object) -> Array:
    return np.fromiter(items, dtype=object, count=len(items))


def _split_index(index: "pd.Index[Any]") -> list[Any]:
    # A period's frequency is in its dtype. That of a business calendar has no name to go by.
    step = getattr(index, "freq", None) if index.dtype.kind in "mM" else None
    named = None
    with suppress(ValueError):
        if step is not None and to_offset(step.freqstr) == step:
            named = step.freqstr
    return [_values(index), index.name, named]


def _join_index(values: Any, name: Any, step: str | None) -> "pd.Index[Any]":
    index: Any = pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    if step is not None:
        # Versions of pandas differ in what they call a step, and the labels are whole without it.
        with suppress(ValueError):
            index.freq = step
    return index  # type: ignore[no-any-return]


def _join_series(values: Any, index: Any = None, name: Any = None) -> "pd.Series[Any]":
    series: pd.Series[Any] = pd.Series(values, index, values.dtype, name, copy=False)
    return series


def _split_frame(frame: pd.DataFrame) -> list[Any]:
    columns = [_values(column) for _, column in frame.items()]
    return [frame.index, frame.columns, frame.attrs, *columns]


def _join_frame(index: Any, names: Any, attrs: dict[Any, Any], *columns: Any) -> pd.DataFrame:
    series = dict(enumerate(map(_join_series, columns)))
    frame = pd.DataFrame(series, pd.RangeIndex(len(index)))
    frame.index, frame.columns, frame.attrs = index, names, attrs
    return frame


def _split_times(times: Any) -> list[Any]:
    if times.tz is None:
        return [np.asarray(times), None]
    return [np.asarray(times.tz_convert(None)), zone_name("The index", times.tz)]


def _split_text(values: Any) -> list[Any]:
    return [str(values.dtype), *values.to_numpy(dtype=object, na_value=None).tolist()]


def _join_text(dtype: str, *texts: str | None) -> Any:
    if dtype == "string":
        return pd.array(texts, dtype="string")
    # This is `str` from pandas 3 on, and `object` before.
    default = pd.Index([""]).dtype
    return _values(pd.Series(texts, dtype=default))


def _join_nullable(numbers: Array, missing: Array) -> Any:
    kinds = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
    return kinds.get(numbers.dtype.kind, pd.arrays.IntegerArray)(numbers, missing)


def _split_arrow(values: Any) -> list[Any]:
    import pyarrow

    table, sink = pyarrow.table({"values": values.__arrow_array__()}), pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return [np.frombuffer(sink.getvalue(), np.uint8)]


def _join_arrow(content: Array) -> Any:
    import pyarrow

    column = pyarrow.ipc.open_stream(content.tobytes()).read_all().column(0)
    column.validate(full=True)
    return pd.arrays.ArrowExtensionArray(column)


def _join_metric(name: str, maximize: bool, label: str) -> Metric:
    """A model predicts without its metric, so that need not have been declared."""
    return METRICS.get(name) or Metric(name, UnsavedFunction(name), maximize, label=label)  # type: ignore[arg-type]


CODECS = {
    "tuple": Codec(tuple, iter, lambda *items: items),
    "list": Codec(list, iter, lambda *items: list(items)),
    "dict": Codec(
        dict,
        lambda mapping: chain.from_iterable(mapping.items()),
        lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    ),
    "kind": _as_text(Kind, Kind),
    "metric": Codec(Metric, lambda m: [m.name, m.maximize, m.label], _join_metric),
    "scalar": _in_array(np.number | np.bool_ | np.datetime64, np.array),
    "float": _as_text(float, float),
    "complex": _as_text(complex, complex),
    "text": _as_text(str, str),
    "bytes": Codec(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _as_text(Decimal, Decimal),
    "uuid": _as_text(UUID, UUID),
    "NA": Codec(type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": Codec(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "pandas scalar": _in_array(pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval, pd.array),
    "datetime": _as_text(datetime, datetime.fromisoformat),
    "date": _as_text(date, date.fromisoformat),
    "time": _as_text(time, time.fromisoformat),
    "timedelta": Codec(
        timedelta, lambda span: [span.days, span.seconds, span.microseconds], timedelta
    ),
    "objects": Codec(np.ndarray, np.ndarray.tolist, _objects),
    "categorical": Codec(
        pd.Categorical,
        lambda values: [values.codes, values.categories, values.ordered],
        pd.Categorical.from_codes,
    ),
    "texts": Codec((pd.arrays.StringArray, pd.arrays.ArrowStringArray), _split_text, _join_text),
    "nullable": Codec(
        (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray),
        lambda values: [values.to_numpy(values.dtype.numpy_dtype, na_value=False), values.isna()],
        _join_nullable,
    ),
    "times": Codec(
        pd.arrays.DatetimeArray,
        _split_times,
        lambda utc, zone: pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).array,
    ),
    "durations": Codec(pd.arrays.TimedeltaArray, lambda spans: [np.asarray(spans)], pd.array),
    "periods": Codec(
        pd.arrays.PeriodArray,
        lambda periods: [periods.asi8, periods.freqstr],
        lambda ordinals, step: pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(step)),
    ),
    "intervals": Codec(
        pd.arrays.IntervalArray,
        lambda intervals: [intervals.left, intervals.right, intervals.closed],
        pd.arrays.IntervalArray.from_arrays,
    ),
    "arrow": Codec(pd.arrays.ArrowExtensionArray, _split_arrow, _join_arrow),
    "range index": Codec(
        pd.RangeIndex,
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi index": Codec(
        pd.MultiIndex,
        lambda index: [list(index.levels), list(index.codes), list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    "index": Codec(pd.Index, _split_index, _join_index),
    "series": Codec(
        pd.Series, lambda series: [_values(series), series.index, series.name], _join_series
    ),
    "frame": Codec(pd.DataFrame, _split_frame, _join_frame),
}
"""By their names in files. A value takes the first that fits, so subclasses come first."""
