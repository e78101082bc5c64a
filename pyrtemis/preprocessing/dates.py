"""Features of dates: weekday, month, year and holidays, by the wall clock."""

from collections.abc import Collection, Iterator

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array
from pyrtemis.core.columns import MISSING, TIMES, Column, Field, Kind
from pyrtemis.core.dtypes import to_pandas
from pyrtemis.core.errors import DataError
from pyrtemis.core.steps import Step
from pyrtemis.core.table import Table
from pyrtemis.preprocessing.holidays import YEARS, holiday_day

# Day 0, the first of January 1970, was a Thursday.
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def _days(column: Column) -> Array:
    """The calendar day of each value, in the column's own time zone."""
    days: Array = to_pandas(column).tz_localize(None).to_numpy().astype("datetime64[D]")
    return days


def _years(days: Array) -> Array:
    return days.astype("datetime64[Y]").astype(np.int64) + 1970


def _parts(column: Column, wanted: Collection[str]) -> Iterator[Column]:
    days, missing = _days(column), column.is_missing()
    for part, unit, labels in ("weekday", "D", _WEEKDAYS), ("month", "M", _MONTHS):
        if part in wanted:
            codes = days.astype(f"datetime64[{unit}]").astype(np.int64) % len(labels)
            field = Field(f"{column.name}_{part}", Kind.CHARACTER, labels)
            yield Column(field, np.where(missing, MISSING, codes)).as_factor()
    if "year" in wanted:
        years = np.where(missing, np.nan, _years(days))
        yield Column(Field(f"{column.name}_year", Kind.INTEGER), years)


@frozen(eq=False)
class DateFeatures(Step):
    """Appends `parts` of each date. Weekdays and months take the training `factors`' levels."""

    parts: tuple[str, ...]
    factors: tuple[Field, ...]

    def apply(self, x: Table) -> Table:
        known = {field.name: field for field in self.factors}
        return x.append(
            part.relevel(known[part.name]) if part.name in known else part
            for column in x.of_kind(TIMES)
            for part in _parts(column, self.parts)
        )


def learn_date_features(x: Table, parts: Collection[str]) -> DateFeatures:
    labelled = set(parts) - {"year"}
    factors = [part.field for column in x.of_kind(TIMES) for part in _parts(column, labelled)]
    return DateFeatures(tuple(parts), tuple(factors))


@frozen(eq=False)
class Holidays(Step):
    """Appends, for each date, a factor that says whether it is one of the named holidays."""

    names: tuple[str, ...]

    def apply(self, x: Table) -> Table:
        return x.append(map(self._flags, x.of_kind(TIMES)))

    def _flags(self, column: Column) -> Column:
        days, missing = _days(column), column.is_missing()
        years = np.unique(_years(days[~missing])).tolist()
        if outside := [year for year in years if year not in YEARS]:
            raise DataError(
                f"Column {column.name!r} has a date in the year {outside[0]}, but holidays are "
                f"known from {YEARS[0]} to {YEARS[-1]}. If it is a placeholder, make it pd.NaT."
            )
        dates = {holiday_day(name, year) for name in self.names for year in years}
        flags = np.isin(days.astype(np.int64), [date for date in dates if date is not None])
        field = Field(f"{column.name}_holidays", Kind.FACTOR, ("Not Holiday", "Holiday"))
        return Column(field, np.where(missing, MISSING, flags))
