"""Training a calibrator on scored rows, and putting it behind a model."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.composing.calibrated import CalibratedModel
from pyrtemis.composing.thresholded import ThresholdedModel
from pyrtemis.composing.wrapper import WrapperModel
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.data.frames import to_series
from pyrtemis.execution.configs import SerialExecutionConfig
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.results import measure
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.classes import BinaryPrediction
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.training.calibrated import FEATURE, TrainedCalibrator
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.results import Classification, Supervised
from pyrtemis.training.run import fit_and_test, prepare
from pyrtemis.training.verbs import models_of


@frozen
class Trainer:
    """Trains `learner` as a calibrator for a model that was trained by `config`, on its seed."""

    learner: Learner
    config: SuperConfig
    verbosity: int = 0

    def train(
        self, rows: Scoring, index: "pd.Index[Any]", resampler: ResamplerConfig | None = None
    ) -> Any:
        """What `train()` gives on a table of the probabilities and the true labels."""
        if not (counts := rows.y.level_counts()).all():
            raise DataError(
                f"No row to calibrate on has the class {rows.y.levels[counts.argmin()]!r}. Give "
                "more rows or, for a resampled model, leave out resampler_config."
            )
        groups = None if rows.groups is None else self.config.group_column()
        columns: dict[str, Any] = {} if groups is None else {groups: rows.groups}
        columns |= {FEATURE: rows.prediction.values, "true_labels": to_series(rows.y, index).array}
        config = SuperConfig(
            groups=groups,
            hyperparameters=self.learner,
            outer_resampling_config=resampler,
            execution_config=SerialExecutionConfig(seed=self.config["execution_config"].seed),
            verbosity=self.verbosity,
        )
        return fit_and_test(prepare(config, pd.DataFrame(columns, index), {}, rows.weights))

    def check_unordered(self) -> None:
        """Call before test rows are calibrated on one another."""
        if (name := self.config.time_column()) is not None:
            raise ConfigError(
                f"calibrate() would calibrate test rows on others whose {name!r} is later. Give "
                "train() calibration_config=setup_Calibration(), which looks only backwards."
            )

    def calibrator(self, trained: Any, where: str = "") -> TrainedCalibrator:
        models = models_of(trained, "calibrate")
        calibrator = TrainedCalibrator(
            tuple(model.predictor.model for model in models),
            self.learner.core.description + where,
        )
        if (ends := calibrator(np.array([0.0, 1.0])))[0] > ends[1]:
            warn(
                FitWarning,
                "The calibrator reverses the model's ranking: a higher probability gets a lower "
                "one. Check that the probabilities are of the positive class; if so, the model has "
                "no signal in these rows.",
            )
        return calibrator


def calibrated(
    model: Supervised, calibrator: TrainedCalibrator, test: Floats | None = None
) -> Classification:
    """`model` behind `calibrator`. `test` is for test rows that the calibrator has seen."""
    curve = CalibratedModel(model.hyperparameters, model.predictor.model, calibrator)
    top: WrapperModel = curve
    # A threshold that was chosen moves along with the probabilities. One that was given is a risk.
    if isinstance(cut := model.config.threshold, float):
        top = ThresholdedModel(model.hyperparameters, top, cut)
    samples = {}
    for name, scored in model.samples.items():
        values = curve.after(scored.prediction).values if name != "test" or test is None else test
        prediction = BinaryPrediction.cut_at(values, top.threshold)
        if values is test and top is curve and curve.threshold is not None:
            # These are from other calibrators, each of which would move the threshold elsewhere.
            prediction = prediction.labelled(scored.prediction.labels())
        metrics = measure(scored.y, prediction, scored.metrics.sample)
        samples[name] = evolve(scored, prediction=prediction, metrics=metrics)
    each = {name: scored.metrics for name, scored in samples.items()}
    predictor = evolve(model.predictor, model=top)
    return Classification(model.config, predictor, each, model.expected, samples, model.evidence)
