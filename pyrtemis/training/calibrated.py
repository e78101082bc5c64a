"""Models that were calibrated after training, by `calibrate()`."""

from operator import attrgetter
from typing import Any, cast

import numpy as np
from attrs import field, frozen

from pyrtemis.composing.calibrators import Calibrator
from pyrtemis.core.arrays import Floats
from pyrtemis.core.records import NamedList, Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Model
from pyrtemis.metrics.resampled import MetricsRes
from pyrtemis.metrics.results import Metrics
from pyrtemis.outcomes.base import Prediction
from pyrtemis.training import before_after
from pyrtemis.training.resampled import ClassificationRes
from pyrtemis.training.results import Classification

FEATURE = "predicted_probabilities"
"""What a calibrator's one feature is named."""


@stored("TrainedCalibrator")
@frozen(eq=False)
class TrainedCalibrator(Calibrator):
    """The mean of some `models` whose one feature is the probability. `how` says what they are."""

    models: tuple[Model, ...]
    how: str

    def __call__(self, probabilities: Floats) -> Floats:
        x = Table.of([Column(Field(FEATURE), probabilities)], len(probabilities))
        mean = Prediction.mean(model.predict(x) for model in self.models)
        return np.where(np.isnan(probabilities), np.nan, mean.values)

    def told(self) -> Telling:
        how = f"using {self.how}."
        return Telling(f"⟋ Calibrated {how}", f"It was calibrated {how}")  # noqa: RUF001


def _before(name: str) -> Any:
    def get(self: "CalibratedClassification") -> Any:
        holder = self.uncalibrated if self.has_before(name.rpartition("_")[2]) else self
        return _after(name).fget(holder)

    return property(get, doc="As before calibration.")


def _after(name: str) -> Any:
    return getattr(Classification, name)


@stored("CalibratedClassification", observed=("samples", "evidence"))
@frozen(eq=False, kw_only=True)
class CalibratedClassification(Classification):
    """A classifier with a `calibration_model` behind it. Every verb and plot takes it calibrated.

    As in rtemis, `predicted_test`, `predicted_prob_test`, `metrics_test` and their like are those
    of the `uncalibrated` model, and each has a twin whose name ends in `_calibrated`.
    """

    uncalibrated: Classification
    calibration_model: Classification
    calibrated_metrics: dict[str, Metrics]
    """`metrics` as `calibrate()` left them."""
    calibrated_on: tuple[str, ...] = ()
    """The model's own samples whose rows `calibration_model` was trained on."""

    predicted_training = _before("predicted_training")
    predicted_validation = _before("predicted_validation")
    predicted_test = _before("predicted_test")
    predicted_prob_training = _before("predicted_prob_training")
    predicted_prob_validation = _before("predicted_prob_validation")
    predicted_prob_test = _before("predicted_prob_test")
    metrics_training = _before("metrics_training")
    metrics_validation = _before("metrics_validation")
    metrics_test = _before("metrics_test")
    predicted_training_calibrated = _after("predicted_training")
    predicted_validation_calibrated = _after("predicted_validation")
    predicted_test_calibrated = _after("predicted_test")
    predicted_prob_training_calibrated = _after("predicted_prob_training")
    predicted_prob_validation_calibrated = _after("predicted_prob_validation")
    predicted_prob_test_calibrated = _after("predicted_prob_test")
    metrics_training_calibrated = _after("metrics_training")
    metrics_validation_calibrated = _after("metrics_validation")
    metrics_test_calibrated = _after("metrics_test")

    @property
    def calibrator(self) -> str:
        return self.calibration_model.algorithm

    def has_before(self, sample: str) -> bool:
        """False for rows that `evaluate()` brought later, which are known calibrated only."""
        return self.metrics.get(sample) is self.calibrated_metrics.get(sample)

    def __str__(self) -> str:
        before: dict[str, Any] = self.uncalibrated.metrics
        blocks = [
            before_after.one_sample(before[sample], cast(Any, after))
            if self.has_before(sample)
            else after.text("  ")
            for sample, after in self.metrics.items()
        ]
        return "\n\n".join(["\n".join([f"<{self.type}>", *self.procedure()]), *blocks])


def _of_uncalibrated(name: str) -> Any:
    return property(attrgetter(f"uncalibrated.{name}"), doc="As before calibration.")


def _of_calibration_models(name: str) -> Any:
    def get(self: "CalibratedClassificationRes") -> NamedList[Any]:
        self.models[0].check_has_rows(f"{name}_calibrated")
        return NamedList.of((k, each[name]) for k, each in self.calibration_models.items())

    return property(get, doc=f"By resample, and then by its own splits, the calibrators' `{name}`.")


@stored("CalibratedClassificationRes", observed=("evidence", "calibration_models"))
@frozen(eq=False, kw_only=True)
class CalibratedClassificationRes(ClassificationRes):
    """A resampled classifier, each of whose `models` is calibrated by one of `calibration_models`.

    As in rtemis, the `metrics_` and `predicted_` properties are those of the `uncalibrated` model,
    and those that end in `_calibrated` tell of the calibrators' own training and test rows.
    """

    uncalibrated: ClassificationRes
    calibrator: str
    metrics_training_calibrated: MetricsRes
    metrics_test_calibrated: MetricsRes
    calibration_models: NamedList[ClassificationRes] = field(default=NamedList((), ()))

    metrics_training = _of_uncalibrated("metrics_training")
    metrics_test = _of_uncalibrated("metrics_test")
    predicted_training = _of_uncalibrated("predicted_training")
    predicted_test = _of_uncalibrated("predicted_test")
    predicted_prob_training = _of_uncalibrated("predicted_prob_training")
    predicted_prob_test = _of_uncalibrated("predicted_prob_test")
    predicted_training_calibrated = _of_calibration_models("predicted_training")
    predicted_test_calibrated = _of_calibration_models("predicted_test")
    predicted_prob_training_calibrated = _of_calibration_models("predicted_prob_training")
    predicted_prob_test_calibrated = _of_calibration_models("predicted_prob_test")

    def __str__(self) -> str:
        last = self.calibration[0].told().line
        lines = [f"<Resampled {self.type} Model>", *sorted(self.procedure(), key=last.__eq__)]
        blocks = (
            before_after.resamples(self.uncalibrated[name], self[f"{name}_calibrated"])
            for name in ("metrics_training", "metrics_test")
        )
        return "\n\n".join(["\n".join(lines), *blocks])
