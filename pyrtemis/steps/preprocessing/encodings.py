"""Factors as numbers: one column of codes, or one 0/1 column per level."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.notices import UnseenLevelWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import FACTORS, LABELLED, Column, Field, Kind
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.moments import warn_of_empty


def encoded_fields(x: Table, given: Mapping[str, Sequence[str]]) -> tuple[Field, ...]:
    """The levels to encode: those given for a column of any type, and each other factor's own."""
    fields = []
    for field in x.schema:
        if field.name in given:
            fields.append(Field(field.name, Kind.FACTOR, tuple(given[field.name])))
        elif field.kind in FACTORS:
            fields.append(field)
            if not field.levels:
                warn_of_empty(field.name)
    return tuple(fields)


def _codes(column: Column, known: Field, unseen_became: str) -> Ints:
    codes = column.codes_in(known)
    if codes is not column.values and (unseen := column.unseen_in(known)):
        warn(
            UnseenLevelWarning,
            f"Levels that the preprocessor does not know {unseen_became}: {{}}. "
            "Merge rare levels, or list every level in the column's categories.",
            {f"{known.name}={label!r}": count for label, count in unseen.items()},
        )
    return codes


@stored("IntegerCodes")
@frozen(eq=False)
class IntegerCodes(Step):
    """Replaces factors by their codes, counted from `first`."""

    fields: tuple[Field, ...]
    first: int

    def apply(self, x: Table) -> Table:
        columns = []
        for field in self.fields:
            codes = _codes(x[field.name], field, "got the next free code")
            values = np.where(codes < 0, np.nan, codes + self.first)
            columns.append(Column(Field(field.name, Kind.INTEGER), values))
        return x.replace(columns)


@stored("OneHot")
@frozen(eq=False)
class OneHot(Step):
    """Puts one 0/1 column per level where each factor stood. A missing value gives all zeros."""

    fields: tuple[Field, ...]

    def apply(self, x: Table) -> Table:
        check_cells("one-hot table", x.n_rows, dict.fromkeys(x.names, 1) | self._widths)
        schema, number_rows, first_rows = _layout(self, x.schema)
        result = Table.empty(schema, x.n_rows)
        numbers = x.numbers
        if len(number_rows) < len(numbers):  # Levels were given for a column of numbers.
            numbers = numbers[[field.name not in self._widths for field in x.schema.number_fields]]
        result.numbers[number_rows] = numbers
        for field in schema.code_fields:
            result[field.name].values[:] = x[field.name].values
        levels = np.arange(max(self._widths.values(), default=0), dtype=np.int32)[:, None]
        for known in self.fields:
            codes = _codes(x[known.name], known, "were encoded as all zeros")
            row, width = first_rows[known.name], len(known.levels)
            np.equal(codes, levels[:width], out=result.numbers[row : row + width])
        return result

    def coded_from(self, x: Table) -> dict[str, str]:
        return {f"{own.name}_{level}": own.name for own in self.fields for level in own.levels}

    @cached_property
    def _widths(self) -> dict[str, int]:
        return {field.name: len(field.levels) for field in self.fields}


@lru_cache(maxsize=1)
def _layout(step: OneHot, given: Schema) -> tuple[Schema, Ints, dict[str, int]]:
    """The result's schema, and the rows of its numbers that the old ones and each factor take.

    It is kept for the next call, as it is much of the cost of encoding a single row.
    """
    encoded = {field.name: field for field in step.fields}
    fields, number_rows, first_rows, row = [], [], {}, 0
    for field in given:
        if known := encoded.get(field.name):
            fields += [Field(f"{known.name}_{level}") for level in known.levels]
            first_rows[known.name], row = row, row + len(known.levels)
            continue
        fields.append(field)
        if field.kind not in LABELLED:
            number_rows.append(row)
            row += 1
    return Schema(tuple(fields)), np.array(number_rows, dtype=np.intp), first_rows
