"""Numbers and names as rtemis writes them in labels."""

import math
import re
from typing import Any

import pandas as pd

from pyrtemis.base_r.vectors import as_numbers, as_vector, values_of
from pyrtemis.core.errors import DataTypeError
from pyrtemis.core.numbers import format_numbers, round_decimals
from pyrtemis.core.options import flag, integer, many, number, optional, text
from pyrtemis.data.columns import LABELLED, Kind
from pyrtemis.data.names import compiled

_MINOR = re.compile(
    r"a|an|and|are|as|at|be|but|by|en|for|from|if|in|into|is|nor|not|of|on|or|per|so|than|that|the"
    r"|to|vs?\.?|via|with",
    re.IGNORECASE,
)
"""The words that R's title case lowers."""
_AS_THEY_ARE = re.compile(
    r"2D|3D|above|after|aka|al\.|all|along|also|among|any|both|can|et|few|ggplot2|i\.e\.|it|jars?"
    r"|less|log|many|may|more|ncdf|over|rgl|rpart|some|their|then|this|under|until|using|von|when"
    r"|where|which|will|without|xlsx?|yet|your?|'.*'|."
)
_WORD = re.compile(r'[^ \-/"()\n\t]+')
_BEFORE_AN_OPENING = re.compile(r'(^|: |")$')
_TEXTS = optional(many(text))


def ddSci(x: Any, decimal_places: int = 2, hi: float = 1e6, as_numeric: bool = False) -> Any:
    """A number as text, or a vector as a list of texts. Integers and text come back as they are.

    - `decimal_places`: those to show. What would round to 0 gets two digits and an exponent.
    - `hi`: from this size up, a number gets `decimal_places` digits and an exponent.
    - `as_numeric`: give the numbers that the texts stand for.
    """
    decimals = integer(0, 20)("decimal_places", decimal_places)
    hi = hi if isinstance(hi, float) and hi == math.inf else number(0)("hi", hi)
    if x is None:
        return None if as_numeric else "NULL"
    values = x.ravel(order="F") if getattr(x, "ndim", 1) > 1 and hasattr(x, "ravel") else x
    if as_vector("x", values).kind in LABELLED | {Kind.INTEGER}:
        return x
    results: list[Any] = [
        _number(value, decimals, hi) for value in as_numbers("x", values).tolist()
    ]
    if flag("as_numeric", as_numeric):
        results = [math.nan if each == "NA" else float(each) for each in results]
    return results if pd.api.types.is_list_like(x) else results[0]


def _number(value: float, decimals: int, hi: float) -> str:
    rounded = round_decimals(value, decimals)
    if abs(value) >= hi:
        return format_numbers([rounded], max(decimals, 1), scientific=True)[0]
    if value != 0 and rounded == 0:
        return format_numbers([value], 2, scientific=True)[0]
    return format_numbers([rounded], nsmall=decimals)[0]


def labelify(
    x: Any,
    underscores_to_spaces: bool = True,
    dotsToSpaces: bool = True,
    toLower: bool = False,
    toTitleCase: bool = True,
    capitalize_strings: Any = "id",
    stringsToSpaces: Any = (r"\$", "`"),
) -> Any:
    """A name as a label, or names as a list of labels: `age_at.visit` gives `Age at Visit`.

    - `toLower`: end with all in lower case.
    - `toTitleCase`: by R's rules, which spare small words, single letters and words with capitals.
    - `capitalize_strings`: names to write in capitals.
    - `stringsToSpaces`: regular expressions to replace with spaces.
    """
    spaces = [
        compiled("stringsToSpaces", p) for p in _TEXTS("stringsToSpaces", stringsToSpaces) or ()
    ]
    capitals = {name.lower() for name in _TEXTS("capitalize_strings", capitalize_strings) or ()}
    marks = "_" * flag("underscores_to_spaces", underscores_to_spaces)
    marks += "." * flag("dotsToSpaces", dotsToSpaces)
    is_title, is_lower = flag("toTitleCase", toTitleCase), flag("toLower", toLower)

    def label(name: Any) -> Any:
        if not isinstance(name, str):
            if pd.isna(name) is True:
                return None
            raise DataTypeError(f"x must hold text, not {name!r}. Convert it with str().")
        for pattern in spaces:
            name = pattern.sub(" ", name)
        name = name.upper() if name.lower() in capitals else name
        for mark in marks:
            name = name.replace(mark, " ")
        name = _WORD.sub(_in_title, name) if is_title else name
        name = re.sub(" +", " ", name.lower() if is_lower else name).removesuffix(" ")
        return re.sub(r"\[\[.*\]\]", "", name)

    labels = list(map(label, values_of(x)))
    return labels if pd.api.types.is_list_like(x) else labels[0]


def _in_title(match: re.Match[str]) -> str:
    """One word as R's `tools::toTitleCase` writes it."""
    word, start = match[0], match.start()
    if _MINOR.fullmatch(word) and not _BEFORE_AN_OPENING.search(
        match.string, max(start - 2, 0), start
    ):
        return word.lower()
    has_capitals = word[0].isalpha() and word[1:] != word[1:].lower()
    if has_capitals or _AS_THEY_ARE.fullmatch(word):
        return word
    n = 2 if word[0] == "'" and len(word) > 2 else 1
    return word[:n].upper() + word[n:].lower()
