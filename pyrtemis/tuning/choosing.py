"""Which candidate wins: the best, or the simplest within one standard error of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrtemis.core.errors import ConfigError, FitError, suggestion
from pyrtemis.core.options import by_name, choice
from pyrtemis.tuning.space import Axis
from pyrtemis.tuning.trials import Trials

_SIGNS = {"smallest": 1, "largest": -1, "first": 1, "last": -1}
_BY_SIZE = "smallest", "largest"
simple_ends = by_name(choice(*_SIGNS))


def best_of(trials: Trials) -> int:
    trials.any_trial()  # It raises if there is none.
    if len(trials.points) == 1:
        return 0
    if np.isnan(losses := trials.aggregated_losses(trials.losses())).all():
        raise FitError(
            f"No candidate has a {trials.metric.name} on every tuning split. A split's outcomes or "
            "predictions can be too few, or too alike, to give one. Use fewer splits, or another "
            "metric in the tuner's setup."
        )
    return int(np.nanargmin(losses))


def check_ends(ends: dict[str, str], axes: Sequence[Axis]) -> None:
    for name, end in ends.items():
        if not (own := [axis for axis in axes if axis.name == name]):
            known = dict.fromkeys(axis.name for axis in axes)
            raise ConfigError(
                f"one_se names {name!r}, which has no tune_over() or tune_range(). "
                + suggestion(name, known)
            )
        for axis in own:
            _ranks(axis, end)


def _ranks(axis: Axis, end: str) -> list[float]:
    """For each of the axis's values, a number that is lower the simpler the value is."""
    if end not in _BY_SIZE and axis.range is None:
        return [_SIGNS[end] * position for position in range(len(axis.values))]
    if not all(isinstance(value, int | float) for value in axis.values):
        raise ConfigError(
            f"one_se asks for the {end} {axis.name}, but not all its candidates are numbers. "
            'List them from the simplest, and ask for the "first".'
        )
    return [_SIGNS[end] * value for value in axis.values]


def simplest_near(
    best: int,
    trials: Trials,
    ends: dict[str, str],
    axes: Sequence[Axis],
    grid: dict[str, tuple[Any, ...]],
) -> int:
    """Breiman's rule. Among equally simple candidates, the better one wins.

    A candidate that the tuner dropped runs on its other splits, if it is near enough on those that
    it had. Tuners drop by the distance from the best, and the simplest may well be the farthest.
    """
    losses, named = trials.losses(), {axis.name: axis for axis in axes}
    if losses.shape[1] < 2:
        raise ConfigError("one_se needs at least two tuning splits. Use more, or leave it out.")
    error = losses[best].std(ddof=1) / math.sqrt(losses.shape[1])
    limit = trials.loss(best) + error
    gaps = np.ma.masked_invalid(losses - losses[best]).mean(axis=1).filled(math.inf)
    ranks = []
    for name, end in ends.items():
        own = _ranks(axis := named[name], end)
        ranks.append([own[axis.values.index(value)] for value in grid[name]])
    simplicity = list(zip(*ranks, strict=True))
    is_near = trials.aggregated_losses(losses) <= limit
    hopeful = np.flatnonzero(is_near | (np.isnan(losses).any(axis=1) & (gaps <= error))).tolist()
    for number in sorted(hopeful, key=lambda number: (simplicity[number], gaps[number])):
        trials.run([number])
        if trials.loss(number) <= limit:
            return int(number)
    return best
