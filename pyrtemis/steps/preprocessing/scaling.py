"""Centering and scaling."""

from collections.abc import Collection, Mapping

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Field, Kind
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.preprocessing.chain import NumbersStep
from pyrtemis.steps.preprocessing.moments import moments, warn_of_empty


@stored("Scaling")
@frozen(eq=False)
class Scaling(NumbersStep):
    """Subtracts `centers` from the named columns and divides by `coefficients`, where set.

    `rows` are the columns' rows in `Table.numbers`.
    """

    names: tuple[str, ...]
    rows: Ints
    centers: Floats | None
    coefficients: Floats | None

    @np.errstate(over="ignore")
    def overwrite(self, x: Table) -> Table:
        numbers = x.numbers
        if self.centers is not None:
            numbers -= self._by_row(self.centers, 0, len(numbers))
        if self.coefficients is not None:
            numbers /= self._by_row(self.coefficients, 1, len(numbers))
        return Table(as_doubles(x.schema, self.names), numbers, x.codes)

    def _by_row(self, values: Floats, idle: float, n_rows: int) -> Floats:
        if len(values) < n_rows:
            values, given = np.full(n_rows, idle, np.float64), values
            values[self.rows] = given
        return values[:, None]


def as_doubles(schema: Schema, names: Collection[str]) -> Schema:
    """The schema with the named integer or logical columns as doubles."""
    changed = {field.name for field in schema.number_fields if field.kind is not Kind.DOUBLE}
    if not (changed := changed.intersection(names)):
        return schema
    return Schema(tuple([Field(f.name) if f.name in changed else f for f in schema.fields]))


def learn_scaling(
    x: Table,
    spared: Collection[str],
    centers: Mapping[str, float] | None,
    coefficients: Mapping[str, float] | None,
) -> Scaling:
    """Learn what the two mappings do not give. None means no centering, or no dividing."""
    rows = {
        field.name: row
        for row, field in enumerate(x.schema.number_fields)
        if field.kind in NUMERIC and field.name not in spared
    }
    for name in [*(centers or ()), *(coefficients or ())]:
        if name not in rows:
            raise ConfigError(
                f"Column {name!r} is not numeric when it comes to scaling. "
                "Take it out of scale_centers and scale_coefficients."
            )
    names, positions = tuple(rows), np.array(list(rows.values()), dtype=np.intp)
    found = moments(x.numbers, positions, names)
    for position in (found.counts < x.n_rows).nonzero()[0]:
        if (name := names[position]) not in (centers or coefficients or ()):
            _warn_of_skipped_values(name, x[name].values)
    means = None if centers is None else _overridden(found.means, names, centers)
    spreads = found.spreads(np.zeros(len(names)) if means is None else means)
    divisors = None if coefficients is None else _overridden(spreads, names, coefficients)
    return Scaling(names, positions, means, divisors)


def _overridden(learned: Floats, names: tuple[str, ...], given: Mapping[str, float]) -> Floats:
    if not given:
        return learned
    return np.array([given.get(name, value) for name, value in zip(names, learned, strict=True)])


def _warn_of_skipped_values(name: str, values: Floats) -> None:
    if np.isinf(values).any():
        warn(
            DataWarning,
            "Infinite values in {} were left out of the mean and spread, and stay infinite. "
            "Replace them with NaN to have them imputed.",
            [repr(name)],
        )
    elif np.isnan(values).all():
        warn_of_empty(name)
