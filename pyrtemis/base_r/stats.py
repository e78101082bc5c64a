"""R's `quantile()` and `t.test()`."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.bins import quantiles
from pyrtemis.base_r.printing import as_text
from pyrtemis.base_r.vectors import as_numbers
from pyrtemis.base_r.welch import welch
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.numbers import as_character, format_numbers
from pyrtemis.core.options import flag, number
from pyrtemis.core.records import Record

_PROBABILITY_FUZZ = 100 * sys.float_info.epsilon


def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False) -> pd.Series[float]:
    """R's default (type 7) quantiles of `x` at `probs`, named `0%`, `25%` and so on.

    Missing values are an error unless `na_rm` is True.
    """
    values, shares = as_numbers("x", x), as_numbers("probs", probs)
    if not flag("na_rm", na_rm) and (missing := int(np.isnan(values).sum())):
        raise DataError(f"x has {counted(missing, 'missing value')}. Skip them with na_rm=True.")
    if not (np.abs(shares - 0.5) <= 0.5 + _PROBABILITY_FUZZ).all():
        raise ConfigError("probs must lie between 0 and 1. For the 90th percentile, give 0.9.")
    shares = shares.clip(0, 1)
    percents = (np.format_float_positional(100 * p, 7, False, False, "-") for p in shares)
    return pd.Series(quantiles(values, shares), [f"{percent}%" for percent in percents])


@frozen(eq=False)
class TTest(Record):
    """The result of `t_test()`, with R's names: `parameter` is the degrees of freedom."""

    statistic: float
    parameter: float
    p_value: float
    conf_int: tuple[float, float]
    conf_level: float
    estimate: pd.Series[float]
    stderr: float

    def __str__(self) -> str:
        t, df = (format_numbers([value], 5)[0] for value in (self.statistic, self.parameter))
        tiny = self.p_value < sys.float_info.epsilon
        p = "< 2.2e-16" if tiny else f"= {format_numbers([self.p_value], 4)[0]}"
        low, high = format_numbers(self.conf_int)
        width = max(len(low), len(high))
        return (
            "\n\tWelch Two Sample t-test\n\ndata:  x and y\n"
            f"t = {t}, df = {df}, p-value {p}\n"
            "alternative hypothesis: true difference in means is not equal to 0\n"
            f"{as_character(100 * self.conf_level)} percent confidence interval:\n"
            f" {low:>{width}} {high:>{width}}\n"
            f"sample estimates:\n{as_text(self.estimate)}\n"
        )


def t_test(x: Any, y: Any, *, conf_level: float = 0.95) -> TTest:
    """R's default `t.test(x, y)`: Welch's two-sided test of equal means.

    Missing values are skipped. `conf_level` is that of the interval for the difference.
    """
    from scipy.special import stdtrit

    conf_level = number(0, 1, above=True, below=True)("conf_level", conf_level)
    test = welch(_sample("x", x), _sample("y", y))
    if np.isnan(test.p_value):
        raise DataError(
            "x and y have no spread to test against: both are constant, or too large to square."
        )
    difference = test.mean_a - test.mean_b
    margin = stdtrit(test.df, (1 + conf_level) / 2) * test.stderr
    return TTest(
        statistic=float(test.statistic),
        parameter=float(test.df),
        p_value=float(test.p_value),
        conf_int=(float(difference - margin), float(difference + margin)),
        conf_level=conf_level,
        estimate=pd.Series([float(test.mean_a), float(test.mean_b)], ["mean of x", "mean of y"]),
        stderr=float(test.stderr),
    )


def _sample(argument: str, given: Any) -> Floats:
    values = as_numbers(argument, given)
    if np.isinf(values).any():
        raise DataError(f"{argument} holds infinite values. Replace or drop them.")
    if (n := int(np.count_nonzero(~np.isnan(values)))) < 2:
        raise DataError(f"{argument} has {counted(n, 'value')}; a t test needs at least 2.")
    return values
