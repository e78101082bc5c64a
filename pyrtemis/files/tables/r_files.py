"""RDS and RData files. rdata parses them, and each column is then read by its R class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from attrs import frozen

from pyrtemis.core.errors import FileError, needs_extra, quoted
from pyrtemis.core.numbers import as_character
from pyrtemis.data.columns import SECONDS_PER_DAY
from pyrtemis.files.tables.columns import frame_of, from_arrow, from_seconds, with_labels
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source

with needs_extra("io", "Reading R's files"):
    from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObjectType, parse_data

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_IS_S4 = 16


def read_r(source: Source, options: ReadOptions) -> pd.DataFrame:
    lazy = {**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_string}
    parsed = parse_data(source.read(), altrep_constructor_dict=lazy, extension=source.ending)
    encoding = (parsed.extra.encoding if options.is_utf8 else None) or options.encoding
    top = _Object(parsed.object, encoding)
    objects = top.pairs() if top.node.info.type is RObjectType.LIST else {"": top}
    tables = {name: each for name, each in objects.items() if "data.frame" in each.get("class")}
    if not tables:
        raise FileError("it holds no data frame. In R, save one with saveRDS(as.data.frame(x)).")
    if len(tables) > 1:
        raise FileError(f"it holds the tables {quoted(tables)}. In R, save one with saveRDS().")
    (table,) = tables.values()
    rows = table.get("row.names")
    index = pd.Index(rows) if rows and isinstance(rows[0], str) else None
    return frame_of(list(_columns("", table, options)), index)


def _deferred_string(state: Any) -> Any:
    """R puts off `as.character(numbers)`. rdata's text for it has "nan", and too many digits."""
    numbers, scipen = state.value[0].value, state.value[1].value[0]
    missing = np.ma.getmaskarray(numbers) | np.isnan(np.ma.getdata(numbers))
    state.value[0].value = np.zeros(len(numbers))
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for text, number, is_missing in zip(
        texts, np.ma.getdata(numbers).tolist(), missing, strict=True
    ):
        written = str(number) if isinstance(number, int) else as_character(number)
        if scipen and "e" in written:
            fixed = np.format_float_positional(float(written), trim="-")
            written = fixed if len(fixed) <= len(written) + scipen else written
        text.value = None if is_missing else written.encode()
    state.value[0].value = numbers
    return info, texts


@frozen
class _Object:
    """An R object. `encoding` is that of the text which R did not mark with its own."""

    node: Any
    encoding: str

    def pairs(self) -> "dict[str, _Object]":
        """The items of a pairlist, which is how R holds attributes and saved variables."""
        found, node = {}, self.node
        while node is not None and node.info.type is RObjectType.LIST:
            symbol = node.tag.referenced_object or node.tag
            found[self._text(symbol.value) or ""] = _Object(node.value[0], self.encoding)
            node = node.value[1]
        return found

    def attributes(self) -> "dict[str, _Object]":
        return _Object(self.node.attributes, self.encoding).pairs()

    def get(self, attribute: str) -> list[Any]:
        """An attribute's elements. There are none if it is absent."""
        found = self.attributes().get(attribute)
        return [] if found is None else found.elements()

    def elements(self) -> list[Any]:
        kind, value = self.node.info.type, self.node.value
        if kind is RObjectType.STR:
            return [self._text(item) for item in value]
        if kind is RObjectType.VEC:
            return [_Object(item, self.encoding) for item in value]
        return value.tolist() if isinstance(value, np.ndarray) else []

    def values(self) -> pa.Array | None:
        """A vector of text, logicals or real numbers."""
        if self.node.info.type is RObjectType.STR:
            return pa.array(self.elements(), pa.string())
        if isinstance(value := self.node.value, np.ndarray) and value.dtype.kind != "c":
            return pa.array(value)
        return None

    def _text(self, node: Any) -> str | None:
        flags = node.info.gp
        marked = "utf-8" if flags & CharFlags.UTF8 else "cp1252" if flags & CharFlags.LATIN1 else ""
        return None if node.value is None else str(node.value, marked or self.encoding)


def _columns(name: str, column: _Object, options: ReadOptions) -> Iterator[tuple[str, Any]]:
    """A matrix or a table in a column is spread over columns, named as R prints them."""
    classes, values = column.get("class"), column.values()
    if "data.frame" in classes:
        parts = column.elements()
        for own, part in zip(column.get("names") or [""] * len(parts), parts, strict=True):
            yield from _columns(f"{name}.{own}" if name else own or "V", part, options)
    elif values is None or column.node.info.gp & _IS_S4 or len(column.get("dim")) > 2:
        if options.needs(name):
            what = (
                classes[0]
                if classes
                else {"VEC": "list", "CPLX": "complex"}.get(column.node.info.type.name, "array")
            )
            raise FileError(
                f"column {name!r} is of R's class {what!r}, which has no plain value in each "
                "row. In R, convert it to numbers, text or dates, or drop it."
            )
    elif (shape := column.get("dim"))[1:] not in ([], [1]):
        labels = [each.elements() for each in column.get("dimnames")][1:]
        for j, own in enumerate(next(filter(None, labels), range(1, shape[1] + 1))):
            part = values.slice(j * shape[0], shape[0])
            yield f"{name}.{own}", _by_class(name, part, column, options)
    else:
        yield name, _by_class(name, values, column, options)


def _by_class(name: str, values: pa.Array, column: _Object, options: ReadOptions) -> Any:
    """A class that is not named here, such as `ts` or `AsIs`, adds nothing to its values."""
    classes = set(column.get("class"))
    if "integer64" in classes:
        # bit64 keeps each integer in the bits of a double. The smallest one stands for NA.
        integers = values.view(pa.int64()).to_numpy()
        return from_arrow(pa.array(integers, mask=integers == np.iinfo(np.int64).min))
    if "factor" in classes:
        levels = column.get("levels")
        known = pd.Index([level for level in dict.fromkeys(levels) if level is not None])
        codes = np.append(-1, known.get_indexer(pd.Index(levels)))[values.fill_null(0).to_numpy()]
        return pd.Categorical.from_codes(codes, known, "ordered" in classes)
    if classes & {"Date", "POSIXct", "difftime", "ITime"}:
        # max() of no dates is infinite, which R prints as missing.
        numbers = np.nan_to_num(values.cast(pa.float64()).to_numpy(False), True, *[np.nan] * 3)
        if "Date" in classes:
            return from_seconds(name, np.floor(numbers) * SECONDS_PER_DAY, "datetime64")
        if "POSIXct" in classes:
            times = pd.DatetimeIndex(from_seconds(name, numbers, "datetime64"), tz="UTC")
            return times.tz_convert("".join(column.get("tzone")[:1]) or "UTC").array
        unit = "".join(column.get("units")) or "secs"
        return from_seconds(name, numbers * _SECONDS[unit], "timedelta64")
    if not (classes & {"haven_labelled", "labelled"}):
        return from_arrow(values)
    codes = column.attributes().get("labels")
    pairs = zip(codes.elements(), codes.get("names"), strict=True) if codes else ()
    missing = [(code, code) for code in column.get("na_values")]
    missing += [(span[0], span[1])] if (span := column.get("na_range")) else []
    labels = {code: label for code, label in pairs if pd.notna(code)}
    return with_labels(name, values, labels, missing, options)
