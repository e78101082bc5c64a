"""The learner that labels another's predictions from a threshold of its own."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from pyrtemis.composing.adjusting import Adjusting, HeldOut
from pyrtemis.composing.thresholds import ThresholdConfig
from pyrtemis.composing.wrapper import WrapperModel, a_learner
from pyrtemis.core.errors import DataError
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import Rule, number, option, required
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.base import Learner, Model
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction
from pyrtemis.outcomes.numbers import NumericOutcome


def _parse(value: object) -> object:
    if isinstance(value, Mapping):  # As a config file holds it.
        return ThresholdConfig(**value)
    if isinstance(value, ThresholdConfig):
        return value
    return number(0, 1, above=True, below=True).parse(value)


a_threshold = Rule("a number between 0 and 1 or the result of setup_Threshold()", _parse)


@stored("ThresholdedModel")
@frozen(eq=False)
class ThresholdedModel(WrapperModel):
    """The positive class is predicted from `cut` up. It was `chosen_for` an aim, or else given."""

    cut: float
    chosen_for: str | None = None

    @property
    def threshold(self) -> float:
        return self.cut

    def after(self, prediction: Prediction) -> Prediction:
        return BinaryPrediction.cut_at(prediction.values, self.cut)

    def explainer(self) -> Explainer | None:
        return self.inner.explainer()

    def told(self) -> list[Telling]:
        how = f"set at {self.cut:g}."
        if self.chosen_for is not None:
            how = f"chosen on out-of-fold predictions, for {self.chosen_for}."
        return [Telling(f"⚙ Threshold {how}", f"The threshold was {how}")]


def chosen_cuts(models: Sequence[Sequence[WrapperModel]]) -> list[str]:
    """The summary's line for the thresholds of some models, given as layers, if they chose them."""
    if not any(isinstance(own, ThresholdedModel) and own.chosen_for for own in models[0]):
        return []
    cuts = np.array([layers[-1].threshold for layers in models])
    line = f"  Positive from a probability of {np.median(cuts):.3g}"
    if len(cuts) > 1:
        line += f" (median; {cuts.min():.3g} to {cuts.max():.3g} across resamples)"
    return [f"{line}."]


@stored("Thresholded")
@frozen
class Thresholded(Adjusting):
    """A learner that keeps another's probabilities, and cuts them somewhere other than at 0.5."""

    learner: Learner = required("What gives the probabilities.", a_learner)
    threshold: float | ThresholdConfig = option(
        ThresholdConfig(), "The cut, or how to choose it.", a_threshold
    )

    def check(self, cases: Cases) -> None:
        if not isinstance(y := cases.outcome, BinaryOutcome):
            fix = " or, to make classes of 0 and 1, give positive_class=1"
            fix *= isinstance(y, NumericOutcome)
            raise DataError(
                f"A threshold is for two classes, but the outcome {y.name!r} holds {y.holds}. "
                f"Leave it out{fix}."
            )
        self.learner.check(cases)

    def around(self, model: Model, held_out: HeldOut) -> ThresholdedModel:
        if not isinstance(config := self.threshold, ThresholdConfig):
            return ThresholdedModel(self.learner, model, config)
        cut = config.choose(rows := held_out())
        if not rows.prediction.values.min() < cut <= rows.prediction.values.max():
            warn(
                FitWarning,
                f"The threshold for {config.aim()} puts every case in one class. The model has too "
                "little signal, or too few distinct probabilities. Ask less, or try another.",
            )
        return ThresholdedModel(self.learner, model, cut, config.aim())
