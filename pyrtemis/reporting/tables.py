"""A table of text as HTML that fits a sheet of paper, where nothing can be scrolled to."""

import re
from collections.abc import Iterable
from html import escape

import numpy as np
import pandas as pd

_SHEET, _PADDING = 94, 2
"""In digits: the width of an A4 sheet between its margins, and that between two columns."""
_NARROW = re.compile(r"[ ().,-]")
_LONG_WORD, _LEAST_LONG = r"\S{18}", 16
"""A word that may be broken, and the least width of a column of text that has one."""
_FIGURE, _BRIEF = r"([-<0-9]|NA).{0,32}|", 8
_SHORT_TABLE = 25


def table_html(cells: pd.DataFrame, caption: str, note: str) -> str:
    """`caption` is HTML already. A table that is too wide goes on in further ones."""
    columns = [column for _, column in cells.items()]
    styles = [_style(column, is_first=k == 0) for k, column in enumerate(columns)]
    panels, parts = _panels(columns, styles), []
    for n, panel in enumerate(panels, 1):
        own = [styles[k] for k in panel]
        head = _row("th", own, map(str, cells.columns[panel]))
        body = "\n".join(_row("td", own, row) for row in cells.iloc[:, panel].to_numpy())
        classes = "table" + " short" * (len(cells) <= _SHORT_TABLE)
        part = f" (part {n} of {len(panels)})" * (len(panels) > 1)
        under = f"<small>{escape(note)}</small>" * bool(note and n == len(panels))
        parts.append(
            f'<figure class="{classes}"><table><caption>{caption}{part}</caption>\n'
            f"<thead>{head}</thead>\n<tbody>{body}</tbody></table>{under}</figure>"
        )
    return "\n".join(parts)


def _style(column: "pd.Series[str]", *, is_first: bool) -> str:
    if not is_first and column.str.fullmatch(_FIGURE).all():
        return "figures"
    if column.str.contains(_LONG_WORD).any():
        return "long"
    return "brief" if (column.str.len() <= _BRIEF).all() else ""


def _panels(columns: list["pd.Series[str]"], styles: list[str]) -> list[list[int]]:
    """The columns of the fewest equal parts that fit. All repeat those before the first figures."""
    widths = np.array(list(map(_width, columns, styles)))
    n_labels = styles.index("figures") if "figures" in styles else 1
    labels, rest = np.split(np.arange(len(columns)), [n_labels])
    for n_parts in range(1, max(len(rest), 1) + 1):
        panels = [[*labels, *own] for own in np.array_split(rest, n_parts)]
        if all(widths[panel].sum() <= _SHEET for panel in panels):
            break
    return panels


def _width(column: "pd.Series[str]", style: str) -> float:
    """The least that it needs. Text wraps, and figures do not."""
    texts = " ".join([str(column.name), *column])
    unbroken = [piece for word in texts.split() for piece in _pieces(word)]
    unbroken += list(column) * (style == "figures")
    widest = max((len(text) - len(_NARROW.findall(text)) / 2 for text in unbroken), default=0)
    return _PADDING + max(widest, _LEAST_LONG * (style == "long"))


def _pieces(word: str) -> list[str]:
    """A long word may break after an underscore, or else every dozen letters."""
    return re.findall(r"[^_]{0,15}_|[^_]{1,12}", word) if re.match(_LONG_WORD, word) else [word]


def _row(tag: str, styles: list[str], texts: Iterable[str]) -> str:
    cells = [
        (f' class="{style}"' * bool(style), _breakable(text))
        for style, text in zip(styles, texts, strict=True)
    ]
    if len(cells) > 2 and styles[1] != "figures" and not cells[1][1]:
        # A name that has no level beside it takes that room too.
        cells[:2] = [(cells[0][0] + ' colspan="2"', cells[0][1])]
    return f"<tr>{''.join(f'<{tag}{more}>{html}</{tag}>' for more, html in cells)}</tr>"


def _breakable(text: str) -> str:
    return "".join("<wbr>".join(map(escape, _pieces(word))) for word in re.split(r"(\s+)", text))
