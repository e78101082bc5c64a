"""The order in which R, in an English locale, sorts text."""

import unicodedata

# Spaces and punctuation sort before digits, and digits before letters, in this order.
_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_UNDECOMPOSED = {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l", "\u0131": "i"}
_COMBINING_ACCENTS = range(0x300, 0x370)
_PRIMARY = str.maketrans(
    {char: chr(rank) for rank, char in enumerate(_PUNCTUATION)}
    | _UNDECOMPOSED
    | {chr(point): "" for point in _COMBINING_ACCENTS}
)


def english_order(text: str) -> tuple[str, str, str]:
    """A sort key: letters first, then accents, then case (lower before upper)."""
    folded = unicodedata.normalize("NFD", text).casefold()
    return folded.translate(_PRIMARY), folded, text.swapcase()
