"""Cox's partial likelihood as the elastic net sees it, and how held-out cases judge a fit."""

from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.compiled import kernel
from pyrtemis.linear.cox import WIDEST, PartialLikelihood, hazard_ratios
from pyrtemis.linear.likelihood import MOST_DEVIANCE, Likelihood
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.outcomes.follow_up import FollowUp, reached
from pyrtemis.outcomes.survival import SurvivalOutcome


@frozen(eq=False)
class CoxLikelihood(Likelihood):
    """The cases are in the order of `sets`. An intercept changes nothing, and only centers."""

    sets: RiskSets

    @classmethod
    def of(cls, y: SurvivalOutcome, weights: Floats | None) -> "CoxLikelihood":
        shares = np.ones(len(y)) if weights is None else weights / weights.max()
        sets = RiskSets.of(y.follow_up, shares / shares.sum())
        return cls(y.values[sets.order], sets.weights, sets)

    @cached_property
    def _saturated(self) -> float:
        """Each tie of events has its risk set to itself."""
        sets, sizes = self.sets, np.diff(self.sets.ties)
        return -float(sets.mass @ np.log((1 - sets.gone) * sizes.repeat(sizes) * sets.mass))

    def null(self) -> Floats:
        return np.zeros(1)

    def derivatives(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        """The expected events bound the curvature from above, so no step is too long."""
        return self.sets.residuals(hazard_ratios(eta[0])[0])

    def deviance(self, eta: Floats) -> float:
        return 2 * (self._saturated - PartialLikelihood.at(self.sets, eta[:0], eta[0]).value)


@frozen(eq=False)
class HeldOutCox:
    """What each case would add to the training rows' deviance, less what it would with no features.

    That is the measure of Verweij and van Houwelingen (1993), one case at a time, and so a fold
    needs no risk sets of its own. The training rows are in the order of `sets`.
    """

    follow_up: FollowUp
    sets: RiskSets
    y: SurvivalOutcome
    weights: Floats

    def losses(self, eta: Floats, trained: Floats) -> Floats:
        return self._added(eta[:, 0], trained) - self._null

    @cached_property
    def _null(self) -> Floats:
        return self._added(np.zeros((1, len(self.y))), np.zeros((1, len(self.sets.order))))

    @cached_property
    def _table(self) -> tuple[Floats, Array, Array]:
        """The last arguments of `_against_trained`."""
        times, sets = self.follow_up.times, self.sets
        steps = self.follow_up.steps[sets.order]
        n_from = np.append(np.bincount(steps)[::-1].cumsum()[::-1], 0)
        places = n_from[[reached(times, self.y.time), times.searchsorted(self.y.time)]]
        events = np.bincount(n_from[steps[sets.events]], sets.weights[sets.events], len(steps) + 1)
        return sets.weights, events, places.astype(np.uint64)

    def _added(self, eta: Floats, trained: Floats) -> Floats:
        own, others = (np.exp(e.clip(-WIDEST, WIDEST, out=e), out=e) for e in (eta, trained))
        hazard, at_risk = _against_trained(others, *self._table)
        surprise = self.y.values * np.log1p(at_risk / (own * self.sets.weights.mean()))
        losses: Floats = 2 * surprise + (2 * own * hazard).clip(max=MOST_DEVIANCE)
        return losses


@kernel
def _against_trained(ratios: Floats, weights: Floats, events: Floats, places: Array) -> Floats:
    """For each fit, the cumulative hazard at each held-out case's time, and the risk left by then.

    A time goes by the number of training rows that are still at risk. `events` has the weight of
    the events at each, and `places` each case's number just after its own time, and just before.
    """
    result = np.empty((2, len(ratios), places.shape[1]))
    at_risk, hazard = np.zeros(len(events)), np.zeros(len(events))
    for k, own in enumerate(ratios):
        total = 0.0
        for row in range(len(own)):
            at_risk[row + 1] = total = total + weights[row] * own[row]
        total = 0.0
        for n in range(len(own), 0, -1):
            hazard[n - 1] = total = total + events[n] / at_risk[n]
        for case in range(places.shape[1]):
            result[0, k, case] = hazard[places[0, case]]
            result[1, k, case] = at_risk[places[1, case]]
    return result
