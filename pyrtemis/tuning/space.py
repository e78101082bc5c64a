"""The options that are tuned, wherever they lie among nested configs, and their combinations."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd
from attrs import fields_dict, frozen

from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import ConfigError, ConfigTypeError, SizeError
from pyrtemis.core.storage import stored

MAX_CANDIDATES = 100_000

Point = tuple[Any, ...]
"""A candidate: one value for each axis."""


@stored("TuningAxis")
@frozen
class Axis:
    """One tuned option. `bounds` are the least and greatest values that it takes at all."""

    path: Path
    values: tuple[Any, ...]
    bounds: tuple[float, float]

    @property
    def name(self) -> str:
        """A step's option is named after the step too, as in `selection_k`."""
        *holders, option = map(str, self.path)
        return "_".join([*(key for key in holders if key not in ("steps", "learner")), option])


def axes_of(config: Config, path: Path = ()) -> Iterator[Axis]:
    for name, values in config.candidates().items():
        if any(isinstance(value, Config) and any(axes_of(value)) for value in values):
            raise ConfigError(f"A candidate for {name} holds tune_over(). List each one instead.")
        yield Axis((*path, name), values, fields_dict(type(config))[name].metadata["rule"].bounds)
    for place, part in config.parts().items():
        yield from axes_of(part, (*path, *place))


def every_point(axes: tuple[Axis, ...]) -> list[Point]:
    """Within a config the first option varies fastest, as in R's `expand.grid`.

    Among configs the last does, so that neighbouring candidates share their first steps.
    """
    if (size := math.prod(len(axis.values) for axis in axes)) > MAX_CANDIDATES:
        raise SizeError(
            f"tune_over() asks for {size:,} combinations; the limit is {MAX_CANDIDATES:,}. "
            "Tune fewer options at once."
        )
    owners = [axis.path[:-1] for axis in axes]
    order = sorted(range(len(axes)), key=lambda i: (owners.index(owners[i]), -i))
    places = [order.index(i) for i in range(len(axes))]
    combinations = product(*(axes[i].values for i in order))
    return [tuple([values[place] for place in places]) for values in combinations]


def tuning_grid(config: Config) -> pd.DataFrame:
    """The combinations that `tune_over` asks for in a learner's or a step's config, one per row."""
    if not isinstance(config, Config):
        raise ConfigTypeError("tuning_grid() takes the config of a learner or of a step.")
    points = every_point(axes := tuple(axes_of(config)))
    return pd.DataFrame({axis.name: [point[i] for point in points] for i, axis in enumerate(axes)})
