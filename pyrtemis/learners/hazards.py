"""What models of survival share: risks at chosen times, and a baseline for proportional hazards."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer, Explainer
from pyrtemis.learners.base import Model
from pyrtemis.linear.cox import WIDEST, PartialLikelihood
from pyrtemis.linear.design import Design, Levels, LinearPredictor
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.outcomes.follow_up import reached
from pyrtemis.outcomes.survival import SurvivalOutcome, SurvivalPrediction


@frozen(eq=False, kw_only=True)
class SurvivalModel(Model):
    """It predicts risks at `times` or, if there are none, a score."""

    times: Floats

    def at_times(self, times: Floats) -> Self:
        return evolve(self, times=times)


@stored("BaselineHazard")
@frozen(eq=False)
class BaselineHazard:
    """Each stratum's cumulative hazard at a score of 0, which `rises` at the times of its events.

    The strata follow one another, and `starts` has the first place of each, and then the end.
    """

    rises: Floats
    hazards: Floats
    starts: Ints

    @classmethod
    def of(
        cls, y: SurvivalOutcome, sets: RiskSets, scores: Floats, strata: Ints | None = None
    ) -> "BaselineHazard":
        """From the training rows' scores, in the order of `sets`, as R's `survfit` has it."""
        steps = PartialLikelihood.at(sets, np.empty((0, len(scores))), scores).baseline_steps
        rows = sets.order[sets.events[sets.ties[:-1]]][::-1]
        own = np.zeros(len(rows), dtype=np.intp) if strata is None else strata[rows]
        order, n_strata = own.argsort(kind="stable"), 1 if strata is None else strata.max() + 1
        starts = own[order].searchsorted(np.arange(n_strata + 1))
        parts = np.split(np.add.reduceat(steps, sets.ties[:-1])[::-1][order], starts[1:-1])
        rises = y.follow_up.times[y.follow_up.steps[rows[order]]]
        return cls(rises, np.concatenate([part.cumsum() for part in parts]), starts)

    def at(self, times: Floats) -> Floats:
        """A row for each stratum, and a column for each time."""
        result = np.zeros((len(self.starts) - 1, len(times)))
        for row, start, stop in zip(result, self.starts[:-1], self.starts[1:], strict=True):
            row[:] = np.append(0, self.hazards[start:stop])[reached(self.rises[start:stop], times)]
        return result


@frozen(eq=False)
class ProportionalModel(SurvivalModel):
    """A row's hazard is its stratum's `baseline`, times the exponential of its score.

    That score is its columns times the `coefficients`, less `center`.
    """

    design: Design
    coefficients: Floats
    center: float
    baseline: BaselineHazard
    strata: Levels | None

    @cached_property
    def _predictor(self) -> LinearPredictor:
        return self.design.predictor(-self.center, np.nan_to_num(self.coefficients))

    @cached_property
    def _hazards(self) -> Floats:
        """At `times`: of each stratum, of an unseen one, and of a missing one."""
        each = self.baseline.at(self.times)
        if self.strata is None:
            return each
        return np.vstack([each, self.strata.shares @ each, each[0] * np.nan])

    def _features(self, x: Table) -> Table:
        return x if self.strata is None else x.drop([self.strata.field.name])

    def _baselines(self, x: Table) -> Floats:
        if self.strata is None:
            return self._hazards
        return self._hazards.take(self.strata.codes(x[self.strata.field.name].as_factor()), axis=0)

    def n_coded_columns(self) -> int:
        return self.design.n_columns

    def predict(self, x: Table) -> SurvivalPrediction:
        scores = self._predictor(self._features(x))
        if not len(self.times):
            return SurvivalPrediction.of_scores(scores)
        ratios = np.exp(scores.clip(max=WIDEST))
        return SurvivalPrediction.of_hazards(ratios[:, None] * self._baselines(x))

    def explainer(self) -> Explainer | None:
        """On the scale of the log hazard, to which a stratum adds that of its baseline."""
        slopes, names, sources = (
            np.nan_to_num(self.coefficients),
            self.design.names,
            self.design.sources,
        )
        start, own = -self.center, () if self.strata is None else (self.strata.field.name,)
        if not len(self.times):
            own = ()
        elif not self._hazards[:, -1].all():
            return None
        elif not own:
            start += math.log(self._hazards[0, -1])

        def matrix(x: Table) -> Floats:
            baselines = [np.log(self._baselines(x)[:, -1]) for _ in own]
            return np.vstack([self.design.matrix(self._features(x)), *baselines])

        return AdditiveExplainer(
            link="cloglog" if len(self.times) else "identity",
            columns=(*names, *own),
            sources=(*sources, *own),
            matrix=matrix,
            coefficients=np.array([[start, *slopes, *[1] * len(own)]]),
        )

    @abstractmethod
    def comparable_varimp(self) -> "pd.Series[float]":
        """Each coefficient, times its column's standard deviation."""

    def coef(self) -> "pd.Series[float]":
        return pd.Series(self.coefficients, list(self.design.names), copy=True)

    def varimp(self) -> "pd.Series[float]":
        return self.coef().rename("Coefficient")
