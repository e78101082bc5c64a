"""Cox's partial likelihood as the elastic net sees it, and how held-out cases judge a fit."""

from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.linear.cox import WIDEST, PartialLikelihood
from pyrtemis.linear.likelihood import MOST_DEVIANCE, Likelihood
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.outcomes.follow_up import reached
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

    def _at(self, eta: Floats) -> PartialLikelihood:
        return PartialLikelihood(self.sets, eta[:0], eta[0])

    @cached_property
    def _saturated(self) -> float:
        """Each tie of events has its risk set to itself."""
        sets, sizes = self.sets, np.diff(self.sets.ties)
        return -float(sets.mass @ np.log((1 - sets.gone) * sizes.repeat(sizes) * sets.mass))

    def null(self) -> Floats:
        return np.zeros(1)

    def derivatives(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        """The expected events bound the curvature from above, so no step is too long."""
        return self._at(eta).residuals()

    def deviance(self, eta: Floats) -> float:
        return 2 * (self._saturated - self._at(eta).value)


@frozen(eq=False)
class HeldOutCox:
    """What each case would add to the training rows' deviance, less what it would with no features.

    That is the measure of Verweij and van Houwelingen (1993), one case at a time, and so a fold
    needs no risk sets of its own. `eta` has the `trained` cases, and then those of `y`.
    """

    trained: SurvivalOutcome
    training_weights: Floats
    y: SurvivalOutcome
    weights: Floats

    def losses(self, eta: Floats) -> Floats:
        return self._added(eta[:, 0]) - self._null

    @cached_property
    def _null(self) -> Floats:
        return self._added(np.zeros((1, len(self.trained) + len(self.y))))

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """For each held-out case: the training times that it reached, and those before its own."""
        times = self.trained.follow_up.times
        return reached(times, self.y.time), times.searchsorted(self.y.time)

    @cached_property
    def _events(self) -> Floats:
        return self.trained.follow_up.table(self.training_weights).events

    def _added(self, eta: Floats) -> Floats:
        steps, weights = self.trained.follow_up.steps, self.training_weights
        trained, own = np.split(np.exp(eta.clip(-WIDEST, WIDEST)), [len(weights)], axis=1)
        left = np.array([np.bincount(steps, weights * each) for each in trained])
        at_risk, hazard = np.zeros((2, len(eta), len(self._events) + 1))
        left[:, ::-1].cumsum(axis=1, out=at_risk[:, -2::-1])
        (self._events / at_risk[:, :-1]).cumsum(axis=1, out=hazard[:, 1:])
        hazard, others = hazard[:, self._places[0]], at_risk[:, self._places[1]]
        surprise = self.y.values * np.log1p(others / (own * weights.mean()))
        losses: Floats = 2 * surprise + (2 * own * hazard).clip(max=MOST_DEVIANCE)
        return losses
