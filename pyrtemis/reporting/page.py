"""The parts of a report, and the one HTML page that holds them. All text stays text."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd
from attrs import frozen

from pyrtemis.core.errors import needs_extra
from pyrtemis.reporting.tables import table_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OPENING = '<!DOCTYPE html>\n<html lang="en">\n<meta name="generator" content="pyrtemis">\n'
_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 58rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7em; line-height: 1.25 }
h2 { font-size: 1.25em; margin: 2em 0 .5em; border-bottom: 1px solid #bbb; break-after: avoid }
nav a { color: #005a8f; margin-right: .8em; display: inline-block }
figure { margin: 1.2em 0 }
figcaption, caption { font-size: .9em; text-align: left; padding: .3em 0 }
caption { font-weight: 600; break-after: avoid; min-width: 20em }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: .875em; font-variant-numeric: tabular-nums;
  border-bottom: 1.5px solid }
thead { border-top: 1.5px solid; border-bottom: 1px solid }
th, td { text-align: left; vertical-align: top; padding: .2em .6em; overflow-wrap: normal }
.long { min-width: 10em }
.figures { text-align: right }
td.figures, td.brief { white-space: nowrap }
tbody tr:nth-child(even) { background: #f4f4f4 }
tr, .short, .pictures figure { break-inside: avoid }
p:has(+ figure) { break-after: avoid }
.pictures { orphans: 1; widows: 1 }
.pictures figure { display: inline-block; vertical-align: top; width: 26rem; max-width: 100%;
  margin: .6em 1em .6em 0 }
.pictures figure.wide { width: 44rem }
img { width: 100% }
small { color: #555; display: block; margin-top: .4em; break-before: avoid }
@page { margin: 18mm }
@media print {
  body { font-size: 10pt; margin: 0; max-width: none }
  nav { display: none }
  .table { overflow: visible }
  table { font-size: 8pt }
  .pictures figure { width: 46% }
  .pictures figure.wide { width: 84% }
}
</style>
"""
_WIDE_INCHES = 6.6


@frozen(eq=False)
class Listing:
    """A table. `shown` is its text on the page, where `data` is not text already."""

    title: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    note: str = ""


@frozen(eq=False)
class Picture:
    title: str
    caption: str
    figure: "Figure"

    @classmethod
    def of(
        cls, title: str, caption: str, draw: Callable[..., Any], size: tuple[float, float] = (5, 5)
    ) -> "Picture":
        """`draw` takes `ax`. pyplot never hears of the figure, so no window opens."""
        with needs_extra("plot", "report()"):
            from matplotlib.figure import Figure

        ax = (figure := Figure(size, layout="constrained")).subplots()
        ax.spines[["top", "right"]].set_visible(False)
        draw(ax=ax)
        return cls(title, caption, figure)


Block = str | Listing | Picture


def page(title: str, lead: str, sections: Mapping[str, list[Block]]) -> str:
    """Tables and figures are numbered in their order."""
    counts = {Listing: 0, Picture: 0}

    def numbered(block: Listing | Picture) -> str:
        counts[type(block)] += 1
        noun = "Table" if isinstance(block, Listing) else "Figure"
        return escape(f"{noun} {counts[type(block)]}. {block.title}")

    def html(blocks: Iterable[Block]) -> Iterator[str]:
        for block in blocks:
            if isinstance(block, str):
                yield f"<p>{escape(block)}</p>"
            elif isinstance(block, Listing):
                cells = block.data if block.shown is None else block.shown
                yield table_html(cells.astype(str), numbered(block), block.note)
            else:
                yield _picture(block, numbered(block))

    links = (f'<a href="#s{k}">{escape(name)}</a>' for k, name in enumerate(sections))
    parts = [OPENING + _HEAD, f"<title>{escape(title)}</title>", f"<h1>{escape(title)}</h1>"]
    parts += [f"<p>{escape(lead)}</p>", "<nav>", *links, "</nav>"]
    for k, (name, blocks) in enumerate(sections.items()):
        parts.append(f'<h2 id="s{k}">{escape(name)}</h2>')
        for are_pictures, run in groupby(blocks, lambda block: isinstance(block, Picture)):
            own = list(html(run))
            parts += ['<div class="pictures">', *own, "</div>"] if are_pictures else own
    return "\n".join([*parts, "</html>\n"])


def _picture(block: Picture, caption: str) -> str:
    from matplotlib import rc_context

    # With no date and a fixed salt for its ids, the same study gives the same file.
    with rc_context({"svg.hashsalt": "pyrtemis", "svg.fonttype": "path"}):
        block.figure.savefig(
            stream := BytesIO(), format="svg", metadata={"Date": None}, bbox_inches="tight"
        )
    source = f"data:image/svg+xml;base64,{b64encode(stream.getvalue()).decode()}"
    wide = ' class="wide"' * bool(block.figure.get_figwidth() > _WIDE_INCHES)
    return (
        f'<figure{wide}><img alt="{escape(block.title)}" src="{source}">\n'
        f"<figcaption><b>{caption}.</b> {escape(block.caption)}</figcaption></figure>"
    )
