"""Missing values: indicators of them, a level for them, and one fill per column."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import FACTORS, LABELLED, TIMES, Column, Field, Kind
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.chain import NumbersStep
from pyrtemis.steps.preprocessing.moments import finite, warn_of_empty


@stored("MissingIndicators")
@frozen(eq=False)
class Indicators(Step):
    """Appends, for each named column, a factor that is 1 where it is missing."""

    names: tuple[str, ...]

    def apply(self, x: Table) -> Table:
        return x.append(
            Column(Field(f"{name}_missing", Kind.FACTOR, ("0", "1")), x[name].is_missing())
            for name in self.names
        )

    def coded_from(self, x: Table) -> dict[str, str]:
        return {f"{name}_missing": name for name in self.names}


def learn_indicators(x: Table) -> Indicators:
    return Indicators(tuple([column.name for column in x if column.is_missing().any()]))


@stored("LabelFills")
@frozen(eq=False)
class LabelFills(Step):
    """Gives factors their training `fields`, and puts one label in the gaps of each column."""

    fields: tuple[Field, ...]
    labels: tuple[str, ...]

    def apply(self, x: Table) -> Table:
        codes, changed = x.codes.copy(), {}
        for known, label in zip(self.fields, self.labels, strict=True):
            field, row = x.schema.locate(known.name)
            if known.kind in FACTORS and field != known:
                column = x[known.name].relevel(known)
                field, codes[row] = column.field, column.values
            if len(gaps := (codes[row] < 0).nonzero()[0]):
                field = field.followed_by([label])
                codes[row, gaps] = field.positions[label]
            changed[field.name] = field
        fields = tuple([changed.get(field.name, field) for field in x.schema.fields])
        schema = x.schema if fields == x.schema.fields else Schema(fields)
        return Table(schema, x.numbers, codes)


def learn_missing_level(x: Table, label: str, *, imputed: bool) -> LabelFills:
    """Only a factor with gaps in training gains the level.

    In another factor, a later gap is left to the imputer if there is one, and otherwise gets the
    label as an unseen level.
    """
    fields = []
    for column in x.of_kind(FACTORS):
        # Categories that are numbers become text, as the label is.
        field = Field(column.name, column.kind, column.levels)
        if column.is_missing().any():
            fields.append(field.followed_by([label]))
        elif not imputed or label in field.levels:
            fields.append(field)
    return LabelFills(tuple(fields), (label,) * len(fields))


def learn_label_fills(x: Table, weights: Floats | None) -> LabelFills:
    """The mode of each factor and text column."""
    fields, labels = [], []
    for column in x.of_kind(LABELLED):
        if (counts := np.bincount(column.values + 1, weights)[1:]).any():
            fields.append(column.field.without_dictionary())
            labels.append(column.levels[_commonest(column.values, counts)])
        else:
            warn_of_empty(column.name)
    return LabelFills(tuple(fields), tuple(labels))


def _commonest(codes: Ints, counts: Array) -> int:
    """As in rtemis, a tie goes to the code whose first appearance is latest."""
    tied = np.flatnonzero(counts == counts.max())
    return int(tied[0] if len(tied) == 1 else pd.unique(codes[np.isin(codes, tied)])[-1])


def _mode(values: Floats, weights: Floats | None) -> float:
    codes, distinct = pd.factorize(values)
    return float(distinct[_commonest(codes, np.bincount(codes, weights))])


def _median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.median(values))
    lower, upper = (
        np.quantile(v, 0.5, method="inverted_cdf", weights=weights) for v in (values, -values)
    )
    return float(lower - upper) / 2


STATISTICS: dict[str, Callable[[Floats, Floats | None], float]] = {
    "get_mode": _mode,
    "mean": lambda values, weights: float(np.average(values, weights=weights)),
    "median": _median,
    "min": lambda values, _: values.min(),
    "max": lambda values, _: values.max(),
}


@stored("NumberFills")
@frozen(eq=False)
class NumberFills(NumbersStep):
    """Puts one value in the gaps of each row of `Table.numbers`. NaN leaves them."""

    values: Floats

    def overwrite(self, x: Table) -> Table:
        np.copyto(x.numbers, self.values[:, None], where=np.isnan(x.numbers))
        return x


@np.errstate(over="ignore", invalid="ignore")
def learn_number_fills(
    x: Table, weights: Floats | None, discrete: str, continuous: str
) -> NumberFills:
    """A statistic of the finite values of each column of numbers or logicals."""
    statistics = {Kind.DOUBLE: continuous, Kind.INTEGER: discrete, Kind.LOGICAL: "get_mode"}
    fills = np.full(len(x.numbers), np.nan)
    for row, (field, values) in enumerate(zip(x.schema.number_fields, x.numbers, strict=True)):
        if field.kind in TIMES:
            continue
        if len(usable := finite(values)):
            own = None if weights is None else weights[np.isfinite(values)]
            fill = STATISTICS[statistics[field.kind]](usable, own)
            fills[row] = fill if field.kind is Kind.DOUBLE else np.round(fill)
        else:
            warn_of_empty(field.name)
    return NumberFills(fills)
