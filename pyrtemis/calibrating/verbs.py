"""`calibrate()`, and the list of its calibrators."""

from typing import Any

from pyrtemis.calibrating.fitting import Trainer
from pyrtemis.calibrating.resampled import calibrate_each
from pyrtemis.calibrating.single import calibrate_one
from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.core.notices import one_warning_per_cause, write_line
from pyrtemis.core.options import instance, integer, optional
from pyrtemis.core.records import NamedList
from pyrtemis.learners.base import Learner
from pyrtemis.learners.isotonic import IsotonicHyperparameters
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.training.calibrated import CalibratedClassification, CalibratedClassificationRes
from pyrtemis.training.resampled import ClassificationRes
from pyrtemis.training.verbs import models_of

_a_resampler = optional(instance(ResamplerConfig, "a resampler's config, such as setup_KFold()"))


def calibrate(
    x: Any,
    predicted_probabilities: Any = None,
    true_labels: Any = None,
    hyperparameters: Learner | None = None,
    *,
    resampler_config: ResamplerConfig | None = None,
    train_verbosity: int = 0,
    verbosity: int = 1,
) -> CalibratedClassification | CalibratedClassificationRes:
    """Calibrate a trained model of two classes, by training another on its probabilities.

    To calibrate within training, which needs no rows set aside, give `train()` a
    `calibration_config`.

    - `x`: from `train()`.
    - `predicted_probabilities`, `true_labels`: for a single model, what `predict()` gives for rows
      that it has not seen, and their outcome.
    - `hyperparameters`: the calibrator, by default `setup_Isotonic()`. Any learner will do; its one
      feature is the probability itself.
    - `resampler_config`: for a resampled model, splits of each resample's test rows, within which
      it is calibrated. By default it is calibrated on the other resamples' test predictions.
    - `train_verbosity`: 1 shows the calibrators' progress.
    - `verbosity`: 0 for silence; 1 for the summary.
    """
    models_of(x, "calibrate", with_rows=False)[0].check_has_rows("calibrate()", of_training=True)
    if not isinstance(y := x.outcome, BinaryOutcome):
        other = (
            " For more, train() with calibration_config=setup_Calibration()." if y.levels else ""
        )
        raise DataError(
            f"calibrate() is for two classes, but the outcome {y.name!r} holds {y.holds}.{other}"
        )
    learner = optional(a_learner)("hyperparameters", hyperparameters) or IsotonicHyperparameters()
    if learner.balances_classes():
        raise ConfigError(
            "A calibrator with ifw=True would give probabilities for classes of equal size, which "
            "are no risks. Leave it out."
        )
    trainer = Trainer(learner, x.config, integer()("train_verbosity", train_verbosity))
    resampler, verbosity = (
        _a_resampler("resampler_config", resampler_config),
        integer()("verbosity", verbosity),
    )
    if resampler is not None and resampler.strata_column:
        raise ConfigError(
            "A model keeps none of its table's columns, so calibrate() stratifies by the outcome. "
            "Leave stratify_var out of resampler_config."
        )
    n_vectors = sum(given is not None for given in (predicted_probabilities, true_labels))
    model: CalibratedClassification | CalibratedClassificationRes
    with one_warning_per_cause():
        if not isinstance(x, ClassificationRes):
            if n_vectors < 2 or resampler is not None:
                raise ConfigError(
                    "A single model is calibrated on predicted_probabilities and true_labels, with "
                    "no resampler_config: calibrate(mod, predict(mod, rows), outcome(rows))."
                )
            model = calibrate_one(x, predicted_probabilities, true_labels, trainer)
        elif n_vectors or isinstance(x, CalibratedClassificationRes):
            raise ConfigError(
                "A resampled model is calibrated once, on its own test predictions. Give the model "
                "from train(), without predicted_probabilities or true_labels."
            )
        else:
            model = calibrate_each(x, resampler, trainer)
    if verbosity > 0:
        write_line(model)
    return model


def available_calibration(verbosity: int = 1) -> NamedList[str]:
    """The learners that are made for `calibrate()`, each with its description. It takes others too.

    - `verbosity`: 0 only returns them.
    """
    learner = IsotonicHyperparameters()
    calibrators = {learner.algorithm: learner.description}
    if integer()("verbosity", verbosity) > 0:
        write_line("\n".join(f"  {name}: {text}" for name, text in calibrators.items()))
    return NamedList.of(calibrators.items())
