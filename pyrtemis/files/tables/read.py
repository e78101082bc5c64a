"""`read()`: a table from a file of any common format."""

import codecs
import gzip
import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from pyrtemis.core.errors import ConfigError, FileError, PyrtemisError, SizeError, quoted
from pyrtemis.core.notices import one_warning_per_cause, say
from pyrtemis.core.options import (
    Rule,
    choice,
    either,
    flag,
    instance,
    integer,
    many,
    optional,
    text,
)
from pyrtemis.data.columns import Kind
from pyrtemis.data.dtypes import as_column, to_pandas
from pyrtemis.files.tables.delimited import read_delimited
from pyrtemis.files.tables.layout import THOUSANDS, TextOptions, implied_dec
from pyrtemis.files.tables.typed_files import read_labelled, read_parquet, read_rds
from pyrtemis.files.tables.workbook import read_sheet

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
"""Unpacked. A workbook takes far more time and memory for its size than any other format."""

_TYPED_READERS = {
    ".parquet": read_parquet,
    ".rds": read_rds,
    ".dta": read_labelled,
    ".sav": read_labelled,
    ".zsav": read_labelled,
}
_WORKBOOKS = {".xlsx", ".xlsm"}
_UNSUPPORTED = {".arff", ".feather", ".json", ".jsonl", ".ods", ".rda", ".rdata", ".xls", ".zip"}


def _mark(value: object) -> str:
    mark: str = text.parse(value)
    if not re.fullmatch(r"[\t -/:-@\[-`{-~]", mark):
        raise ValueError
    return mark


_MARK = Rule("one punctuation mark, a space or a tab", _mark)
_PATH = instance(str | PathLike, "a file's path")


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
    na_strings: str | Iterable[str] = "NA",
    skip: int | None = None,
    header: bool | None = None,
    character: str | Iterable[str] = (),
    encoding: str = "utf-8",
    verbosity: int = 1,
) -> pd.DataFrame:
    """Read a table from a file of up to 2 GB, with the column types that R's `fread` gives.

    The name's ending picks the format: `.xlsx`, `.parquet`, `.rds`, `.dta` and `.sav` need the
    `io` extra, and any other file is delimited text, which may be packed as `.gz`. A file that
    could be misread, such as one with `n/a` among numbers, gets an error that says what to pass.

    - `path`: the file, within the folder `datadir` if that is given.
    - `remove_duplicates`: keep only the first of identical rows.
    - `character2factor`: make a factor of each text column.
    - `clean_colnames`: replace spaces and punctuation in names with `_`, as R does by default.
    - `sheet`: a workbook's sheet, by name or 0-based position.
    - `sep`: the separator. By default, whichever of comma, semicolon, tab and `|` fits.
    - `quote`: the mark around cells that hold the separator.
    - `dec`, `thousands`: the marks in numbers. By default `dec` is the one that the file uses.
    - `na_strings`: the cells that are missing, besides empty ones.
    - `skip`: the number of lines above the header. By default, titles are found and skipped.
    - `header`: whether the first row holds names. Needed only where it looks like data.
    - `character`: the columns to keep as text.
    - `encoding`: the encoding of delimited text, such as `"cp1252"` or `"utf-16"`.
    - `verbosity`: 0 silences the messages.
    """
    file = Path(optional(_PATH)("datadir", datadir) or "", Path(_PATH("path", path)).expanduser())
    sheet = either(text, integer(0))("sheet", sheet)
    thousands = optional(choice(*THOUSANDS))("thousands", thousands)
    options = TextOptions(
        sep=optional(_MARK)("sep", sep),
        quote=_MARK("quote", quote),
        dec=optional(choice(".", ","))("dec", dec) or implied_dec(thousands),
        thousands=thousands,
        na_strings=many(text)("na_strings", na_strings),
        skip=optional(integer(0))("skip", skip),
        header=optional(flag)("header", header),
        character=many(text)("character", character),
    )
    try:
        encoding = codecs.lookup(text("encoding", encoding)).name
    except LookupError:
        raise ConfigError(f"encoding={encoding!r} is unknown. Try 'cp1252' or 'utf-16'.") from None

    try:
        x = _load(file.expanduser().absolute(), sheet, options, encoding, verbosity)
        x.columns = _column_names(x.columns, flag("clean_colnames", clean_colnames))
    except (FileError, SizeError) as error:
        raise type(error)(f"Cannot read {file}: {error}") from error.__cause__
    say(verbosity, f"Read in {len(x):,} x {x.shape[1]:,} from {file.name}.")
    if flag("remove_duplicates", remove_duplicates):
        x = x.drop_duplicates(ignore_index=isinstance(x.index, pd.RangeIndex))
    if flag("character2factor", character2factor):
        for name in x.columns[[dtype.kind == "O" for dtype in x.dtypes]]:
            if (column := as_column(name, x[name])).kind is Kind.CHARACTER:
                x[name] = to_pandas(column.as_factor())
    return x


def _load(
    file: Path, sheet: str | int, options: TextOptions, encoding: str, verbosity: int
) -> pd.DataFrame:
    ending = file.suffix.lower()
    if not file.is_file():
        raise FileError(
            f"there is no such file on this computer. The working folder is {Path.cwd()}."
        )
    if ending in _UNSUPPORTED:
        raise FileError(f"{ending} files are not supported. Save it as CSV, .xlsx or Parquet.")
    _check_size(file.stat().st_size, MAX_BYTES)
    try:
        if ending in _TYPED_READERS:
            return _TYPED_READERS[ending](file)
        if ending in _WORKBOOKS:
            with ZipFile(file) as parts:
                _check_size(sum(part.file_size for part in parts.filelist), MAX_WORKBOOK_BYTES)
            return read_sheet(file, sheet, options, verbosity)
        return read_delimited(_as_utf8(file, encoding), options, verbosity)
    except (PyrtemisError, MemoryError):
        raise
    except UnicodeError:
        raise FileError(
            f"its text is not {encoding}. Name its encoding: Excel on Windows saves CSV as "
            "encoding='cp1252' in western countries, and Unicode text as encoding='utf-16'."
        ) from None
    except OSError as error:
        raise FileError(f"{error.strerror or error}.") from error
    except Exception as error:  # The libraries share no class of error for a damaged file.
        raise FileError(
            f"it is damaged, or not what its name says ({error!r:.200}). Save or copy it again."
        ) from error


def _check_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise SizeError(
            f"its contents are past the limit of {limit // 10**6:,} MB for this format. "
            "Read the part that you need with pandas or polars, and pass on that table."
        )


def _as_utf8(file: Path, encoding: str) -> Path | bytes:
    if file.suffix.lower() == ".gz":
        content = bytearray()
        with gzip.open(file) as stream:
            while block := stream.read(2**20):
                content += block
                _check_size(len(content), MAX_BYTES)
        return content.decode(encoding).encode()
    return file if encoding == "utf-8" else file.read_bytes().decode(encoding).encode()


def _column_names(given: Iterable[object], clean: bool) -> "pd.Index[str]":
    names = [str(name) for name in given]
    if clean:
        words = ("_".join(re.findall(r"[^\W_]+", name)) for name in names)
        names = [re.sub(r"^(?=[0-9])", "V_", name) or f"V{i}" for i, name in enumerate(words, 1)]
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise FileError(
            f"more than one column is named {quoted(repeated)}{' after clean_colnames' * clean}. "
            "Rename one in the file, or pass header=False and skip=1 to number the columns."
        )
    return pd.Index(names)
