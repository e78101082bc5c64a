"""Labels that differ only in case, spaces or Unicode form, and so may be one label."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from unicodedata import normalize

from pyrtemis.core.errors import listed

MAX_LABELS = 1_000
"""A column with more distinct values holds names or free text, and is not searched."""
PADDED = " "
"""Among a column's known labels, it stands for any with spaces around it."""


def oddities(labels: Iterable[str]) -> tuple[str, ...]:
    """What a file's reader must know of these labels to leave them alone. It tells of no row."""
    marks = {label if label == label.strip(" ") else PADDED for label in labels}
    return tuple(mark for mark in ("", "NA", PADDED) if mark in marks)


def spellings(labels: Collection[object]) -> list[list[str]]:
    """Each set of such labels, among distinct ones."""
    alike = defaultdict(list)
    for label in labels if len(labels) <= MAX_LABELS else ():
        if isinstance(label, str):
            alike[" ".join(normalize("NFKC", label).casefold().split())].append(label)
    return [group for group in alike.values() if len(group) > 1]


def describe_spellings(name: str, groups: list[list[str]]) -> str:
    """Such as `'sex' ('Male' / 'MALE', 'f' / 'F')`."""
    return f"{name!r} ({listed((' / '.join(map(repr, group[:6])) for group in groups), 3)})"
