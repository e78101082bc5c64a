"""The distribution of an outcome around a linear model, with its link."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.linear.logistic import probability
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction
from pyrtemis.outcomes.counts import check_not_negative
from pyrtemis.outcomes.numbers import NumericPrediction

_MEAN_RANGE = 1e-150, 1e150
"""Within it a count's deviance is finite, and can be squared."""
LARGEST_MEAN = 1e50
"""Up to it, squared errors have a finite variance."""
_LONGEST_LEAP = 15


class Family(ABC):
    """As R's family objects. `mu` is the mean, `eta` its link, and `w` the cases' weights."""

    name: ClassVar[str]
    is_linear: ClassVar[bool] = False
    """Whether one step of least squares is the fit."""
    is_reweighted: ClassVar[bool] = True
    """Whether the working weights change from step to step."""
    n_newton_steps: ClassVar[int] = 0
    """How many may follow where R gives up. Under a canonical link, R's own steps are Newton's."""
    has_dispersion: ClassVar[bool] = False
    """Whether the variance has a scale that must be estimated."""
    predicted_as: ClassVar[type[Prediction]] = NumericPrediction

    def check(self, y: Outcome) -> None:
        """Refuse an outcome that it cannot describe."""
        if y.predicted_as is not self.predicted_as:
            raise unsuited_family(self.name, y)

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def start(self, y: Floats, w: Floats, unit: float) -> Floats:
        """R's starting `mu`, where a case of weight `unit` counts as one."""

    @abstractmethod
    def working_weights(self, mu: Floats, w: Floats) -> Floats: ...

    def scores(self, y: Floats, mu: Floats, w: Floats) -> Floats:
        """The log likelihood's slope along each `eta`. This is that of a canonical link."""
        return w * (y - mu)

    def newton(self, y: Floats, mu: Floats, w: Floats) -> tuple[Floats, Floats]:
        """The weights and scores of Newton's step. The working weights are only their mean."""
        return self.working_weights(mu, w), self.scores(y, mu, w)

    @abstractmethod
    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        """Each case's, at a weight of 1."""

    def deviance(self, y: Floats, mu: Floats | float, w: Floats) -> float:
        return float(w.dot(self.deviances(y, mu)))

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
    is_reweighted = False

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mu: Floats) -> Floats:
        return mu

    def start(self, y: Floats, w: Floats, unit: float) -> Floats:
        return y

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

    def start(self, y: Floats, w: Floats, unit: float) -> Floats:
        return (w * y + unit / 2) / (w + unit)

    def working_weights(self, mu: Floats, w: Floats) -> Floats:
        return w * mu * (1 - mu)

    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        chances: Floats = 1 - y - mu
        np.log(np.abs(chances, out=chances), out=chances)
        return np.multiply(chances, -2, out=chances)

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        # R takes weights for numbers of trials here, and rounds them.
        return deviance if weights is None else self.deviance(y, mu, np.round(weights))

    def diverges(self, y: Floats, change: Floats, w: Floats) -> bool:
        """At a finite optimum the last step is tiny. If classes are separated, it is about 1."""
        # Rows that are long decided may drift back meanwhile, at no cost.
        return bool(np.abs(change).max() > 0.5 and ((2 * y - 1) * change)[w > 0].max() > 0.5)


class LogLinear(Family):
    """A family with a log link, whose coefficients are logs of ratios."""

    def check(self, y: Outcome) -> None:
        super().check(y)
        check_magnitudes([y.name], y.values[None], LARGEST_MEAN)

    def mean(self, eta: Floats) -> Floats:
        return np.maximum(np.exp(eta), _MEAN_RANGE[0])

    def link(self, mu: Floats) -> Floats:
        return np.log(mu)

    def prediction(self, eta: Floats) -> Prediction:
        """A row far outside the training rows gets a huge mean, and not an infinite one."""
        return super().prediction(np.minimum(eta, math.log(LARGEST_MEAN)))


class Poisson(LogLinear):
    name = "poisson"

    def check(self, y: Outcome) -> None:
        super().check(y)
        check_not_negative(y, "Mend those rows, or leave family out.")

    def diverges(self, y: Floats, change: Floats, w: Floats) -> bool:
        """The log rate of rows that have no event keeps falling, by about 1 in each step."""
        return bool(change.min() < -0.5 and np.abs(change[y > 0]).max(initial=0) < 0.05)

    def start(self, y: Floats, w: Floats, unit: float) -> Floats:
        return y + 0.1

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


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    has_dispersion = True

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        return math.nan


class Gamma(LogLinear):
    name = "gamma"
    has_dispersion, is_reweighted, n_newton_steps = True, False, 75

    def check(self, y: Outcome) -> None:
        super().check(y)
        if n_rows := int(np.count_nonzero(y.values <= 0)):
            fix = (
                "Leave family out." if y.values.min() < 0 else "family='quasipoisson' takes zeros."
            )
            raise DataError(
                f"The outcome {y.name!r} is zero or negative in {counted(n_rows, 'row')}, but "
                f"family='gamma' takes only positive numbers. {fix}"
            )

    def start(self, y: Floats, w: Floats, unit: float) -> Floats:
        return y

    def working_weights(self, mu: Floats, w: Floats) -> Floats:
        return w

    def scores(self, y: Floats, mu: Floats, w: Floats) -> Floats:
        scores = w * (y / mu - 1)
        # This is the intercept's step, where the log of it is what is needed. From such a leap the
        # fit comes back by 1 in each step, and so R's never ends.
        leap = float(scores.sum() / w.sum())
        return scores * (math.log1p(leap) / leap) if leap > _LONGEST_LEAP else scores

    def newton(self, y: Floats, mu: Floats, w: Floats) -> tuple[Floats, Floats]:
        return (curvatures := w * y / mu), curvatures - w

    def deviances(self, y: Floats, mu: Floats | float) -> Floats:
        ratios = y / np.clip(mu, *_MEAN_RANGE)
        # A step that overflows must not pass for a good one.
        return np.where(mu > _MEAN_RANGE[1], np.inf, 2 * (ratios - 1 - np.log(ratios)))

    def minus_twice_log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats | None, deviance: float
    ) -> float:
        if deviance <= 0:
            return -math.inf
        w = np.ones(len(y)) if weights is None else weights
        shape = float(w.sum()) / deviance
        scaled = shape * y / mu
        return 2 - 2 * float(w @ (shape * np.log(scaled) - scaled - np.log(y) - math.lgamma(shape)))


GAUSSIAN, BINOMIAL, POISSON = Gaussian(), Binomial(), Poisson()
FAMILIES = {each.name: each for each in (GAUSSIAN, BINOMIAL, POISSON, QuasiPoisson(), Gamma())}


def unsuited_family(name: str | None, y: Outcome) -> ConfigError:
    holds = f"{len(y.levels)} classes" if y.levels else y.holds
    return ConfigError(
        f"family={name!r} does not suit the outcome {y.name!r}, which holds {holds}. "
        "Leave family out, or convert the outcome."
    )


def usual_family(y: Outcome) -> Family:
    return BINOMIAL if isinstance(y, BinaryOutcome) else GAUSSIAN
