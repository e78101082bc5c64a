"""What every kind of outcome, and of prediction, can be asked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.frames import to_series
from pyrtemis.data.table import Table

Combine = Callable[[list[Floats]], Floats]


@frozen(eq=False)
class Prediction(ABC):
    """What a model says of some rows, which run along the first axis. NaN if it cannot say."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_scored(self) -> Bools:
        return ~np.isnan(self.values)

    @property
    def whole(self) -> Floats:
        """All its numbers, from which `Outcome.prediction` makes it again."""
        return self.values

    @abstractmethod
    def labels(self) -> Array:
        """The predictions on the outcome's own scale: numbers, or the codes of classes."""

    @abstractmethod
    def to_pandas(self, outcome: Field, index: "pd.Index[Any]") -> Any:
        """A copy of `values`, as `predict()` gives them."""

    @classmethod
    def combined(cls, parts: Sequence[Self], how: Combine) -> Self:
        """One prediction from several. `how` is given each of their arrays in turn."""
        return cls(how([part.values for part in parts]))

    def take(self, rows: Ints) -> Self:
        return self.combined([self], lambda arrays: arrays[0].take(rows, axis=0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of one part after another."""
        return type(parts[0]).combined(parts, np.concatenate)

    @staticmethod
    def mean(parts: Iterable["Prediction"]) -> "Prediction":
        """The average of predictions for the same rows, of which two are held at a time."""
        mean = next(rest := iter(parts))
        for n, part in enumerate(rest, 2):
            mean = mean.combined([mean, part], lambda pair: pair[0] + (pair[1] - pair[0]) / n)  # noqa: B023
        return mean

    @classmethod
    def median(cls, parts: Sequence[Self]) -> Self:
        return cls.combined(parts, lambda arrays: np.median(arrays, axis=0))


@frozen(eq=False)
class Outcome(Column, ABC):
    """The column that is predicted. It has no missing value, but a class may have no row."""

    type: ClassVar[str]
    """The task, as rtemis names it."""
    holds: ClassVar[str]
    """What it holds, in a message."""
    predicted_as: ClassVar[Any]
    """Its class of `Prediction`."""
    printed_metrics: ClassVar[tuple[str, ...]]
    """The metrics that rtemis prints."""
    headline_metric: ClassVar[str]
    """The one that a review leads with, and that tuning optimizes unless it is told otherwise."""
    loss_metric: ClassVar[str]
    """A mean loss that is least for the true mean or risk."""
    reported_metric: ClassVar[str]
    """The one that `describe()` and `present()` show."""
    baseline_name: ClassVar[str] = "training mean"
    per_row: ClassVar[tuple[str, ...]] = ("values",)
    """Its fields that have a value for each row."""
    has_risks: ClassVar[bool] = False
    """Whether it is predicted by probabilities."""
    informative: ClassVar[str] = "cases"
    """The rows whose number limits what can be learned."""

    def take(self, rows: Ints) -> Self:
        return evolve(self, **{name: getattr(self, name).take(rows) for name in self.per_row})

    def without_rows(self) -> Self:
        """The outcome as a model keeps it."""
        return self.take(np.empty(0, dtype=np.intp))

    @staticmethod
    def joined(parts: Sequence["Outcome"]) -> "Outcome":
        each: Any = {k: np.concatenate([getattr(y, k) for y in parts]) for k in parts[0].per_row}
        return evolve(parts[0], **each)

    @property
    def sources(self) -> tuple[Field, ...]:
        """The caller's columns that hold it and are no features, starting with its own."""
        return (self.field,)

    def beside(self, frame: pd.DataFrame) -> Self:
        """After `like`, itself with whatever it takes from its rows' other columns."""
        return self

    def placed_in(self, x: Table) -> Table:
        """The reverse: `x`, with its own values in those of the columns that it has."""
        return x

    def with_offset(self, weights: Floats | None) -> tuple[Floats, Floats | None, Floats | None]:
        """The response, weights and offset of a linear model, given its cases' weights."""
        return self.values.astype(np.float64, copy=False), weights, None

    def prediction(self, values: Floats) -> Prediction:
        """Numbers, the positive class's probabilities, or a row of probabilities for each case."""
        prediction: Prediction = self.predicted_as(np.asarray(values, dtype=np.float64))
        return prediction

    @property
    def strata(self) -> Column:
        """What splits are stratified by."""
        return self

    @property
    def response(self) -> "Outcome":
        """The numbers or classes that a step scores features against."""
        return self

    @property
    def predicted(self) -> str:
        """What a prediction's number is, on an axis."""
        return self.name

    @property
    def facets(self) -> list[Column]:
        """Its parts, any of which a feature could give away."""
        return [self]

    @property
    def identities(self) -> Array:
        """A number for each row, which two rows share only if their outcomes are the same."""
        return self.values

    def equals(self, other: "Outcome") -> bool:
        is_alike = self.levels == other.levels and self.told() == other.told()
        return is_alike and np.array_equal(self.identities, other.identities)

    def aim(self, weights: Floats | None) -> tuple["Outcome", Floats | None]:
        """The numbers or classes that a prediction's `values` aim at, with the rows' weights."""
        return self, weights

    def perfect(self) -> Floats:
        """The `values` of a prediction that makes no error."""
        return self.values.astype(np.float64)

    def residuals(self, prediction: Prediction) -> Floats:
        """What is left of each row's outcome. A sound model leaves a mean of 0."""
        return self.perfect() - prediction.values

    def tally(self) -> dict[str, int]:
        """The number of rows of each kind."""
        return {"Cases": len(self)}

    def n_informative(self, counts: Ints) -> int:
        """How many of a `tally` are `informative`."""
        return int(counts.min())

    def to_pandas(self, index: "pd.Index[Any]") -> Any:
        return to_series(self, index)

    def told(self) -> list[str]:
        """Lines for a model's summary, where its metrics do not show what is predicted."""
        return []

    def balancing_weights(self) -> Floats | None:
        """Weights under which all classes count equally, if there are classes."""
        return None

    def tuning_metric(self, weights: Floats | None) -> tuple[str, str]:
        """What tuning optimizes unless it is told, and the reason if that is not the headline."""
        return self.headline_metric, ""

    def as_given(self, labels: Array) -> Column:
        """Predicted labels in the type of the caller's own column, so that the two compare."""
        return Column(self.field, labels)

    @abstractmethod
    def baseline(self, n_rows: int, weights: Floats | None = None) -> Prediction:
        """What these rows predict for `n_rows` others, with no help from the features."""

    def expected(self, baseline: Prediction) -> Prediction:
        """What other rows' `baseline` comes to for these."""
        return baseline

    @abstractmethod
    def like(self, column: Column, argument: str) -> Self:
        """The same outcome in other rows, which the caller gave as `argument`."""
