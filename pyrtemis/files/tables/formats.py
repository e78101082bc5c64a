"""Which reader takes a file, and its failures in the caller's terms."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from pyrtemis.core.errors import FileError, PyrtemisError
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source, unpacked

_READERS = {
    "workbook:read_sheet": ".xlsx .xlsm .xlsb .xls .ods",
    "arrow_files:read_parquet": ".parquet .pq",
    "arrow_files:read_feather": ".feather .arrow .arrows .ipc",
    "r_files:read_r": ".rds .rda .rdata",
    "labelled_files:read_labelled": ".dta .sav .zsav .por .sas7bdat .xpt",
    "arff_files:read_arff": ".arff",
}
"""By name, so that each format's library is imported only when it is used."""
_UNSUPPORTED = (
    ".7z .accdb .avro .db .dbf .doc .docx .duckdb .fasta .fst .h5 .hdf5 .htm .html .jmp .json "
    ".jsonl .mat .mdb .nc .ndjson .npy .npz .numbers .orc .pdf .pickle .pkl .qs .rar .sas7bcat "
    ".sqlite .tar .tgz .xml .zst"
)


def load(path: Path, options: ReadOptions) -> pd.DataFrame:
    """The file's table. Errors are worded to follow "Cannot read the file: "."""
    try:
        if path.is_dir():
            return _reader("arrow_files:read_parquet_folder")(Source(path), options)
        if not path.is_file():
            raise FileError(
                f"there is no such file on this computer. The working folder is {Path.cwd()}."
            )
        source = unpacked(path)
        if source.ending in _UNSUPPORTED.split():
            raise FileError(
                f"{source.ending} files are not supported. Save it as CSV, .xlsx or Parquet."
            )
        known = (name for name, endings in _READERS.items() if source.ending in endings.split())
        return _reader(next(known, "delimited:read_delimited"))(source, options)
    except (PyrtemisError, MemoryError):
        raise
    except UnicodeError:
        raise FileError(
            f"its text is not {options.encoding}. Name its encoding: Excel on Windows saves CSV as "
            "encoding='cp1252' in western countries, and Unicode text as encoding='utf-16'."
        ) from None
    except NotImplementedError as error:
        raise FileError(
            f"it holds something that is not supported ({error!s:.200}). Save the table alone, "
            "with columns of numbers, text, factors and dates."
        ) from error
    except Exception as error:  # The libraries share no class of error for a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise FileError(f"{error.strerror}.") from error
        raise FileError(
            f"it is damaged, locked with a password, or not what its name says ({error!r:.200}). "
            "Save or copy it again."
        ) from error


def _reader(name: str) -> Callable[[Source, ReadOptions], pd.DataFrame]:
    return resolve_name(f"{__package__}.{name}")  # type: ignore[no-any-return]
