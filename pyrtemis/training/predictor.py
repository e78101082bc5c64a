"""All that a finished model needs to predict, and nothing that tells of a single row."""

from functools import cached_property
from typing import Any, TypeVar

from attrs import frozen

from pyrtemis.composing.pipeline import PipelineModel
from pyrtemis.composing.wrapper import WrapperModel
from pyrtemis.core.errors import FitError
from pyrtemis.core.notices import UnscoredWarning, warn
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.expectations import how_to_fill
from pyrtemis.data.table import Schema, Table
from pyrtemis.learners.base import Model
from pyrtemis.outcomes.base import Outcome, Prediction

W = TypeVar("W", bound=WrapperModel)


@stored("Predictor")
@frozen(eq=False)
class Predictor:
    """`model` takes the features in `schema`, and predicts `outcome`, which has no rows."""

    outcome: Outcome
    schema: Schema
    model: Model

    @cached_property
    def layers(self) -> list[WrapperModel]:
        """The wrappers' models, from the innermost out."""
        return self.model.layers() if isinstance(self.model, WrapperModel) else []

    def layers_of(self, kind: type[W]) -> list[W]:
        return [layer for layer in self.layers if isinstance(layer, kind)]

    @property
    def steps(self) -> dict[str, Any]:
        return {k: step for own in self.layers_of(PipelineModel) for k, step in own.steps.items()}

    def told(self) -> list[Telling]:
        """The steps in the order in which they ran, and then what was done around them."""
        first = self.layers_of(PipelineModel)[::-1]
        rest = [layer for layer in self.layers if layer not in first]
        return [telling for layer in [*first, *rest] for telling in layer.told()]

    def predict(self, x: Table) -> Prediction:
        transformed = self.model.transform(x)
        prediction = self.model.finish(transformed)
        if not prediction.is_scored.all():
            gaps = transformed.unusable(missing=True)
            warn(
                UnscoredWarning,
                "Some rows got no prediction, because of missing or infinite values in {}. To "
                f"score such rows, train with {how_to_fill(transformed, gaps)}.",
                gaps or ["the learner's output"],
            )
        return prediction

    def checked(self, prediction: Prediction, x: Table) -> Prediction:
        """Catch a user's learner that takes an outcome but predicts something else."""
        if type(prediction) is not self.outcome.predicted_as or len(prediction) != x.n_rows:
            raise FitError(
                f"{self.layers[0].learner.algorithm} must give one "
                f"{self.outcome.predicted_as.__name__} with a value for each row, since "
                f"{self.outcome.name!r} holds {self.outcome.holds}. Make it with "
                "cases.outcome.prediction(), or name the outcomes that it takes in `outcomes`."
            )
        return prediction
