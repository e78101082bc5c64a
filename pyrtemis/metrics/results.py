"""The metrics of one set of predictions."""

from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column
from pyrtemis.metrics import text
from pyrtemis.metrics.scores import (
    auc,
    brier_score,
    class_scores,
    confusion_counts,
    headline_metric,
    overall_scores,
    predicted_classes,
    regression_scores,
)


@stored("RegressionMetrics")
@frozen(eq=False)
class RegressionMetrics(Record):
    """`metrics` holds `mae`, `mse`, `rmse` and `rsq`. `sample` names the rows, such as "Test"."""

    sample: str | None
    scores: dict[str, float]

    @property
    def metrics(self) -> "pd.Series[float]":
        return pd.Series(self.scores)

    def text(self, pad: str = "") -> str:
        lines = text.labelled_lines({name: dd_sci(value) for name, value in self.scores.items()})
        return indent("\n".join([text.title(self.sample, "Regression Metrics"), *lines]), pad)

    def __str__(self) -> str:
        return self.text()


@stored("Confusion")
@frozen(eq=False)
class Confusion(Record):
    """Counts of true (rows) against predicted classes. A positive class comes first."""

    sample: str | None
    levels: tuple[str, ...]
    counts: Ints

    @property
    def positive_class(self) -> str | None:
        return self.levels[0] if len(self.levels) == 2 else None

    @property
    def confusion_matrix(self) -> pd.DataFrame:
        rows, columns = (pd.Index(self.levels, name=name) for name in ("Reference", "Predicted"))
        return pd.DataFrame(self.counts, rows, columns, copy=True)

    @property
    def confusion_long(self) -> pd.DataFrame:
        """One row per cell, in R's order: `reference`, `predicted`, `n`."""
        k = len(self.levels)
        reference, predicted = np.tile(self.levels, k), np.repeat(self.levels, k)
        n = self.counts.flatten(order="F")
        return pd.DataFrame({"reference": reference, "predicted": predicted, "n": n})


@stored("ClassificationMetrics")
@frozen(eq=False)
class ClassificationMetrics(Confusion):
    """`metrics` holds `overall` (a Series), `class` (a row per class) and `positive_class`."""

    scores: dict[str, float]

    @classmethod
    def of(
        cls, true: Column, predicted: Ints, positive_prob: Floats | None, sample: str | None
    ) -> "ClassificationMetrics":
        """Score complete rows. Of two levels the second is positive."""
        levels = true.levels
        counts = confusion_counts(true.values, predicted, len(levels))
        if len(levels) == 2:
            levels, counts = levels[::-1], counts[::-1, ::-1].copy()
        scores = overall_scores(counts)
        if positive_prob is not None:
            positive = true.values == 1
            scores["auc"] = auc(positive, positive_prob)
            scores["brier_score"] = brier_score(positive, positive_prob)
        return cls(sample, levels, counts, scores)

    @property
    def metrics(self) -> NamedList[Any]:
        by_class = pd.DataFrame(list(class_scores(self.counts)))
        by_class.insert(0, "level", list(self.levels))
        values = pd.Series(self.scores), by_class, self.positive_class
        return NamedList(("overall", "class", "positive_class"), values)

    def text(self, pad: str = "") -> str:
        lines = [
            text.title(self.sample, "Classification Metrics"),
            *text.confusion_lines(self.levels, self.counts),
            "",
            *text.score_lines({"Overall": self.scores}),
        ]
        if self.positive_class is None:
            lines += text.score_lines(
                dict(zip(self.levels, class_scores(self.counts), strict=True))
            )
            return indent("\n".join(lines), pad)
        # rtemis does not indent this line with the others.
        return indent("\n".join(lines), pad) + f"\n\n     Positive Class {self.positive_class}"

    def __str__(self) -> str:
        return self.text()


Metrics = RegressionMetrics | ClassificationMetrics


def evaluate(y: Column, predictions: Floats, sample: str | None) -> Metrics:
    """Score a model's values or probabilities, leaving out rows that it could not score."""
    unscored = np.isnan(predictions if predictions.ndim == 1 else predictions.sum(axis=1))
    if np.count_nonzero(unscored):
        y, predictions = y.take(np.flatnonzero(~unscored)), predictions[~unscored]
    if not y.levels:
        return RegressionMetrics(sample, regression_scores(y.values, predictions))
    positive_prob = predictions if predictions.ndim == 1 else None
    return ClassificationMetrics.of(y, predicted_classes(predictions), positive_prob, sample)


def chosen_metric(metric: str | None, y: Column) -> str:
    """`metric`, which must be one that the outcome has, or else the outcome's headline metric."""
    n_classes = len(y.levels)
    if metric is None:
        return headline_metric(n_classes)
    no_predictions = np.empty((0, n_classes) if n_classes > 2 else 0)
    available = evaluate(y.take(np.empty(0, dtype=np.intp)), no_predictions, None).scores
    if metric not in available:
        raise ConfigError(
            f"The outcome {y.name!r} has no metric {metric!r}. Choose from {quoted(available, 9)}."
        )
    return metric
