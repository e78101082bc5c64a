"""Weka's ARFF, dense or sparse."""

import re

import pandas as pd
import pyarrow as pa

from pyrtemis.core.errors import FileError, needs_extra
from pyrtemis.files.tables.columns import frame_of, from_arrow
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source

with needs_extra("io", "Reading ARFF"):
    import arff

_ATTRIBUTE = re.compile(r"""(?im)^(\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)(\S.*?)\s*$""")
_JAVA_DATE_PARTS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p", "Z": "%z",
    "'": "", '"': "",
}  # fmt: skip


def read_arff(source: Source, options: ReadOptions) -> pd.DataFrame:
    text = source.read().decode(options.encoding).removeprefix("\ufeff")
    declared = [found[3] for found in _ATTRIBUTE.finditer(text)]
    # liac-arff knows no dates, and cuts the fractions that Weka allows in an `integer`.
    plain = {"date": "string", "integer": "numeric"}
    text = _ATTRIBUTE.sub(lambda a: a[1] + plain.get(a[3].split()[0].lower(), a[3]), text)
    try:
        found = arff.loads(text)
    except arff.ArffException as error:
        raise FileError(f"it is not ARFF of one flat table. {error}") from error
    columns = []
    for position, (name, kind) in enumerate(found["attributes"]):
        cells = [row[position] for row in found["data"]]
        if isinstance(kind, list):
            values: object = pd.Categorical(cells, kind)
        elif declared[position].lower().startswith("date"):
            java = declared[position][4:].strip()
            form = re.sub("|".join(_JAVA_DATE_PARTS), lambda p: _JAVA_DATE_PARTS[p[0]], java)
            try:
                values = pd.to_datetime(cells, format=form or "ISO8601").array
            except ValueError as error:
                cause = str(error).splitlines()[0]
                raise FileError(f"column {name!r} does not fit its date format: {cause}") from None
        else:
            values = from_arrow(pa.array(cells, pa.string() if kind == "STRING" else pa.float64()))
        columns.append((name, values))
    return frame_of(columns)
