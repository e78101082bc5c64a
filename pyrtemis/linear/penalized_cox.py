"""Cox's partial likelihood as the elastic net sees it, and how held-out cases judge a fit."""

from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.linear.cox import WIDEST, PartialLikelihood
from pyrtemis.linear.likelihood import MOST_DEVIANCE, Likelihood
from pyrtemis.linear.risk_sets import RiskSets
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
        null, *fits = map(self._added, [np.zeros(eta.shape[-1]), *eta[:, 0]])
        return np.array(fits) - null

    def _added(self, eta: Floats) -> Floats:
        follow_up, weights = self.trained.follow_up, self.training_weights
        trained, own = np.split(np.exp(eta.clip(-WIDEST, WIDEST)), [len(weights)])
        table = follow_up.table(weights * trained)
        events = np.bincount(follow_up.steps, weights * self.trained.values)
        hazard = np.append(0, (events / table.at_risk).cumsum())[table.reached(self.y.time)]
        others = np.append(table.at_risk, 0)[table.times.searchsorted(self.y.time)]
        surprise = self.y.values * np.log1p(others / (own * weights.mean()))
        losses: Floats = 2 * surprise + (2 * own * hazard).clip(max=MOST_DEVIANCE)
        return losses
