"""Calibrating each model of a resampled one, on the test predictions that it holds."""

import numpy as np
from attrs import evolve

from pyrtemis.calibrating.fitting import Trainer, calibrated
from pyrtemis.composing.calibrated import CalibrationConfig
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.core.records import NamedList
from pyrtemis.core.threads import check_cancelled
from pyrtemis.metrics.resampled import MetricsRes, across_resamples
from pyrtemis.metrics.results import Metrics
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.resampling.configs import CustomConfig, ResamplerConfig
from pyrtemis.training.calibrated import CalibratedClassificationRes
from pyrtemis.training.resampled import ClassificationRes
from pyrtemis.training.results import Scored


def calibrate_each(
    mod: ClassificationRes, resampler: ResamplerConfig | None, trainer: Trainer
) -> CalibratedClassificationRes:
    """With a `resampler`, each model is calibrated within its own test rows, as in rtemis.

    Without, it is calibrated on the other models' predictions for its training rows.
    """
    trainer.check_unordered()
    pooled = mod.pooled()
    sizes = [len(model.samples["test"].prediction) for model in mod.models]
    owner = np.repeat(np.arange(len(sizes)), sizes)
    usable = pooled.prediction.is_scored
    trained, models = {}, {}
    for position, (name, model) in enumerate(mod.models.items()):
        check_cancelled()
        is_own = owner == position
        if resampler is None:
            lent = usable & np.isin(_rows(pooled), _rows(model.samples["training"]))
            _check_some(name, lent)
            taken = np.flatnonzero(lent | (usable & is_own))
            others = NamedList(("Others",), (np.flatnonzero(lent[taken]),))
            splits: ResamplerConfig = CustomConfig(others)
        else:
            taken, splits = np.flatnonzero(usable & is_own), resampler
        trained[name] = own = _train(trainer, pooled, taken, splits)
        where = own.outer_resampler.describe() if resampler else "the other resamples' predictions"
        test = _held_out(own, taken, len(owner))[is_own]
        models[name] = calibrated(model, trainer.calibrator(own, f" with {where}"), test)
    after = ClassificationRes(mod.config, mod.outer_resampler, NamedList.of(models.items()))
    is_pooled = mod.is_pooled or any(each.is_pooled for each in trained.values())
    # So that refit() calibrates too, by the method of train() that is most like this one.
    method = "logistic" if trainer.learner.algorithm == "GLM" else "isotonic"
    return CalibratedClassificationRes(
        evolve(mod.config, calibration_config=CalibrationConfig(method)),
        mod.outer_resampler,
        after.models,
        mod.evidence,
        uncalibrated=mod,
        calibrator=trainer.learner.algorithm,
        metrics_training_calibrated=_across("training", trained, None),
        metrics_test_calibrated=_across(
            "test", trained, after.pooled().metrics if is_pooled else None
        ),
        calibration_models=NamedList.of(trained.items()),
    )


def _rows(scored: Scored) -> Ints:
    return np.asarray(scored.rows)


def _check_some(name: str, lent: Bools) -> None:
    if not lent.any():
        raise DataError(
            f"No other resample tested any training row of {name!r}, so there is nothing to "
            "calibrate it on. Give resampler_config=setup_KFold(n_resamples=5), or train() with "
            "calibration_config."
        )


def _train(
    trainer: Trainer, pooled: Scored, taken: Ints, splits: ResamplerConfig
) -> ClassificationRes:
    truth, rows = pooled.truth, _rows(pooled)[taken]
    weights = None if truth.weights is None else truth.weights[rows]
    groups = None if truth.groups is None else truth.groups[rows]
    scoring = Scoring(truth.y.take(rows), pooled.prediction.take(taken), weights, groups)
    trained: ClassificationRes = trainer.train(scoring, truth.index.take(rows), splits)
    return trained


def _held_out(trained: ClassificationRes, taken: Ints, n_rows: int) -> Floats:
    """Each row's mean over the calibrators that did not see it; NaN if all did."""
    tests = trained.pooled()
    places = taken[_rows(tests)]
    with np.errstate(invalid="ignore"):
        return np.bincount(places, tests.prediction.values, n_rows) / np.bincount(
            places, None, n_rows
        )


def _across(
    sample: str, trained: dict[str, ClassificationRes], pooled: Metrics | None
) -> MetricsRes:
    each = NamedList.of(
        (f"{outer}.{inner}", model.metrics[sample])
        for outer, own in trained.items()
        for inner, model in own.models.items()
    )
    return across_resamples(sample.title(), each, pooled)
