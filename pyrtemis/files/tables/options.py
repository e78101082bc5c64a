"""What a caller has said about a file. `read()` documents each option."""

import codecs
import re

from attrs import frozen

from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import Rule, choice, either, flag, integer, many, option, optional, text
from pyrtemis.data.columns import LABELLED, LOGICAL_LEVELS, Kind
from pyrtemis.data.table import Schema


def _matching(pattern: str, expects: str) -> Rule:
    def parse(value: object) -> str:
        if not (match := re.fullmatch(pattern, text.parse(value))):
            raise ValueError
        return match[0]

    return Rule(expects, parse)


_MARK = _matching(r"[\t -/:-@\[-`{-~]", "one punctuation mark, a space or a tab")
_DATE_FORMAT = _matching(r"(?=.*%[yY])([^%]|%[aAbBdfHIjmMpSyYz])*", "a format such as '%d/%m/%Y'")


@frozen(kw_only=True)
class ReadOptions:
    """None means "work it out". `trained` is set where the file holds new rows for a model."""

    sheet: str | int = option(0, "", either(text, integer(0)))
    sep: str | None = option(None, "", optional(_MARK))
    quote: str = option('"', "", _MARK)
    dec: str | None = option(None, "", optional(choice(".", ",")))
    thousands: str | None = option(None, "", optional(choice(",", ".", " ", "'")))
    date_format: str | None = option(None, "", optional(_DATE_FORMAT))
    na_strings: tuple[str, ...] = option(("NA",), "", many(text))
    skip: int | None = option(None, "", optional(integer(0)))
    skip_rows: tuple[int, ...] | None = option(None, "", optional(many(integer(1))))
    header: bool | None = option(None, "", optional(flag))
    character: tuple[str, ...] = option((), "", many(text))
    encoding: str = option("utf-8", "", text)
    verbosity: int = 0
    trained: Schema | None = None

    def __attrs_post_init__(self) -> None:
        if self.dec and self.dec == self.thousands:
            raise ConfigError(f"dec and thousands must differ, but both are {self.dec!r}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ConfigError(
                f"encoding={self.encoding!r} is unknown. Try 'cp1252' or 'utf-16'."
            ) from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    @property
    def stated_dec(self) -> str | None:
        return self.dec or {",": ".", ".": ","}.get(self.thousands or "")

    def levels_of(self, name: str) -> tuple[str, ...]:
        """A column's labels in training, as far as they are known."""
        return self.trained[name].levels if self.trained and name in self.trained else ()

    def missing_in(self, *names: str) -> list[str]:
        """The cells that are missing in all these columns. A level in training, as NA, is not."""
        levels = list(filter(None, map(self.levels_of, names)))
        return [na for na in ("", *self.na_strings) if not any(na in own for own in levels)]

    def needs(self, name: str) -> bool:
        """Whether a fault in this column concerns the caller."""
        return self.trained is None or name in self.trained

    def kind_of(self, name: str) -> Kind | None:
        """What a column's cells must be read as, if that is known."""
        if name in self.character:
            return Kind.CHARACTER
        if self.trained is None or name not in self.trained:
            return None
        field = self.trained[name]
        if field.kind not in LABELLED:
            return field.kind
        if field.levels and set(field.levels) <= set(LOGICAL_LEVELS):
            return None
        return Kind.DOUBLE if field.categories else Kind.CHARACTER
