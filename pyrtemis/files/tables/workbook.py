"""A sheet of a workbook, whose cells are then read by the same rules as those of a text."""

import re
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from attrs import evolve

from pyrtemis.core.errors import FileError, SizeError, listed, needs_extra, quoted
from pyrtemis.core.notices import say
from pyrtemis.files.tables.casts import TEXT
from pyrtemis.files.tables.cells import with_gaps
from pyrtemis.files.tables.grid import to_frame
from pyrtemis.files.tables.layout import find_layout
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source, check_size

with needs_extra("io", "Reading a workbook"):
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

MAX_WORKBOOK_BYTES = 200_000_000
"""Unpacked. A workbook takes far more time and memory for its size than any other format."""

_CELL = re.compile(r'<c r="([A-Z]+)(\d+)"([^>]*)>(<f[^>]*/>|<f[^<]*<[^>]*>)?(?:<v>([^<]*))?')


def read_sheet(source: Source, options: ReadOptions) -> pd.DataFrame:
    with source.open() as stream:
        parts = ZipFile(stream) if source.read(2) == b"PK" else None
        check_size(sum(p.file_size for p in parts.filelist) if parts else 0, MAX_WORKBOOK_BYTES)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        try:
            sheet = book.get_sheet_by_name(_title(book, options), load_merged_cells=False)
        except CalamineError as error:
            if "limit" not in str(error):
                raise
            raise SizeError(f"{error}. Delete any cell that lies far from the table.") from None
        values: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        formulas = _mend_from_xml(parts, sheet.name, values) if parts else []
    dec = options.stated_dec or "."
    rows = [[v if type(v) is str else _as_text(v, dec) for v in row] for row in values]
    layout = find_layout(lambda: enumerate(rows, 1), options)
    for row, column, address in formulas:
        skipped = row <= (options.skip or 0) or row in (options.skip_rows or ())
        if not skipped and options.needs("".join(layout.names[column : column + 1])):
            raise FileError(
                f"the formula in cell {address} has no stored result. Open the workbook in a "
                "spreadsheet program, have it recalculate all formulas, and save it."
            )
    cases, columns, codes = dict(layout.cases()), [], {}
    for i, name in enumerate(layout.names):
        cells = pa.chunked_array([[row[i] for row in cases.values()]], TEXT)
        columns.append(with_gaps(cells, options.missing_in(name)))
        texts = {v.strip() for n in cases if type(v := values[n - 1][i]) is str}
        if options.kind_of(name) is None and (code := _code(texts, dec)):
            codes[name] = f"{name} ({code})"
    if codes:
        say(options.verbosity, f"Kept as text, as the sheet has them: {listed(codes.values())}.")
    options = evolve(options, character=(*options.character, *codes))
    return to_frame(columns, evolve(layout, options=options))


def _title(book: CalamineWorkbook, options: ReadOptions) -> str:
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (sheet := options.sheet) not in titles and sheet not in range(len(titles)):
        fix = f"Pass one of {quoted(titles, 20)} as sheet=, or a position from 0."
        raise FileError(f"it has no sheet {sheet!r}. {fix}")
    title = sheet if isinstance(sheet, str) else titles[sheet]
    choice = f"Reading sheet {title!r} of {quoted(titles)}. Pick another with sheet=."
    say(options.verbosity * (len(titles) > 1 and sheet == 0), choice)
    return title


def _as_text(value: object, dec: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", dec)
    # An error, such as #DIV/0!, holds its text as `value`.
    return str(value).upper() if isinstance(value, bool) else str(getattr(value, "value", value))


def _code(texts: set[str], dec: str) -> str:
    """A text cell that a number would alter, as 250.10 or 2E3, or merge, as 250.0 beside 250."""
    altered = re.compile(rf"\d+\{dec}\d+0|\d+[eE]\d+").fullmatch
    codes = (t for t in texts if altered(t) or (t.endswith(f"{dec}0") and t[:-2] in texts))
    return min(codes, default="")


def _mend_from_xml(
    parts: ZipFile, title: str, values: list[list[Any]]
) -> list[tuple[int, int, str]]:
    """What calamine leaves out: pad numbers shown as 02139, and list formulas with no result."""
    names = {name.rpartition("/")[2]: name for name in parts.namelist()}
    if "workbook.xml" not in names:
        return []
    book, links, styles = (
        ElementTree.fromstring(parts.read(names[name]) if name in names else "<none/>")
        for name in ("workbook.xml", "workbook.xml.rels", "styles.xml")
    )
    sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    xml = parts.read(names[target.rpartition("/")[2]]).decode().replace("<x:", "<")
    forms = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind(".//{*}numFmt")}
    used = enumerate(forms.get(xf.get("numFmtId"), "") for xf in styles.iterfind("{*}cellXfs/*"))
    widths = {f's="{style}"': len(form) for style, form in used if re.fullmatch("00+", form)}
    # A program that cannot calculate stores nothing, or stores 0 and asks for a recalculation.
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book)
    formulas = []
    for found in _CELL.finditer(xml) if widths or re.search("<f[ >/]", xml) else ():
        letters, row, attributes, formula, result = found.groups("")
        width = max(widths.get(each, 0) for each in ["", *attributes.split()])
        if formula or width:
            column = sum(26**i * (ord(letter) - 64) for i, letter in enumerate(letters[::-1])) - 1
            if width and result.isdigit() and type(values[int(row) - 1][column]) is float:
                values[int(row) - 1][column] = result.zfill(width)
            if formula and 'tr"' not in attributes:
                formulas.append((int(row), column, letters + row, result))
    calculated = {column for _, column, _, result in formulas if result != "0" or not is_stale}
    return [each[:3] for each in formulas if not each[3] or each[1] not in calculated]
