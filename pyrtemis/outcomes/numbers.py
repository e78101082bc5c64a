"""A numeric outcome, and its prediction."""

from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import DataError
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.outcomes.base import Outcome, Prediction


@stored("NumericPrediction")
@frozen(eq=False)
class NumericPrediction(Prediction):
    """One number for each row."""

    def labels(self) -> Array:
        return self.values

    def to_pandas(self, outcome: Field, index: "pd.Index[Any]") -> "pd.Series[float]":
        return pd.Series(self.values, index.view(), name=outcome.name, copy=True)


@stored("NumericOutcome")
@frozen(eq=False)
class NumericOutcome(Outcome):
    """Finite numbers."""

    type = "Regression"
    holds = "numbers"
    predicted_as = NumericPrediction
    printed_metrics = "mae", "mse", "rmse", "rsq"
    headline_metric, loss_metric, reported_metric = "mse", "mse", "rsq"

    @classmethod
    def of(cls, column: Column) -> Self:
        size = np.abs(column.values).max(initial=0)
        if size and not 1 / MAX_MAGNITUDE <= size <= MAX_MAGNITUDE:
            raise DataError(
                f"The outcome {column.name!r} reaches {size:.3g}, which is too far from 1 to be "
                "squared. Multiply it by a constant."
            )
        return cls(Field(column.name), column.values.copy())

    def like(self, column: Column, argument: str) -> Self:
        return self.of(column)

    def baseline(self, n_rows: int, weights: Floats | None = None) -> NumericPrediction:
        return NumericPrediction(np.full(n_rows, np.average(self.values, weights=weights)))
