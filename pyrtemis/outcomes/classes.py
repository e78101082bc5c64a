"""Outcomes of two or more classes, and their predictions."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import DataError, quoted
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import MISSING, Column, Field
from pyrtemis.outcomes.base import Combine, Outcome, Prediction

THRESHOLD = 0.5
"""From this probability up, the positive class is predicted, unless a model has its own rule."""
_RARE_SHARE = 0.15


@frozen(eq=False)
class ClassPrediction(Prediction):
    """Probabilities. Where a model has its own rule, `votes` of that shape decide the labels."""

    votes: Floats | None = None

    @property
    @abstractmethod
    def deciding(self) -> Floats:
        """`votes`, or what the probabilities come to."""

    @abstractmethod
    def labelled(self, labels: Ints) -> Self:
        """The same probabilities, with the classes that a model chose by a rule of its own."""

    @abstractmethod
    def by_class(self) -> dict[int, Floats]:
        """By its code, the probabilities of the positive class, or of each of more than two."""

    @classmethod
    def combined(cls, parts: Sequence[Self], how: Combine) -> Self:
        voted = any(part.votes is not None for part in parts)
        votes = how([part.deciding for part in parts]) if voted else None
        return cls(how([part.values for part in parts]), votes)


@stored("BinaryPrediction")
@frozen(eq=False)
class BinaryPrediction(ClassPrediction):
    """The probability of the positive class, which is predicted where `deciding` is 0 or more."""

    @classmethod
    def cut_at(cls, probabilities: Floats, threshold: float | None) -> Self:
        return cls(probabilities, None if threshold is None else probabilities - threshold)

    @property
    def deciding(self) -> Floats:
        return self.values - THRESHOLD if self.votes is None else self.votes

    def labelled(self, labels: Ints) -> Self:
        return evolve(self, votes=np.where(labels > 0, 1.0, -1.0) * THRESHOLD)

    def labels(self) -> Ints:
        labels = (self.deciding >= 0).astype(np.int32)
        labels[np.isnan(self.values)] = MISSING
        return labels

    def by_class(self) -> dict[int, Floats]:
        return {1: self.values}

    def to_pandas(self, outcome: Field, index: "pd.Index[Any]") -> "pd.Series[float]":
        return pd.Series(self.values, index.view(), name=outcome.levels[1], copy=True)


@stored("MulticlassPrediction")
@frozen(eq=False)
class MulticlassPrediction(ClassPrediction):
    """A probability for each class. The first that is greatest in `deciding` is predicted."""

    @property
    def is_scored(self) -> Bools:
        scored: Bools = ~np.isnan(self.values.sum(axis=1))
        return scored

    @property
    def deciding(self) -> Floats:
        return self.values if self.votes is None else self.votes

    def labelled(self, labels: Ints) -> Self:
        return evolve(self, votes=(labels[:, None] == np.arange(self.values.shape[1])) * 1.0)

    def labels(self) -> Ints:
        return np.where(self.is_scored, self.deciding.argmax(axis=1), MISSING).astype(np.int32)

    def by_class(self) -> dict[int, Floats]:
        return dict(enumerate(self.values.T))

    @classmethod
    def median(cls, parts: Sequence[Self]) -> Self:
        """Medians need not add up to 1, and may all be 0. The means then take their place."""
        median = super().median(parts)
        values = median.values
        if (empty := ~values.any(axis=1)).any():
            values[empty] = cls.mean(parts).values[empty]
        return evolve(median, values=values / values.sum(axis=1, keepdims=True))

    def to_pandas(self, outcome: Field, index: "pd.Index[Any]") -> pd.DataFrame:
        return pd.DataFrame(self.values, index.view(), list(outcome.levels), copy=True)


@frozen(eq=False)
class ClassOutcome(Outcome):
    """The classes that occur. `given` is the caller's field, if it is ordered or has others too."""

    type = "Classification"
    headline_metric = reported_metric = "balanced_accuracy"
    loss_metric = "brier_score"
    has_risks = True
    baseline_name = "training prevalence"
    informative = "cases of the smallest class"

    given: Field | None = None

    def tally(self) -> dict[str, int]:
        return dict(zip(self.levels, self.level_counts().tolist(), strict=True))

    def shares(self, weights: Floats | None = None) -> Floats:
        totals = np.bincount(self.values, weights, len(self.levels))
        shares: Floats = totals / totals.sum()
        return shares

    def balancing_weights(self) -> Floats:
        sizes = self.level_counts()
        weights: Floats = sizes.max() / sizes.take(self.values)
        return weights

    def tuning_metric(self, weights: Floats | None) -> tuple[str, str]:
        # A sound model seldom predicts a rare class, so balanced accuracy would reward noise.
        if self.shares(weights).min() < _RARE_SHARE:
            return self.loss_metric, f"a class is under {_RARE_SHARE:.0%}"
        return super().tuning_metric(weights)

    def as_given(self, labels: Ints) -> Column:
        predicted = Column(self.field, labels)
        return predicted if self.given is None else predicted.relevel(self.given)

    def like(self, column: Column, argument: str) -> Self:
        if unseen := column.unseen_in(self.field):
            raise DataError(
                f"The outcome {self.name!r} of {argument} holds {quoted(unseen)}, but the training "
                f"rows have only {quoted(self.levels)}. Mend the labels, or drop those rows."
            )
        return evolve(self, values=column.codes_in(self.field))


@stored("BinaryOutcome")
@frozen(eq=False)
class BinaryOutcome(ClassOutcome):
    """Two classes, of which the second is positive."""

    holds = "two classes"
    predicted_as = BinaryPrediction
    printed_metrics = (
        *("sensitivity", "specificity", "balanced_accuracy", "ppv", "npv", "f1", "accuracy"),
        *("auc", "brier_score"),
    )

    def baseline(self, n_rows: int, weights: Floats | None = None) -> BinaryPrediction:
        return BinaryPrediction(np.full(n_rows, self.shares(weights)[1]))


@stored("MulticlassOutcome")
@frozen(eq=False)
class MulticlassOutcome(ClassOutcome):
    """More than two classes."""

    holds = "more than two classes"
    predicted_as = MulticlassPrediction
    printed_metrics = "balanced_accuracy", "f1", "accuracy"

    def perfect(self) -> Floats:
        perfect: Floats = np.eye(len(self.levels))[self.values]
        return perfect

    def baseline(self, n_rows: int, weights: Floats | None = None) -> MulticlassPrediction:
        return MulticlassPrediction(np.tile(self.shares(weights), (n_rows, 1)))
