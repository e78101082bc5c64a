"""The options of a grid search, and the record of a finished one."""

from collections.abc import Callable
from statistics import fmean, median
from typing import Any

import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, flag, instance, number, option, optional
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.metrics.scores import HIGHER_IS_BETTER
from pyrtemis.resampling.configs import KFoldConfig, ResamplerConfig
from pyrtemis.tuning.space import Axis

_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": fmean,
    "median": median,
    "min": min,
    "max": max,
}


@stored("GridSearchConfig")
@frozen
class GridSearchConfig(Config):
    """How `train()` chooses among the candidates of `tune_over`, within its training rows."""

    resampler_config: ResamplerConfig = option(
        KFoldConfig(n_resamples=5),
        "The tuning splits; by default 5 folds. Without a seed, the execution seed draws them.",
        instance(ResamplerConfig, "a resampler's config, such as setup_KFold()"),
    )
    search_type: str = option(
        "exhaustive",
        "Try every combination, or a random share.",
        choice("exhaustive", "randomized"),
    )
    randomize_p: float | None = option(
        None, "The share that a randomized search tries.", optional(number(0, 1, above=True))
    )
    metrics_aggregate_fn: str = option(
        "mean", "How a candidate's results on the splits become one.", choice(*_AGGREGATES)
    )
    metric: str | None = option(
        None,
        "What to optimize; by default, balanced accuracy or MSE.",
        optional(choice(*HIGHER_IS_BETTER)),
    )
    maximize: bool | None = option(
        None, "Whether higher is better; by default, as the metric has it.", optional(flag)
    )

    def __attrs_post_init__(self) -> None:
        if (self.search_type == "randomized") != (self.randomize_p is not None):
            raise ConfigError('randomize_p and search_type="randomized" go together; give both.')

    def aggregate(self, values: list[float]) -> float:
        return _AGGREGATES[self.metrics_aggregate_fn](values)

    def describe(self) -> str:
        return f"{self.search_type} grid search"

    def __str__(self) -> str:
        return f"<GridSearch TunerConfig>\n{listing(self.options())}\n "


setup_GridSearch = GridSearchConfig


@stored("GridSearch")
@frozen(eq=False)
class GridSearch(Record):
    """A finished search. `tuning_results` has a row for each candidate that was tried."""

    tuner_config: GridSearchConfig
    metric: str
    maximize: bool
    axes: tuple[Axis, ...]
    grid: dict[str, tuple[Any, ...]]
    """Each candidate's options: those of `axes`, then those that the learner found itself."""
    scores: dict[str, Floats]
    """Each candidate's validation metrics, aggregated over splits, and the SD of `metric`."""
    best: int

    @property
    def best_hyperparameters(self) -> dict[str, Any]:
        return {name: values[self.best] for name, values in self.grid.items()}

    @property
    def tuning_results(self) -> pd.DataFrame:
        results = pd.DataFrame({**{k: list(v) for k, v in self.grid.items()}, **self.scores})
        return results.assign(selected=results.index == self.best)

    def __str__(self) -> str:
        goal = f"{'maximize' if self.maximize else 'minimize'} {self.metric}"
        return f"<GridSearch Tuner>\nBest to {goal}:\n{listing(self.best_hyperparameters, pad=2)}"
