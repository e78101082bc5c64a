"""The rows that regions are calibrated on, and the checks that no model has seen them."""

from typing import Any, cast

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.applying.models import new_frame
from pyrtemis.assessing.study import cases_like, n_trained_on
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.digests import Digests, row_digests
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import positions_of
from pyrtemis.data.table import Table
from pyrtemis.regions.yardstick import Yardstick
from pyrtemis.resampling.overlap import TO_REFUSE, case_keys, n_copied, risk_keys
from pyrtemis.training.calibrated import (
    FEATURE,
    CalibratedClassification,
    CalibratedClassificationRes,
)
from pyrtemis.training.data import Truth, check_groups_apart, held_out_set
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised


@frozen(eq=False)
class UnseenRows:
    """`rows` of a table, each with the number of a model that was not trained on it."""

    truth: Truth
    rows: Ints
    models: Ints

    @classmethod
    def whole(cls, truth: Truth) -> "UnseenRows":
        return cls(truth, np.arange(len(truth.y)), np.zeros(len(truth.y), dtype=np.intp))

    @property
    def units(self) -> Ints:
        """What is drawn independently: each row's group, or else the row."""
        return self.rows if self.truth.groups is None else self.truth.groups[self.rows]

    @property
    def digests(self) -> Digests:
        """A model of format 1 kept none, so each of its rows passes for unlike any other."""
        digests = self.truth.digests
        return self.rows.astype(np.uint64) if digests is None else digests[self.rows]

    def yardstick(self, scores: Floats, alpha: float) -> tuple[Yardstick, int]:
        """From a score for each of `rows`. Also gives the number of distinct rows that count."""
        counts: Bools = ~np.isnan(scores)
        if unscored := len(np.unique(self.rows[~counts])):
            text = "Rows with no prediction were left out of the calibration: {}."
            warn(DataWarning, text, {self.truth.y.name: unscored})
        if (weights := self.truth.weights) is not None:
            counts &= weights[self.rows] > 0
            weights = weights[self.rows[counts]]
        noun = "row" if self.truth.groups is None else "group"
        yardstick = Yardstick.of(
            scores[counts], self.models[counts], self.units[counts], noun, alpha, weights
        )
        return yardstick, int(np.count_nonzero(np.bincount(self.rows[counts])))


def folds_of(mod: SupervisedRes) -> UnseenRows:
    """Every fold's test rows, one fold after another."""
    if isinstance(mod, CalibratedClassificationRes):
        raise ConfigError(
            "calibrate() fitted this model's calibrators on its test rows, so their errors are not "
            "those of new rows. Use mod.uncalibrated, or train() with calibration_config."
        )
    if (name := mod.config.time_column()) is not None:
        raise ConfigError(
            f"CV+ needs rows that could come in any order, but these are in that of {name!r}. "
            "Train one model with the latest rows as dat_test, whose errors then calibrate it."
        )
    tests = [model.samples["test"] for model in mod.models]
    truth, rows = tests[0].truth, np.concatenate([test.rows for test in tests])
    if np.ptp(np.bincount(rows, minlength=len(truth.y))):
        raise ConfigError(
            f"CV+ needs folds that test every row equally often, which these "
            f"{counted(len(tests), 'resample')} do not. Train with setup_KFold() or setup_LOOCV(), "
            "and mend any fold that failed."
        )
    _check_grouped(mod.config.group_column(), truth, "The model")
    models = np.repeat(np.arange(len(tests)), [len(test.prediction) for test in tests])
    return UnseenRows(truth, rows, models)


def stored_test_of(mod: Supervised) -> UnseenRows:
    if "test" not in mod.samples:
        folds = "" if mod.config.time_column() else f" or {mod.config.how_to_resample()}"
        raise ConfigError(
            "conformal() needs rows that the model never saw, and this one keeps none. Pass such "
            f"a table as calibration, or train with dat_test{folds}."
        )
    test = mod.samples["test"]
    _check_grouped(mod.config.group_column(), test.truth, "The test sample")
    if isinstance(mod, CalibratedClassification):
        # Rows that evaluate() brought are known only by their calibrated probabilities.
        seen = mod.calibration_model.samples["training"]
        reused = "test" in mod.calibrated_on and mod.has_before("test")
        copied = n_copied(_risks(seen), _risks(test), TO_REFUSE)
        _check_calibrator(reused or copied > 0, "The test sample")
    if test.rows is not None:
        return UnseenRows(test.truth, test.rows, np.zeros_like(test.rows))
    _check_unseen(mod, test.truth, "The test sample")
    return UnseenRows.whole(test.truth)


def supplied(mod: Supervised, calibration: Any) -> tuple[UnseenRows, Table]:
    """The caller's calibration table, less the rows with no outcome, and its features."""
    name, group = mod.outcome.name, mod.config.group_column()
    frame = new_frame(mod, calibration, "calibration", mod.outcome.field)
    positions_of(frame, [*mod.predictor.schema.names, name], "calibration")
    if (gaps := as_column(name, frame[name]).is_missing()).any():
        text = "Rows with a missing outcome were left out of the calibration: {}."
        warn(DataWarning, text, {name: int(gaps.sum())})
        frame = frame[~gaps]
    if frame.empty:
        raise DataError(f"calibration has no row with a value of {name!r}. Give it some.")
    held_out = held_out_set(frame, cases_like(mod), group, "calibration", mod.config.weights)
    x, truth = held_out.cases.x, held_out.truth
    _check_grouped(group, truth, "calibration")
    _check_unseen(mod, truth, "calibration")
    if isinstance(mod, CalibratedClassification) and mod.calibration_model.samples:
        # The calibrator's one feature is the uncalibrated probability.
        raw = Column(Field(FEATURE), mod.uncalibrated.predictor.predict(x).values)
        given = evolve(truth, digests=row_digests(Table.of([raw], x.n_rows)))
        seen = mod.calibration_model.samples["training"].truth
        _check_calibrator(n_copied(_cases(seen), _cases(given), TO_REFUSE) > 0, "calibration")
    return UnseenRows.whole(truth), x


def _check_grouped(group: str | None, truth: Truth, subject: str) -> None:
    if group is not None and truth.groups is None:
        raise DataError(
            f"{subject} has no ids of {group!r}, and rows of one group cannot count as "
            f"independent. Calibrate on a table that has the column {group!r}."
        )


def _check_unseen(mod: Supervised, held_out: Truth, subject: str) -> None:
    if (training := mod.samples.get("training")) is None or training.truth.digests is None:
        return
    truth = training.truth
    rows = slice(None) if training.rows is None else training.rows
    if (group := mod.config.group_column()) and truth.group_ids is not None:
        assert truth.groups is not None
        ids = {"x": truth.group_ids[truth.groups[rows]], "calibration": held_out.group_ids}
        check_groups_apart({k: pd.DataFrame({group: v}) for k, v in ids.items()}, group)
    if n := n_trained_on(mod, held_out.digests, held_out.y, TO_REFUSE):
        raise DataError(
            f"{subject} holds {counted(n, 'row')} that the model was trained on. Their errors are "
            "too small, so regions would cover less than they state. Use rows that it never saw, "
            "or CV+ on a model with outer_resampling_config."
        )


def _check_calibrator(has_seen: bool, subject: str) -> None:
    if has_seen:
        raise DataError(
            f"{subject} holds rows that the model's calibrator was fitted on, so regions would "
            "cover less than they state. Pass other rows as calibration, or train() with "
            "calibration_config, which needs none set aside."
        )


def _risks(sample: Scored) -> Floats:
    return risk_keys(sample.prediction.values, sample.y)[sample.prediction.is_scored]


def _cases(truth: Truth) -> Digests:
    return case_keys(cast(Digests, truth.digests), truth.y)
