"""Splits in time: each is tested on rows that are later than all that it trains on."""

from itertools import pairwise

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, counted
from pyrtemis.data.columns import SECONDS_PER_DAY, TIMES, Column
from pyrtemis.resampling.splits import Split

_ROUNDING = 1e-9


@frozen(eq=False)
class Timeline:
    """Each row's time, and its `entry`: the first time of its group, or else its own.

    An origin is a time at which a model is imagined to be fitted. It trains on the rows before it,
    and is tested on those that enter from then until the next origin. So a group is tested whole,
    once, and before any of its rows is trained on.
    """

    times: Column
    entries: Floats
    is_grouped: bool

    @classmethod
    def of(cls, times: Column, groups: Ints | None) -> "Timeline":
        if groups is None:
            return cls(times, times.values, False)
        np.minimum.at(first := np.full(groups.max() + 1, np.inf), groups, times.values)
        return cls(times, first.take(groups), bool((first.take(groups) < times.values).any()))

    def _span(self, length: float) -> float:
        """Those of dates are given in days. Rounding must not let a row into a gap."""
        return length * (SECONDS_PER_DAY if self.times.kind in TIMES else 1) * (1 + _ROUNDING)

    def origins(self, n: int, warm_up: float, gap: float = 0) -> Floats:
        """Up to `n`. About the share `warm_up` of the rows enter before the first.

        The rest are cut into blocks that are as equal as whole times allow.
        """
        starts, sizes = np.unique(self.entries, return_counts=True)
        usable = starts - self._span(gap) > starts[0]
        starts, before = starts[usable], (sizes.cumsum() - sizes)[usable]
        if not (n := min(n, len(starts))):
            return np.empty(0)
        wanted = np.linspace(warm_up, 1, n, endpoint=False) * len(self.entries)
        nearest = np.searchsorted((before[1:] + before[:-1]) / 2, wanted)
        # Where one time holds several blocks' rows, origins move on, or back, so that none repeats.
        steps = np.arange(n)
        places = np.maximum.accumulate(nearest - steps).clip(0, len(starts) - n) + steps
        origins: Floats = starts.take(places)
        return origins

    def splits(self, origins: Floats, window: float | None = None, gap: float = 0) -> list[Split]:
        return [
            Split(
                self.before(origin - self._span(gap), window),
                np.flatnonzero((origin <= self.entries) & (self.entries < end)),
            )
            for origin, end in pairwise([*origins, np.inf])
        ]

    def before(self, end: float, window: float | None) -> Ints:
        """The rows before `end`; of those, the ones less than `window` before the latest."""
        kept = (times := self.times.values) < end
        if window is not None:
            kept &= times[kept].max() - times < self._span(window) * (1 - 2 * _ROUNDING)
        return np.flatnonzero(kept)

    def too_short(self, n: int, advice: str) -> DataError:
        """The error for rows that have fewer than `n` origins."""
        found = counted(len(np.unique(self.entries)), "distinct time")
        if not self.is_grouped:
            cause = f"the rows have {found}"
        else:
            cause = f"only groups that are new can be tested, and the groups start at {found}"
            advice += " To forecast for subjects who are already known, leave out groups."
        return DataError(
            f"Cannot make {counted(n, 'split')} in the order of {self.times.name!r}: {cause}. "
            + advice.strip()
        )
