"""Leaves for survival, which keep when their few rows left, and so a curve of their own.

A row's exit is twice the number of event times that it reached, and 1 more if it was censored.
`hazards` is the cumulative hazard of all training rows after each number of event times.
"""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.core.storage import stored
from pyrtemis.metrics.concordance import harrell
from pyrtemis.outcomes.follow_up import FollowUp
from pyrtemis.trees.leaves import LeafMeans, LeafScores, Members, check_within, narrowed
from pyrtemis.trees.paths import NO_LEAF
from pyrtemis.trees.ranks import writable

_PRIOR_EVENTS = 0.5
"""Added to those that a leaf saw and to those that it expected, which keeps their ratio finite."""


@stored("LeafExits")
@frozen(eq=False)
class LeafExits(LeafMeans):
    """`values` are the logs of events seen over those expected (LeBlanc and Crowley, 1992)."""

    lengths: Ints
    exits: Ints
    """Each leaf's, rising."""
    draws: Ints

    @classmethod
    def under(cls, hazards: Floats, members: Members, y: Floats) -> "LeafExits":
        """The training rows must be in order of their exits, `y`."""
        exits, draws = y.take(members.rows).astype(np.intp), members.draws
        starts = np.append(0, members.ends[:-1])
        seen, expected = (
            np.add.reduceat(draws * each, starts) + _PRIOR_EVENTS
            for each in (~exits & 1, hazards.take(exits >> 1))
        )
        return cls(np.log(seen / expected), *map(narrowed, (members.ends - starts, exits, draws)))

    def check(self, n_exits: int) -> None:
        sizes = len(self.values), len(self.exits), len(self.draws)
        if sizes != (len(self.lengths), total := self.lengths.sum(), total):
            raise ValueError("the leaves' exits are out of bounds")
        check_within(self.lengths, 1, len(self.exits) + 1)
        check_within(self.exits, 0, n_exits)

    def losses(self, leaves: Ints, y: Floats) -> Floats:
        return np.nan_to_num(discordances(self.values[leaves], y))


def discordances(scores: Floats, exits: Floats) -> Floats:
    """1 less Harrell's C, for each row of `scores`. NaN if no two cases can be compared."""
    follow_up = FollowUp.of(exits, exits % 2 == 0)
    return np.array([1 - harrell(follow_up, each) for each in scores])


class _Curves(NamedTuple):
    """`LeafRisks`, as kernels take it."""

    firsts: Ints
    exits: Array
    draws: Array
    log_ratios: Floats
    hazards: Floats
    steps: Ints
    order: Ints
    """That of `steps`."""


@frozen(eq=False)
class LeafRisks(LeafScores):
    """Each leaf's risk by the end of so many event times, for each of `steps`.

    It is Kaplan and Meier's, which unlike Nelson and Aalen's is not too low in a small leaf. Once
    all the leaf's rows have left, it goes on by `hazards`, times the leaf's own ratio.
    """

    leaves: LeafExits
    hazards: Floats
    steps: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.leaves.values), len(self.steps)

    def add(self, leaves: Ints, totals: Floats) -> None:
        own, (n_leaves, width) = self.leaves, self.shape
        curves = _Curves(
            np.append(0, own.lengths.cumsum(dtype=np.int64)),
            writable(own.exits, np.uint32),
            writable(own.draws, np.uint32),
            writable(own.values, np.float64),
            writable(self.hazards, np.float64),
            self.steps,
            self.steps.argsort(),
        )
        risks = np.empty((min(n_leaves, leaves.size), width))
        _add_risks(curves, leaves, np.full(n_leaves, -1), risks, totals)

    def losses(self, leaves: Ints, y: Floats) -> Floats:
        return self.leaves.losses(leaves, y)


@lean
def _add_risks(curves: _Curves, leaves: Ints, places: Ints, risks: Floats, totals: Floats) -> None:
    """A leaf gets its place in `risks` when a row first reaches it."""
    n_met = 0
    for row in range(len(totals)):
        for leaf in leaves[:, row]:
            if leaf == NO_LEAF:
                continue
            if places[leaf] < 0:
                _estimate(curves, leaf, risks[n_met])
                places[leaf], n_met = n_met, n_met + 1
            own = risks[places[leaf]]
            for column in range(len(own)):
                totals[row, column] += own[column]


@lean
def _estimate(curves: _Curves, leaf: int, risks: Floats) -> None:
    exits, draws, hazards = curves.exits, curves.draws, curves.hazards
    i, end, at_risk, survival = curves.firsts[leaf], curves.firsts[leaf + 1], 0.0, 1.0
    for each in range(i, end):
        at_risk += draws[each]
    for column in curves.order:
        while i < end and exits[i] >> 1 <= curves.steps[column]:
            survival *= 1 - (1 - (exits[i] & 1)) * draws[i] / at_risk
            at_risk, i = at_risk - draws[i], i + 1
        risks[column] = 1 - survival
        if i == end and survival:
            unseen = hazards[curves.steps[column]] - hazards[exits[end - 1] >> 1]
            risks[column] = 1 - survival * np.exp(-np.exp(curves.log_ratios[leaf]) * unseen)
