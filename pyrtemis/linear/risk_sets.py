"""Sums over those at risk at each event, which are all that Cox's partial likelihood needs."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.outcomes.follow_up import FollowUp


@frozen(eq=False)
class RiskSets:
    """Rows are in `order`: by stratum, and then as in `FollowUp`. The rest is in that order too.

    - `opens`: the rows that start a stratum.
    - `events`: the places of the events. `ties` has the first of each run of tied ones, among
      `events`, and then their number.
    - `gone`: for each event, the share of its tie that is taken to have left the set (Efron, 1977).
    - `mass`: for each event, the mean weight of its tie.
    """

    order: Ints
    weights: Floats
    opens: Bools
    events: Ints
    ties: Ints
    gone: Floats
    mass: Floats

    @classmethod
    def of(
        cls, follow_up: FollowUp, weights: Floats | None, strata: Ints | None = None
    ) -> "RiskSets":
        order, opens = follow_up.order, np.zeros(len(follow_up.order), dtype=bool)
        if strata is not None:
            order = order[strata[order].argsort(kind="stable")]
            opens[1:] = np.diff(strata[order]) != 0
        events = np.flatnonzero(follow_up.events[order])
        is_first = np.ones(len(events) + 1, dtype=bool)
        is_first[1:-1] = np.diff(follow_up.steps[order[events]]) | np.diff(opens.cumsum()[events])
        ties = np.flatnonzero(is_first)
        sizes = np.diff(ties)
        gone = (np.arange(len(events)) - ties[:-1].repeat(sizes)) / sizes.repeat(sizes)
        own = np.ones(len(order)) if weights is None else weights[order]
        mass = (np.add.reduceat(own[events], ties[:-1]) / sizes).repeat(sizes)
        return cls(order, own, opens, events, ties, gone, mass)

    def sums(self, values: Floats, weights: Floats) -> Floats:
        """For each event, the weighted sum over its set of each row of `values`."""
        result = np.empty((len(values), len(self.events)))
        _sums(values, weights, self.opens, self.events, self.ties, self.gone, result)
        return result

    def shares(self, values: Floats) -> Floats:
        """The reverse: for each case, the sum of `values` over the events of its time at risk."""
        result = np.empty((len(values), len(self.order)))
        _shares(values, self.opens, self.events, self.ties, self.gone, result)
        return result


@kernel
def _sums(
    values: Floats,
    weights: Floats,
    opens: Bools,
    events: Ints,
    ties: Ints,
    gone: Floats,
    result: Floats,
) -> None:
    for k in range(len(values)):
        own, total, row = values[k], 0.0, 0
        for tie in range(len(ties) - 1):
            first, stop = ties[tie], ties[tie + 1]
            for each in range(row, events[first]):
                total = (0.0 if opens[each] else total) + own[each] * weights[each]
            total = 0.0 if opens[events[first]] else total
            tied, row = 0.0, events[stop - 1] + 1
            for each in range(events[first], row):
                tied += own[each] * weights[each]
            for event in range(first, stop):
                result[k, event] = total + (1 - gone[event]) * tied
            total += tied


@kernel
def _shares(
    values: Floats, opens: Bools, events: Ints, ties: Ints, gone: Floats, result: Floats
) -> None:
    for k in range(len(values)):
        total, spared, tie, start = 0.0, 0.0, len(ties) - 2, len(opens)
        for row in range(len(opens) - 1, -1, -1):
            if tie >= 0 and row == events[ties[tie + 1] - 1]:
                spared, start = 0.0, events[ties[tie]]
                for event in range(ties[tie], ties[tie + 1]):
                    total += values[k, event]
                    spared += values[k, event] * gone[event]
                tie -= 1
            result[k, row] = total - (spared if row >= start else 0.0)
            total = 0.0 if opens[row] else total
