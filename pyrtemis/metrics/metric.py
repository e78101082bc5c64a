"""What a metric is, and how one is chosen."""

import math
from collections.abc import Callable
from inspect import signature
from typing import Any

import pandas as pd
from attrs import Factory, field, frozen

from pyrtemis.core.errors import ConfigError, ConfigTypeError
from pyrtemis.core.options import function_of
from pyrtemis.metrics.intervals import Interval
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.base import Outcome

_OF_TWO = function_of("the true values", "the predictions")


@frozen(repr=False)
class Metric:
    """One way to score predictions.

    - `name`: what it is asked for by, and its column in tables.
    - `score`: from a `Scoring` to a number, or to NaN where it has no value.
    - `maximize`: whether higher is better.
    - `outcomes`: the classes of outcome that it fits.
    - `label`: its printed name.
    - `interval`: from a `Scoring` of one test set and a confidence level to the two ends. Without
      it, or where it gives None, the interval is the bootstrap's.
    - `paired`: the same for the first of two `Scoring`s less the second, with a p-value.
    - `bounds`: its least and greatest value, or a function from the outcome to those.
    - `target`: its best value, if that is neither. What is optimized is the distance from it.
    - `pooled`: whether it needs more rows than a fold may have, so that resamples are scored
      together.
    """

    name: str
    score: Callable[[Scoring], float]
    maximize: bool
    outcomes: tuple[type[Outcome], ...] = (Outcome,)
    label: str = field(default=Factory(lambda m: m.name.replace("_", " ").title(), takes_self=True))
    interval: Callable[[Scoring, float], Interval | None] | None = None
    paired: Callable[[Scoring, Scoring, float], tuple[Interval, float] | None] | None = None
    bounds: Interval | Callable[[Outcome], Interval] = -math.inf, math.inf
    target: float | None = None
    pooled: bool = False

    @classmethod
    def of(cls, function: Callable[..., float], maximize: bool) -> "Metric":
        """From a function of the true values and of what `predict()` gives, as pandas objects."""
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, _OnPandas(function), maximize)

    @property
    def takes_weights(self) -> bool:
        """All do, but a caller's function that has no argument `weights`."""
        return not isinstance(self.score, _OnPandas) or self.score.takes_weights

    def bounds_for(self, y: Outcome) -> Interval:
        return self.bounds(y) if callable(self.bounds) else self.bounds

    def directed(self) -> "Metric":
        """Itself if higher or lower is better, or else its distance from `target`."""
        if self.target is None:
            return self
        distance = _Distance(self, self.target)
        return Metric(
            *(f"{self.name}_error", distance, False, self.outcomes, f"{self.label} Error"),
            interval=distance.interval,
            bounds=(0, math.inf),
            pooled=self.pooled,
        )

    def __repr__(self) -> str:
        return self.name


@frozen
class _Distance:
    metric: Metric
    target: float

    def __call__(self, rows: Scoring) -> float:
        return abs(self.metric.score(rows) - self.target)

    def interval(self, rows: Scoring, level: float) -> Interval | None:
        if not (ends := self.metric.interval and self.metric.interval(rows, level)):
            return None
        short, over = self.target - ends[0], ends[1] - self.target
        return max(-short, -over, 0), max(short, over)


@frozen
class _OnPandas:
    function: Callable[..., Any]

    @property
    def takes_weights(self) -> bool:
        try:
            signature(self.function).bind(None, None, weights=None)
        except (TypeError, ValueError):
            return False
        return True

    def __call__(self, rows: Scoring) -> float:
        index = pd.RangeIndex(len(rows.y))
        given = rows.y.to_pandas(index), rows.prediction.to_pandas(rows.y.field, index)
        name, more = Metric.of(self.function, True).name, {}
        if rows.weights is not None:
            if not self.takes_weights:
                raise ConfigError(
                    f"To be weighted, {name}() needs an argument `weights`. Add one or, in "
                    "performance() and compare(), give weights=False."
                )
            more = {"weights": rows.weights.copy()}
        value = (self.function if more else _OF_TWO("A metric", self.function))(*given, **more)
        try:
            return float(value)
        except (TypeError, ValueError):
            message = f"The metric {name}() must return one number, not {type(value).__name__}."
            raise ConfigTypeError(message) from None


METRICS: dict[str, Metric] = {}
"""The metrics that can be asked for by name: ours, and those of a user's imported modules."""


def declare(metric: Metric) -> Metric:
    """Let a metric be asked for by its name, and be found again when a saved model is loaded."""
    if (known := METRICS.get(metric.name)) and is_ours(known):
        raise ConfigError(f"pyrtemis has a metric named {metric.name!r}. Choose another name.")
    METRICS[metric.name] = metric
    return metric


def is_ours(metric: Metric) -> bool:
    return metric.score.__module__ == "pyrtemis.metrics.catalog"
