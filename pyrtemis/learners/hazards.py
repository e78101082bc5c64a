"""What models of survival share: risks at chosen times, and a baseline for proportional hazards."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.learners.base import Model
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
        cls, y: SurvivalOutcome, sets: RiskSets, steps: Floats, strata: Ints | None = None
    ) -> "BaselineHazard":
        """From what each event of `sets` adds to it."""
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


def proportional(scores: Floats, baseline: Floats) -> SurvivalPrediction:
    """From log hazard ratios, and the baseline at each time: in one row, or a row for each case."""
    if not baseline.shape[1]:
        return SurvivalPrediction.of_scores(scores)
    return SurvivalPrediction.of_hazards(np.exp(scores.clip(max=300))[:, None] * baseline)
