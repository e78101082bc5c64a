"""A single or resampled model, in the one form that the parts of a review read."""

import math
from functools import cached_property

from attrs import frozen

from pyrtemis.assessing.held_out import HeldOut, scoring_of
from pyrtemis.composing.calibrated import CalibratedModel
from pyrtemis.core.records import NamedList
from pyrtemis.metrics.resampled import across_resamples
from pyrtemis.metrics.results import Metrics, measured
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
    def lacks_threshold(self) -> bool:
        """Whether it could have a threshold of its own, and has none."""
        return len(self.classes) == 2 and self.mod.config.threshold is None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.mod.outcome.levels

    @property
    def headline(self) -> str:
        return self.mod.outcome.headline_metric

    @cached_property
    def tests(self) -> list[Scoring]:
        """The test rows that each model could score, with the groups that intervals go by."""
        return list(map(scoring_of, self.samples("test")))

    @property
    def weighted_samples(self) -> list[str]:
        samples = self.models[0].samples.items()
        return [k for k, each in samples if k != "validation" and each.truth.weights is not None]

    @cached_property
    def metrics(self) -> dict[str, NamedList[Metrics]]:
        """By sample, each model's. Unlike those that it prints, they are under the case weights."""
        return {
            sample: NamedList.of(
                (name, _weighed(own) if (own := fit.samples.get(sample)) else fit.metrics[sample])
                for name, fit in self.models.items()
            )
            for sample in self.models[0].metrics
        }

    def summary(self, sample: str) -> tuple[dict[str, float], dict[str, float]]:
        """The metrics' means and standard deviations over the models."""
        if sample not in self.metrics:
            return (unset := dict.fromkeys(self.metrics["training"][0].scores, math.nan)), unset
        pooled = self.pooled(sample) if sample == "test" and self.tests_single_cases else None
        across = across_resamples(sample, self.metrics[sample], pooled)
        return dict(across.mean_metrics), dict(across.sd_metrics)

    def pooled(self, sample: str) -> Metrics:
        return _weighed(Scored.pooled(self.samples(sample)))

    def samples(self, sample: str) -> list[Scored]:
        return [model.samples[sample] for model in self.models if sample in model.samples]


def _weighed(scored: Scored) -> Metrics:
    if scored.truth.weights is None:
        return scored.metrics
    return measured(scoring_of(scored), scored.metrics.scores, scored.metrics.sample)


def scores_of(mod: Supervised | SupervisedRes, sample: str) -> dict[str, float]:
    """A sample's metrics as the model prints them: across resamples, their means."""
    if isinstance(mod, SupervisedRes):
        return dict(mod.metrics_of(sample).mean_metrics)
    if sample in mod.metrics:
        return mod.metrics[sample].scores
    return dict.fromkeys(mod.metrics["training"].scores, math.nan)
