"""A model fitted once, with its predictions and metrics for each sample."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import Factory, field, frozen

from pyrtemis.audit.evidence import Evidence
from pyrtemis.composing.calibrated import CalibratedModel
from pyrtemis.composing.calibrators import Calibrator
from pyrtemis.composing.pipeline import PipelineModel
from pyrtemis.composing.thresholded import chosen_cuts
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.core.html import html_report
from pyrtemis.core.notices import legible
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column
from pyrtemis.data.expectations import Expectations
from pyrtemis.data.frames import to_series
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.learners.base import Learner, Model
from pyrtemis.metrics.catalog import label
from pyrtemis.metrics.results import Metrics, measure
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import THRESHOLD
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import Truth
from pyrtemis.training.predictor import Predictor
from pyrtemis.tuning.tuned import TunedModel
from pyrtemis.tuning.tuner import Search


@stored("Scored")
@frozen(eq=False)
class Scored:
    """A model's predictions for some `rows` of a table (None for all), with their metrics."""

    truth: Truth
    rows: Ints | None
    prediction: Prediction
    metrics: Metrics

    def __attrs_post_init__(self) -> None:
        # The caller reaches these very rows through `outer_resampler`.
        if self.rows is not None:
            self.rows.flags.writeable = False

    @property
    def y(self) -> Outcome:
        return self.truth.y if self.rows is None else self.truth.y.take(self.rows)

    @property
    def index(self) -> "pd.Index[Any]":
        return self.truth.index if self.rows is None else self.truth.index.take(self.rows)

    @property
    def weights(self) -> Floats | None:
        weights = self.truth.weights
        return weights if weights is None or self.rows is None else weights.take(self.rows)

    @classmethod
    def pooled(cls, parts: "Sequence[Scored]") -> "Scored":
        """Resamples' samples of one table, one after another."""
        if len(parts) == 1:
            return parts[0]
        truth, rows = parts[0].truth, np.concatenate([part.rows for part in parts])
        prediction = Prediction.joined([part.prediction for part in parts])
        metrics = measure(truth.y.take(rows), prediction, parts[0].metrics.sample)
        return cls(truth, rows, prediction, metrics)

    def observed(self) -> Any:
        return self.y.to_pandas(self.index)

    def predicted(self) -> "pd.Series[Any]":
        return to_series(Column(self.truth.y.field, self.prediction.labels()), self.index)

    def probabilities(self) -> Any:
        return self.prediction.to_pandas(self.truth.y.field, self.index)


@stored("Census")
@frozen(eq=False)
class Census:
    """What a review needs of the training rows, and tells of no single one.

    `counts` are the outcome's tally of the distinct cases. `guess` is one row of the
    baseline that ignores the features.
    """

    counts: Ints
    guess: Prediction

    @classmethod
    def of(cls, samples: Sequence[Scored]) -> "Census":
        """Of the cases that are in any of these samples of one table."""
        seen, y = np.zeros(len(samples[0].truth.y), dtype=bool), samples[0].y
        for scored in samples:
            seen[slice(None) if scored.rows is None else scored.rows] = True
        is_whole = len(samples) == 1 and np.count_nonzero(seen) == len(y)
        distinct = y if is_whole else samples[0].truth.y.take(seen.nonzero()[0])
        weights = samples[0].weights
        guess = y.baseline(1, weights if weights is not None and weights.any() else None)
        return cls(np.array([*distinct.tally().values()]), guess)

    def baseline(self, n_rows: int) -> Prediction:
        return self.guess.take(np.zeros(n_rows, dtype=np.intp))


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


def _metrics_of(sample: str) -> Any:
    return property(lambda self: self.metrics.get(sample), doc=f"The {sample} rows' metrics.")


def _step(stage: str) -> Any:
    return property(lambda self: self.predictor.steps.get(stage), doc=f"The fitted {stage} step.")


@frozen(eq=False)
class Supervised(Record):
    """What `Regression` and `Classification` share."""

    type: ClassVar[str]

    config: SuperConfig
    """What `train()` was asked to do."""
    predictor: Predictor
    metrics: dict[str, Metrics]
    """Of the `training` rows, and of the `validation` and `test` rows if there were any."""
    expected: Expectations | None = None
    """What the table given to `train()` leads one to expect of new rows."""
    samples: dict[str, Scored] = field(factory=dict)
    """The rows behind `metrics`."""
    evidence: Evidence | None = None
    """What `review()` needs for its leakage audit. A resample's own model has none."""
    assessment: Any = None
    """For a model from `refit()`, the resampled model that tested its procedure."""
    census: Census = field(
        default=Factory(lambda self: Census.of([self.samples["training"]]), takes_self=True)
    )

    y_training = _of_sample("training", Scored.observed, "The outcome")
    y_validation = _of_sample("validation", Scored.observed, "The outcome")
    y_test = _of_sample("test", Scored.observed, "The outcome")
    predicted_training = _of_sample("training", Scored.predicted, "The predicted outcome")
    predicted_validation = _of_sample("validation", Scored.predicted, "The predicted outcome")
    predicted_test = _of_sample("test", Scored.predicted, "The predicted outcome")
    metrics_training = _metrics_of("training")
    metrics_validation = _metrics_of("validation")
    metrics_test = _metrics_of("test")
    preprocessor = _step("preprocessor")
    treatments = _step("treatment")
    selection = _step("selection")
    decomposition = _step("decomposition")

    @property
    def outcome(self) -> Outcome:
        return self.predictor.outcome

    @property
    def algorithm(self) -> str:
        return self.hyperparameters.algorithm

    @property
    def model(self) -> Model:
        """The fitted learner, as `coef` and `summary` take it."""
        return self.predictor.layers[0].inner

    @property
    def hyperparameters(self) -> Learner:
        """The learner's options, with the values that tuning and the fit chose."""
        return self.predictor.layers[0].learner.as_fitted(self.model)

    @property
    def xnames(self) -> list[str]:
        """The features that the learner got, after every step."""
        return list(self.predictor.layers_of(PipelineModel)[0].xnames)

    @property
    def tuner(self) -> Search | None:
        return next((layer.search for layer in self.predictor.layers_of(TunedModel)), None)

    @property
    def varimp(self) -> "pd.Series[float] | None":
        return self.model.varimp()

    @property
    def execution_config(self) -> ExecutionConfig | None:
        return self.config.execution_config

    @property
    def question(self) -> str | None:
        return self.config.question

    @property
    def tested(self) -> Any:
        """What answers for its test results: itself or, after `refit()`, its assessment."""
        return self if "test" in self.samples or self.assessment is None else self.assessment

    def check_has_rows(self, user: str, *, of_training: bool = False) -> None:
        """`evaluate()` gives a model test rows, but cannot bring back those of its training."""
        if not ("training" in self.samples if of_training else self.samples):
            one = "mod" if self.config.outer_resampling_config is None else "mod.models[0]"
            other = "" if of_training else f", or score a table with evaluate({one}, new)"
            raise DataError(
                f"{user} needs a model's outcomes and predictions, but this one was saved with "
                f"rows=False. Use the file that has them{other}."
            )

    def procedure(self) -> list[str]:
        """The summary's lines that say what was done, and any threshold that came of it."""
        return [*self.stages(), *chosen_cuts([self.predictor.layers])]

    def sentences(self) -> list[str]:
        """One for each step, and each thing that was done around them."""
        return [each.sentence for each in self.predictor.told()]

    def stages(self) -> list[str]:
        """A line for the learner, each step, and each thing that was done around them."""
        learner = f"{self.algorithm} ({self.hyperparameters.description})"
        lines = learner, *self.outcome.told(), *(each.line for each in self.predictor.told())
        return list(map(legible, lines))

    def __str__(self) -> str:
        head = "\n".join([f"<{self.type}>", *self.procedure()])
        blocks = [head, *(metrics.text("  ") for metrics in self.metrics.values())]
        if self.assessment is not None:
            tested = self.assessment.procedure()[-1].replace("Tested", "Its procedure was tested")
            blocks += [tested, self.assessment.metrics_of("test").text("  ")]
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        metrics = {name.title(): each for name, each in self.metrics.items()}
        tables = metrics_tables({name: m.scores for name, m in metrics.items()}, metrics)
        return html_report(self.type, self.procedure(), tables)


@stored("Regression", observed=("samples", "evidence"))
@frozen(eq=False)
class Regression(Supervised):
    """A regression model.

    For each of `training`, `validation` and `test` it has `y_`, `predicted_` and `metrics_`
    properties, on the caller's index. `model`, `preprocessor`, `treatments`, `selection`,
    `decomposition` and `tuner` are what was fitted.
    """

    type = "Regression"


@stored("Survival", observed=("samples", "evidence"))
@frozen(eq=False)
class Survival(Supervised):
    """A model of the time to an event: as `Regression`, but `y_` has the follow-up and the event.

    `predicted_` is the risk by the horizon or, with none, the risk score.
    """

    type = "Survival"


@stored("Classification", observed=("samples", "evidence"))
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
        return self.metrics["training"]["positive_class"]  # type: ignore[no-any-return]

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive one of two classes is predicted."""
        cut = self.predictor.layers[-1].threshold
        return THRESHOLD if cut is None and self.positive_class is not None else cut

    @property
    def calibration(self) -> Calibrator | None:
        """The last map that the probabilities go through, if they are calibrated."""
        layers = self.predictor.layers_of(CalibratedModel)
        return layers[-1].calibrator if layers else None
