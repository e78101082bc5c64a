"""The learner that recalibrates another's probabilities."""

import numpy as np
from attrs import frozen

from pyrtemis.composing.adjusting import ENOUGH_CASES, Adjusting, HeldOut
from pyrtemis.composing.calibrators import Calibrator, IsotonicCalibrator, LogisticCalibrator
from pyrtemis.composing.wrapper import WrapperModel, a_learner
from pyrtemis.core.config import Config
from pyrtemis.core.errors import DataError
from pyrtemis.core.options import choice, instance, option, required
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.base import Learner, Model
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction, ClassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome


@stored("CalibrationConfig")
@frozen
class CalibrationConfig(Config):
    """Recalibrate a classifier's probabilities, on out-of-fold predictions of its training rows."""

    method: str = option(
        "logistic",
        "`logistic` fits a line on the logit or, for more than two classes, one temperature and "
        "an intercept for each. `isotonic` fits any rising curve, to two classes, and needs some "
        "hundreds of each.",
        choice("logistic", "isotonic"),
    )


setup_Calibration = CalibrationConfig
a_calibration = instance(CalibrationConfig, "the result of setup_Calibration()")


@stored("CalibratedModel")
@frozen(eq=False)
class CalibratedModel(WrapperModel):
    """Labels follow the new probabilities, and a threshold within moves along with them."""

    calibrator: Calibrator

    @property
    def threshold(self) -> float | None:
        cut = super().threshold
        return None if cut is None else float(self.calibrator(np.array([cut]))[0])

    def after(self, prediction: Prediction) -> Prediction:
        values, cut = self.calibrator(prediction.values), self.threshold
        if cut is None:
            return type(prediction)(values)
        # A flat step would lift cases from below the threshold onto it. They stay one digit short.
        lifted = (values == cut) & (prediction.labels() == 0)
        return BinaryPrediction.cut_at(np.where(lifted, np.nextafter(cut, 0), values), cut)

    def explainer(self) -> Explainer | None:
        """That of the probabilities before calibration, as `explain()` then says."""
        return self.inner.explainer()

    def told(self) -> list[Telling]:
        return [self.calibrator.told()]


@stored("Calibrated")
@frozen
class Calibrated(Adjusting):
    """A learner whose probabilities are those of another, recalibrated."""

    fewest_outside = ENOUGH_CASES

    learner: Learner = required("What is calibrated.", a_learner)
    calibration_config: CalibrationConfig = option(CalibrationConfig(), "How.", a_calibration)

    def check(self, cases: Cases) -> None:
        y = cases.outcome
        if not isinstance(y, ClassOutcome):
            fix = " or, to make classes of 0 and 1, give positive_class=1"
            raise DataError(
                f"Calibration is for classes, but the outcome {y.name!r} holds {y.holds}. "
                f"Leave it out{fix * isinstance(y, NumericOutcome)}."
            )
        if self.calibration_config.method == "isotonic" and not isinstance(y, BinaryOutcome):
            raise DataError(
                f"Isotonic calibration is for two classes, but the outcome {y.name!r} has "
                f'{len(y.levels)}. Use setup_Calibration(method="logistic").'
            )
        self.learner.check(cases)

    def balances_classes(self) -> bool:
        """No longer: its probabilities are risks again."""
        return False

    def around(self, model: Model, held_out: HeldOut) -> CalibratedModel:
        rows = held_out()
        if self.calibration_config.method == "isotonic":
            return CalibratedModel(self.learner, model, IsotonicCalibrator.learn(rows))
        return CalibratedModel(self.learner, model, LogisticCalibrator.learn(rows))
