"""How results show in notebooks: a heading, some lines, and tables. All text stays text."""

import re
from collections.abc import Iterable, Mapping
from html import escape

import pandas as pd

from pyrtemis.core.numbers import dd_sci

_MOST_ROWS = 60
_MOST_COLUMNS = 30


def html_report(heading: str, lines: Iterable[str], tables: Mapping[str, pd.DataFrame]) -> str:
    """The body of a `_repr_html_`. Each table comes under its key; empty ones are left out."""
    parts = [
        f"<p><strong>{escape(heading)}</strong></p>",
        f"<p>{'<br>'.join(map(escape, lines))}</p>",
        *(_table(caption, table) for caption, table in tables.items() if not table.empty),
    ]
    # These classes tell MathJax 2 and 3 that a `$` or `\(` in here starts no formula.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _table(caption: str, table: pd.DataFrame) -> str:
    html = table.to_html(
        index=not isinstance(table.index, pd.RangeIndex),
        na_rep="NA",
        float_format=lambda value: dd_sci(value, 3),
        max_rows=_MOST_ROWS,
        max_cols=_MOST_COLUMNS,
        show_dimensions="truncate",  # type: ignore[call-overload]
        border=0,
    )
    style = "overflow-x: auto"
    if table.select_dtypes("number").empty:
        # Notebooks align cells to the right, which suits numbers but not sentences.
        html = re.sub("<(td|th)>", r'<\1 style="text-align: left">', html)
    else:
        style += "; white-space: nowrap"
    return f'<p><em>{escape(caption)}</em></p>\n<div style="{style}">{html}</div>'
