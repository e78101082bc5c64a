"""The migration from format 1, which release 0.1.0 wrote. Nothing else knows of that format.

Its nodes are laid out as format 2's are, and each class not named here is version 1 of its tag.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from pyrtemis.composing.pipeline import Pipeline, PipelineModel
from pyrtemis.data.columns import Column
from pyrtemis.learners.base import Model
from pyrtemis.learners.gam import GAMModel
from pyrtemis.linear.glm import GLMFit
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.resampling.splits import Splits
from pyrtemis.training.data import Truth
from pyrtemis.training.predictor import Predictor
from pyrtemis.training.results import Classification, Regression, Scored
from pyrtemis.tuning.space import Axis
from pyrtemis.tuning.tuned import TunedModel


def classes_of(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The manifest's `classes`, as format 2 lists them."""
    return {tag: {"version": 1, "fields": names} for tag, names in manifest["classes"].items()}


def _truth(y: Column, index: Any, estimated_steps: tuple[str, ...]) -> Truth:
    kind = {0: NumericOutcome, 2: BinaryOutcome}.get(len(y.levels), MulticlassOutcome)
    return Truth(kind(y.field, y.values), index, estimated_steps)


def _scored(truth: Truth, rows: Any, predictions: Any, metrics: Any) -> Scored:
    return Scored(truth, rows, truth.y.prediction(predictions), metrics)


def _resampler(resamples: Any, config: Any, n_rows: int, test_rows: Any) -> Resampler:
    return Resampler(config, Splits(resamples, n_rows, tuple(test_rows or ())))


def _axis(stage: str, option: str, values: Any, bounds: Any) -> Axis:
    return Axis(
        ("learner", option) if stage == "learner" else ("steps", stage, option), values, bounds
    )


def _with_family(kind: type, flag: str) -> Callable[..., Any]:
    def build(**given: Any) -> Any:
        return kind(family="binomial" if given.pop(flag) else "gaussian", **given)

    return build


def _supervised(kind: Any) -> Callable[..., Any]:
    def build(config: Any, pipeline: Any, tuner: Any, samples: Any, evidence: Any) -> Any:
        steps, learner = pipeline.recipe.steps, pipeline.recipe.learner
        model: Model = PipelineModel(
            learner, pipeline.model, steps, pipeline.steps, pipeline.xnames
        )
        if tuner is not None:
            model = TunedModel(Pipeline(steps, learner), model, tuner)
        predictor = Predictor(samples["training"].truth.y.without_rows(), pipeline.schema, model)
        metrics = {name: scored.metrics for name, scored in samples.items()}
        return kind(config, predictor, metrics, None, samples, evidence)

    return build


BUILDERS: dict[str, Callable[..., Any]] = {
    "Column": Column,
    "Truth": _truth,
    "Scored": _scored,
    "Resampler": _resampler,
    "TuningAxis": _axis,
    "GLMFit": _with_family(GLMFit, "binomial"),
    "GAMModel": _with_family(GAMModel, "binary"),
    "Recipe": SimpleNamespace,
    "Pipeline": SimpleNamespace,
    "Regression": _supervised(Regression),
    "Classification": _supervised(Classification),
}
"""For each class that changed, what builds today's object from its fields."""
