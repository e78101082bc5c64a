"""The candidates that `tune_over` asks for, as recipes."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, TypeVar

import pandas as pd
from attrs import evolve, fields_dict, frozen

from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigTypeError, SizeError
from pyrtemis.core.storage import stored
from pyrtemis.training.pipeline import Recipe

C = TypeVar("C", bound=Config)

MAX_CANDIDATES = 100_000
LEARNER = "learner"


@stored("TuningAxis")
@frozen
class Axis:
    """One tuned option. A step's option is named after the step too, as in `selection_k`."""

    stage: str
    option: str
    values: tuple[Any, ...]
    bounds: tuple[float, float]
    """The least and greatest values that the option takes at all."""

    @property
    def name(self) -> str:
        return self.option if self.stage == LEARNER else f"{self.stage}_{self.option}"

    def value_in(self, recipe: Recipe) -> Any:
        return getattr(_configs(recipe)[self.stage], self.option)


def _configs(recipe: Recipe) -> dict[str, Config]:
    return {**recipe.steps, LEARNER: recipe.learner}


def axes_of(recipe: Recipe) -> tuple[Axis, ...]:
    return tuple(
        Axis(stage, name, values, fields_dict(type(config))[name].metadata["rule"].bounds)
        for stage, config in _configs(recipe).items()
        for name, values in config.candidates().items()
    )


def expand(recipe: Recipe) -> list[Recipe]:
    """Every candidate. Those that share their first steps are adjacent, and share those objects."""
    _check_size(axis.values for axis in axes_of(recipe))
    learners = _variants(recipe.learner)
    return [
        Recipe(dict(zip(recipe.steps, steps, strict=True)), learner)
        for steps in product(*map(_variants, recipe.steps.values()))
        for learner in learners
    ]


def _variants(config: C) -> list[C]:
    """The first option varies fastest, as in R's `expand.grid`."""
    if not (candidates := dict(reversed(config.candidates().items()))):
        return [config]
    combinations = product(*candidates.values())
    return [evolve(config, **dict(zip(candidates, chosen, strict=True))) for chosen in combinations]


def grid_columns(axes: Sequence[Axis], candidates: Sequence[Recipe]) -> dict[str, tuple[Any, ...]]:
    """Each tuned option's value in each candidate."""
    return {axis.name: tuple(map(axis.value_in, candidates)) for axis in axes}


def _check_size(candidates: Iterable[tuple[Any, ...]]) -> None:
    if (size := math.prod(map(len, candidates))) > MAX_CANDIDATES:
        raise SizeError(
            f"tune_over() asks for {size:,} combinations; the limit is {MAX_CANDIDATES:,}. "
            "Tune fewer options at once."
        )


def tuning_grid(config: Config) -> pd.DataFrame:
    """The combinations that `tune_over` asks for in a learner's or a step's config, one per row."""
    if not isinstance(config, Config):
        raise ConfigTypeError("tuning_grid() takes the config of a learner or of a step.")
    tuned = config.candidates()
    _check_size(tuned.values())
    return pd.DataFrame({name: [each[name] for each in _variants(config)] for name in tuned})
