"""An ensemble's entries, fitted side by side on the same rows, or on the same folds."""

from typing import TypeVar

import numpy as np
from attrs import evolve, frozen

from pyrtemis.composing.out_of_fold import out_of_fold
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.notices import SeparationWarning, gather_warnings
from pyrtemis.core.options import instance, optional, required
from pyrtemis.data.table import Table
from pyrtemis.ensembles.featureless import Featureless
from pyrtemis.ensembles.lineage import Lineage, TracedPipeline
from pyrtemis.execution.configs import AutoExecutionConfig, SerialExecutionConfig, Size
from pyrtemis.execution.splits import execution_of
from pyrtemis.execution.tasks import failures_named
from pyrtemis.execution.workers import Receiver, Task, on_threads
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.boosted import BoostedTreesHyperparameters
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.numbers import NumericPrediction
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits
from pyrtemis.tuning.space import axes_of
from pyrtemis.tuning.tuned import TunedModel, tuned_if_needed
from pyrtemis.tuning.tuner import TunerConfig

Regions = dict[str, Ints]
"""The rows that each entry is fitted on."""
S = TypeVar("S")
T = TypeVar("T")

_FEWEST_ROWS, _MOST_CELLS = 1_000, 2_000_000
"""For folds to run side by side. With fewer they wait for Python, and with more fill the memory."""


def with_search(learner: Learner, tuner: TunerConfig | None) -> Learner:
    """Of the options that `one_se` names for a whole library, each learner takes its own."""
    if tuner is not None and tuner.one_se:
        own = {axis.name for axis in axes_of(learner)}
        tuner = evolve(
            tuner, one_se={k: end for k, end in tuner.one_se.items() if k in own} or None
        )
    return tuned_if_needed(learner, tuner)


def fit_alone(learner: Learner, tuner: TunerConfig | None, cases: Cases, context: Context) -> Model:
    """Tune a learner if it has something to choose, and fit it. No search around it has a say."""
    context = evolve(context, validation=None, learned=None, only_scored=not context.is_shown)
    model = with_search(learner, tuner).fit(cases, context)
    return model.inner if isinstance(model, TunedModel) else model


@frozen(eq=False)
class Library:
    """Learners by name. With `groups`, each sees only the features that come from its own."""

    entries: dict[str, Learner]
    groups: dict[str, tuple[str, ...]] | None = None
    tuner: TunerConfig | None = None

    def features(self, x: Table, context: Context) -> dict[str, tuple[str, ...]]:
        if self.groups is None:
            return dict.fromkeys(self.entries, x.names)
        return Lineage.of(x, context).columns_from(self.groups)

    def fit(
        self, cases: Cases, context: Context, regions: Regions | None = None
    ) -> dict[str, Model]:
        models = {}
        for name, features in self.features(cases.x, context).items():
            own = cases.with_x(cases.x.select(features))
            own = own.take(regions[name]) if regions and name in regions else own
            learner = self.entries[name] if features or self.groups is None else Featureless()
            with failures_named(f"The entry {name!r}"):
                models[name] = fit_alone(learner, self.tuner, own, context)
        return models

    def out_of_fold(
        self, cases: Cases, folds: Splits, context: Context, regions: list[Regions] | None = None
    ) -> Floats:
        """A row for each case, a column for each entry, and a layer for each of several classes.

        A fold's `regions` count its own training rows. An entry that they leave out gets NaN.
        """
        learner: Learner
        lineage = Lineage.of(cases.x, context)
        # In time order, not even a mean or a component may come from later rows.
        if lineage.is_relearned or (lineage.configs and cases.times is not None):
            learner = TracedPipeline(lineage.configs, _InFold(library=self, regions=regions))
            cases = cases.with_x(lineage.source)
        else:
            groups = self.groups and self.features(cases.x, context)
            learner = _InFold(library=evolve(self, groups=groups), regions=regions)
        with gather_warnings() as notices:
            prediction = out_of_fold(learner, cases, self._spread(cases.x, context), folds)
        # That concerns coefficients, and a fold's are never seen.
        notices.relay(skip=(SeparationWarning,))
        return prediction.values

    def _spread(self, x: Table, context: Context) -> Context:
        """Boosting takes long, on one thread, so folds that have it share the threads out."""
        own, entries = execution_of(context), self.entries.values()
        if (
            any(isinstance(each, BoostedTreesHyperparameters) for each in entries)
            and isinstance(own, SerialExecutionConfig | AutoExecutionConfig)
            and (x.n_rows >= _FEWEST_ROWS and x.n_cells <= _MOST_CELLS)
        ):
            own = FoldsSideBySide(
                n_workers_algorithm=context.n_threads, on_error=own.on_error, seed=own.seed
            )
        return evolve(context, execution=own)


@frozen(kw_only=True)
class FoldsSideBySide(SerialExecutionConfig):
    """Spends a fit's threads on its folds."""

    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        n_workers = min(self.n_threads(), n_tasks)
        on_threads(task, shared, range(n_tasks), n_workers, self.n_threads() // n_workers, receive)


@frozen(eq=False, kw_only=True)
class _InFold(Learner):
    """A whole library as one learner, so that it shares a fold's steps."""

    library: Library = required("What is fitted.", instance(Library, "a library"))
    regions: list[Regions] | None = required("By fold.", optional(instance(list, "a list")))

    def reserved(self) -> set[str]:
        return set().union(*(each.reserved() for each in self.library.entries.values()))

    def fit(self, cases: Cases, context: Context) -> "FoldModels":
        library = self.library
        own = None if self.regions is None else self.regions[context.seed[-1]]
        if own is not None:
            library = evolve(library, entries={name: library.entries[name] for name in own})
        features, models = library.features(cases.x, context), library.fit(cases, context, own)
        shape = cases.outcome.baseline(0).values.shape[1:]
        return FoldModels(tuple(self.library.entries), features, models, shape)


@frozen(eq=False)
class FoldModels(Model):
    """The entries of one fold, which predict side by side."""

    names: tuple[str, ...]
    features: dict[str, tuple[str, ...]]
    models: dict[str, Model]
    shape: tuple[int, ...]

    def predict(self, x: Table) -> Prediction:
        values = np.full((x.n_rows, len(self.names), *self.shape), np.nan)
        for name, model in self.models.items():
            values[:, self.names.index(name)] = model.predict(x.select(self.features[name])).values
        return NumericPrediction(values)
