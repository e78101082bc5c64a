"""How R lays out cells of text: in wrapped lines, under their names, or as a grid."""

import unicodedata
from collections.abc import Iterator, Sequence


def width_of(text: str) -> int:
    """The columns that text takes on screen: two for a wide character, none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def aligned(cells: Sequence[str], *, left: bool = False) -> list[str]:
    """Cells padded to the width of the widest."""
    widths = list(map(width_of, cells))
    widest = max(widths, default=0)
    pads = [" " * (widest - width) for width in widths]
    return [cell + pad if left else pad + cell for cell, pad in zip(cells, pads, strict=True)]


def indexed_lines(cells: Sequence[str], width: int, *, left: bool) -> Iterator[str]:
    """A vector without names. Each line starts with the number of its first cell."""
    cells, label_width = aligned(cells, left=left), len(f"[{len(cells)}]")
    per_line = max((width - label_width) // (width_of(cells[0]) + 1), 1)
    for start in range(0, len(cells), per_line):
        yield " ".join([f"[{start + 1}]".rjust(label_width), *cells[start : start + per_line]])


def named_lines(names: Sequence[str], cells: Sequence[str], width: int) -> Iterator[str]:
    """A vector in pairs of lines: names, then cells."""
    padded, n = aligned([*names, *cells]), len(cells)
    per_line = max(width // (width_of(padded[0]) + 1), 1)
    for start in range(0, n, per_line):
        end = min(start + per_line, n)
        yield " ".join(padded[start:end]) + " "
        yield " ".join(padded[n + start : n + end]) + " "


def grid_lines(margin: list[str], columns: list[list[str]], width: int) -> Iterator[str]:
    """Aligned columns, in as many blocks as it takes, each with the row labels in `margin`."""
    block, used = [margin], width_of(margin[0])
    for column in columns:
        needed = width_of(column[0]) + 1
        if len(block) > 1 and used + needed >= width:
            yield from map(" ".join, zip(*block, strict=True))
            block, used = [margin], width_of(margin[0])
        block.append(column)
        used += needed
    yield from map(" ".join, zip(*block, strict=True))
