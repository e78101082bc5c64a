"""One column of a table: its name, R type and levels (a `Field`), and its values."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Bools, Ints
from pyrtemis.core.collation import english_order
from pyrtemis.core.numbers import as_character
from pyrtemis.core.storage import stored

MISSING = -1
"""The code of a missing label."""

LOGICAL_LEVELS = ("FALSE", "TRUE")
SECONDS_PER_DAY = 86_400
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


class Kind(StrEnum):
    """R's column types."""

    DOUBLE = "double"
    INTEGER = "integer"
    LOGICAL = "logical"
    DATE = "date"
    DATETIME = "datetime"
    FACTOR = "factor"
    ORDERED = "ordered"
    CHARACTER = "character"


R_CLASSES = {kind: kind.value for kind in Kind}
R_CLASSES |= {Kind.DOUBLE: "numeric", Kind.DATE: "Date", Kind.DATETIME: "POSIXct"}
NUMERIC = frozenset({Kind.DOUBLE, Kind.INTEGER})
"""R's `is.numeric`."""
FACTORS = frozenset({Kind.FACTOR, Kind.ORDERED})
"""R's `is.factor`."""
TIMES = frozenset({Kind.DATE, Kind.DATETIME})
"""Held as days or seconds since 1970."""
LABELLED = FACTORS | {Kind.CHARACTER}
"""Held as int32 positions in `Field.levels`. Other kinds are held as float64, NaN if missing."""
DISCRETE = LABELLED | {Kind.LOGICAL}
"""What a model takes as a factor."""


@stored("Field")
@frozen
class Field:
    """What a column is, apart from its values.

    The `levels` of a character column are only a dictionary, in no order, and may hold labels
    of rows that were sliced away. Nothing may be learned from them; use `Column.as_factor`.
    `categories` are a Categorical's own values where they are not text, and `timezone` is a
    datetime's; both serve only to hand the column back as it came.
    """

    name: str
    kind: Kind = Kind.DOUBLE
    levels: tuple[str, ...] = ()
    categories: tuple[bool | int | float, ...] | None = None
    timezone: str | None = None

    @cached_property
    def positions(self) -> dict[str, int]:
        """The code of each level."""
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def sorted_codes(self) -> Ints:
        """The codes, in the order in which R sorts their labels."""
        keys = [english_order(level) for level in self.levels]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)

    def without_dictionary(self) -> "Field":
        """The field as a fitted object keeps it: text's levels may be other rows' labels."""
        return Field(self.name, self.kind) if self.kind is Kind.CHARACTER else self

    def with_levels(self, codes: Iterable[int]) -> "Field":
        """This field with only the levels at `codes`, in that order."""
        codes = list(codes)
        own = self.categories
        categories = None if own is None else tuple(own[code] for code in codes)
        return evolve(self, levels=tuple(self.levels[c] for c in codes), categories=categories)

    def followed_by(self, labels: Iterable[str]) -> "Field":
        """This field, then the labels that it lacks. Categories stay numbers if those are too."""
        if not (new := [label for label in labels if label not in self.positions]):
            return self
        categories = None
        if self.categories and all(map(_PLAIN_NUMBER.fullmatch, new)):
            categories = (*self.categories, *(float(n) if "." in n else int(n) for n in new))
        return Field(self.name, self.kind, (*self.levels, *new), categories)


@frozen(eq=False)
class Column:
    """A field with its values. The values are shared between tables, and never written to."""

    field: Field
    values: Array

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def kind(self) -> Kind:
        return self.field.kind

    @property
    def levels(self) -> tuple[str, ...]:
        return self.field.levels

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> "Column":
        return Column(self.field, self.values.take(rows))

    def is_missing(self) -> Bools:
        missing: Bools = self.values < 0 if self.kind in LABELLED else np.isnan(self.values)
        return missing

    def level_counts(self) -> Ints:
        """The rows at each level of a labelled column."""
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def keep_levels(self, codes: Ints) -> "Column":
        """The column with only the levels at `codes`, in that order. Other labels go missing."""
        lookup = np.full(len(self.levels) + 1, MISSING, dtype=np.int32)
        lookup[codes] = np.arange(len(codes))
        return Column(self.field.with_levels(codes.tolist()), lookup.take(self.values))

    def drop_unused(self) -> "Column":
        """R's `droplevels`."""
        counts = self.level_counts()
        return self if counts.all() else self.keep_levels(np.flatnonzero(counts))

    def as_factor(self) -> "Column":
        """R's `as.factor`: a factor stays as it is; other values become levels in sorted order.

        Only values in these rows become levels, but a logical always has both.
        """
        if self.kind in FACTORS:
            return self
        if self.kind is Kind.CHARACTER:
            order = self.field.sorted_codes
            ordered = self.keep_levels(order[self.level_counts()[order] > 0])
            return Column(Field(self.name, Kind.FACTOR, ordered.levels), ordered.values)
        if self.kind is Kind.LOGICAL:
            codes = np.where(np.isnan(self.values), MISSING, self.values).astype(np.int32)
            return Column(Field(self.name, Kind.FACTOR, LOGICAL_LEVELS), codes)
        distinct = np.unique(self.values[~np.isnan(self.values)])
        labels = self._labels(distinct)
        # Two doubles can share a label, which has 15 digits.
        field = Field(self.name, Kind.FACTOR, tuple(dict.fromkeys(labels)))
        lookup = np.array([*map(field.positions.get, labels), MISSING], dtype=np.int32)
        return Column(field, lookup[np.searchsorted(distinct, self.values)])

    def _labels(self, numbers: Array) -> list[str]:
        if self.kind in TIMES:
            unit = "datetime64[D]" if self.kind is Kind.DATE else "datetime64[s]"
            return [str(time).replace("T", " ") for time in numbers.astype(np.int64).astype(unit)]
        whole = self.kind is Kind.INTEGER
        return [str(int(v)) if whole and v % 1 == 0 else as_character(v) for v in numbers.tolist()]

    def codes_in(self, known: Field) -> Ints:
        """The position of each row's label among `known.levels`.

        A label that is not among them gets `len(known.levels)`, and a missing one `MISSING`.
        """
        column = self if self.kind in LABELLED else self.as_factor()
        if column.levels is known.levels or column.levels == known.levels:
            return column.values
        position, unseen = known.positions.get, len(known.levels)
        lookup = [*(position(level, unseen) for level in column.levels), MISSING]
        return np.array(lookup, dtype=np.int32).take(column.values)

    def unseen_in(self, known: Field) -> dict[str, int]:
        """The labels in these rows that `known` lacks, with their counts."""
        column = self if self.kind in LABELLED else self.as_factor()
        if column.levels is known.levels:
            return {}
        counts = column.level_counts()
        present = ((column.levels[code], int(counts[code])) for code in np.flatnonzero(counts))
        return {label: count for label, count in present if label not in known.positions}

    def relevel(self, known: Field) -> "Column":
        """The column as `known`'s kind, with its levels, followed by any unseen labels."""
        if unseen := sorted(self.unseen_in(known), key=english_order):
            known = known.followed_by(unseen)
        return Column(known, self.codes_in(known))
