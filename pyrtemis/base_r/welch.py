"""Welch's two-sample t test, for many pairs of samples at once."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats


@frozen(eq=False)
class Welch:
    """One value per pair of samples. The p-value is two-sided.

    `statistic`, `df` and `p_value` are NaN where R's `t.test()` stops: a sample has fewer than
    two values, or both are constant.
    """

    statistic: Floats
    df: Floats
    p_value: Floats
    stderr: Floats
    mean_a: Floats
    mean_b: Floats


def welch(a: Floats, b: Floats) -> Welch:
    """Compare the means of samples that lie along the last axis. NaN is skipped."""
    with np.errstate(all="ignore"):
        return welch_of_moments(_moments(a), _moments(b))


def welch_of_moments(a: tuple[Floats, Floats, Floats], b: tuple[Floats, Floats, Floats]) -> Welch:
    """The same test, from each sample's size, its mean, and the variance of that mean."""
    from scipy.special import stdtr

    (n_a, mean_a, error_a), (n_b, mean_b, error_b) = a, b
    with np.errstate(all="ignore"):
        variance = error_a + error_b
        stderr = np.sqrt(variance)
        rounding = 10 * np.finfo(np.float64).eps * np.maximum(np.abs(mean_a), np.abs(mean_b))
        variance = np.where(stderr > rounding, variance, np.nan)
        statistic = (mean_a - mean_b) / np.sqrt(variance)
        df = 1 / ((error_a / variance) ** 2 / (n_a - 1) + (error_b / variance) ** 2 / (n_b - 1))
    return Welch(statistic, df, 2 * stdtr(df, -np.abs(statistic)), stderr, mean_a, mean_b)


def _moments(x: Floats) -> tuple[Floats, Floats, Floats]:
    """Each sample's size, its mean, and the variance of that mean."""
    missing = np.isnan(x)
    n = x.shape[-1] - missing.sum(axis=-1)
    deviations = x.copy()
    deviations[missing] = 0
    mean = deviations.sum(axis=-1) / n
    deviations -= mean[..., None]
    deviations[missing] = 0
    return n, mean, np.einsum("...i,...i", deviations, deviations) / (n - 1) / n
