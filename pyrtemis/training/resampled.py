"""A procedure tested on outer resamples: one model for each, and their metrics together."""

from collections import Counter
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.audit.evidence import Evidence
from pyrtemis.composing.thresholded import chosen_cuts
from pyrtemis.core.errors import listed
from pyrtemis.core.html import html_report
from pyrtemis.core.notices import legible
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.data.expectations import Expectations
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.resampled import MetricsRes, across_resamples
from pyrtemis.outcomes.base import Outcome
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.results import Scored, Supervised, metrics_tables


def _of_each_model(name: str) -> Any:
    def get(self: "SupervisedRes") -> NamedList[Any]:
        return NamedList(self.models.keys(), tuple(map(attrgetter(name), self.models)))

    return property(get, doc=f"Each resample's `{name}`.")


def _of_config(name: str) -> Any:
    return property(attrgetter(f"config.{name}"), doc=f"The `{name}` of the call.")


@frozen(eq=False)
class SupervisedRes(Record):
    """What `RegressionRes` and `ClassificationRes` share."""

    type: ClassVar[str]

    config: SuperConfig
    """What `train()` was asked to do."""
    outer_resampler: Resampler
    models: NamedList[Supervised]
    """The model of each resample that succeeded."""
    evidence: Evidence | None = None
    """What `review()` needs for its leakage audit."""

    y_training = _of_each_model("y_training")
    y_test = _of_each_model("y_test")
    predicted_training = _of_each_model("predicted_training")
    predicted_test = _of_each_model("predicted_test")
    varimp = _of_each_model("varimp")
    preprocessor_config = _of_config("preprocessor_config")
    treatment_config = _of_config("treatment_config")
    selection_config = _of_config("selection_config")
    decomposition_config = _of_config("decomposition_config")
    tuner_config = _of_config("tuner_config")
    execution_config = _of_config("execution_config")
    question = _of_config("question")

    @property
    def outcome(self) -> Outcome:
        return self.models[0].outcome

    @property
    def expected(self) -> Expectations | None:
        return self.models[0].expected

    @property
    def algorithm(self) -> str:
        return self.models[0].algorithm

    @property
    def hyperparameters(self) -> Learner:
        """The learner's options as given. Each of `models` has those that its tuning chose."""
        return self.config.pipeline().learner

    @property
    def xnames(self) -> list[str]:
        """The features, before any step."""
        return [x for x in self.models[0].predictor.schema.names if x != self.config.exposure]

    @property
    def resample_ids(self) -> list[str]:
        """The resamples that succeeded."""
        return list(self.models.keys())

    @property
    def metrics_training(self) -> MetricsRes:
        return self.metrics_of("training")

    @property
    def is_pooled(self) -> bool:
        """Whether each resample tests one case or one group, so that all are scored together."""
        tests = [model.samples["test"] for model in self.models if model.samples]
        each_alone = bool(tests) and all(len(test.prediction) == 1 for test in tests)
        return each_alone or self.outer_resampler.type == "LOOCV"

    holds_rows = is_pooled  # Each resample's metrics then tell of its case.

    @property
    def metrics_test(self) -> MetricsRes:
        return self.metrics_of("test")

    def metrics_of(self, sample: str) -> MetricsRes:
        """Of `models`, as they predict."""
        each = NamedList(self.models.keys(), tuple(m.metrics[sample] for m in self.models))
        pooled = self.pooled().metrics if sample == "test" and self.is_pooled else None
        return across_resamples(sample.title(), each, pooled)

    def pooled(self) -> Scored:
        """Every resample's test predictions, one resample after another."""
        self.models[0].check_has_rows("out_of_fold")
        return Scored.pooled([model.samples["test"] for model in self.models])

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """Each row's prediction by the model that was tested on it, on the caller's index.

        The columns are `resample`, `true`, `predicted` and, for classes, `prob_<class>`; for
        survival, `followup` too. A row appears once for each resample that tested it:
        under K-fold, exactly once.
        """
        pooled = self.pooled()
        sizes = [len(model.samples["test"].prediction) for model in self.models]
        resamples = np.repeat(np.arange(len(sizes)), sizes)
        columns = {
            "resample": pd.Categorical.from_codes(resamples, pd.Index(self.resample_ids)),
            **self._true(pooled),
            "predicted": pooled.predicted().array,
        }
        columns |= self._probabilities(pooled)
        order = np.argsort(np.asarray(pooled.rows), kind="stable")
        return pd.DataFrame(columns, pooled.index).take(order)

    def _true(self, pooled: Scored) -> dict[str, Any]:
        return {"true": pooled.observed().array}

    def _probabilities(self, pooled: Scored) -> dict[str, Any]:
        return {}

    @property
    def selection_frequency(self) -> "pd.Series[float] | None":
        """The share of resamples in which each feature was selected, for those that ever were."""
        if self.config.selection_config is None:
            return None
        counts = Counter(name for model in self.models for name in model.selection.selected)
        shares = pd.Series(dict(counts.most_common()), dtype=float, name="frequency")
        return shares / len(self.models)

    def sentences(self) -> list[str]:
        """One for each step, and each thing that was done around them."""
        return _commonest([model.sentences() for model in self.models])

    def procedure(self) -> list[str]:
        """The summary's lines that say what was done."""
        lines = _commonest([model.stages() for model in self.models])
        lines += chosen_cuts([model.predictor.layers for model in self.models])
        tested = f"⟳ Tested using {self.outer_resampler.describe()}"
        if lost := sorted({*self.outer_resampler.names} - {*self.models.keys()}):
            tested += f", less {len(lost)} that failed: {listed(lost)}"
        return [*lines, legible(f"{tested}.")]

    def __str__(self) -> str:
        head = "\n".join([f"<Resampled {self.type} Model>", *self.procedure()])
        return "\n\n".join([head, self.metrics_training.text("  "), self.metrics_test.text("  ")])

    def _repr_html_(self) -> str:
        metrics = {"Training": self.metrics_training, "Test": self.metrics_test}
        scores: dict[str, Any] = {}
        for name, each in metrics.items():
            spread = {f"{name} mean": each.mean_metrics, f"{name} SD": each.sd_metrics}
            scores |= {f"{name}, pooled": each.mean_metrics} if each.pooled else spread
        tables = metrics_tables(scores, metrics)
        return html_report(f"Resampled {self.type} Model", self.procedure(), tables)


def _commonest(told: list[list[str]]) -> list[str]:
    """What most resamples tell of each stage. Tuning can make them differ."""
    found = (Counter(variants).most_common(1)[0] for variants in zip(*told, strict=True))
    return [
        text if n == len(told) else f"{text[:-1]} in {n} of {len(told)} resamples."
        for text, n in found
    ]


@stored("RegressionRes", observed=("evidence",))
@frozen(eq=False)
class RegressionRes(SupervisedRes):
    """A regression procedure, tested on outer resamples.

    `models` has each resample's `Regression`; `metrics_training` and `metrics_test` summarise
    them; `out_of_fold` has every test prediction in one table.
    """

    type = "Regression"


@stored("SurvivalRes", observed=("evidence",))
@frozen(eq=False)
class SurvivalRes(SupervisedRes):
    """A survival procedure on outer resamples: as `RegressionRes`."""

    type = "Survival"

    def _true(self, pooled: Scored) -> dict[str, Any]:
        (_, time), (_, event) = pooled.observed().items()
        return {"followup": time.array, "true": event.array}


@stored("ClassificationRes", observed=("evidence",))
@frozen(eq=False)
class ClassificationRes(SupervisedRes):
    """A classification procedure on outer resamples: as `RegressionRes`, with probabilities."""

    type = "Classification"

    predicted_prob_training = _of_each_model("predicted_prob_training")
    predicted_prob_test = _of_each_model("predicted_prob_test")
    threshold = _of_each_model("threshold")
    calibration = _of_each_model("calibration")
    positive_class = property(lambda self: self.models[0].positive_class)

    def _probabilities(self, pooled: Scored) -> dict[str, Any]:
        columns = pd.DataFrame(pooled.probabilities()).items()
        return {f"prob_{name}": column.array for name, column in columns}
