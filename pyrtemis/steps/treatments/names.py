"""The names that vtreat gives its variables."""

import re
from collections.abc import Collection, Sequence
from itertools import count

_WORDS = {
    "!": "bang",
    "@": "at",
    "#": "hash",
    "$": "dollar",
    "%": "percent",
    "^": "pow",
    "&": "amp",
    "*": "star",
    "(": "oparen",
    ")": "cparen",
    "-": "minus",
    "+": "plus",
    "=": "eq",
    "<": "lt",
    ">": "gt",
    ":": "colon",
    ";": "semi",
    "'": "tick",
    "`": "btick",
    "~": "tilde",
    '"': "quote",
    ",": "comma",
    "?": "qmark",
    "/": "slash",
    "\\": "bslash",
    "|": "bar",
    "{": "obrace",
    "}": "cbrace",
    "[": "obrack",
    "]": "cbrack",
}
_SPELLED_OUT = str.maketrans({symbol: f"_{word}_" for symbol, word in _WORDS.items()})
_SEPARATORS = re.compile(r"[\W_]+")
_RESERVED_IN_R = {
    *("if", "else", "repeat", "while", "function", "for", "in", "next", "break"),
    *("TRUE", "FALSE", "NULL", "Inf", "NaN"),
    *("NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"),
}


def r_name(text: str) -> str:
    """`text` as a name that R takes without quotes: `2nd dose %` is `X2nd_dose_percent_`."""
    name = _SEPARATORS.sub("_", text.translate(_SPELLED_OUT))
    if not name[:1].isalpha():
        return f"X{name}"
    return f"{name}_" if name in _RESERVED_IN_R else name


def distinct(names: Sequence[str], sources: Sequence[str], reserved: Collection[str]) -> list[str]:
    """Add `_1`, `_2`, ... to repeats. A variable named just as its source never gives way."""
    own = {name for name, source in zip(names, sources, strict=True) if name == source}
    used, wanted = {*reserved, *own}, set(names)
    result = []
    for name, source in zip(names, sources, strict=True):
        if name != source and name in used:
            numbered = (f"{name}_{number}" for number in count(1))
            name = next(new for new in numbered if new not in used and new not in wanted)
        used.add(name)
        result.append(name)
    return result
