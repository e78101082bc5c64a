"""rtemis's printed form of a list: right-aligned names, R's classes, and the first values."""

from collections.abc import Iterator, Mapping
from textwrap import indent

import numpy as np
import pandas as pd

from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import Candidates
from pyrtemis.core.records import NamedList, Record

_SHOWN_VALUES = 4
_R_CLASSES = ((bool, "lgc"), (int, "int"), (float, "nmr"), (str, "chr"), (type(None), "NUL"))


def listing(
    items: Mapping[str, object], *, pad: int = 0, classes: bool = True, limit: int | None = None
) -> str:
    """One line per item. A mapping, table or record goes under its name, indented.

    `classes` adds tags such as `<int>`. `limit` caps the items shown at each depth.
    """
    return "\n".join(_lines(items, pad, classes, limit))


def _lines(
    items: Mapping[str, object], pad: int, classes: bool, limit: int | None
) -> Iterator[str]:
    width = pad + max(map(len, items), default=0)
    shown = list(items.items())[:limit]
    if hidden := len(items) - len(shown):
        yield f"{'':{pad}}Showing first {limit} of {len(items)} items."
    for name, value in shown:
        label = f"{name:>{width}}:"
        if isinstance(value, Record):
            yield label
            yield indent(str(value), " " * (width + 2))
        elif isinstance(value, pd.DataFrame):
            yield f"{label} "
            n_rows, n_columns = value.shape
            yield f"{'':{width + 2}}(data.frame with {n_rows} rows and {n_columns} columns.)"
        elif isinstance(value, Mapping | NamedList):
            yield f"{label} {'' if len(value) else '(empty list)'}"
            yield from _lines(dict(value.items()), width + 2, classes, limit)
        else:
            yield f"{label} {_vector(value, classes)}"
    if hidden:
        yield f"{'':{pad}}...{hidden} more items not shown."


def _vector(value: object, classes: bool) -> str:
    if isinstance(value, Candidates):
        return str(value)
    if isinstance(value, np.ndarray | pd.Series):
        value = np.asarray(value)[: _SHOWN_VALUES + 1].tolist()
    values = list(value) if isinstance(value, list | tuple) else [value]
    texts = [_scalar(item) for item in values[:_SHOWN_VALUES]]
    text = ", ".join(texts + ["..."] * (len(values) > _SHOWN_VALUES))
    tag = next((tag for kind, tag in _R_CLASSES if values and isinstance(values[0], kind)), None)
    return f"<{tag}> {text}" if classes and tag else text


def _scalar(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return dd_sci(value)
    return f"{value.__name__}()" if hasattr(value, "__name__") else str(value)
