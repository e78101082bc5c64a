"""How people write numbers and dates, and each such cell in the plain spelling that Arrow reads."""

import re
from collections import Counter
from collections.abc import Iterable

NO_VALUE = re.compile(r"(?i)n[./]?a\.?|n\.?d\.?|nan|null|none|missing|unknown|#.*|[\W_]*")
TOTAL = re.compile(r"(?i)(grand )?totals?:?")
CODE = re.compile(r"[A-Z]+[-_/. ]?\d\S*|[A-Za-z]+[-_]?\d+|\d+[A-Z]+|\d+ ?[+-]|\d+ ?- ?\d+")
"""Such as V57, 85123A, 3+ and 5-10."""
_NUMBER = re.compile(
    r"(?P<before>['(+-]?[$€£¥]?\s?[(-]?)(?P<digits>"
    r"([0-9]+|\d{1,3}([,.'\u2019\s]\d{3})+|\d\d?(,\d\d)+,\d{3}|(?=[.,]\d))([.,][0-9]*)?"
    r"|(?i:inf(inity)?))(?P<power>[eE][+-]?\d+)?\s?(?P<after>[%$€£¥]?[)-]?)"
)
"""A number in any dress: 1,5 or 265,000 or $5 or 5% or (5)."""
_ASCII = {c: c - 0xFEE0 for c in range(0xFF01, 0xFF5F)} | {0xFFE5: 0xA5, 0x2212: 45, 0x2013: 45}
"""For the full-width forms of East Asian keyboards, and for the typographic minus signs."""
NO_MARK = "_"
"""Stands for a mark that is not known. No number holds it."""
_FRACTION_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_MONTH, _DAY = rf"({'|'.join(_MONTH_NUMBERS)})", r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:(\d{{4}}|\d\d?)[-/.](\d\d?)[-/.]|(?:(\d{{4}})|{_DAY})[-/. ]*{_MONTH}[-/., ]*"
    rf"|{_MONTH}[-/. ]+{_DAY}[-/., ]+)(\d{{4}}|\d\d?)"
    r"(?:(?:[T:]|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)


def match_number(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cell.translate(_ASCII))


def match_date(cell: str) -> re.Match[str] | None:
    return _DATE.fullmatch(cell.translate(_ASCII))


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(match_number(cell := cell.strip()) or match_date(cell))


def is_word(cell: str) -> bool:
    """Whether a cell holds letters, and is neither a value, a code nor a word for "no value"."""
    known = is_value(cell := cell.strip()) or CODE.fullmatch(cell) or NO_VALUE.fullmatch(cell)
    return not known and any(map(str.isalpha, cell))


def decimal_mark(cells: Iterable[str], sep: str) -> str | None:
    """The mark that most cells prove. `1,234` proves none, nor `1,5` where commas make lists."""
    votes: Counter[str] = Counter()
    for number in filter(None, map(match_number, cells)):
        marks = re.findall("[.,]", digits := number["digits"])
        if _FRACTION_OR_THOUSANDS.fullmatch(digits):
            votes["."] += "," in digits and any(unit in number["before"] for unit in "$£¥")
        elif marks:
            mark = marks[-1] if marks.count(marks[-1]) == 1 else ".,"[marks[-1] == "."]
            votes[mark] += mark == "." or sep != "," or len(set(marks)) > 1 or number[0] != digits
    return max(".,", key=votes.__getitem__) if votes.total() else None


def thousands_marks(cells: list[str], dec: str) -> str:
    """The marks that can only be for thousands, once the decimal mark is known."""
    other, typographic = ".,"[dec == "."], "'\u2019\u00a0\u202f"
    proof = re.compile(rf"\d[{other}'\u2019\s]\d{{3}}[.,]\d|[$€£¥]")
    if any(map(proof.search, cells)):
        return f"{other} {typographic}"
    # Among fractions, a lone 1,234 may as well be a slip for 1.234.
    return typographic + "," * (dec == "." and "." not in "".join(cells))


def plain_numbers(cells: list[str], dec: str, thousands: str) -> list[str | None]:
    """Each cell as in `-1200.5`, or None if it is no number, or has another unit than most."""
    group = "[" + (thousands.replace(" ", " \u00a0\u202f") or NO_MARK) + "]"
    digits = re.compile(rf"(\d*|\d{{1,3}}({group}\d\d)*({group}\d{{3}})+)([{dec}]\d*)?|[iI].*")
    units = Counter(re.findall("[%$€£¥]", "".join(cells).translate(_ASCII)))
    unit = re.escape(max(units, key=units.__getitem__, default="$"))
    # 5 among $5 and $6 is five dollars, but among 5% and 6% it could be either of two numbers.
    dress = "[+-]?#%" if unit == "%" else rf"[+-]?({unit}#|#{unit}?)|{unit}(-#|\(#\))|\({unit}#\)"

    def plain(cell: str) -> str | None:
        if number := match_number(cell):
            around = "".join(f"{number['before']}#{number['after']}".split())
            if re.fullmatch(dress, around) and digits.fullmatch(number["digits"]):
                bare = re.sub(group, "", number["digits"]).replace(dec, ".")
                power = int((number["power"] or "e0")[1:]) - 2 * (unit == "%")
                exponent = f"e{power}" * bool(power or number["power"])
                return "-" * ("-" in around or "(" in around) + bare + exponent
        return "nan" if cell.lower() == "nan" else None

    return list(map(plain, cells))


def code_of_digits(cells: Iterable[str]) -> str:
    """The first cell that has a leading zero or more digits than a double holds, if any."""
    code = re.compile(r"0\d+([.,]\d+)?|0[xX][\da-fA-F]+|(?P<long>[+-]?\d{16,})")
    found = filter(None, (code.fullmatch(cell.translate(_ASCII)) for cell in cells))
    return next((f[0] for f in found if not f["long"] or abs(float(f[0])) >= 2**53), "")


def lacks_century(date: re.Match[str]) -> bool:
    return not any(part and part.isdigit() and len(part) == 4 for part in date.groups()[:8])


def iso_date(date: re.Match[str], day_first: bool) -> str:
    """A matched date as in `2020-12-31 23:59`. Short years are from 1969, as in `strptime`."""
    first, second, last = filter(None, date.groups()[:8])
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, last
    elif first.isdigit() and (day_first or second.isalpha()):
        day, month, year = first, second, last
    else:
        month, day, year = first, second, last
    century = "" if len(year) > 2 else "20" if int(year) < 69 else "19"
    iso = f"{century}{year}-{_MONTH_NUMBERS.get(month.lower(), month)}-{day}"
    if not date["hour"]:
        return iso
    hour = int(date["hour"])
    if date["half"]:
        hour = hour % 12 + 12 * (date["half"].lower() == "pm")
    return f"{iso} {hour:02}{date['rest']}{re.sub('(?i)UTC|GMT|z', 'Z', date['zone'] or '')}"
