"""A single or resampled model, in the one form that the parts of a review read."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import Column
from pyrtemis.metrics.results import Metrics, evaluate
from pyrtemis.metrics.scores import headline_metric
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised


@frozen(eq=False)
class Test:
    """The test rows that a model could score. `training` is the outcome that it was fitted on.

    `groups` is None unless some of these rows share one.
    """

    y: Column
    predictions: Floats
    metrics: Metrics
    training: Column
    groups: Ints | None

    @classmethod
    def of(cls, model: Supervised) -> "Test":
        test = model.samples["test"]
        predictions = test.predictions.reshape(len(test.predictions), -1)
        rows = np.flatnonzero(~np.isnan(predictions).any(axis=1))
        training, groups = model.samples["training"].y, test.truth.groups
        if groups is not None:
            groups = groups[rows if test.rows is None else test.rows[rows]]
            distinct, groups = np.unique(groups, return_inverse=True)
            groups = groups if len(distinct) < len(rows) else None
        return cls(test.y.take(rows), test.predictions[rows], test.metrics, training, groups)


@frozen(eq=False)
class Assessment:
    """`models` are the resamples' models, or the one model. Each has a test set, or none has."""

    mod: Supervised | SupervisedRes
    models: NamedList[Supervised]
    level: float

    @property
    def is_resampled(self) -> bool:
        return isinstance(self.mod, SupervisedRes)

    @property
    def is_tested(self) -> bool:
        return "test" in self.models[0].samples

    @property
    def has_intervals(self) -> bool:
        """Whether there is one test set, and it is known which of its rows are independent."""
        if self.is_resampled or not self.is_tested:
            return False
        [test] = self.samples("test")
        return test.truth.groups is not None or self.mod.config.group_column() is None

    @property
    def tests_single_cases(self) -> bool:
        """Whether, as under leave-one-out, only the pooled test predictions have metrics."""
        return isinstance(self.mod, SupervisedRes) and self.mod.metrics_test.pooled is not None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.mod.outcome.levels

    @property
    def headline(self) -> str:
        return headline_metric(len(self.classes))

    def samples(self, sample: str) -> list[Scored]:
        return [model.samples[sample] for model in self.models if sample in model.samples]


def scores_of(mod: Supervised | SupervisedRes, sample: str) -> dict[str, float]:
    """A sample's metrics as the model prints them: across resamples, their means."""
    if isinstance(mod, SupervisedRes):
        return dict(mod[f"metrics_{sample}"].mean_metrics.items())
    if sample in mod.samples:
        return mod.samples[sample].metrics.scores
    return dict.fromkeys(mod.samples["training"].metrics.scores, math.nan)


def pooled_metrics(samples: Sequence[Scored | Test], predictions: Sequence[Floats] = ()) -> Metrics:
    """The metrics of several samples' `predictions` (by default, their own) taken together."""
    y = Column(samples[0].y.field, np.concatenate([sample.y.values for sample in samples]))
    return evaluate(y, np.concatenate(predictions or [s.predictions for s in samples]), None)
