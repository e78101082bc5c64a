"""Stata, SPSS and SAS files, where a display format tells that a number is a date or a time."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyrtemis.core.errors import FileError, needs_extra
from pyrtemis.data.columns import SECONDS_PER_DAY
from pyrtemis.files.tables.columns import frame_of, from_seconds, with_labels
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source

with needs_extra("io", "Reading Stata, SPSS and SAS files"):
    import pyreadstat

_STATA = {
    r"%-?(td|d).*": "days",
    "%-?tc.*": "ms",
    "%-?tC.*": "leaping ms",
    "%-?t[wmqh].*": "periods",
}
_SPSS = {
    r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": "Gregorian seconds",
    r"[DM]?TIME[\d.]*": "duration",
}
_SAS = {
    r"(?i)(DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|[A-Z]{3}DFDT|(B|E|IS)8601(D[TNXZ]|LX))"
    r"[\d.]*": "seconds",
    r"(?i)(DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JULDAY|JULIAN|MONNAME"
    r"|MONTH|MONYY|QTRR?|WEEKDAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|WORDDAT[EX]|YEAR|YYMON|NLDATE[A-Z]*"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|(B|E|IS)8601DA|MINGUO|NENGO|PDJUL[GI])[\d.]*": "days",
    r"(?i)(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(B|E|IS)8601(T[MXZ]|LZ))[\d.]*": "duration",
}
"""What the numbers count, by a pattern for the formats in each program's manual."""
_PROGRAMS = {
    ".dta": ("read_dta", _STATA),
    ".sav": ("read_sav", _SPSS),
    ".zsav": ("read_sav", _SPSS),
    ".por": ("read_por", _SPSS),
    ".sas7bdat": ("read_sas7bdat", _SAS),
    ".xpt": ("read_xport", _SAS),
}
_LEAP_SECONDS = (
    "1972-07 1973 1974 1975 1976 1977 1978 1979 1980 1981-07 1982-07 1983-07 1985-07 1988 1990 "
    "1991 1992-07 1993-07 1994-07 1996 1997-07 1999 2006 2009 2012-07 2015-07 2017"
)
"""The months that began just after one."""


def read_labelled(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Every missing value is missing: `.a` to `.z`, those that SPSS declares, and empty text."""
    reader, counts = _PROGRAMS[source.ending]
    if source.ending == ".xpt" and len(re.findall(rb"\*{7}MEMB(ER|V8) +HEADER", source.read())) > 1:
        raise FileError("it holds more than one data set. Export each to a file of its own.")
    named: dict[str, object] = {"user_missing": True} if reader == "read_sav" else {}
    if not options.is_utf8 and reader != "read_por":
        named["encoding"] = options.encoding
    with source.open() as stream:
        x, meta = getattr(pyreadstat, reader)(
            stream, disable_datetime_conversion=True, output_format="dict", **named
        )
    columns = []
    for name, cells in x.items():
        stored, form = meta.readstat_variable_types[name], meta.original_variable_types[name] or ""
        is_text = stored == "string"
        missing = [(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, ())]
        if is_text:
            values = pa.array([cell or None for cell in cells], pa.string())
        elif count := next((c for pattern, c in counts.items() if re.fullmatch(pattern, form)), ""):
            numbers = np.array(cells, float)
            for low, high in missing:
                numbers[(low <= numbers) & (numbers <= high)] = np.nan
            columns.append((name, _times(name, numbers, count, form)))
            continue
        else:
            values = pa.array(np.array(cells, float), from_pandas=True)
            values = values.cast(pa.int64()) if stored.startswith("int") else values
        # Stata can label its missing values as well.
        labels = meta.variable_value_labels.get(name, {})
        labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text}
        columns.append((name, with_labels(name, values, labels, missing, options)))
    return frame_of(columns)


def _times(name: str, numbers: Any, count: str, form: str) -> Any:
    """Stata and SAS count from 1960, and SPSS from the eve of the Gregorian calendar."""
    if count == "duration":
        return from_seconds(name, numbers, "timedelta64")
    if count == "periods":
        return _first_days(numbers, form.lstrip("%-")[1])
    origin = "1582-10-14" if count == "Gregorian seconds" else "1960-01-01"
    step = SECONDS_PER_DAY if count == "days" else 1
    seconds = numbers / 1000 if count.endswith("ms") else numbers * step
    seconds = seconds + np.datetime64(origin, "s").astype(float)
    if count == "leaping ms":
        leaps = np.array(_LEAP_SECONDS.split(), "datetime64[s]").astype(float)
        seconds -= np.searchsorted(leaps + np.arange(len(leaps)), seconds, side="right")
    # A double that counts seconds from 1582 is not exact to the microsecond.
    return pd.DatetimeIndex(from_seconds(name, seconds, "datetime64")).round("10us").array


def _first_days(periods: Any, letter: str) -> Any:
    """Of Stata's weeks, months, quarters or halves. Its years have 52 weeks, from 1 January."""
    per_year = {"w": 52, "m": 12, "q": 4, "h": 2}[letter]
    years, within = np.divmod(np.floor(periods), per_year)
    months = (years - 10) * 12 + (0 if letter == "w" else within * (12 // per_year))
    days = (within * 7 * (letter == "w")).astype("timedelta64[D]")
    return months.astype("datetime64[M]").astype("datetime64[us]") + days
