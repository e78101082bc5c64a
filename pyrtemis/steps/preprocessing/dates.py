"""Features of dates: weekday, month, year and holidays, by the wall clock."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, MISSING, TIMES, Column, Field, Kind
from pyrtemis.data.dtypes import to_pandas
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.holidays import YEARS, holiday_day

# Day 0, the first of January 1970, was a Thursday.
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def _calendar(column: Column) -> tuple[Array, Ints]:
    """The distinct days, in the column's own time zone, and each row's position among them.

    Calendar arithmetic is slow, and days repeat. Missing dates have no position.
    """
    if column.kind is Kind.DATE:
        days = np.floor(column.values)
    else:
        clock = to_pandas(column).tz_localize(None).to_numpy()
        days = np.floor((clock - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    positions, distinct = pd.factorize(days)
    return distinct.astype(np.int64).astype("datetime64[D]"), positions


def _by_row(field: Field, by_day: Array, positions: Ints) -> Column:
    missing = MISSING if field.kind in LABELLED else np.nan
    return Column(field, np.concatenate([by_day, [missing]]).take(positions))


def _years(days: Array) -> Array:
    return days.astype("datetime64[Y]").astype(np.int64) + 1970


def _factors(name: str, days: Array, parts: Collection[str]) -> Iterator[Column]:
    """The weekday and the month of each day. As in R, the levels are alphabetical."""
    for part, unit, labels in ("weekday", "D", _WEEKDAYS), ("month", "M", _MONTHS):
        if part in parts:
            codes = days.astype(f"datetime64[{unit}]").astype(np.int64) % len(labels)
            yield Column(Field(f"{name}_{part}", Kind.CHARACTER, labels), codes).as_factor()


@stored("DateFeatures")
@frozen(eq=False)
class DateFeatures(Step):
    """Appends `parts` of each date. Weekdays and months take the training `factors`' levels."""

    parts: tuple[str, ...]
    factors: dict[str, Field]

    def apply(self, x: Table) -> Table:
        columns = []
        for column in x.of_kind(TIMES):
            days, positions = _calendar(column)
            for factor in _factors(column.name, days, self.parts):
                known = factor.relevel(self.factors[factor.name])
                columns.append(_by_row(known.field, known.values, positions))
            if "year" in self.parts:
                field = Field(f"{column.name}_year", Kind.INTEGER)
                columns.append(_by_row(field, _years(days), positions))
        return x.append(columns)

    def coded_from(self, x: Table) -> dict[str, str]:
        return {f"{own.name}_{part}": own.name for own in x.of_kind(TIMES) for part in self.parts}


def learn_date_features(x: Table, parts: Collection[str]) -> DateFeatures:
    factors = {
        factor.name: factor.field
        for column in x.of_kind(TIMES)
        for factor in _factors(column.name, _calendar(column)[0], parts)
    }
    return DateFeatures(tuple(parts), factors)


@stored("Holidays")
@frozen(eq=False)
class Holidays(Step):
    """Appends, for each date, a factor that says whether it is one of the named holidays."""

    names: tuple[str, ...]

    def apply(self, x: Table) -> Table:
        return x.append(map(self._flags, x.of_kind(TIMES)))

    def coded_from(self, x: Table) -> dict[str, str]:
        return {f"{own.name}_holidays": own.name for own in x.of_kind(TIMES)}

    def _flags(self, column: Column) -> Column:
        days, positions = _calendar(column)
        years = np.unique(_years(days)).tolist()
        if outside := [year for year in years if year not in YEARS]:
            raise DataError(
                f"Column {column.name!r} has a date in the year {outside[0]}, but holidays are "
                f"known from {YEARS[0]} to {YEARS[-1]}. If it is a placeholder, make it pd.NaT."
            )
        dates = {holiday_day(name, year) for name in self.names for year in years}
        flags = np.isin(days.astype(np.int64), [date for date in dates if date is not None])
        field = Field(f"{column.name}_holidays", Kind.FACTOR, ("Not Holiday", "Holiday"))
        return _by_row(field, flags, positions)
