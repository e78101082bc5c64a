"""Factors as numbers: one column of codes, or one 0/1 column per level."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.columns import FACTORS, LABELLED, Column, Field, Kind
from pyrtemis.core.limits import check_cells
from pyrtemis.core.notices import UnseenLevelWarning, warn
from pyrtemis.core.steps import Step
from pyrtemis.core.table import Schema, Table
from pyrtemis.preprocessing.moments import warn_of_empty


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
            {f"{known.name}={label}": count for label, count in unseen.items()},
        )
    return codes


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


@frozen(eq=False)
class OneHot(Step):
    """Puts one 0/1 column per level where each factor stood. A missing value gives all zeros."""

    fields: tuple[Field, ...]

    @cached_property
    def _indicators(self) -> dict[str, list[Field]]:
        return {f.name: [Field(f"{f.name}_{level}") for level in f.levels] for f in self.fields}

    def apply(self, x: Table) -> Table:
        encoded = {field.name: field for field in self.fields}
        widths = dict.fromkeys(x.names, 1) | {f.name: len(f.levels) for f in self.fields}
        check_cells("one-hot table", x.n_rows, widths)
        fields = [new for old in x.schema for new in self._indicators.get(old.name, (old,))]
        result = Table.empty(Schema(tuple(fields)), x.n_rows)
        levels, row = np.arange(max(widths.values()), dtype=np.int32)[:, None], 0
        number_rows = []
        for field in x.schema:
            if known := encoded.get(field.name):
                codes = _codes(x[field.name], known, "were encoded as all zeros")
                width = len(known.levels)
                np.equal(codes, levels[:width], out=result.numbers[row : row + width])
                row += width
            elif field.kind in LABELLED:
                result[field.name].values[:] = x[field.name].values
            else:
                number_rows.append(row)
                row += 1
        result.numbers[number_rows] = x.numbers
        return result
