"""The learner that tunes another on splits of its training rows, and then fits the best."""

from abc import ABC, abstractmethod

from attrs import evolve, frozen

from pyrtemis.composing.wrapper import Wrapper, WrapperModel, a_learner
from pyrtemis.core.config import Config, Path
from pyrtemis.core.options import instance, option, required
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.learners.hyperparameters import as_chosen
from pyrtemis.metrics.catalog import chosen_metric, label
from pyrtemis.metrics.metric import Metric
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import CustomConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splitter import inner_splits, split_cases
from pyrtemis.tuning.choosing import best_of, check_ends, simplest_near
from pyrtemis.tuning.grid import GridSearchConfig
from pyrtemis.tuning.space import as_searched, axes_of, grid_of
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import AGGREGATES, Search, TunerConfig

a_tuner = instance(TunerConfig, "the result of setup_GridSearch(), or its like,")


class SelfTuning(ABC):
    """A learner that hides its parts from any search around it, and tunes them in its own fits."""

    __slots__ = ()

    @abstractmethod
    def with_tuner(self, config: TunerConfig) -> Learner:
        """A copy that tunes them by `config`; or itself, if it needs no tuner or has one."""


@stored("TunedModel")
@frozen(eq=False)
class TunedModel(WrapperModel):
    """`learner` is the candidate that `search` chose."""

    search: Search

    def found(self) -> dict[str, float]:
        return {}

    def layers(self) -> list[WrapperModel]:
        first, *rest = super().layers()
        of_steps = {axis.name for axis in self.search.axes if "steps" in axis.path}
        if self.search.grid.keys() - of_steps:
            first = evolve(first, learner=as_chosen(first.learner, tuned=1))
        return [first, *rest]

    def told(self) -> list[Telling]:
        how = self.search.tuner_config.describe()
        how += " and the one-standard-error rule" if self.search.tuner_config.one_se else ""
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
        if isinstance(splits := self.tuner_config.resampler_config, CustomConfig):
            # Only the whole table can show a position that is past its end.
            split_cases(splits, cases)
        self.tuner_config.check(axes := tuple(axes_of(self.learner)))
        check_ends(self.tuner_config.one_se or {}, axes)

    def searched(self) -> dict[str, Path]:
        """None, since it settles those within itself."""
        return {}

    def as_repeated(self, model: WrapperModel) -> Learner:
        """A lambda, or rounds, that each fold found anew would shrink it unlike the model."""
        return self if any(axes_of(self.learner)) else model.learner

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        config, (metric, reason) = self.tuner_config, self._metric(cases)
        splits = inner_splits(config.resampler_config, cases, context.seed_for("tuning splits"))
        learner = _with_own_searches(_handed_down(self.learner, config), config)
        axes, aggregate = tuple(axes_of(learner)), AGGREGATES[config.metrics_aggregate_fn]
        trials = Trials(learner, axes, cases, splits, metric, aggregate, context)
        # With nothing to choose, the splits only serve the learner's own search.
        (config if axes else _GRID).search(trials)
        grid, best = grid_of(learner, axes, trials.points), best_of(trials)
        axes = as_searched(axes, grid)
        if config.one_se:
            best = simplest_near(best, trials, config.one_se, axes, grid)
        found = [trials.found(number) for number in range(len(trials.points))]
        for name in dict.fromkeys(name for own in found for name in own):
            given = zip(grid.get(name, [None] * len(found)), found, strict=True)
            grid[name] = tuple(own.get(name) if value is None else value for value, own in given)
        winner = trials.candidates[best].learner
        winner = winner.with_options({at: found[best][k] for k, at in winner.searched().items()})
        axes, scores = as_searched(axes, grid), trials.scores()
        search = Search(config, metric.name, metric.maximize, axes, grid, scores, best, reason)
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


def _handed_down(learner: Learner, config: TunerConfig) -> Learner:
    """Ensembles at any depth get the tuner too, but `one_se` serves the outermost search alone."""
    config = evolve(config, one_se=None) if any(axes_of(learner)) else config
    if isinstance(learner, SelfTuning):
        return learner.with_tuner(config)
    members = learner.members()
    changed = {path: _handed_down(member, config) for path, member in members.items()}
    return learner.with_options({at: new for at, new in changed.items() if new is not members[at]})


def _with_own_searches(learner: Learner, config: TunerConfig) -> Learner:
    """A member whose finds its wrapper does not pass on, such as a lasso, is tuned on its own."""
    passed_on = {path[0] for path in learner.searched().values()}
    changes: dict[Path, object] = {}
    for path, member in learner.members().items():
        if member.searched() and path[0] not in passed_on:
            own = config if any(axes_of(member)) else evolve(config, one_se=None)
            changed: Learner = Tuned(member, own)
        else:
            changed = _with_own_searches(member, config)
        if changed is not member:
            changes[path] = changed
    return learner.with_options(changes)


def tuned_if_needed(learner: Learner, config: TunerConfig | None) -> Learner:
    """The learner, inside a search wherever it has something to choose."""
    config = config or _GRID
    learner = _with_own_searches(_handed_down(learner, config), config)
    return Tuned(learner, config) if learner.searched() or any(axes_of(learner)) else learner


_GRID = GridSearchConfig()
