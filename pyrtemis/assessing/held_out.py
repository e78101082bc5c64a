"""A model's test predictions, from one test set or many, and how sure a metric of them is."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.kish import effective_count
from pyrtemis.metrics.drift import outlasting, periods_of, spans_of
from pyrtemis.metrics.intervals import UNSET, Interval
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring, if_defined
from pyrtemis.metrics.uncertainty import (
    Paired,
    difference_of,
    interval_of,
    p_value_of,
    within,
)
from pyrtemis.outcomes.base import Prediction
from pyrtemis.training.data import Truth
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.training.verbs import models_of

_MODELS_COMPARED = 50


def as_tested(mod: Supervised | SupervisedRes) -> Supervised | SupervisedRes:
    """The model or, for one from `refit`, the assessment that holds its test results."""
    return mod.tested if isinstance(mod, Supervised) else mod


def tested_model(mod: Supervised | SupervisedRes, verb: str) -> Supervised | SupervisedRes:
    """`as_tested`, if that holds test rows."""
    if "test" in models_of(mod := as_tested(mod), verb)[0].samples:
        return mod
    raise ConfigError(
        f"{verb}() needs a test sample, and this model has none. Give train() dat_test or "
        f"{mod.config.how_to_resample()}, or use evaluate(mod, new)."
    )


@frozen(eq=False)
class HeldOut:
    """Predictions for the `rows` of a table, which repeat if several resamples tested one.

    - `folds`: the resample of each prediction, or None if all are scored together.
    - `stretch`: how much longer an interval is than if one fixed model had made them all.
    - `knows_groups`: false if groups were declared, but the test table came without them.
    - `fitted`, `unsteadiness`: see `_leaving_one_out`.
    """

    truth: Truth
    rows: Ints
    prediction: Prediction
    folds: Ints | None = None
    stretch: float = 1.0
    knows_groups: bool = True
    weights: Floats | None = None
    fitted: Prediction | None = None
    unsteadiness: float = 0.0

    @classmethod
    def of(cls, mod: Supervised | SupervisedRes) -> "HeldOut":
        """Under the test rows' case weights, if they have any."""
        return (tested := cls.unweighted(mod)).weighted(tested.truth.weights)

    @classmethod
    def unweighted(cls, mod: Supervised | SupervisedRes) -> "HeldOut":
        if isinstance(mod, Supervised):
            test = mod.samples["test"]
            known = test.truth.groups is not None or mod.config.group_column() is None
            rows = np.arange(len(test.prediction)) if test.rows is None else test.rows
            return cls(test.truth, rows, test.prediction, knows_groups=known)
        pooled = mod.pooled()
        sizes = [len(model.samples["test"].prediction) for model in mod.models]
        folds = None if mod.is_pooled else np.arange(len(sizes)).repeat(sizes)
        rows = np.asarray(pooled.rows)
        tested = cls(pooled.truth, rows, pooled.prediction, folds, _stretch(mod, rows))
        is_jackknife = mod.outer_resampler.type == "LOOCV" and len(sizes) > 2
        return _leaving_one_out(tested, mod) if is_jackknife else tested

    def where(self, kept: Bools) -> "HeldOut":
        """Some of the predictions."""
        return self._take(np.flatnonzero(kept))

    def _take(self, at: Ints) -> "HeldOut":
        folds = None if self.folds is None else self.folds[at]
        return evolve(self, rows=self.rows[at], prediction=self.prediction.take(at), folds=folds)

    def weighted(self, weights: Floats | None) -> "HeldOut":
        """With a weight for each row of the table. Those of weight 0 are left out."""
        if weights is None:
            return self
        own = weights[self.rows]
        # Equal weights are none, and keep the exact intervals and tests.
        are_equal = (own[own > 0] == own.max(initial=0)).all()
        return evolve(self, weights=None if are_equal else weights).where(own > 0)

    @cached_property
    def scoring(self) -> Scoring:
        """All the predictions together. Those of one row are one group, if none were declared."""
        weights = None if self.weights is None else self.weights[self.rows]
        groups, periods, spans = self.rows if self.n_cases < len(self.rows) else None, None, None
        if self.truth.groups is not None:
            groups = self.truth.groups[self.rows]
        if (times := self.truth.times) is not None:
            starts = spans = spans_of(own := times[self.rows])
            if groups is not None:
                # A group lies in the period in which it starts.
                np.minimum.at(firsts := np.full(groups.max(initial=0) + 1, np.inf), groups, own)
                if spans is not None and (own > firsts[groups]).any():
                    starts, periods = spans_of(firsts[groups]), periods_of(spans)
            groups = groups if starts is None else periods_of(starts)
        y = self.truth.y.take(self.rows)
        return Scoring.of(y, self.prediction, weights, groups, periods, spans)

    @cached_property
    def _by_fold(self) -> list[Scoring]:
        if self.folds is None:
            return []
        parts = np.split(np.arange(len(self.folds)), np.flatnonzero(np.diff(self.folds)) + 1)
        return [self._take(at).scoring for at in parts]

    @cached_property
    def n_cases(self) -> int:
        return int(np.count_nonzero(np.bincount(self.rows[self.prediction.is_scored])))

    def estimate(self, metric: Metric) -> float:
        if not self.n_cases:
            return math.nan
        return over_resamples(metric, self._by_fold, lambda: self.scoring)

    def interval(
        self, metric: Metric, level: float, *, may_drift: bool = True
    ) -> tuple[float, float, float]:
        """The estimate, and the two ends. Unless it `may_drift`, they are for the time tested."""
        estimate = self.estimate(metric)
        if not (self.knows_groups and math.isfinite(estimate)):
            return estimate, *UNSET
        [rows] = outlasting(metric, self.scoring) if may_drift else [self.scoring]
        ends = interval_of(metric, rows, level)
        if self.stretch > 1:
            ends = self._stretched(ends, estimate, self._together(metric), self.unsteadiness)
        return estimate, *within(ends, metric.bounds_for(self.scoring.y))

    def against(self, other: "HeldOut", metric: Metric, level: float) -> Paired:
        """The interval of this estimate less that of `other` for the same rows, and a p-value."""
        if not math.isfinite(difference := self.estimate(metric) - other.estimate(metric)):
            return UNSET, math.nan
        ours, theirs = outlasting(metric, self.scoring, other.scoring)
        ends, p_value = difference_of(metric, ours, theirs, level)
        if self.stretch == 1:
            return ends, p_value
        together = self._together(metric) - other._together(metric)
        ends = self._stretched(
            ends, difference, together, max(self.unsteadiness, other.unsteadiness)
        )
        return ends, p_value_of(difference, ends, level, ours.degrees_of_freedom)

    def _together(self, metric: Metric) -> Floats:
        """The score of all the predictions, and that of the `fitted` ones for the same rows."""
        scores = [metric.score(self.scoring)] * 2
        if self.fitted is not None and self.unsteadiness > 1:
            scores[1] = metric.score(evolve(self, prediction=self.fitted.take(self.rows)).scoring)
        return np.array(scores)

    def _stretched(
        self, ends: Interval, estimate: float, together: Floats, most: float
    ) -> Interval:
        """Small folds bias some means, and pooling biases others, so it reaches out from both.

        It goes on towards the fitted score, by up to `most` times as far.
        """
        pooled, fitted = together
        margins = self.stretch * (np.array(ends) - pooled)
        centres = [pooled, estimate]
        if most > 1 and math.isfinite(fitted):
            centres.append(np.clip(fitted, *(pooled + (most - 1) * margins)))
        return min(centres) + margins[0], max(centres) + margins[1]


def scoring_of(scored: Scored, *, weighted: bool = True) -> Scoring:
    """Any sample's rows that got a prediction, with their groups and case weights."""
    rows = np.arange(len(scored.prediction)) if scored.rows is None else scored.rows
    every = HeldOut(scored.truth, rows, scored.prediction)
    return every.weighted(scored.truth.weights if weighted else None).scoring


def over_resamples(metric: Metric, folds: list[Scoring], pooled: Callable[[], Scoring]) -> float:
    """The mean over resamples, as a model prints it. Where there is none, the pooled value."""
    each = [] if metric.pooled else [if_defined(metric.score, fold) for fold in folds]
    if each and np.isfinite(each).all():
        return float(np.mean(each, dtype=np.longdouble))
    return metric.score(pooled())


def _leaving_one_out(tested: HeldOut, mod: SupervisedRes) -> HeldOut:
    """Leaving a row out moves its prediction away from its outcome.

    Where a model is nearly flat, that is all that orders the rows, and the AUC can fall to 0. Its
    `fitted` predictions, of training rows, err the other way. `unsteadiness` is the jackknife's
    standard error of a prediction, over the predictions' spread, and is over 1 for such a model.
    """
    trained = [model.samples["training"] for model in mod.models[:_MODELS_COMPARED]]
    rows = np.concatenate([each.rows for each in trained])
    joined = Prediction.joined([each.prediction for each in trained])
    noise = pd.DataFrame(joined.values).groupby(rows).var().mean().sum() * (len(mod.models) - 1)
    spread = pd.DataFrame(tested.prediction.values).var().sum()
    fitted = joined.take(np.unique(rows, return_index=True)[1])
    return evolve(tested, fitted=fitted, unsteadiness=math.sqrt(noise / spread) if spread else 0)


def _stretch(mod: SupervisedRes, tested: Ints) -> float:
    """Nadeau and Bengio (2003) take a training row to add as much variance as a test row does.

    So the variance grows by the ratio of test to training rows. Each is counted once over all
    resamples, and test rows by Kish's rule, which makes the ratio 1 for folds.
    """
    trained = np.zeros(mod.outer_resampler.n_rows, dtype=bool)
    for model in mod.models:
        trained[model.samples["training"].rows] = True
    return math.sqrt(1 + effective_count(np.bincount(tested)) / np.count_nonzero(trained))
