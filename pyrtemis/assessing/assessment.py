"""A single or resampled model, in the one form that the parts of a review read."""

import math
from functools import cached_property

from attrs import frozen

from pyrtemis.assessing.held_out import HeldOut
from pyrtemis.composing.calibrated import CalibratedModel
from pyrtemis.core.records import NamedList
from pyrtemis.metrics.results import Metrics
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised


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
        return self.is_tested and not self.is_resampled and HeldOut.of(self.mod).knows_groups

    @property
    def tests_single_cases(self) -> bool:
        """Whether, as under leave-one-out, only the pooled test predictions have metrics."""
        return isinstance(self.mod, SupervisedRes) and self.mod.is_pooled

    @property
    def is_calibrated(self) -> bool:
        return bool(self.models[0].predictor.layers_of(CalibratedModel))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.mod.outcome.levels

    @property
    def headline(self) -> str:
        return self.mod.outcome.headline_metric

    @cached_property
    def tests(self) -> list[Scoring]:
        """The test rows that each model could score, with the groups that intervals go by."""
        if self.has_intervals:
            return [HeldOut.of(self.mod).scoring]
        return [test.scoring() for test in self.samples("test")]

    def pooled(self, sample: str) -> Metrics:
        return Scored.pooled(self.samples(sample)).metrics

    def samples(self, sample: str) -> list[Scored]:
        return [model.samples[sample] for model in self.models if sample in model.samples]


def scores_of(mod: Supervised | SupervisedRes, sample: str) -> dict[str, float]:
    """A sample's metrics as the model prints them: across resamples, their means."""
    if isinstance(mod, SupervisedRes):
        return dict(mod.metrics_of(sample).mean_metrics)
    if sample in mod.metrics:
        return mod.metrics[sample].scores
    return dict.fromkeys(mod.metrics["training"].scores, math.nan)
