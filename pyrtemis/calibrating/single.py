"""Calibrating one model, on probabilities and labels that the caller gives."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import fields

from pyrtemis.calibrating.fitting import Trainer, calibrated
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, counted
from pyrtemis.core.notices import DataWarning, LeakageWarning, warn
from pyrtemis.data.columns import NUMERIC
from pyrtemis.data.table import Table
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.metrics.verbs import aligned_columns
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.reading import outcome_like
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.overlap import TO_WARN, n_copied, risk_keys
from pyrtemis.training.calibrated import CalibratedClassification
from pyrtemis.training.results import Classification, Scored

_CROSS_FOLDS = 10
_LEAKS = {
    "training": "The calibrator was fitted on the model's own training rows, where it seems surer "
    "than it is on others. Use rows that it has not seen, or train() with calibration_config.",
    "test": "The calibrator was fitted on the model's own test rows. Their calibrated predictions "
    "and metrics are therefore cross-fitted: each row's is from a calibrator that did not see it.",
}


def calibrate_one(
    model: Classification, probabilities: Any, labels: Any, trainer: Trainer
) -> CalibratedClassification:
    rows, index = _given_rows(probabilities, labels, model.outcome)
    trained = trainer.train(rows, index)
    places = {name: _places(scored, rows) for name, scored in model.samples.items()}
    seen = {name: at for name, at in places.items() if at is not None}
    for name in seen.keys() & _LEAKS.keys():
        warn(LeakageWarning, _LEAKS[name])
    test = None
    if "test" in seen:
        test = _cross_fitted(model.samples["test"], seen["test"], rows, trainer)
    after = calibrated(model, trainer.calibrator(trained), test)
    return CalibratedClassification(
        *(getattr(after, spec.name) for spec in fields(Classification)),
        uncalibrated=model,
        calibration_model=trained,
        calibrated_metrics=after.metrics,
        calibrated_on=tuple(seen),
    )


def _given_rows(probabilities: Any, labels: Any, like: Outcome) -> tuple[Scoring, "pd.Index[Any]"]:
    if isinstance(probabilities, pd.DataFrame) and like.levels[1] in probabilities:
        probabilities = probabilities[like.levels[1]]
    if getattr(probabilities, "name", None) == like.levels[0]:
        raise DataError(
            f"predicted_probabilities are named {like.levels[0]!r}, but the positive class is "
            f"{like.levels[1]!r}. Give that class's probabilities, as predict() does."
        )
    columns = aligned_columns(predicted_probabilities=probabilities, true_labels=labels)
    kept = np.flatnonzero(~(columns[0].is_missing() | columns[1].is_missing()))
    if not len(kept):
        raise DataError("No case has both a probability and a label. Give some to calibrate on.")
    if n_lost := len(columns[0]) - len(kept):
        warn(DataWarning, f"Calibration left out {counted(n_lost, 'case')} with a missing value.")
    risks, y = (column.take(kept) for column in columns)
    if risks.kind not in NUMERIC or risks.values.min() < 0 or risks.values.max() > 1:
        raise DataError("predicted_probabilities must be numbers from 0 to 1, as from predict().")
    index = probabilities.index[kept] if isinstance(probabilities, pd.Series) else pd.Index(kept)
    return Scoring(outcome_like(y, like, "true_labels"), like.prediction(risks.values)), index


def _places(sample: Scored, given: Scoring) -> Ints | None:
    """Where among the given rows each of a sample's is, or -1. None if no more than by chance."""
    own, other = (risk_keys(rows.prediction.values, rows.y) for rows in (sample, given))
    if not n_copied(own[sample.prediction.is_scored], other, TO_WARN):
        return None
    # Numbering the rows that share a key lets each be matched once.
    ours, theirs = (
        pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys, dropna=False).cumcount()])
        for keys in (own, other)
    )
    places: Ints = theirs.get_indexer(ours)
    return places


def _cross_fitted(test: Scored, places: Ints, given: Scoring, trainer: Trainer) -> Floats:
    trainer.check_unordered()
    values = np.empty(len(places))
    cases = Cases(Table.of([], len(places)), test.y, groups=test.truth.groups)
    for _, fold in Context().folds(cases, _CROSS_FOLDS):
        kept = np.setdiff1d(np.arange(len(given.y)), places[fold])
        rest = Scoring(given.y.take(kept), given.prediction.take(kept))
        calibrator = trainer.calibrator(trainer.train(rest, pd.Index(kept)))
        values[fold] = calibrator(test.prediction.values[fold])
    return values
