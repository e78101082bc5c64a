"""The options that are tuned, wherever they lie among nested configs, and their combinations."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, reduce
from operator import getitem
from typing import Any

import pandas as pd
from attrs import evolve, fields_dict, frozen

from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import ConfigError, SizeError
from pyrtemis.core.options import SearchRange, either, instance
from pyrtemis.core.storage import stored
from pyrtemis.tuning.variants import learner_or_set

MAX_CANDIDATES = 100_000
VARIANT = ".variant"
"""The column that says which of a list of setups a candidate is from."""

Point = dict[Path, Any]
"""A candidate: a value for each axis that applies to it."""


@stored("TuningAxis")
@frozen
class Axis:
    """One tuned option. `bounds` are the least and greatest values that it takes at all."""

    path: Path
    values: tuple[Any, ...]
    bounds: tuple[float, float]
    range: SearchRange | None = None
    """Set if any value within it may be tried, and not only `values`."""

    @cached_property
    def name(self) -> str:
        """A step's option is named after the step too, as in `selection_k`."""
        *holders, option = map(str, self.path)
        holders = holders[:-2] if self._is_of_variant else holders
        option = VARIANT if option == "variant" else option
        return "_".join([*(key for key in holders if key not in ("steps", "learner")), option])

    @property
    def _is_of_variant(self) -> bool:
        return self.path[-3:-2] == ("variants",)

    def path_in(self, point: Point) -> Path:
        """Its own path or, in a list of setups, that of the same option in the point's setup."""
        if not self._is_of_variant:
            return self.path
        *holders, variants, own, option = self.path
        return (*holders, variants, point.get((*holders, "variant"), own), option)

    def applies_to(self, point: Point) -> bool:
        return self.path_in(point) == self.path


def axes_of(config: Config, path: Path = ()) -> Iterator[Axis]:
    """A config's own come before those of its parts, so a choice of setup precedes its options."""
    for name, values in config.candidates().items():
        if any(isinstance(value, Config) and any(axes_of(value)) for value in values):
            raise ConfigError(f"A candidate for {name} holds tune_over(). List each one instead.")
        bounds, given = fields_dict(type(config))[name].metadata["rule"].bounds, config[name]
        yield Axis((*path, name), values, bounds, given if isinstance(given, SearchRange) else None)
    for place, part in config.parts().items():
        yield from axes_of(part, (*path, *place))


def refuse_ranges(axes: Sequence[Axis]) -> None:
    for axis in (axis for axis in axes if axis.range):
        raise ConfigError(
            f"{axis.name} has tune_range(), which gives no grid. Search it with tuner_config="
            "setup_OptunaSearch(), or list its values with tune_over(...)."
        )


def every_point(axes: Sequence[Axis]) -> list[Point]:
    """Within a config the first option varies fastest, as in R's `expand.grid`.

    Among configs the last does, so that neighbouring candidates share their first steps.
    """
    refuse_ranges(axes)
    owners = [axis.path[:-1] for axis in axes]
    points: list[Point] = [{}]
    for i in sorted(range(len(axes)), key=lambda i: (owners.index(owners[i]), -i)):
        choices = [{axes[i].path: value} for value in axes[i].values]
        each = [choices if axes[i].applies_to(point) else [Point()] for point in points]
        if sum(map(len, each)) > MAX_CANDIDATES:
            raise SizeError(
                f"tune_over() asks for more combinations than the limit of {MAX_CANDIDATES:,}. "
                "Tune fewer options at once."
            )
        points = [point | one for point, own in zip(points, each, strict=True) for one in own]
    return points


def grid_of(
    config: Config, axes: Sequence[Axis], points: Sequence[Point]
) -> dict[str, tuple[Any, ...]]:
    """The points' values by name. Where a point's setup fixes an option, that value is given."""

    def value(path: Path, point: Point) -> Any:
        return point[path] if path in point else reduce(getitem, path, config)  # type: ignore[arg-type]

    named = {axis.name: axis for axis in sorted(axes, key=lambda axis: axis.name == VARIANT)}
    return {k: tuple(value(axis.path_in(p), p) for p in points) for k, axis in named.items()}


def as_searched(axes: Sequence[Axis], grid: dict[str, tuple[Any, ...]]) -> tuple[Axis, ...]:
    """One axis for each name, with every value that its setups list or that was tried."""
    named: dict[str, Axis] = {}
    for axis in axes:
        first = named.get(axis.name, axis)
        values = [*first.values, *axis.values, *grid[axis.name]]
        distinct = {_key(value): value for value in values}
        named[axis.name] = evolve(first, values=tuple(distinct.values()))
    return tuple(named.values())


def _key(value: object) -> object:
    return value if isinstance(value, Hashable) else id(value)


def tuning_grid(config: Any) -> pd.DataFrame:
    """The combinations that `tune_over` asks for, one per row.

    - `config`: a learner's or a step's, or a list or dict of setups of one algorithm.
    """
    config = either(instance(Config, "a step's config"), learner_or_set)("config", config)
    grid = grid_of(config, axes := tuple(axes_of(config)), every_point(axes))
    return pd.DataFrame({name: list(values) for name, values in grid.items()})
