"""Finding the names of a table's columns, by pattern or by type, and cleaning them."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from pyrtemis.core.errors import ConfigError, DataTypeError
from pyrtemis.core.options import flag, many, optional, text
from pyrtemis.data.columns import FACTORS, NUMERIC, R_CLASSES, TIMES, Kind
from pyrtemis.data.dtypes import NUMBER_KINDS, as_column
from pyrtemis.data.frames import as_frame

_TEXTS = optional(many(text))
_ALPHANUMERIC = re.compile(r"[^\W_]+")


def compiled(argument: str, pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    """A caller's regular expression."""
    try:
        return re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    except re.error as error:
        raise ConfigError(
            f"{argument} is no regular expression ({error}). For plain text, use re.escape()."
        ) from None


def _names(x: Any) -> list[str]:
    """Those of a table's columns or a dict's items, or `x` itself if it is text."""
    names = getattr(x, "column_names", getattr(x, "columns", x)) if hasattr(x, "shape") else x
    names = [names] if isinstance(names, str) else names
    if isinstance(x, pd.DataFrame):
        names = map(str, names)
    elif hasattr(x, "keys") and not isinstance(x, pd.Series):
        names = x.keys()
    with suppress(TypeError):
        found = list(names)
        if all(isinstance(name, str) for name in found):
            return found
    raise DataTypeError(f"x must be a table, a dict or names, not this {type(x).__name__}.")


def getnames(
    x: Any,
    pattern: str | None = None,
    starts_with: str | None = None,
    ends_with: str | None = None,
    ignore_case: bool = True,
) -> list[str]:
    """The names of a table or dict, or in a list, that match all the regular expressions given."""
    names, ignore_case = _names(x), flag("ignore_case", ignore_case)
    for argument, given, form in (
        ("pattern", pattern, "{}"),
        ("starts_with", starts_with, "^(?:{})"),
        ("ends_with", ends_with, "(?:{})$"),
    ):
        if given is not None:
            wanted = compiled(argument, form.format(text(argument, given)), ignore_case)
            names = list(filter(wanted.search, names))
    return names


def mgetnames(
    x: Any,
    pattern: Any = None,
    starts_with: Any = None,
    ends_with: Any = None,
    ignore_case: bool = True,
    return_index: bool = False,
) -> list[Any]:
    """The names of a table or dict, or in a list, that match any of the texts given.

    - `pattern`: one or more regular expressions. `ignore_case` is for these alone, as in R.
    - `starts_with`, `ends_with`: one or more plain texts.
    - `return_index`: give positions, from 0.
    """
    names, ignore_case = _names(x), flag("ignore_case", ignore_case)
    starts, ends = _TEXTS("starts_with", starts_with) or (), _TEXTS("ends_with", ends_with) or ()
    tests: list[Any] = [
        *(
            compiled("pattern", each, ignore_case).search
            for each in _TEXTS("pattern", pattern) or ()
        ),
        lambda name: name.startswith(starts),
        lambda name: name.endswith(ends),
    ]
    found = dict.fromkeys(at for test in tests for at, name in enumerate(names) if test(name))
    return list(found) if flag("return_index", return_index) else [names[at] for at in found]


def _kinds(x: Any) -> Iterator[tuple[str, Kind | None]]:
    """Each column's kind, or None if it is none of R's."""
    frame = as_frame(x)
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        kind = NUMBER_KINDS.get(dtype.kind)
        with suppress(DataTypeError):
            # Only Python objects and times must be read to tell what they are.
            rows = slice(None if dtype.kind == "M" or pd.api.types.is_object_dtype(dtype) else 0)
            kind = kind or as_column(name, frame[name].iloc[rows]).kind
        yield name, kind


def _of_kinds(x: Any, kinds: Collection[Kind]) -> list[str]:
    return [name for name, kind in _kinds(x) if kind in kinds]


def getnumericnames(x: Any) -> list[str]:
    """The names of a table's columns of numbers."""
    return _of_kinds(x, NUMERIC)


def getfactornames(x: Any) -> list[str]:
    """The names of a table's Categoricals."""
    return _of_kinds(x, FACTORS)


get_factor_names = getfactornames


def getlogicalnames(x: Any) -> list[str]:
    """The names of a table's columns of booleans."""
    return _of_kinds(x, {Kind.LOGICAL})


def getcharacternames(x: Any) -> list[str]:
    """The names of a table's columns of text."""
    return _of_kinds(x, {Kind.CHARACTER})


def getdatenames(x: Any) -> list[str]:
    """The names of a table's columns of dates or times."""
    return _of_kinds(x, TIMES)


def getnamesandtypes(x: Any) -> "pd.Series[str]":
    """R's class for each column of a table, by its name. It is missing where R has none."""
    classes = {name: kind and R_CLASSES[kind] for name, kind in _kinds(x)}
    return pd.Series(classes, name="type", dtype=object)


def clean_names(x: Any, prefix_digits: str | None = "V_") -> Any:
    """A name, or a list of a table's or list's names, with `_` for each run of other symbols.

    - `prefix_digits`: goes before a name that would start with a digit; None for nothing.
    """
    prefix = optional(text)("prefix_digits", prefix_digits) or ""
    names = ("_".join(_ALPHANUMERIC.findall(name)) for name in _names(x))
    cleaned = [prefix + name if "0" <= name[:1] <= "9" else name for name in names]
    return cleaned[0] if isinstance(x, str) else cleaned


def clean_colnames(x: Any) -> list[str]:
    """A table's names, as `clean_names()` writes them."""
    return list(clean_names(_names(x)))
