"""The distribution of an outcome around a linear model, with its canonical link."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.linear.logistic import probability
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction
from pyrtemis.outcomes.numbers import NumericPrediction

_MEAN_RANGE = 1e-150, 1e150
"""Within it a count's deviance is finite, and can be squared."""


class Family(ABC):
    """As R's family objects. `mu` is the mean, `eta` its link, and `w` the cases' weights."""

    name: ClassVar[str]
    is_linear: ClassVar[bool] = False
    """Whether one step of least squares is the fit."""
    has_dispersion: ClassVar[bool] = False
    """Whether the variance has a scale that must be estimated."""
    predicted_as: ClassVar[type[Prediction]] = NumericPrediction

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def start(self, y: Floats, w: Floats, unit: float) -> tuple[Floats, Floats]:
        """R's starting `mu` and `eta`, where a case of weight `unit` counts as one."""

    @abstractmethod
    def working_weights(self, mu: Floats, w: Floats) -> Floats: ...

    @abstractmethod
    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        """Each case's, at a weight of 1."""

    def deviance(self, y: Floats, mu: Floats | float, w: Floats) -> float:
        return float(w @ self.deviances(y, mu))

    @abstractmethod
    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        """The AIC, less twice the rank."""

    def diverges(self, y: Floats, change: Floats, w: Floats) -> bool:
        """Whether the last `change` in `eta` shows that the coefficients grow without end."""
        return False

    def prediction(self, eta: Floats) -> Prediction:
        return self.predicted_as(self.mean(eta))


class Gaussian(Family):
    name = "gaussian"
    is_linear = has_dispersion = True

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mu: Floats) -> Floats:
        return mu

    def start(self, y: Floats, w: Floats, unit: float) -> tuple[Floats, Floats]:
        return y, y

    def working_weights(self, mu: Floats, w: Floats) -> Floats:
        return w

    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        return np.square(y - mu)

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        if deviance == 0:
            return -math.inf
        logs = 0.0 if weights is None else float(np.log(weights).sum())
        return len(y) * (math.log(2 * math.pi * deviance / len(y)) + 1) + 2 - logs


class Binomial(Family):
    name = "binomial"
    predicted_as = BinaryPrediction

    def mean(self, eta: Floats) -> Floats:
        return probability(eta)

    def link(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def start(self, y: Floats, w: Floats, unit: float) -> tuple[Floats, Floats]:
        mu = (w * y + unit / 2) / (w + unit)
        return mu, self.link(mu)

    def working_weights(self, mu: Floats, w: Floats) -> Floats:
        return w * mu * (1 - mu)

    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        return -2 * np.log(np.abs(1 - y - mu))

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        # R takes weights for numbers of trials here, and rounds them.
        return deviance if weights is None else self.deviance(y, mu, np.round(weights))

    def diverges(self, y: Floats, change: Floats, w: Floats) -> bool:
        """At a finite optimum the last step is tiny. If classes are separated, it is about 1."""
        if np.abs(change).max() < 0.5:
            return False
        gains = ((2 * y - 1) * change)[w > 0]
        return bool(gains.max() > 0.5 and gains.min() > -0.05 * gains.max())


class Poisson(Family):
    name = "poisson"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def link(self, mu: Floats) -> Floats:
        return np.log(mu)

    def start(self, y: Floats, w: Floats, unit: float) -> tuple[Floats, Floats]:
        return y + 0.1, self.link(y + 0.1)

    def working_weights(self, mu: Floats, w: Floats) -> Floats:
        return w * mu

    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        mu = np.clip(mu, *_MEAN_RANGE)
        return 2 * (y * np.log(np.where(y > 0, y, 1) / mu) - y + mu)

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        from scipy.special import gammaln, xlogy

        logs = xlogy(y, mu) - mu - gammaln(y + 1)
        return -2 * float(logs.sum() if weights is None else weights @ logs)


GAUSSIAN, BINOMIAL, POISSON = Gaussian(), Binomial(), Poisson()
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON)}


def usual_family(y: Outcome) -> Family:
    return BINOMIAL if isinstance(y, BinaryOutcome) else GAUSSIAN
