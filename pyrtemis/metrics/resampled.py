"""Metrics across resamples."""

from collections.abc import Callable
from functools import partial
from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.data.frames import named_numbers
from pyrtemis.metrics import text
from pyrtemis.metrics.results import ClassificationMetrics, Confusion, Metrics


@frozen(eq=False)
class MetricsRes(Record):
    """Each resample's metrics (`res_metrics`), with their mean and standard deviation.

    A metric that is undefined in one resample has no mean. Single cases have no AUC or R² of their
    own, so under leave-one-out `mean_metrics` are those of the `pooled` predictions, with no SD.
    """

    sample: str
    res_metrics: NamedList[Metrics]
    pooled: Metrics | None

    @property
    def by_resample(self) -> pd.DataFrame:
        """A row for each resample and a column for each metric."""
        return pd.DataFrame([m.scores for m in self.res_metrics], list(self.res_metrics.keys()))

    def _across(self, summary: Callable[..., Any]) -> dict[str, float]:
        # R sums in extended precision, which decides ties in the last printed digit.
        values = np.array([list(m.scores.values()) for m in self.res_metrics], dtype=np.longdouble)
        names = self.res_metrics[0].scores
        return dict(zip(names, map(float, summary(values, axis=0)), strict=True))

    def _means(self) -> dict[str, float]:
        return self._across(np.mean) if self.pooled is None else self.pooled.scores

    def _sds(self) -> dict[str, float]:
        if self.pooled is not None or len(self.res_metrics) < 2:
            return dict.fromkeys(self.res_metrics[0].scores, np.nan)
        return self._across(partial(np.std, ddof=1))

    @property
    def mean_metrics(self) -> "pd.Series[float]":
        return named_numbers(self._means())

    @property
    def sd_metrics(self) -> "pd.Series[float]":
        return named_numbers(self._sds())

    def _head(self) -> list[str]:
        return [text.title("Resampled", self.res_metrics[0]["type"], self.sample, "Metrics")]

    def text(self, pad: str = "") -> str:
        means, sds = self._means(), self._sds()
        texts = {name: dd_sci(mean, 3) for name, mean in means.items()}
        note = "Showing metrics of the pooled predictions."
        if self.pooled is None:
            note = "Showing mean (sd) across resamples."
            texts = {name: f"{mean} ({dd_sci(sds[name], 3)})" for name, mean in texts.items()}
        return indent("\n".join([*self._head(), note, *text.labelled_lines(texts)]), pad)

    def __str__(self) -> str:
        return self.text()


@stored("RegressionMetricsRes")
@frozen(eq=False)
class RegressionMetricsRes(MetricsRes):
    """Metrics of numbers or survival by resample: `res_metrics`, `mean_metrics`, `sd_metrics`."""


@stored("ClassificationMetricsRes")
@frozen(eq=False)
class ClassificationMetricsRes(MetricsRes):
    """Classification metrics across resamples, with the sum of their confusion matrices."""

    confusion: Confusion

    @property
    def confusion_matrix(self) -> pd.DataFrame:
        return self.confusion.confusion_matrix

    @property
    def confusion_long(self) -> pd.DataFrame:
        return self.confusion.confusion_long

    def _head(self) -> list[str]:
        return [
            text.title("Resampled Classification", self.sample, "Metrics"),
            "Aggregate Confusion Matrix across resamples.",
            *text.confusion_lines(self.confusion.levels, self.confusion.counts),
            "",
        ]


def across_resamples(
    sample: str, each: NamedList[Metrics], pooled: Metrics | None = None
) -> MetricsRes:
    tables = [metrics for metrics in each if isinstance(metrics, ClassificationMetrics)]
    if not tables:
        return RegressionMetricsRes(sample, each, pooled)
    total = Confusion(sample, tables[0].levels, np.sum([t.counts for t in tables], axis=0))
    return ClassificationMetricsRes(sample, each, pooled, total)
