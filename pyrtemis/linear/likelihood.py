"""An outcome as the elastic net sees it: a loss of the linear predictors, with its derivatives."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.linear.family import BINOMIAL, FAMILIES, Family
from pyrtemis.outcomes.base import Outcome

MOST_DEVIANCE = -2 * np.log(1e-5)
"""As in `cv.glmnet`, no held-out case counts as less likely than 1e-5."""


@frozen(eq=False)
class Likelihood(ABC):
    """`eta` has a row for each linear predictor, and a column for each case."""

    y: Array
    weights: Floats

    @property
    def is_linear(self) -> bool:
        """Whether the deviance is the sum of squares about `y`."""
        return False

    @abstractmethod
    def null(self) -> Floats:
        """The best intercepts with no features. That of an absent class is infinite."""

    @abstractmethod
    def derivatives(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        """The log likelihood's slope along each cell of `eta[k]`, and minus its curvature."""

    @abstractmethod
    def deviance(self, eta: Floats) -> float:
        """Twice the log likelihood's distance from that of a perfect fit."""


class Losses(Protocol):
    """Held-out cases, whose `weights` add up to 1."""

    @property
    def weights(self) -> Floats: ...

    def losses(self, eta: Floats, trained: Floats) -> Floats:
        """What each is judged by. `eta` has a leading axis, of several fits, and `trained` has
        the first predictor of each for its own cases. Both are spent."""


@frozen(eq=False)
class CaseLikelihood(Likelihood):
    """One that is a sum over the cases."""

    @abstractmethod
    def deviances(self, eta: Floats) -> Floats:
        """Each case's, at a weight of 1. `eta` may have a leading axis, of several fits."""

    @abstractmethod
    def losses(self, eta: Floats, trained: Floats) -> Floats:
        """The deviances by which held-out cases are judged."""

    def deviance(self, eta: Floats) -> float:
        return float(self.deviances(eta) @ self.weights)


@frozen(eq=False)
class FamilyLikelihood(CaseLikelihood):
    """That of a GLM."""

    family: Family
    offset: Floats | None = None
    """Only for the Poisson family."""

    @property
    def is_linear(self) -> bool:
        return self.family.is_linear

    def null(self) -> Floats:
        if self.offset is not None:
            return np.log([self.y @ self.weights / (np.exp(self.offset) @ self.weights)])
        # Taken about one of its values, the mean of a constant is exact.
        return self.family.link(self.y[:1] + (self.y - self.y[0]) @ self.weights)

    def derivatives(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        mean = self._mean(eta[0])
        return self.weights * (self.y - mean), self.family.working_weights(mean, self.weights)

    def deviances(self, eta: Floats) -> Floats:
        return self.family.deviances(self.y, self._mean(eta[..., 0, :]))

    def _mean(self, eta: Floats) -> Floats:
        return self.family.mean(eta if self.offset is None else eta + self.offset)

    def losses(self, eta: Floats, trained: Floats) -> Floats:
        deviances = self.deviances(eta)
        return deviances.clip(max=MOST_DEVIANCE) if self.family is BINOMIAL else deviances


@frozen(eq=False)
class MultinomialLikelihood(CaseLikelihood):
    """One linear predictor for each class. `y` holds the classes' codes."""

    n_classes: int

    def null(self) -> Floats:
        return np.log(np.bincount(self.y, self.weights, self.n_classes))

    def derivatives(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        share = softmax(eta)[k]
        return self.weights * ((self.y == k) - share), BINOMIAL.working_weights(share, self.weights)

    def deviances(self, eta: Floats) -> Floats:
        return -2 * np.log(softmax(eta)[..., self.y, np.arange(len(self.y))])

    def losses(self, eta: Floats, trained: Floats) -> Floats:
        return self.deviances(eta).clip(max=MOST_DEVIANCE)


def softmax(eta: Floats) -> Floats:
    odds: Floats = np.exp(eta - eta.max(axis=-2, keepdims=True))
    odds /= odds.sum(axis=-2, keepdims=True)
    return odds


def likelihood_of(family: str, y: Outcome, weights: Floats | None) -> CaseLikelihood:
    """For one of glmnet's families, with weights that add up to 1."""
    values, weights, offset = y.with_offset(weights)
    shares = np.ones(len(y)) if weights is None else weights / weights.max(initial=0)
    shares /= shares.sum()
    if family == "multinomial":
        return MultinomialLikelihood(y.values, shares, len(y.levels))
    return FamilyLikelihood(values, shares, FAMILIES[family], offset)
