"""The migration from format 1, which release 0.1.0 wrote. Nothing else knows of that format.

Its nodes are laid out as format 2's are, and each class not named here is version 1 of its tag.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyrtemis.composing.pipeline import Pipeline, PipelineModel
from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.data.columns import Column
from pyrtemis.learners.base import Model
from pyrtemis.learners.cart import CARTModel
from pyrtemis.learners.gam import GAMModel
from pyrtemis.learners.ranger import RangerModel
from pyrtemis.linear.glm import GLMFit
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.resampling.splits import Splits
from pyrtemis.steps.preprocessing.predictors import Forest
from pyrtemis.training.data import Truth
from pyrtemis.training.predictor import Predictor
from pyrtemis.training.results import Classification, Regression, Scored
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.leaves import LeafMeans, LeafShares
from pyrtemis.trees.paths import GAPS_RIGHT, REVERSED
from pyrtemis.trees.ranks import Thresholds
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


def _least_double(holds: Callable[[Floats], Bools], n: int) -> Floats:
    """For each of `n` tests, the least number from which on it holds, or NaN if it never does."""

    def as_double(rank: Array) -> Floats:
        return np.copysign(np.abs(rank).view(np.float64), rank)

    infinite = np.array(np.inf).view(np.int64)
    low, high = np.full(n, -infinite), np.full(n, infinite + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            passes = holds(as_double(middle)) | (middle == high)
            low, high = np.where(passes, low, middle + 1), np.where(passes, middle, high)
    return np.where(high > infinite, np.nan, as_double(high))


def _trees(old: Any, center: Floats, unit: Floats, *, turned: bool = False) -> Trees:
    """Its trees read each value less `center`, over `unit`, in float32, and maybe with its sign
    turned. Each threshold becomes the very double at which that crossed the old one."""
    is_split = old.children[:, 0] != np.arange(len(old.children))
    numbers: Ints = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum())
    feature, limit = old.feature[is_split], old.threshold[is_split]
    centers, units = center[feature], unit[feature]

    def is_past(values: Floats) -> Bools:
        read = ((values - centers) / units).clip(-1e30, 1e30).astype(np.float32)
        past: Bools = -read <= limit if turned else read > limit
        return past

    thresholds, cuts = Thresholds.of(len(center), feature, _least_double(is_past, len(feature)))
    way = GAPS_RIGHT * old.missing_goes_high[is_split] + REVERSED * turned
    table = old.scores[~is_split]
    grove = Grove.of(
        numbers[old.roots],
        [feature, cuts, way, *numbers[old.children[is_split].T]],
        LeafShares.from_table(table) if table.shape[1] > 1 else LeafMeans(table[:, 0]),
        None,
    )
    return Trees(thresholds, (grove,))


def _cart(coding: Any, target: Any, tree: Any, importance: Any) -> CARTModel:
    trees = _trees(tree, coding.center, coding.unit, turned=True)
    return CARTModel(coding.ordinal, target, trees, importance)


def _ranger(coding: Any, target: Any, trees: Any, importance: Any) -> RangerModel:
    return RangerModel(
        coding.ordinal, target, _trees(trees, coding.center, coding.unit), importance
    )


def _imputer_forest(inputs: Any, trees: Any) -> Forest:
    n, width = len(inputs), trees.scores.shape[1]
    return Forest(inputs, _trees(trees, np.zeros(n), np.ones(n)), np.zeros(width), np.ones(width))


BUILDERS: dict[str, Callable[..., Any]] = {
    "Column": Column,
    "Truth": _truth,
    "Scored": _scored,
    "Resampler": _resampler,
    "TuningAxis": _axis,
    "GLMFit": _with_family(GLMFit, "binomial"),
    "GAMModel": _with_family(GAMModel, "binary"),
    "Trees": SimpleNamespace,
    "NarrowedCoding": SimpleNamespace,
    "CARTModel": _cart,
    "RangerModel": _ranger,
    "ImputerForest": _imputer_forest,
    "Recipe": SimpleNamespace,
    "Pipeline": SimpleNamespace,
    "Regression": _supervised(Regression),
    "Classification": _supervised(Classification),
}
"""For each class that changed, what builds today's object from its fields."""
