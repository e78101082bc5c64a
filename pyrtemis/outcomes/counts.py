"""Numbers that built up over an exposure, such as visits over days of follow-up."""

from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, DataTypeError, counted
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Column
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.numbers import NumericOutcome, NumericPrediction


@stored("Counts")
@frozen(eq=False)
class Counts(NumericOutcome):
    """`exposure` is also the column `per` of the rows' table, where predicting needs it."""

    per_row = "values", "exposure"
    baseline_name = "training rate"

    exposure: Floats
    per: str

    @classmethod
    def over(cls, y: Outcome, exposure: Column) -> Self:
        if not isinstance(y, NumericOutcome):
            raise DataError(
                f"exposure is for counts, but the outcome {y.name!r} holds {y.holds}. Leave "
                "exposure out, or give the outcome as numbers."
            )
        check_not_negative(y, "Mend those rows, or leave exposure out.")
        return cls(y.field, y.values, exposures(exposure).copy(), exposure.name)

    def like(self, column: Column, argument: str) -> Self:
        return evolve(self, values=NumericOutcome.of(column).values, exposure=np.ones(len(column)))

    def beside(self, frame: pd.DataFrame) -> Self:
        return self.over(self, as_column(self.per, frame[self.per]))

    def placed_in(self, x: Table) -> Table:
        return x.replace([Column(x.schema[self.per], self.exposure)])

    def baseline(self, n_rows: int, weights: Floats | None = None) -> NumericPrediction:
        count, exposure = np.average([self.values, self.exposure], axis=1, weights=weights)
        return NumericPrediction(np.full(n_rows, count / exposure))

    def expected(self, baseline: Prediction) -> Prediction:
        return NumericPrediction(baseline.values * self.exposure)


@frozen(eq=False)
class Rates(NumericOutcome):
    """Counts over their exposure, as steps and learners get them.

    Their weights are the caller's times `exposure / unit`. As `unit` is the mean exposure, a row
    still counts for about one, whether time is in days or in years.
    """

    per_row = "values", "exposure"

    exposure: Floats
    unit: float

    @property
    def response(self) -> NumericOutcome:
        return NumericOutcome(self.field, self.values)

    def without_rows(self) -> NumericOutcome:  # type: ignore[override]
        return self.response.without_rows()

    def with_offset(self, weights: Floats | None) -> tuple[Floats, Floats | None, Floats]:
        own = None if weights is None else weights / (self.exposure / self.unit)
        return self.values * self.exposure, own, np.log(self.exposure)


def exposures(column: Column) -> Floats:
    """A column's values, which must all be positive."""
    if column.kind not in NUMERIC:
        raise DataTypeError(
            f"The exposure {column.name!r} holds {column.kind} values, not numbers. Convert it, "
            "with pd.to_numeric() or, for a length of time, by dividing it by pd.Timedelta(days=1)."
        )
    values: Floats = column.values
    faults = {"missing or infinite": ~np.isfinite(values), "zero or negative": values <= 0}
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(
                f"The exposure {column.name!r} is {fault} in {counted(int(rows.sum()), 'row')}, "
                "which can have no rate. Give each row a positive exposure, or drop those rows."
            )
    return values


def check_not_negative(y: Outcome, fix: str) -> None:
    if n_negative := int(np.count_nonzero(y.values < 0)):
        raise DataError(
            f"The outcome {y.name!r} is negative in {counted(n_negative, 'row')}, so it cannot be "
            f"a count. {fix}"
        )
