"""The formulas that turn a level's outcomes into a code."""

from abc import ABC, abstractmethod

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats

_LEAST_PROBABILITY = 1e-6
_ROUNDING = 1e-12


@frozen(eq=False)
class LevelSums:
    """One response's sums at each level, and over all levels. There is a row for each fit."""

    weight: Floats
    total: Floats
    squares: Floats
    """About the level's own mean."""
    all_weight: Floats
    all_mean: Floats
    all_squares: Floats
    binary: bool
    part: Floats
    """The slot's part of its level. Pooled slots repeat one level's sums, and add up to 1."""
    row_weight: float
    """The weight of one row of the effective sample."""

    @property
    def mean(self) -> Floats:
        return ratio(self.total, self.weight)

    @property
    def all_variance(self) -> Floats:
        return self.all_squares / self.all_weight


def ratio(numerator: Array, denominator: Array) -> Floats:
    """The quotient, and 0 for 0 / 0."""
    quotient: Floats = numerator / (denominator + (denominator == 0))
    return quotient


def logit(p: Floats) -> Floats:
    p = p.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(p / (1 - p))


@frozen
class Impact(ABC):
    """Blends a level's mean with the overall mean, and codes how far the blend is from it."""

    @abstractmethod
    def trust(self, levels: LevelSums) -> Floats:
        """The share of a level's own mean in the blend: Micci-Barreca's lambda."""

    def codes(self, levels: LevelSums) -> Floats:
        """catN for a numeric outcome, and catB for a class."""
        shift = self.trust(levels) * (levels.mean - levels.all_mean)
        if levels.binary:
            return logit(levels.all_mean + shift) - logit(levels.all_mean)
        # A level with no effect gets 0, not rounding error that a model would magnify.
        return shift * (np.abs(shift) > _ROUNDING * np.sqrt(levels.all_variance))


@frozen
class MEstimate(Impact):
    """Each level is given `m` more rows at the overall mean."""

    m: float

    def trust(self, levels: LevelSums) -> Floats:
        return ratio(levels.weight, levels.weight + self.m)


@frozen
class Sigmoid(Impact):
    midpoint: float
    width: float

    def trust(self, levels: LevelSums) -> Floats:
        from scipy.special import expit

        # By the counts of all rows, or a level could pass the midpoint for new rows alone.
        return expit((levels.weight[:1] - self.midpoint) / self.width)


@frozen
class RandomEffects(Impact):
    """An m-estimate, where m is the variance within levels over that of their true means.

    Both are the moment estimates of a one-way analysis of variance. They count effective rows, so
    the scale of the weights does not matter.
    """

    def trust(self, levels: LevelSums) -> Floats:
        def over_levels(values: Floats | float) -> Floats:
            sums: Floats = (levels.part * values).sum(axis=1, keepdims=True)
            return sums

        rows, squares = levels.weight / levels.row_weight, levels.squares / levels.row_weight
        n, degrees = levels.all_weight / levels.row_weight, np.maximum(over_levels(1) - 1, 1)
        # One more row at the overall variance keeps the code of a level of one class finite.
        within = (over_levels(squares) + levels.all_variance) / np.maximum(n - degrees, 1)
        between = over_levels(rows * (levels.mean - levels.all_mean) ** 2)
        # An excess below its own standard error may be chance, but is no proof of none.
        excess = np.maximum(between - degrees * within, np.sqrt(2 * degrees) * within)
        m = ratio(within, excess) * np.maximum(n - over_levels(rows**2) / n, 0)
        return ratio(rows, rows + m)


@frozen
class EmpiricalBayes(Impact):
    """An m-estimate, where m is the variance within the level over that of all rows."""

    def trust(self, levels: LevelSums) -> Floats:
        m = ratio(levels.squares, levels.weight * levels.all_variance)
        # One row, or one class, shows no variance. To trust it fully would make catB infinite.
        return levels.weight / (levels.weight + np.where(m > _ROUNDING, m, 1))


@frozen
class SmoothingFactor(MEstimate):
    """vtreat's `smFactor`: the m-estimate for catN, but Bayes' rule on padded counts for catB."""

    def codes(self, levels: LevelSums) -> Floats:
        if not levels.binary:
            return super().codes(levels)
        pad, ones = max(self.m, 1e-4), levels.all_mean * levels.all_weight
        rate = levels.all_mean.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        hit = rate * (levels.total + pad) / (ones + pad)
        miss = (1 - rate) * (levels.weight - levels.total + pad) / (levels.all_weight - ones + pad)
        return (logit(hit / (hit + miss)) - logit(rate)) * (levels.all_squares > 0)


def deviation_codes(levels: LevelSums, usable: Bools) -> Floats:
    """catD. A level of under two rows gets the largest deviation; if all are, the overall one."""
    known = usable & (levels.weight >= 2)
    deviations = np.sqrt(levels.squares / np.maximum(levels.weight - 1, 1))
    overall = np.sqrt(levels.all_squares / np.maximum(levels.all_weight - 1, 1))
    largest = (deviations * known).max(axis=1, keepdims=True)
    return np.where(known, deviations, np.where(known.any(axis=1, keepdims=True), largest, overall))
