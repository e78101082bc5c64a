"""Changes of type: to factors, and to doubles."""

from collections.abc import Iterable, Sequence

import numpy as np
from attrs import frozen

from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import FACTORS, NUMERIC, Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.scaling import as_doubles


@stored("ToFactors")
@frozen(eq=False)
class ToFactors(Step):
    """Makes factors with the training levels. A value that is new follows them as a new level."""

    fields: tuple[Field, ...]

    def apply(self, x: Table) -> Table:
        return x.replace(x[field.name].as_factor().relevel(field) for field in self.fields)


def learn_factors(columns: Iterable[Column]) -> ToFactors:
    return ToFactors(tuple([column.as_factor().field for column in columns]))


def few_valued(x: Table, most: int) -> list[Column]:
    """The columns, other than factors, with 1 to `most` distinct values."""
    return [
        column
        for column in x.of_kind(set(Kind) - FACTORS)
        if 0 < len(np.unique(column.values[~column.is_missing()])) <= most
    ]


@stored("ToGivenLevels")
@frozen(eq=False)
class ToGivenLevels(Step):
    """Makes factors of numbers. As in R, a number that is not among the levels goes missing."""

    fields: tuple[Field, ...]

    def apply(self, x: Table) -> Table:
        return x.replace(self._convert(x[field.name].as_factor(), field) for field in self.fields)

    @staticmethod
    def _convert(column: Column, field: Field) -> Column:
        if unlisted := sum(column.unseen_in(field).values()):
            warn(
                DataWarning,
                "Values of {} are not in numeric2factor_levels, and became missing. "
                "List them there to keep them.",
                {repr(field.name): unlisted},
            )
        codes = column.codes_in(field)
        return Column(field, np.where(codes < len(field.levels), codes, -1))


def learn_given_levels(x: Table, levels: Sequence[str | float]) -> ToGivenLevels:
    fields = []
    for column in x.of_kind(NUMERIC):
        # Each level is labelled as the column's own values are: 100000 is 1e+05 in a double.
        given = Column(column.field, np.array([float(level) for level in levels])).as_factor()
        fields.append(given.field.with_levels(dict.fromkeys(given.values.tolist())))
    return ToGivenLevels(tuple(fields))


@stored("ToDoubles")
@frozen(eq=False)
class ToDoubles(Step):
    """Makes doubles of the named integer or logical columns."""

    names: tuple[str, ...]

    def apply(self, x: Table) -> Table:
        return Table(as_doubles(x.schema, self.names), x.numbers, x.codes)
