"""Parquet, as one file or a folder of parts, and Feather (Arrow's own format)."""

import json
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from pyrtemis.core.errors import FileError
from pyrtemis.files.tables.casts import TEXT
from pyrtemis.files.tables.cells import CellReader, StrayCellError
from pyrtemis.files.tables.columns import frame_of, from_arrow, side_by_side
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import MAX_BYTES, Source, check_size

# Without this, Arrow takes the periods that pandas wrote for integers.
import_module("pandas.core.arrays.arrow.extension_types")


def read_parquet(source: Source, options: ReadOptions) -> pd.DataFrame:
    return _to_frame(_parquet(source), options)


def read_feather(source: Source, options: ReadOptions) -> pd.DataFrame:
    with source.open_native() as stream:
        if source.read(4) == b"FEA1":
            raise FileError("Feather files from before 2020 are not supported. Save it again.")
        reader = pa.ipc.open_file if source.read(6) == b"ARROW1" else pa.ipc.open_stream
        return _to_frame(reader(stream).read_all(), options)


def read_parquet_folder(source: Source, options: ReadOptions) -> pd.DataFrame:
    """The parts in the order of their names. A folder such as `site=A` adds a column."""
    if (source.path / "_delta_log").exists():
        raise FileError("it is a Delta table, which keeps deleted rows. Export it as Parquet.")
    found = (path.relative_to(source.path) for path in source.path.rglob("*.parquet"))
    paths = [path for path in found if not any(part[0] in "._" for part in path.parts)]
    if not (paths := [path for path in paths if (source.path / path).is_file()]):
        raise FileError("it is a folder with no .parquet files. Name a file in it.")
    check_size(sum((source.path / path).stat().st_size for path in paths), MAX_BYTES)
    parts, keys = [], set()
    for path in sorted(paths, key=_in_counting_order):
        part = _parquet(Source(source.path / path))
        for key, value in (folder.split("=", 1) for folder in path.parent.parts if "=" in folder):
            if key not in part.column_names:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                part = part.append_column(key, pa.repeat(pa.scalar(cell, TEXT), len(part)))
                keys.add(key)
        parts.append(part)
    try:
        table = pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise FileError(f"its parts are not of one table ({error}). Read each alone.") from error
    for key in keys:
        with suppress(StrayCellError):
            values, _ = CellReader(options).read(key, table[key])
            table = table.set_column(table.column_names.index(key), key, values)
    return _to_frame(table, options)


def _in_counting_order(path: Path) -> str:
    """So that part.2 comes before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def _parquet(source: Source) -> pa.Table:
    with source.open_native() as stream:
        # In nanoseconds, the times that Spark writes wrap round beyond the year 2262.
        file = pyarrow.parquet.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", page_checksum_verification=True
        )
        table = file.read()
    for name in (column.path for column in file.schema if column.physical_type == "INT96"):
        if name in table.column_names and (pc.min(pc.year(table[name])).as_py() or 0) < 0:
            raise FileError(f"column {name!r} holds a time too far off to be stored. Mend it.")
    return table


def _to_frame(table: pa.Table, options: ReadOptions) -> pd.DataFrame:
    """With what pandas noted, if it wrote the file: the index, the factors and `attrs`."""
    notes = table.schema.pandas_metadata or {}
    stored_index = [name for name in notes.get("index_columns", ()) if name in table.column_names]
    described = {column.get("field_name"): column for column in notes.get("columns", ())}

    def read(position: int) -> tuple[str, Any]:
        name = table.field(position).name
        try:
            return name, _column(table[position], described.get(name, {}))
        except (ValueError, NotImplementedError, OverflowError) as error:
            if options.needs(name):
                raise FileError(
                    f"column {name!r} holds values that pandas cannot ({error}). Save the table "
                    "without it."
                ) from error
            return name, None

    positions = [i for i, name in enumerate(table.column_names) if name not in stored_index]
    columns = [each for each in side_by_side(read, positions, len(table)) if each[1] is not None]
    x = frame_of(columns, table.select(stored_index).to_pandas().index if notes else None)
    x.attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return x


def _column(values: pa.ChunkedArray, note: dict[str, Any]) -> Any:
    if isinstance(values.type, pa.BaseExtensionType) and "pandas" not in str(values.type):
        values = values.cast(values.type.storage_type)
    column = from_arrow(values)
    if note.get("pandas_type") != "categorical" or isinstance(column, pd.Categorical):
        return column
    # Parquet keeps the levels of text alone. Those of other factors are their sorted values.
    levels = from_arrow(values.drop_null().unique().sort())
    return pd.Categorical(column, levels, note["metadata"]["ordered"])
