"""Formats that record each column's type: Parquet, RDS, Stata and SPSS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pyrtemis.core.errors import FileError, needs_extra
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.data.dtypes import label_of
from pyrtemis.files.tables.cells import plain_values


def read_parquet(path: Path) -> pd.DataFrame:
    with needs_extra("io", "Reading Parquet"):
        import pyarrow
        import pyarrow.parquet
    with pyarrow.OSFile(str(path)) as stream:
        x = pd.read_parquet(stream)
        # A gap turns integers into floats, and booleans into objects.
        spoilt = [
            field.name
            for field in pyarrow.parquet.read_schema(stream)
            if pyarrow.types.is_integer(field.type) or pyarrow.types.is_boolean(field.type)
            if field.name in x and x[field.name].dtype.kind in "fO"
        ]
        if spoilt:
            nullable = pd.read_parquet(stream, columns=spoilt, dtype_backend="numpy_nullable")
            for name in spoilt:
                x[name] = nullable[name].array
    return _plain(x)


def read_rds(path: Path) -> pd.DataFrame:
    with needs_extra("io", "Reading RDS"):
        import rdata
    known: dict[Any, Any] = dict(rdata.conversion.DEFAULT_CLASS_MAP)

    def data_frame(columns: Any, attributes: Mapping[str, Any]) -> Any:
        # rdata keeps one column of each name.
        if len(columns) < len(attributes["names"]):
            raise FileError("two of its columns share a name. Rename one in R.")
        return known["data.frame"](columns, attributes)

    frames = ["data.frame", "data.table", "tbl_df", "grouped_df", "spec_tbl_df"]
    classes: dict[Any, Any] = {
        **known,
        **dict.fromkeys(frames, data_frame),
        **dict.fromkeys(["Date", "IDate"], _r_date),
        "POSIXct": _r_time,
        "integer64": _r_integer64,
    }
    x = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")
    if not isinstance(x, pd.DataFrame):
        raise FileError("it holds no data frame. In R, save one with saveRDS(as.data.frame(x)).")
    return _plain(x.reset_index(drop=True) if x.index.dtype.kind == "i" else x)


def _r_date(days: Any, _: Mapping[str, Any]) -> "pd.DatetimeIndex":
    return pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D")


def _r_time(seconds: Any, attributes: Mapping[str, Any]) -> "pd.DatetimeIndex":
    times = pd.to_datetime(np.ma.filled(seconds.astype(float), np.nan), unit="s", utc=True)
    return times.round("us").tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC")


def _r_integer64(doubles: Any, _: Mapping[str, Any]) -> Any:
    """R's bit64 keeps each integer in the bits of a double. The smallest one stands for NA."""
    integers = np.array(doubles, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def read_labelled(path: Path) -> pd.DataFrame:
    """A Stata or SPSS file. A column whose values all have labels becomes a factor."""
    with needs_extra("io", "Reading Stata and SPSS files"):
        import pyreadstat
    load = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    x, meta = load(str(path), dates_as_pandas_datetime=True)
    for name, stored in meta.readstat_variable_types.items():
        if stored == "string":
            x[name] = x[name].mask(x[name] == "")  # Neither program has a missing text.
        labels = meta.variable_value_labels.get(name, {})
        # Stata can label its missing values, .a to .z, as well.
        codes = sorted(code for code in labels if isinstance(code, str) == (stored == "string"))
        labelled = x[name].isin(codes)
        if codes and labelled.sum() == x[name].count():
            levels = dict.fromkeys(labels[code] for code in codes)
            x[name] = pd.Categorical(x[name].map(labels), list(levels))
            continue
        if labelled.any():
            code = x[name][labelled].iloc[0]
            warn(
                DataWarning,
                "Only some values have labels in {}, so the values were kept and the labels left "
                "out. Set any that stand for 'no answer' to missing.",
                [f"{name!r} ({label_of(code)} is {labels[code]!r})"],
            )
        if stored.startswith("int") and x[name].dtype.kind != "M":
            x[name] = x[name].astype("Int64")
    return _plain(x)


def _plain(x: pd.DataFrame) -> pd.DataFrame:
    """The table in the dtypes that the same data get from a CSV file."""
    for position, (_, column) in enumerate(x.items()):
        is_date = column.dtype == object and infer_dtype(column) == "date"
        plain = pd.to_datetime(column) if is_date else plain_values(column)
        if plain is not column:
            x.isetitem(position, plain.array)
    return x
