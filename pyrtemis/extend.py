"""What a learner, step or metric of your own is written against. The manual has examples."""

from pyrtemis.composing.calibrated import Calibrated
from pyrtemis.composing.out_of_fold import out_of_fold
from pyrtemis.composing.pipeline import Pipeline
from pyrtemis.composing.thresholded import Thresholded
from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.options import (
    Rule,
    choice,
    flag,
    integer,
    many,
    number,
    option,
    optional,
    required,
    text,
)
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.linear.design import Design
from pyrtemis.metrics.metric import Metric, declare
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import (
    BinaryOutcome,
    BinaryPrediction,
    MulticlassOutcome,
    MulticlassPrediction,
)
from pyrtemis.outcomes.numbers import NumericOutcome, NumericPrediction
from pyrtemis.outcomes.survival import SurvivalOutcome, SurvivalPrediction
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig
from pyrtemis.tuning.tuned import Tuned

__all__ = [
    "BinaryOutcome",
    "BinaryPrediction",
    "Calibrated",
    "Cases",
    "Column",
    "Context",
    "Design",
    "Field",
    "Hyperparameters",
    "Kind",
    "Learner",
    "Metric",
    "Model",
    "MulticlassOutcome",
    "MulticlassPrediction",
    "NumericOutcome",
    "NumericPrediction",
    "Outcome",
    "Pipeline",
    "Prediction",
    "Rule",
    "Scoring",
    "Step",
    "StepConfig",
    "SurvivalOutcome",
    "SurvivalPrediction",
    "Table",
    "Thresholded",
    "Tuned",
    "a_learner",
    "choice",
    "declare",
    "flag",
    "ifw_option",
    "integer",
    "many",
    "number",
    "option",
    "optional",
    "out_of_fold",
    "required",
    "stored",
    "text",
]
