"""An outcome beside its prediction, with what several metrics work out from the two."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.metrics.intervals import among, totals
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import ClassPrediction


@frozen(eq=False)
class Scoring:
    """The rows that a metric is given. `weights` are None unless the caller asked for them.

    `groups` number the rows' groups from 0, and are None if rows are independent. `periods`
    are the rows' own, where groups go on through time side by side. `spans` are the stretches of
    time that those are made of or, with no `periods`, that the groups are.
    """

    y: Outcome
    prediction: Prediction
    weights: Floats | None = None
    groups: Ints | None = None
    periods: Ints | None = None
    spans: Ints | None = None

    @classmethod
    def of(
        cls,
        y: Outcome,
        prediction: Prediction,
        weights: Floats | None = None,
        groups: Ints | None = None,
        periods: Ints | None = None,
        spans: Ints | None = None,
    ) -> "Scoring":
        """Leaves out the rows that the model could not score."""
        if not (scored := prediction.is_scored).all():
            rows = np.flatnonzero(scored)
            y, prediction = y.take(rows), prediction.take(rows)
            weights = None if weights is None else weights[rows]
            groups, periods, spans = (among(each, rows) for each in (groups, periods, spans))
        if groups is not None:
            distinct, groups = np.unique(groups, return_inverse=True)
            groups = groups if len(distinct) < len(y) else None
        return cls(y, prediction, weights, groups, periods, spans)

    def each_way(self) -> list["Scoring"]:
        """Itself or, for `two_way`, these rows by group, by period, and by the two at once."""
        if self.groups is None or self.periods is None:
            return [self]
        cells = self.groups * (self.periods.max(initial=0) + 1) + self.periods
        ways = self.groups, self.periods, cells
        return [Scoring.of(self.y, self.prediction, self.weights, way) for way in ways]

    def take(self, rows: Ints, groups: Ints | None = None) -> "Scoring":
        """Some rows, in the `groups` that the caller numbers anew."""
        weights = None if self.weights is None else self.weights.take(rows)
        return Scoring(self.y.take(rows), self.prediction.take(rows), weights, groups)

    @staticmethod
    def joined(parts: Sequence["Scoring"]) -> "Scoring":
        """The rows of one part after another, with the groups of the first part alone."""
        weights = [part.weights for part in parts if part.weights is not None]
        return Scoring(
            Outcome.joined([part.y for part in parts]),
            Prediction.joined([part.prediction for part in parts]),
            np.concatenate(weights) if weights else None,
            parts[0].groups,
        )

    def mean(self, values: Array) -> float:
        """Of one value for each row."""
        if self.weights is None:
            return ratio(float(values.sum()), len(values))
        return ratio(float(values @ self.weights), float(self.weights.sum()))

    @property
    def degrees_of_freedom(self) -> float:
        """One less than the number of equal, independent rows that these are sure to be worth."""
        sizes = totals(np.ones(len(self.y)) if self.weights is None else self.weights, self.groups)
        return ratio(float(sizes.sum()) ** 2, float(sizes @ sizes)) - 1

    @cached_property
    def aimed(self) -> "Scoring":
        """For survival at a horizon, two classes, weighted for censoring. Otherwise itself."""
        y, weights = self.y.aim(self.weights)
        if y is self.y or weights is None:
            return self
        rows = Scoring(y, y.prediction(self.prediction.values), weights)
        known = np.flatnonzero(weights)
        rows = rows.take(known)
        units = among(self.groups, known), among(self.periods, known)
        return Scoring.of(rows.y, rows.prediction, rows.weights, *units)

    @cached_property
    def errors(self) -> Floats:
        errors: Floats = self.y.values - self.prediction.values
        return errors

    @cached_property
    def positive(self) -> Bools:
        """Of two classes, the rows of the positive one."""
        positive: Bools = self.y.values == 1
        return positive

    @cached_property
    def labels(self) -> Array:
        return self.prediction.labels()

    @property
    def by_code(self) -> dict[int, Floats]:
        """By its code, the probabilities of the positive class, or of each of more than two."""
        return cast(ClassPrediction, self.prediction).by_class()

    @cached_property
    def counts(self) -> Array:
        """True (rows) against predicted classes. As in rtemis, a positive class comes first."""
        k = len(self.y.levels)
        cells = np.bincount(self.y.values * k + self.labels, self.weights, k * k)
        return cells[::-1].reshape(k, k).copy() if k == 2 else cells.reshape(k, k)

    @cached_property
    def by_class(self) -> list[dict[str, float]]:
        """The rates of the positive class, or of each of more than two."""
        rates = class_rates(self.counts)
        return [next(rates)] if len(self.counts) == 2 else list(rates)


def if_defined(score: Callable[[Scoring], float], rows: Scoring) -> float:
    """For a fold or a draw, on which a caller's function may fail for want of a class."""
    try:
        return score(rows)
    except (ValueError, ArithmeticError):
        return math.nan


def ratio(part: float, whole: float) -> float:
    """NaN if there is nothing to divide by."""
    return part / whole if whole else math.nan


def class_rates(counts: Array) -> Iterator[dict[str, float]]:
    """Each class's metrics, against all the others."""
    cells = counts.tolist()
    total = sum(map(sum, cells))
    for k, row in enumerate(cells):
        hits, n_actual, n_called = row[k], sum(row), sum([other[k] for other in cells])
        rejections = total - n_actual - n_called + hits
        sensitivity, specificity = ratio(hits, n_actual), ratio(rejections, total - n_actual)
        ppv = ratio(hits, n_called)
        yield {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "ppv": ppv,
            "npv": ratio(rejections, total - n_called),
            "f1": 2 * (ppv * sensitivity) / (ppv + sensitivity) if ppv or sensitivity else 0.0,
        }
