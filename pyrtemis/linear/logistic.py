"""The parts of R's `glm` that decide where a logistic fit stops."""

import math
from typing import Any

import numpy as np

from pyrtemis.core.arrays import Floats

MAX_ITERATIONS = 25
_LOG_EPSILON = math.log(2.0**-52)


def probability(eta: Floats) -> Floats:
    """R's inverse logit, which jumps to odds of 2^-52 or 2^52 once |eta| passes 30."""
    if np.count_nonzero(far := np.abs(eta) > 30):
        eta = np.where(far, np.copysign(_LOG_EPSILON, eta), eta)
    odds: Floats = np.exp(eta)
    odds /= 1 + odds
    return odds


def least_gain(deviance: Any) -> Any:
    """The change in deviance below which R stops."""
    return 1e-8 * (abs(deviance) + 0.1)


def has_converged(deviance: Any, previous: Any) -> Any:
    """A bool for one fit, or an array of them for many."""
    return abs(deviance - previous) < least_gain(deviance)
