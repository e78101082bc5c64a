"""A model fitted once, with its predictions and metrics for each sample."""

from typing import Any, ClassVar

import pandas as pd
from attrs import frozen

from pyrtemis.audit.evidence import Evidence
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import counted
from pyrtemis.core.html import html_report
from pyrtemis.core.notices import legible
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.frames import to_series
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.learners.base import Hyperparameters, Model
from pyrtemis.metrics.results import Metrics
from pyrtemis.metrics.scores import predicted_classes
from pyrtemis.metrics.text import label
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import Truth
from pyrtemis.training.pipeline import Pipeline
from pyrtemis.tuning.grid import GridSearch


def as_values(outcome: Field, predictions: Floats, index: "pd.Index[Any]") -> Any:
    """A Series of values or of the positive class's probabilities, or a column per class."""
    index = index.view()
    if predictions.ndim == 2:
        return pd.DataFrame(predictions, index, list(outcome.levels), copy=True)
    name = outcome.levels[1] if outcome.levels else outcome.name
    return pd.Series(predictions, index, name=name, copy=True)


def as_labels(outcome: Field, predictions: Floats, index: "pd.Index[Any]") -> "pd.Series[Any]":
    """Predictions on the outcome's own scale: classes, or values."""
    values = predicted_classes(predictions) if outcome.levels else predictions
    return to_series(Column(outcome, values), index)


@stored("Scored")
@frozen(eq=False)
class Scored:
    """A model's predictions for some `rows` of a table (None for all), with their metrics."""

    truth: Truth
    rows: Ints | None
    predictions: Floats
    metrics: Metrics

    def __attrs_post_init__(self) -> None:
        # The caller reaches these very rows through `outer_resampler`.
        if self.rows is not None:
            self.rows.flags.writeable = False

    @property
    def y(self) -> Column:
        return self.truth.y if self.rows is None else self.truth.y.take(self.rows)

    @property
    def index(self) -> "pd.Index[Any]":
        return self.truth.index if self.rows is None else self.truth.index.take(self.rows)

    def observed(self) -> "pd.Series[Any]":
        return to_series(self.y, self.index)

    def predicted(self) -> "pd.Series[Any]":
        return as_labels(self.truth.y.field, self.predictions, self.index)

    def probabilities(self) -> Any:
        return as_values(self.truth.y.field, self.predictions, self.index)


def _of_sample(sample: str, read: Any, doc: str) -> Any:
    """A property that reads one sample's `Scored`, or is None if there was no such sample."""

    def get(self: "Supervised") -> Any:
        return read(self.samples[sample]) if sample in self.samples else None

    return property(get, doc=f"{doc} of the {sample} rows.")


def metrics_tables(scores: dict[str, Any], metrics: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """For notebooks: the columns of `scores`, and the confusion matrix of the last sample."""
    tables = {"Metrics": pd.DataFrame(scores).rename(index=label)}
    *_, (sample, last) = metrics.items()
    if (confusion := getattr(last, "confusion_matrix", None)) is not None:
        positive = f" (positive class: {confusion.index[0]})" if len(confusion) == 2 else ""
        tables[f"{sample} confusion matrix{positive}"] = confusion
    return tables


def _metrics(scored: Scored) -> Metrics:
    return scored.metrics


@frozen(eq=False)
class Supervised(Record):
    """What `Regression` and `Classification` share."""

    type: ClassVar[str]

    config: SuperConfig
    """What `train()` was asked to do."""
    pipeline: Pipeline
    tuner: GridSearch | None
    samples: dict[str, Scored]
    """The `training` rows, and the `validation` and `test` rows if there were any."""
    evidence: Evidence | None = None
    """What `review()` needs for its leakage audit. A resample's own model has none."""

    y_training = _of_sample("training", Scored.observed, "The outcome")
    y_validation = _of_sample("validation", Scored.observed, "The outcome")
    y_test = _of_sample("test", Scored.observed, "The outcome")
    predicted_training = _of_sample("training", Scored.predicted, "The predicted outcome")
    predicted_validation = _of_sample("validation", Scored.predicted, "The predicted outcome")
    predicted_test = _of_sample("test", Scored.predicted, "The predicted outcome")
    metrics_training = _of_sample("training", _metrics, "The metrics")
    metrics_validation = _of_sample("validation", _metrics, "The metrics")
    metrics_test = _of_sample("test", _metrics, "The metrics")

    @property
    def outcome(self) -> Field:
        return self.samples["training"].truth.y.field

    @property
    def algorithm(self) -> str:
        return self.hyperparameters.algorithm

    @property
    def model(self) -> Model:
        """The fitted learner, as `coef` and `summary` take it."""
        return self.pipeline.model

    @property
    def hyperparameters(self) -> Hyperparameters:
        """The learner's options, with the values that tuning chose."""
        return self.pipeline.recipe.learner

    @property
    def xnames(self) -> list[str]:
        """The features that the learner got, after every step."""
        return list(self.pipeline.xnames)

    @property
    def preprocessor(self) -> Any:
        return self.pipeline.steps.get("preprocessor")

    @property
    def treatments(self) -> Any:
        return self.pipeline.steps.get("treatment")

    @property
    def selection(self) -> Any:
        return self.pipeline.steps.get("selection")

    @property
    def decomposition(self) -> Any:
        return self.pipeline.steps.get("decomposition")

    @property
    def varimp(self) -> "pd.Series[float] | None":
        return self.model.varimp()

    @property
    def execution_config(self) -> ExecutionConfig | None:
        return self.config.execution_config

    @property
    def question(self) -> str | None:
        return self.config.question

    def procedure(self) -> list[str]:
        """The summary's lines that say what was done: the learner, each step, and tuning."""
        configs: dict[str, Any] = self.pipeline.recipe.steps
        lines = [f"{self.algorithm} ({self.hyperparameters.description})"]
        if "preprocessor" in configs:
            words = ", ".join(configs["preprocessor"].describe())
            lines.append(f"▣ Preprocessed{words and ' using '}{words}.")
        if "treatment" in configs:
            lines.append(f"▤ Treated using {configs['treatment'].describe()}.")
        if "selection" in configs:
            lines.append(f"▽ Selected {configs['selection'].describe()}.")
        if (step := self.decomposition) is not None:
            before, after = counted(len(step.features), "feature"), counted(step.k, "component")
            lines.append(
                f"◈ Decomposed {before} to {after} using {step.algorithm}.".replace(",", "")
            )
        if self.tuner is not None:
            lines.append(f"⚙ Tuned using {self.tuner.tuner_config.describe()}.")
        return [legible(line) for line in lines]

    def __str__(self) -> str:
        head = "\n".join([f"<{self.type}>", *self.procedure()])
        return "\n\n".join([head, *(scored.metrics.text("  ") for scored in self.samples.values())])

    def _repr_html_(self) -> str:
        metrics = {name.title(): scored.metrics for name, scored in self.samples.items()}
        tables = metrics_tables({name: m.scores for name, m in metrics.items()}, metrics)
        return html_report(self.type, self.procedure(), tables)


@stored("Regression")
@frozen(eq=False)
class Regression(Supervised):
    """A regression model.

    For each of `training`, `validation` and `test` it has `y_`, `predicted_` and `metrics_`
    properties, on the caller's index. `model`, `preprocessor`, `treatments`, `selection`,
    `decomposition` and `tuner` are what was fitted.
    """

    type = "Regression"


@stored("Classification")
@frozen(eq=False)
class Classification(Supervised):
    """A classification model: as `Regression`, with `predicted_prob_` for each sample."""

    type = "Classification"
    binclasspos: ClassVar[int] = 2
    """The position of the positive class among two, counting from 1 as in R."""

    predicted_prob_training = _of_sample("training", Scored.probabilities, "The probabilities")
    predicted_prob_validation = _of_sample("validation", Scored.probabilities, "The probabilities")
    predicted_prob_test = _of_sample("test", Scored.probabilities, "The probabilities")

    @property
    def positive_class(self) -> str | None:
        return self.outcome.levels[1] if len(self.outcome.levels) == 2 else None
