"""The options that all tuners have, and the record of a finished search."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, flag, instance, option, optional
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.metrics.catalog import a_metric
from pyrtemis.resampling.configs import KFoldConfig, ResamplerConfig
from pyrtemis.tuning.choosing import simple_ends
from pyrtemis.tuning.space import VARIANT, Axis, refuse_ranges
from pyrtemis.tuning.trials import Aggregate, Trials

AGGREGATES: dict[str, Aggregate] = {"mean": fmean, "median": median, "min": min, "max": max}


def own_options_second(_: type, specs: list[Any]) -> list[Any]:
    """As in rtemis, a tuner's own options follow its resampler."""
    return sorted(specs, key=lambda spec: spec.inherited and spec.name != "resampler_config")


@frozen
class TunerConfig(Config, ABC):
    """How `train()` chooses among the candidates of `tune_over`, within its training rows."""

    resampler_config: ResamplerConfig = option(
        KFoldConfig(n_resamples=5),
        "The tuning splits; by default 5 folds. Without a seed, the execution seed draws them.",
        instance(ResamplerConfig, "a resampler's config, such as setup_KFold()"),
    )
    metrics_aggregate_fn: str = option(
        "mean", "How a candidate's results on the splits become one.", choice(*AGGREGATES)
    )
    metric: Any = option(
        None,
        "What to optimize. By default MSE or balanced accuracy, but the Brier score if a class is "
        "under 15% and `ifw` is off. A function gets the true values and what `predict()` gives.",
        optional(a_metric),
    )
    maximize: bool | None = option(
        None, "Whether higher is better; by default, as the metric has it.", optional(flag)
    )
    one_se: dict[str, str] | None = option(
        None,
        "Choose the simplest candidate within one standard error of the best. It names the tuned "
        'options and their simple ends, as in `{"cp": "largest"}`; the first named counts most.',
        optional(simple_ends),
    )

    def check(self, axes: Sequence[Axis]) -> None:
        """Refuse, before any work, a space that it cannot search."""
        refuse_ranges(axes)

    @abstractmethod
    def search(self, trials: Trials) -> None:
        """Add candidates to `trials` and run them. Only one that ran on every split can win."""

    @abstractmethod
    def describe(self) -> str:
        """A few words, for "Tuned using ..."."""

    @property
    def type(self) -> str:
        return self.setup_name().removeprefix("setup_")

    def __str__(self) -> str:
        shown = {k: value for k, value in self.options().items() if k != "one_se" or value}
        return f"<{self.type} TunerConfig>\n{listing(shown)}\n "


@stored("GridSearch")
@frozen(eq=False)
class Search(Record):
    """A finished search. `tuning_results` has a row for each candidate that was tried."""

    tuner_config: TunerConfig
    metric: str
    maximize: bool
    axes: tuple[Axis, ...]
    grid: dict[str, tuple[Any, ...]]
    """Each candidate's options: those of `axes`, then those that the learner found itself."""
    scores: dict[str, Floats]
    """Each candidate's validation metrics, aggregated over splits, and the SD of `metric`.

    If any were dropped early, they have no metrics, and `n_splits` says how far each got.
    """
    best: int
    reason: str = ""
    """Why `metric` is not rtemis's default, where the caller named none."""

    @property
    def best_hyperparameters(self) -> dict[str, Any]:
        return {name: values[self.best] for name, values in self.grid.items()}

    @property
    def best_variant(self) -> str | None:
        return self.best_hyperparameters.get(VARIANT)

    @property
    def tuning_results(self) -> pd.DataFrame:
        results = pd.DataFrame({**{k: list(v) for k, v in self.grid.items()}, **self.scores})
        return results.assign(selected=results.index == self.best)

    def __str__(self) -> str:
        goal = f"{'maximize' if self.maximize else 'minimize'} {self.metric}"
        goal += self.reason and f", as {self.reason}"
        goal += ", by the one-standard-error rule" if self.tuner_config.one_se else ""
        chosen = listing(self.best_hyperparameters, pad=2)
        return f"<{self.tuner_config.type} Tuner>\nBest to {goal}:\n{chosen}"
