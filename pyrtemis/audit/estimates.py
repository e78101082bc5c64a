"""Centers and divisors that a preprocessor's config brings along, as `fitted_config()` makes them.

They carry no record of their rows, but a mean or a spread that agrees to ten digits is one.
"""

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from pyrtemis.audit.traces import is_round
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.steps.preprocessing.options import ColumnOptions

_ROUNDING = 1e-10
_DIGITS_OF_A_CHOICE = 3
"""A number this short, such as an age of 65, was chosen and not estimated."""


@stored("LeakGivenEstimates")
@frozen
class GivenEstimates:
    """The columns whose given values came from `tested` rows, and those that are `untraced`."""

    tested: tuple[str, ...]
    untraced: tuple[str, ...]


def given_estimates(config: ColumnOptions, x: Table, sides: Ints) -> GivenEstimates | None:
    """None if there are no estimates, or if they are those of the rows that are never tested."""
    given = list(_estimates(config))

    def come_from(rows: Bools) -> list[str]:
        return [
            name
            for name, value in given
            if name in x and _is_statistic(value, x[name].values[rows])
        ]

    trained = set(come_from(sides == 0))
    tested = [name for name in come_from(sides >= 0) + come_from(sides > 0) if name not in trained]
    if not tested and (trained or not given):
        return None
    untraced = [] if tested else [name for name, _ in given]
    return GivenEstimates(tuple(dict.fromkeys(tested)), tuple(dict.fromkeys(untraced)))


def _estimates(config: ColumnOptions) -> Iterator[tuple[str, float]]:
    if config.scale or config.center:
        for given in config.scale_centers, config.scale_coefficients:
            for name, value in () if given is None else given.items():
                if not is_round(np.array(value), _DIGITS_OF_A_CHOICE):
                    yield str(name), value


def _is_statistic(value: float, values: Floats) -> bool:
    """Whether it is their mean, or what R's `scale()` divides by, with or without centering."""
    values = values[np.isfinite(values)].astype(np.float64)
    if len(values) < 2:
        return False
    statistics = values.mean(), values.std(ddof=1), np.sqrt(values @ values / (len(values) - 1))
    return bool(np.isclose(statistics, value, rtol=_ROUNDING, atol=0).any())
