"""The metrics of one set of predictions."""

from collections.abc import Iterable
from textwrap import indent
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.metrics import text
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.scoring import Scoring, class_rates
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import ClassOutcome


def _score(name: str) -> Any:
    return property(lambda self: self.scores.get(name), doc=f"`metrics[{name!r}]`.")


@stored("RegressionMetrics")
@frozen(eq=False)
class RegressionMetrics(Record):
    """`metrics` holds `mae`, `mse`, `rmse` and `rsq`. `sample` names the rows, such as "Test"."""

    type: ClassVar[str] = "Regression"
    decimals: ClassVar[int] = 2

    sample: str | None
    scores: dict[str, float]

    mae, mse, rmse, rsq = map(_score, ("mae", "mse", "rmse", "rsq"))

    @property
    def metrics(self) -> "pd.Series[float]":
        return pd.Series(self.scores)

    def text(self, pad: str = "") -> str:
        lines = text.labelled_lines({k: dd_sci(v, self.decimals) for k, v in self.scores.items()})
        return indent("\n".join([text.title(self.sample, self.type, "Metrics"), *lines]), pad)

    def __str__(self) -> str:
        return self.text()


@stored("SurvivalMetrics")
@frozen(eq=False)
class SurvivalMetrics(RegressionMetrics):
    """`metrics` holds `c_index` and, at a horizon, `auc` and the two Brier scores."""

    type = "Survival"
    decimals = 3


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

    overall = property(lambda self: self.metrics["overall"], doc="`metrics['overall']`.")
    class_ = property(lambda self: self.metrics["class"], doc="`metrics['class']`.")

    @property
    def metrics(self) -> NamedList[Any]:
        by_class = pd.DataFrame(list(class_rates(self.counts)))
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
            lines += text.score_lines(dict(zip(self.levels, class_rates(self.counts), strict=True)))
            return indent("\n".join(lines), pad)
        # rtemis does not indent this line with the others.
        return indent("\n".join(lines), pad) + f"\n\n     Positive Class {self.positive_class}"

    def __str__(self) -> str:
        return self.text()


Metrics = RegressionMetrics | ClassificationMetrics


def measure(y: Outcome, prediction: Prediction, sample: str | None = None) -> Metrics:
    """The metrics that rtemis prints, over the rows that the model could score."""
    return measured(Scoring.of(y, prediction), y.printed_metrics, sample)


def measured(rows: Scoring, names: Iterable[str], sample: str | None) -> Metrics:
    scores = {name: metric_named(name).score(rows) for name in names}
    if not isinstance(rows.y, ClassOutcome):
        kind = SurvivalMetrics if rows.y.type == SurvivalMetrics.type else RegressionMetrics
        return kind(sample, scores)
    levels = rows.y.levels[::-1] if len(rows.counts) == 2 else rows.y.levels
    return ClassificationMetrics(sample, levels, rows.counts, scores)
