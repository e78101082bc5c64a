"""Follow-up times in order, and the curves that need no features."""

from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints

TIED = 2.0**-26
"""Times this near, as a share of their mean, differ by rounding alone. R's `survival` agrees."""


@frozen(eq=False)
class FollowUp:
    """The distinct `times`, rising. `steps` has each row's place among them.

    `order` has the rows by falling time and, within a time, the censored before the events: all
    who were at risk for an event come before it, or are tied with it.
    """

    times: Floats
    steps: Ints
    order: Ints
    events: Bools

    @classmethod
    def of(cls, time: Floats, events: Bools) -> "FollowUp":
        rising = time.argsort()
        ordered, is_new = time[rising], np.ones(len(time), dtype=bool)
        is_new[1:] = np.diff(ordered) > TIED * ordered.sum() / max(len(time), 1)
        steps = np.empty(len(time), dtype=np.intp)
        steps[rising] = is_new.cumsum() - 1
        order = rising
        if not is_new.all():
            # With the row as its last bits, one plain sort of keys is a stable one.
            keys = np.sort((2 * steps + ~events) * len(time) + np.arange(len(time)))
            order = keys % len(time)
        return cls(ordered[is_new], steps, order[::-1].copy(), events)

    def table(self, weights: Floats | None = None) -> "LifeTable":
        own = self.events if weights is None else self.events * weights
        n_times = len(self.times)
        left, events = (np.bincount(self.steps, w, n_times).astype(float) for w in (weights, own))
        return LifeTable(self.times, left[::-1].cumsum()[::-1], events, left - events)


@frozen(eq=False)
class LifeTable:
    """At each of `times`: the weight that was at risk, that had the event, and that was censored.

    Each curve has a value before the first time, and one after each.
    """

    times: Floats
    at_risk: Floats
    events: Floats
    censored: Floats

    @cached_property
    def survival(self) -> Floats:
        """Kaplan and Meier's."""
        return np.append(1, np.cumprod(1 - _share(self.events, self.at_risk)))

    @cached_property
    def hazard(self) -> Floats:
        """Nelson and Aalen's cumulative hazard."""
        return np.append(0, _share(self.events, self.at_risk).cumsum())

    @cached_property
    def followed(self) -> Floats:
        """The chance of not having been censored. Of a tie, the events come first."""
        return np.append(1, np.cumprod(1 - _share(self.censored, self.at_risk - self.events)))

    def reached(self, times: Floats) -> Ints:
        """The places of some times in the curves."""
        return reached(self.times, times)


def reached(steps: Floats, times: Floats) -> Ints:
    """How many of the rising `steps` lie at or before each of `times`, to within rounding."""
    return steps.searchsorted(times * (1 + TIED), "right")


def _share(part: Floats, whole: Floats) -> Floats:
    shares: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares.clip(0, 1)
