"""`read()`: a table from a file of any common format. `new_rows()`: the same, for a model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from attrs import fields_dict

from pyrtemis.core.errors import DataError, DataTypeError, FileError, SizeError, quoted
from pyrtemis.core.notices import DataWarning, one_warning_per_cause, say, warn
from pyrtemis.core.options import flag, optional
from pyrtemis.data.columns import Kind
from pyrtemis.data.dtypes import as_column, check_encodable, to_pandas
from pyrtemis.data.frames import as_frame
from pyrtemis.data.names import clean_names
from pyrtemis.data.spellings import MAX_LABELS, describe_spellings, spellings
from pyrtemis.data.table import Schema
from pyrtemis.files.paths import a_path
from pyrtemis.files.tables.casts import TEXT
from pyrtemis.files.tables.cells import CellReader, StrayCellError
from pyrtemis.files.tables.columns import from_arrow, side_by_side
from pyrtemis.files.tables.formats import load
from pyrtemis.files.tables.options import ReadOptions


@one_warning_per_cause()
def read(
    path: str | PathLike[str],
    datadir: str | PathLike[str] | None = None,
    *,
    remove_duplicates: bool = False,
    character2factor: bool = False,
    clean_colnames: bool = False,
    sheet: str | int = 0,
    sep: str | None = None,
    quote: str = '"',
    dec: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    na_strings: str | Iterable[str] = "NA",
    skip: int | None = None,
    skip_rows: int | Iterable[int] | None = None,
    header: bool | None = None,
    character: str | Iterable[str] = (),
    encoding: str = "utf-8",
    verbosity: int = 1,
) -> pd.DataFrame:
    """Read a table from a file of up to 2 GB, with the column types that R's `fread` gives.

    The name's ending picks the format. Parquet, Feather and delimited text need no extra;
    workbooks and the files of R, Stata, SPSS, SAS and Weka need `io`. Any of them may be packed
    as `.gz`, `.bz2`, `.xz` or `.zip`. A file that could be misread, such as one with `n/a` among
    numbers, gets an error that says what to pass.

    - `path`: the file, or a folder of Parquet parts; within `datadir` if that is given.
    - `remove_duplicates`: keep only the first of identical rows.
    - `character2factor`: make a factor of each text column.
    - `clean_colnames`: replace spaces and punctuation in names with `_`, as R does by default.
    - `sheet`: a workbook's sheet, by name or 0-based position.
    - `sep`: the separator. By default, whichever of comma, semicolon, tab, `|` and spaces fits.
    - `quote`: the mark around cells that hold the separator.
    - `dec`, `thousands`: the marks in numbers. By default, those that the file proves.
    - `date_format`: how dates are written, as in `"%d/%m/%Y"`. Needed only where two readings fit.
    - `na_strings`: the cells that are missing, besides empty ones.
    - `skip`: the number of lines above the header. By default, titles are found and skipped.
    - `skip_rows`: the rows that are no cases, by the numbers that an editor or spreadsheet shows.
    - `header`: whether the first row holds names. Needed only where it looks like data.
    - `character`: the columns to keep as text.
    - `encoding`: the encoding of the file's text, such as `"cp1252"` or `"utf-16"`.
    - `verbosity`: 0 silences the messages.
    """
    stated = {name: value for name, value in locals().items() if name in fields_dict(ReadOptions)}
    file = Path(optional(a_path)("datadir", datadir or None) or "", a_path("path", path))
    x = _read(file, ReadOptions(**stated), clean=flag("clean_colnames", clean_colnames))
    say(verbosity, f"Read in {len(x):,} x {x.shape[1]:,} from {file.name}.")
    texts = x.columns[[dtype.kind == "O" for dtype in x.dtypes]]
    _warn_of_spellings([x[name] for name in texts], len(x))
    if flag("remove_duplicates", remove_duplicates):
        try:
            x = x.drop_duplicates(ignore_index=isinstance(x.index, pd.RangeIndex))
        except TypeError:
            nested = [
                name
                for name in texts
                if x[name].astype(object).map(pd.api.types.is_list_like).any()
            ]
            raise DataTypeError(
                f"remove_duplicates cannot compare the lists in {quoted(nested)}. Read the file "
                "without it, and call x.drop_duplicates(subset=...) with the other columns."
            ) from None
    if flag("character2factor", character2factor):
        for name in texts:
            if _is_text(x[name]):
                x[name] = to_pandas(as_column(name, x[name]).as_factor())
    return x


def new_rows(source: object, trained: Schema, argument: str) -> pd.DataFrame:
    """The rows that a fitted object is to score: a table, one case's dict or Series, or a path.

    Text in a file or a dict is read as the kind that its column had in training, so a code such as
    250.10 stays as it is written. So do a dict's labels, and in a file those that `trained` lists,
    even with spaces around them. No other column is a cause for refusal.
    """
    if isinstance(source, pd.Series):  # One row of a table, as from `x.loc[label]`.
        row = new_rows(source.to_dict(), trained, argument)
        return row if source.name is None else row.set_axis([source.name])
    if isinstance(source, Mapping):
        return _one_case(source, ReadOptions(trained=trained), argument)
    if not isinstance(source, str | PathLike):
        return as_frame(source, argument)
    options = ReadOptions(trained=trained, header=True)
    texts = [name for name in trained.names if options.kind_of(name) is Kind.CHARACTER]
    with _for_another_verb(argument, texts):
        return _read(a_path(argument, source), options)


def read_argument(path: str, verbosity: int) -> pd.DataFrame:
    """`read`, for a verb that was given a path as its `x`."""
    with _for_another_verb("x", []):
        return read(path, verbosity=verbosity)


@contextmanager
def _for_another_verb(argument: str, texts: list[str]) -> Iterator[None]:
    """Say whose arguments an error advises."""
    try:
        yield
    except FileError as error:
        if "=" not in str(error):
            raise
        kept = f", with character={texts!r} to keep text as it is written" * bool(texts)
        raise FileError(
            f"{error} Those are arguments of read(): call it{kept}, and pass its table as "
            f"{argument}."
        ) from error.__cause__


def _one_case(case: Mapping[Any, Any], options: ReadOptions, argument: str) -> pd.DataFrame:
    row, reader = {}, CellReader(options)
    check_encodable(argument, [*case, *case.values()])
    for name, value in case.items():
        if pd.api.types.is_list_like(value) and options.needs(name):
            raise DataTypeError(
                f"{argument} is a dict, which stands for one case, but {name!r} holds a "
                f"{type(value).__name__}. For several cases, pass pd.DataFrame({argument})."
            )
        row[name] = [value]
        is_label = isinstance(value, str) and value and options.kind_of(name) is Kind.CHARACTER
        if isinstance(value, str) and options.needs(name) and not is_label:
            try:
                row[name] = from_arrow(reader.read(name, pa.chunked_array([[value]], TEXT))[0])
            except StrayCellError as stray:
                raise DataError(
                    f"{argument} has {value!r} for {name!r}, which is not {stray.expected}. "
                    "Give a value of the type that it had in training, or None if it is missing."
                ) from None
    return as_frame(pd.DataFrame(row, pd.RangeIndex(1)), argument)


def _read(file: Path, options: ReadOptions, *, clean: bool = False) -> pd.DataFrame:
    try:
        x = load(file.absolute(), options)
        names = [str(name) for name in x.columns.tolist()]
        x.columns = pd.Index([*map(_cleaned, names, range(1, len(names) + 1))] if clean else names)
        counts = Counter(x.columns.tolist())
        if repeated := [name for name, n in counts.items() if n > 1 and options.needs(name)]:
            raise FileError(
                f"more than one column is named {quoted(repeated)}"
                f"{' after clean_colnames' * clean}. Rename one in the file or, for a text or a "
                "sheet, pass header=False and skip=1 to number the columns."
            )
    except (FileError, SizeError) as error:
        raise type(error)(f"Cannot read {file}: {error}") from error.__cause__
    return x if x.columns.is_unique else x.loc[:, ~x.columns.duplicated()]


def _cleaned(name: str, number: int) -> str:
    return clean_names(name) or f"V{number}"


def _is_text(column: "pd.Series[Any]") -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def _labels(column: "pd.Series[Any]") -> list[object]:
    """A column's distinct labels. Free text shows itself in its first rows, and has none."""
    if isinstance(column.array, pd.Categorical):
        return list(column.array.categories)
    has_few = _is_text(column) and len(column.array[: MAX_LABELS + 1].unique()) <= MAX_LABELS
    return list(column.array.unique()[: MAX_LABELS + 1]) if has_few else []


def _warn_of_spellings(columns: list["pd.Series[Any]"], n_rows: int) -> None:
    for column, labels in zip(columns, side_by_side(_labels, columns, n_rows), strict=True):
        if groups := spellings(labels):
            warn(
                DataWarning,
                "Some labels differ only in case, spaces or Unicode form, and were kept apart: {}. "
                "If they are one label, merge them, as in "
                "x[name].str.normalize('NFKC').str.strip().str.lower().",
                [describe_spellings(str(column.name), groups)],
            )
