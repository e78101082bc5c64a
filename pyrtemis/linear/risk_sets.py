"""Sums over those at risk at each event, which are all that Cox's partial likelihood needs."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.outcomes.follow_up import FollowUp


@frozen(eq=False)
class RiskSets:
    """Rows are in `order`: by stratum, and then as in `FollowUp`. The rest is in that order too.

    - `bounds`: the row that starts each stratum, and then the end.
    - `events`: the places of the events. `ties` has the first of each run of tied ones, among
      `events`, and then their number.
    - `spans`: for each event, the places before its tie and after it in a running sum over the
      rows, which starts each stratum with a 0 of its own.
    - `gone`: for each event, the share of its tie that is taken to have left the set (Efron, 1977).
    - `mass`: for each event, the mean weight of its tie.
    """

    order: Ints
    weights: Floats
    bounds: Array
    events: Ints
    ties: Ints
    spans: Array
    gone: Floats
    mass: Floats

    @classmethod
    def of(
        cls, follow_up: FollowUp, weights: Floats | None, strata: Ints | None = None
    ) -> "RiskSets":
        order, bounds = follow_up.order, np.array([0, len(follow_up.order)])
        if strata is not None:
            order = order[strata[order].argsort(kind="stable")]
            bounds = np.insert(bounds, 1, 1 + np.flatnonzero(np.diff(strata[order])))
        events = np.flatnonzero(follow_up.events[order])
        passed = bounds[1:].searchsorted(events, "right")
        is_first = np.ones(len(events) + 1, dtype=bool)
        is_first[1:-1] = np.diff(follow_up.steps[order[events]]) | np.diff(passed)
        ties = np.flatnonzero(is_first)
        sizes = np.diff(ties)
        ranks, n_tied = np.arange(len(events)) - ties[:-1].repeat(sizes), sizes.repeat(sizes)
        before = events - ranks + passed
        spans = np.array([before, before + n_tied], np.uint64)
        own = np.ones(len(order)) if weights is None else weights[order]
        mass = (np.add.reduceat(own[events], ties[:-1]) / sizes).repeat(sizes)
        return cls(order, own, bounds.astype(np.uint64), events, ties, spans, ranks / n_tied, mass)

    def sums(self, values: Floats, weights: Floats) -> Floats:
        """For each event, the weighted sum over its set of each row of `values`."""
        return _sums(values, weights, self.bounds, self.spans, self.gone)

    def shares(self, values: Floats) -> Floats:
        """The reverse: for each case, the sum of `values` over the events of its time at risk."""
        return _shares(values, self.bounds, self.spans, self.gone)

    def residuals(self, ratios: Floats, g: Floats | None = None) -> tuple[Floats, Floats]:
        """Each case's events less those that its hazard ratio leads to expect, and those expected.

        Each event counts `g`, or else 1.
        """
        sets = self.bounds, self.spans, self.gone
        return _residuals(ratios, self.weights, self.events, self.mass, g, *sets)


@kernel
def _sums(values: Floats, weights: Floats, bounds: Array, spans: Array, gone: Floats) -> Floats:
    result, running = np.empty((len(values), len(gone))), np.zeros(len(weights) + len(bounds))
    for k, own in enumerate(values):
        for stratum in range(len(bounds) - 1):
            total, totals = 0.0, running[stratum + 1 :]
            for row in range(bounds[stratum], bounds[stratum + 1]):
                totals[row] = total = total + own[row] * weights[row]
        for event, share in enumerate(gone):
            before, after = running[spans[0, event]], running[spans[1, event]]
            result[k, event] = share * before + (1 - share) * after
    return result


@kernel
def _shares(values: Floats, bounds: Array, spans: Array, gone: Floats) -> Floats:
    result = np.empty((len(values), np.int64(bounds[-1])))
    for k, own in enumerate(result):
        marks = np.zeros(len(own) + len(bounds))
        for event, share in enumerate(gone):
            marks[spans[0, event]] += share * values[k, event]
            marks[spans[1, event]] += (1 - share) * values[k, event]
        for stratum in range(len(bounds) - 1):
            total, rises, row = 0.0, marks[stratum + 1 :], bounds[stratum + 1]
            while row > bounds[stratum]:
                row -= np.uint64(1)
                own[row] = total = total + rises[row]
    return result


@kernel
def _residuals(
    ratios: Floats,
    weights: Floats,
    events: Ints,
    mass: Floats,
    g: Floats | None,
    bounds: Array,
    spans: Array,
    gone: Floats,
) -> tuple[Floats, Floats]:
    steps = _sums(ratios.reshape(1, -1), weights, bounds, spans, gone)
    for event in range(len(events)):
        steps[0, event] = mass[event] / steps[0, event] * (1.0 if g is None else g[event])
    expected, residuals = _shares(steps, bounds, spans, gone)[0], np.empty(len(ratios))
    for row in range(len(ratios)):
        expected[row] *= weights[row] * ratios[row]
        residuals[row] = -expected[row]
    for event, row in enumerate(events.view(np.uint64)):
        residuals[row] += weights[row] * (1.0 if g is None else g[event])
    return residuals, expected
