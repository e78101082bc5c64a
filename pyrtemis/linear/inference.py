"""The tables of `summary`: tests and intervals of coefficients, and tests of smooth terms."""

import math

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Floats

_NODES = 64


def coefficient_table(
    estimates: "pd.Series[float]",
    errors: Floats,
    df: Floats | float,
    *,
    exponentiate: bool,
    level: float | None,
    shows_df: bool,
) -> pd.DataFrame:
    """R's columns. Tests and intervals use Student's t, or the normal if `df` is infinite."""
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    normal, statistic = np.isinf(df).all(), estimates / errors
    letter, below = "z" if normal else "t", -statistic.abs().to_numpy()
    columns = {
        "Estimate": estimates,
        "Std. Error": errors,
        f"{letter} value": statistic,
        f"Pr(>|{letter}|)": 2 * (ndtr(below) if normal else stdtr(df, below)),
    }
    table = pd.DataFrame(columns | ({"df": df} if shows_df else {}))
    if level is not None:
        reach = errors * (ndtri((1 + level) / 2) if normal else stdtrit(df, (1 + level) / 2))
        table = table.assign(lower=estimates - reach, upper=estimates + reach)
    if exponentiate:
        ratios = table.columns.intersection(["Estimate", "lower", "upper"])
        with np.errstate(over="ignore"):
            table[ratios] = np.exp(table[ratios])
    return table


def smooth_test(
    coefficients: Floats,
    covariance: Floats,
    information: Floats,
    *,
    rank: float,
    edf: float,
    error_df: float,
) -> dict[str, float]:
    """mgcv's test that a smooth is 0: a Wald test at a `rank` that need not be whole.

    It is that of Wood (2013), "On p-values for smooth components of an extended generalized
    additive model", Biometrika 100(1). The statistic has two versions, by the arbitrary sign of an
    eigenvector. mgcv averages their p-values and prints either; this gives the mean of both.
    """
    rank = min(max(rank, 1), len(coefficients))
    known, statistics = math.isinf(error_df), np.full(2, np.nan)
    if np.isfinite(covariance).all():
        statistics = _wald_statistics(coefficients, covariance, information, rank)
    return {
        "edf": edf,
        "Ref.df": rank,
        "Chi.sq" if known else "F": statistics.mean() / (1 if known else rank),
        "p-value": sum(_upper_tail(each, rank, error_df) for each in statistics) / 2,
    }


def _wald_statistics(beta: Floats, covariance: Floats, information: Floats, rank: float) -> Floats:
    """Sums of squared, standardized principal components, of which the last counts in part."""
    scales = np.sqrt(information.diagonal())
    sizes, axes = np.linalg.eigh(information / np.outer(scales, scales))
    root = (axes * np.sqrt(sizes.clip(0))).T * scales
    variances, axes = np.linalg.eigh(root @ covariance @ root.T)
    whole, part = int(rank), rank % 1
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = (root @ beta @ axes / np.sqrt(variances))[::-1]
    last = scores[whole] if part else 0
    cross = math.sqrt(2 * part * (1 - part)) * scores[whole - 1] * last
    total = float(np.square(scores[:whole]).sum() + part * last**2)
    return np.array([total - cross, total + cross])


def _upper_tail(statistic: float, rank: float, error_df: float) -> float:
    """Of a sum of squared normals, weighed by 1 but for the last two, over an estimated variance.

    That is a chi-squared times the mean weight along a random direction, so the tail is an average
    over directions: the angle between those two, and their share of the squared length.
    """
    from scipy.special import chdtrc, fdtrc, roots_jacobi

    n, part = int(rank) + 1, rank % 1
    angles = (np.arange(_NODES) + 0.5) * np.pi / _NODES
    weights = (1 + part + math.sqrt(1 - part**2) * np.cos(angles)) / 2
    nodes, masses = roots_jacobi(_NODES, (n - 4) / 2, 0) if n > 2 else (np.ones(1), np.ones(1))
    limits = statistic / (1 + np.outer(weights - 1, (nodes + 1) / 2))
    tails = chdtrc(n, limits) if math.isinf(error_df) else fdtrc(n, error_df, limits / n)
    return float(tails.mean(axis=0) @ masses / masses.sum())
