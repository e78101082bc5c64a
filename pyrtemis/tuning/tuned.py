"""The learner that tunes another on splits of its training rows, and then fits the best."""

import numpy as np
from attrs import evolve, frozen

from pyrtemis.composing.wrapper import Wrapper, WrapperModel, a_learner
from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import FitError
from pyrtemis.core.options import instance, option, required
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.metrics.catalog import chosen_metric, label
from pyrtemis.metrics.metric import Metric
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splitter import inner_splits
from pyrtemis.tuning.grid import GridSearchConfig
from pyrtemis.tuning.space import axes_of
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import AGGREGATES, Search, TunerConfig

a_tuner = instance(TunerConfig, "the result of setup_GridSearch()")


@stored("TunedModel")
@frozen(eq=False)
class TunedModel(WrapperModel):
    """`learner` is the candidate that `search` chose."""

    search: Search

    def found(self) -> dict[str, float]:
        return {}

    def told(self) -> list[Telling]:
        how = self.search.tuner_config.describe()
        if self.search.reason:
            how += f", by {label(self.search.metric)} as {self.search.reason}"
        return [
            Telling(f"⚙ Tuned using {how}.", f"Hyperparameter tuning was performed using {how}.")
        ]


@stored("Tuned")
@frozen
class Tuned(Wrapper):
    """A learner that settles every `tune_over` inside another, at any depth, and fits the best."""

    learner: Learner = required("What is tuned.", a_learner)
    tuner_config: TunerConfig = option(GridSearchConfig(), "How.", a_tuner)

    def parts(self) -> dict[Path, Config]:
        """None, so that no search around this one takes its candidates."""
        return {}

    def check(self, cases: Cases) -> None:
        self.learner.check(cases)
        self._metric(cases)

    def fits_at_once(self, x: Table) -> int | None:
        return self.learner.fits_at_once(x)

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        config, (metric, reason) = self.tuner_config, self._metric(cases)
        splits = inner_splits(config.resampler_config, cases, context.seed_for("tuning splits"))
        learner = _with_own_searches(self.learner, config)
        trials = Trials(learner, tuple(axes_of(learner)), cases, splits, metric, context)
        config.search(trials)
        aggregate = AGGREGATES[config.metrics_aggregate_fn]
        scores = trials.scores(aggregate)
        best = _best(scores[metric.name], metric)
        found = [trials.found(number, aggregate) for number in range(len(trials.points))]
        grid = {axis.name: tuple(p[i] for p in trials.points) for i, axis in enumerate(trials.axes)}
        names = dict.fromkeys(name for own in found for name in own if name not in grid)
        grid |= {name: tuple(own.get(name) for own in found) for name in names}
        [winner] = trials.candidates([best])
        winner = winner.with_options({at: found[best][k] for k, at in winner.searched().items()})
        search = Search(
            config, metric.name, metric.maximize, trials.axes, grid, scores, best, reason
        )
        inner = winner.fitted(cases, context)
        return evolve(inner, model=TunedModel(winner, inner.model, search))

    def _metric(self, cases: Cases) -> tuple[Metric, str]:
        config, given, reason = self.tuner_config, self.tuner_config.metric, ""
        is_open = given is None and config.maximize is None and any(axes_of(self.learner))
        if is_open and not self.learner.balances_classes():
            given, reason = cases.outcome.tuning_metric(cases.weights)
        metric = chosen_metric(given, cases.outcome, config.maximize)
        return metric if config.maximize is None else evolve(
            metric, maximize=config.maximize
        ), reason

    def balances_classes(self) -> bool:
        return self.learner.balances_classes()


def _best(scores: Floats, metric: Metric) -> int:
    if len(scores) == 1:
        return 0
    if np.isnan(scores).all():
        raise FitError(
            f"No candidate has a {metric.name} on every tuning split, as a class is missing or "
            "never predicted there. Use fewer splits, or another metric in setup_GridSearch()."
        )
    return int(np.nanargmax(scores) if metric.maximize else np.nanargmin(scores))


def _with_own_searches(learner: Learner, config: TunerConfig) -> Learner:
    """A member whose finds its wrapper does not pass on, such as a lasso, is tuned on its own."""
    passed_on = {path[0] for path in learner.searched().values()}
    changes: dict[Path, object] = {}
    for path, member in learner.members().items():
        alone = member.searched() and path[0] not in passed_on
        changed = Tuned(member, config) if alone else _with_own_searches(member, config)
        if changed is not member:
            changes[path] = changed
    return learner.with_options(changes)


def tuned_if_needed(learner: Learner, config: TunerConfig | None) -> Learner:
    """The learner, inside a search wherever it has something to choose."""
    config = config or _GRID
    learner = _with_own_searches(learner, config)
    return Tuned(learner, config) if learner.searched() or any(axes_of(learner)) else learner


_GRID = GridSearchConfig()
