"""The time until an event, which some rows were not followed long enough to see."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.errors import DataError, DataTypeError, counted, quoted
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import as_column
from pyrtemis.outcomes.base import Combine, Outcome, Prediction
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.outcomes.follow_up import TIED, FollowUp
from pyrtemis.outcomes.numbers import NumericOutcome

N_TIMES = 10
"""A prediction holds the risks at this many even steps up to the horizon."""
_LEAST_HAZARD = 1e-300
_EXTREME_SCORE = 300


@stored("SurvivalPrediction")
@frozen(eq=False)
class SurvivalPrediction(Prediction):
    """`risks` has a column for each of some times, and `values` is the last of them.

    `scores` are log hazards, up to a constant. They rank the rows as `values` do, and also where
    risks round to 1. With no times, the `values` are log hazards too.
    """

    scores: Floats
    risks: Floats

    @classmethod
    def of_scores(cls, scores: Floats) -> Self:
        return cls(scores, scores, np.empty((len(scores), 0)))

    @classmethod
    def of_hazards(cls, hazards: Floats) -> Self:
        """From cumulative hazards: a row for each case, and a column for each time."""
        risks = -np.expm1(-hazards)
        return cls(risks[:, -1].copy(), np.log(hazards[:, -1].clip(_LEAST_HAZARD)), risks)

    @classmethod
    def of_risks(cls, risks: Floats) -> Self:
        hazards = -np.log((1 - risks[:, -1]).clip(_LEAST_HAZARD))
        return cls(risks[:, -1].copy(), np.log(hazards.clip(_LEAST_HAZARD)), risks)

    @classmethod
    def combined(cls, parts: Sequence[Self], how: Combine) -> Self:
        names = "values", "scores", "risks"
        return cls(*(how([getattr(part, name) for part in parts]) for name in names))

    @property
    def whole(self) -> Floats:
        return self.risks if self.risks.shape[1] else self.values

    def labels(self) -> Array:
        return self.values

    def to_pandas(self, outcome: Field, index: "pd.Index[Any]") -> "pd.Series[float]":
        return pd.Series(self.values, index.view(), name=outcome.name, copy=True)


@stored("SurvivalOutcome")
@frozen(eq=False)
class SurvivalOutcome(Outcome):
    """`values` are 1 where the event was seen at `time`, and 0 where follow-up ended without it.

    - `given`, `labels`: the caller's column of events, and its values for censoring and the event.
    - `followup`: the name of the caller's column of times.
    - `longest`: the longest follow-up in the table given to `train()`. Nothing is learned from it.
    """

    type = "Survival"
    holds = "times to an event"
    predicted_as = SurvivalPrediction
    printed_metrics = ("c_index",)
    headline_metric = loss_metric = reported_metric = "c_index"
    baseline_name = "Kaplan-Meier curve"
    per_row = "values", "time"
    informative = "events"

    time: Floats
    given: Field
    labels: tuple[str, str]
    followup: str
    longest: float

    @property
    def times(self) -> Floats:
        """Those at which a model gives risks, unless it is asked for others."""
        return np.empty(0)

    @property
    def event(self) -> str:
        return f"{self.name} = {self.labels[1]}"

    @property
    def predicted(self) -> str:
        return f"risk score of {self.event}"

    @cached_property
    def follow_up(self) -> FollowUp:
        return FollowUp.of(self.time, self.values > 0)

    @property
    def sources(self) -> tuple[Field, ...]:
        return self.given, Field(self.followup)

    def like(self, column: Column, argument: str) -> Self:
        factor = column.as_factor().drop_unused()
        if unknown := [label for label in factor.levels if label not in self.labels]:
            raise DataError(
                f"The outcome {self.name!r} of {argument} holds {quoted(unknown)}, but the event "
                f"is {self.labels[1]!r} and censoring {self.labels[0]!r}. Mend the labels, or drop "
                "those rows."
            )
        is_event = np.array([label == self.labels[1] for label in factor.levels], dtype=float)
        return evolve(self, values=is_event.take(factor.values), time=np.zeros(len(column)))

    def beside(self, frame: pd.DataFrame) -> Self:
        return evolve(self, time=follow_up_times(as_column(self.followup, frame[self.followup])))

    def prediction(self, values: Floats) -> SurvivalPrediction:
        """From log hazards or, with a horizon, from a row of risks at `times` for each case."""
        values = np.asarray(values, dtype=np.float64)
        return (SurvivalPrediction.of_risks if values.ndim > 1 else SurvivalPrediction.of_scores)(
            values
        )

    @property
    def identities(self) -> Floats:
        return np.where(self.values > 0, self.time, -1 - self.time)

    @property
    def strata(self) -> Column:
        events, time = self.facets
        return events if self.values.min(initial=1) == 0 else time

    @property
    def facets(self) -> list[Column]:
        events = Column(Field(self.name, Kind.FACTOR, self.labels), self.values.astype(np.int32))
        return [events, Column(Field(self.followup), self.time)]

    @property
    def response(self) -> NumericOutcome:
        """Events less those expected with no features. A test of its means is the log-rank test."""
        expected = self.follow_up.table().hazard[1:].take(self.follow_up.steps)
        return NumericOutcome(self.field, self.values - expected)

    def residuals(self, prediction: Prediction) -> Floats:
        """Events less those expected, under a baseline hazard from these very rows."""
        assert isinstance(prediction, SurvivalPrediction)
        centered = prediction.scores - np.median(np.nan_to_num(prediction.scores))
        ratios = np.exp(centered.clip(-_EXTREME_SCORE, _EXTREME_SCORE))
        table = self.follow_up.table(np.nan_to_num(ratios, nan=1))
        hazard = (self.follow_up.table().events / table.at_risk).cumsum()
        residuals: Floats = self.values - ratios * hazard.take(self.follow_up.steps)
        return residuals

    def tally(self) -> dict[str, int]:
        n_events = int(self.values.sum())
        return {"Censored": len(self) - n_events, "Event": n_events}

    def n_informative(self, counts: Ints) -> int:
        return int(counts[1])

    def to_pandas(self, index: "pd.Index[Any]") -> pd.DataFrame:
        return pd.DataFrame({self.followup: self.time, self.name: self.values > 0}, index.view())

    def told(self) -> list[str]:
        return [f"Time to {self.event}, in {self.followup}."]

    def baseline(self, n_rows: int, weights: Floats | None = None) -> SurvivalPrediction:
        return SurvivalPrediction.of_scores(np.zeros(n_rows))

    def check_followed(self, argument: str, times: Floats) -> None:
        if times.max() > self.longest * (1 + TIED):
            raise DataError(
                f"{argument} reaches {times.max():g}, but the longest follow-up in "
                f"{self.followup!r} is {self.longest:g}, and nothing is known of risks after it. "
                "Give an earlier time, in the units of that column."
            )


@stored("HorizonOutcome")
@frozen(eq=False)
class HorizonOutcome(SurvivalOutcome):
    """With the time by which the risk of the event is wanted."""

    printed_metrics = "c_index", "auc", "brier_score", "integrated_brier_score"  # type: ignore[assignment]
    loss_metric = "brier_score"
    has_risks = True

    horizon: float

    @property
    def times(self) -> Floats:
        return np.arange(1, N_TIMES + 1) / N_TIMES * self.horizon

    @property
    def predicted(self) -> str:
        return f"risk by {self.followup} = {self.horizon:g}"

    def told(self) -> list[str]:
        return [f"Risk of {self.event} by {self.followup} = {self.horizon:g}."]

    def baseline(self, n_rows: int, weights: Floats | None = None) -> SurvivalPrediction:
        table = self.follow_up.table(weights)
        risks = 1 - table.survival[table.reached(self.times)]
        return SurvivalPrediction.of_risks(np.tile(risks, (n_rows, 1)))

    def seen_by(self, times: Floats, weights: Floats | None) -> tuple[Bools, Floats]:
        """A row for each time: who had the event by then, and weights that undo the censoring.

        A case whose state is known stands for those like it that were censored earlier (Graf and
        others, 1999), and these get 0. Past the end of all follow-up, every weight is 0.
        """
        follow_up, table = self.follow_up, self.follow_up.table(weights)
        steps, chances = follow_up.steps, table.followed
        cases = follow_up.events & (steps < table.reached(times)[:, None])
        before = table.times.searchsorted(times * (1 - TIED))
        inverse = np.divide(1, chances, out=np.zeros(len(chances)), where=chances > 0)
        stands_for = np.where(steps >= before[:, None], inverse[before, None], 0)
        np.copyto(stands_for, inverse.take(steps), where=cases)
        stands_for[chances[before] == 0] = 0
        return cases, stands_for if weights is None else stands_for * weights

    def aim(self, weights: Floats | None) -> tuple[Outcome, Floats]:
        [cases], [own] = self.seen_by(self.times[-1:], weights)
        by = f"by {self.followup} = {self.horizon:g}"
        field = Field(self.name, Kind.FACTOR, (f"no event {by}", f"event {by}"))
        return BinaryOutcome(field, cases.astype(np.int32)), own


def follow_up_times(column: Column) -> Floats:
    if column.kind not in NUMERIC:
        raise DataTypeError(
            f"The follow-up {column.name!r} holds {column.kind} values, not numbers. Give the "
            "length of each row's follow-up, such as (end - start) / pd.Timedelta(days=1)."
        )
    time: Floats = column.values.astype(np.float64)
    for fault, rows in {"missing or infinite": ~(time < math.inf), "negative": time < 0}.items():
        if rows.any():
            raise DataError(
                f"The follow-up {column.name!r} is {fault} in {counted(int(rows.sum()), 'row')}. "
                "Give the time from the start to the event or to the last contact, or drop those "
                "rows."
            )
    return time
