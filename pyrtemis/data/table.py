"""The table that steps and learners work on: two numpy blocks and a schema."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, quoted, suggestion
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Field, Kind


@stored("Schema")
@frozen
class Schema:
    """A table's fields, in order, and the row of its block in which each is stored."""

    fields: tuple[Field, ...]

    def __attrs_post_init__(self) -> None:
        if len(set(self.names)) < len(self.names):
            clashes = [name for name, n in Counter(self.names).items() if n > 1]
            raise DataError(
                f"More than one column would be named {quoted(clashes)}. "
                "Rename the column that already has that name."
            )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([field.name for field in self.fields])

    @cached_property
    def number_fields(self) -> tuple[Field, ...]:
        """The fields of `Table.numbers`, row by row."""
        return tuple([field for field in self.fields if field.kind not in LABELLED])

    @cached_property
    def code_fields(self) -> tuple[Field, ...]:
        """The fields of `Table.codes`, row by row."""
        return tuple([field for field in self.fields if field.kind in LABELLED])

    @cached_property
    def _slots(self) -> dict[str, tuple[Field, int]]:
        blocks = self.number_fields, self.code_fields
        return {field.name: (field, row) for block in blocks for row, field in enumerate(block)}

    def without_dictionaries(self) -> "Schema":
        """The schema as a fitted object keeps it."""
        if all(field.kind is not Kind.CHARACTER for field in self.code_fields):
            return self
        return Schema(tuple([field.without_dictionary() for field in self.fields]))

    def locate(self, name: str) -> tuple[Field, int]:
        """A column's field, and its row in its block."""
        if (slot := self._slots.get(name)) is None:
            raise DataError(f"The table has no column {name!r}. {suggestion(name, self.names)}")
        return slot

    def __getitem__(self, name: str) -> Field:
        return self.locate(name)[0]

    def __contains__(self, name: object) -> bool:
        return name in self._slots

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)


@frozen(eq=False)
class Table:
    """Columns of equal length. Each is one contiguous row of `numbers` or of `codes`.

    So a fold is two `take` calls however many columns there are, and a step can work on all
    numbers at once. Tables share their blocks, so none is ever written to once it is made.
    """

    schema: Schema
    _numbers: Floats | Callable[[], Floats]
    codes: Ints
    """int32, one row per `schema.code_fields`; -1 is missing."""

    @cached_property
    def numbers(self) -> Floats:
        """float64, one row per `schema.number_fields`; NaN is missing."""
        return self._numbers() if callable(self._numbers) else self._numbers

    def copy_of_numbers(self) -> Floats:
        """A block of the caller's own. From a fold that has not been read, it is the only copy."""
        return self._numbers() if callable(self._numbers) else self._numbers.copy()

    @classmethod
    def empty(cls, schema: Schema, n_rows: int) -> "Table":
        """A table with uninitialised blocks, for its maker to fill."""
        numbers = np.empty((len(schema.number_fields), n_rows))
        return cls(schema, numbers, np.empty((len(schema.code_fields), n_rows), dtype=np.int32))

    @classmethod
    def of(cls, columns: Iterable[Column], n_rows: int) -> "Table":
        """Copy columns into a new table."""
        columns = list(columns)
        numbers = [column.values for column in columns if column.kind not in LABELLED]
        codes = [column.values for column in columns if column.kind in LABELLED]
        return cls(
            Schema(tuple([column.field for column in columns])),
            np.array(numbers, dtype=np.float64).reshape(len(numbers), n_rows),
            np.array(codes, dtype=np.int32).reshape(len(codes), n_rows),
        )

    @property
    def n_rows(self) -> int:
        return int(self.codes.shape[1])

    @property
    def n_cells(self) -> int:
        return self.n_rows * len(self.schema)

    @property
    def names(self) -> tuple[str, ...]:
        return self.schema.names

    def __getitem__(self, name: str) -> Column:
        field, row = self.schema.locate(name)
        return Column(field, (self.codes if field.kind in LABELLED else self.numbers)[row])

    def __contains__(self, name: object) -> bool:
        return name in self.schema

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, self.names)

    def of_kind(self, kinds: Collection[Kind]) -> list[Column]:
        """The columns of some kinds, in order."""
        return [self[field.name] for field in self.schema if field.kind in kinds]

    def unusable(self, *, missing: bool) -> dict[str, int]:
        """The number of infinite values, and of missing ones if asked, in each column with any."""
        # A sum is finite only if all its terms are.
        with np.errstate(over="ignore", invalid="ignore"):
            doubtful = (~np.isfinite(self.numbers.sum(axis=1))).nonzero()[0].tolist()
        is_bad = (lambda values: ~np.isfinite(values)) if missing else np.isinf
        fields = self.schema.number_fields
        counts = {fields[row].name: int(is_bad(self.numbers[row]).sum()) for row in doubtful}
        if missing and self.codes.min(initial=0) < 0:
            gaps = (self.codes < 0).sum(axis=1).tolist()
            counts |= {f.name: n for f, n in zip(self.schema.code_fields, gaps, strict=True)}
        return {name: counts[name] for name in self.names if counts.get(name)} if counts else {}

    def take(self, rows: Ints) -> "Table":
        """Some rows. Their numbers are copied when they are first read."""
        numbers: Any = partial(self.numbers.take, rows, axis=1)
        return Table(self.schema, numbers, self.codes.take(rows, axis=1))

    def select(self, names: Sequence[str]) -> "Table":
        """The named columns, in that order."""
        if tuple(names) == self.names:
            return self
        return Table.of(map(self.__getitem__, names), self.n_rows)

    def drop(self, names: Collection[str]) -> "Table":
        unwanted = set(names)
        return self.select([name for name in self.names if name not in unwanted])

    def replace(self, columns: Iterable[Column]) -> "Table":
        """The table with each given column in the place of the one with its name."""
        new = {column.name: column for column in columns}
        return Table.of((new.get(old.name, old) for old in self), self.n_rows) if new else self

    def append(self, columns: Iterable[Column]) -> "Table":
        new = list(columns)
        return Table.of([*self, *new], self.n_rows) if new else self
