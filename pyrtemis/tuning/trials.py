"""What all tuners share: trying a candidate on a split, and comparing the candidates tried."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from attrs import define, evolve, field

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import FitError, PyrtemisError
from pyrtemis.core.notices import DataWarning, FitWarning, gather_warnings, warn
from pyrtemis.execution.splits import execution_of, run_splits
from pyrtemis.execution.tasks import failures_named
from pyrtemis.learners.base import Learner
from pyrtemis.learners.sweep import Sweep
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.results import measured
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits
from pyrtemis.tuning.space import Axis, Point

Aggregate = Callable[[list[float]], float]


class Trial(NamedTuple):
    """One candidate on one split: its metrics, and the options that it found for itself."""

    scores: dict[str, float]
    found: dict[str, Any]


class _Swept(NamedTuple):
    """A trial that cannot be scored until `option` is chosen, from its sweeps on all splits."""

    option: str
    sweep: Sweep
    validation: Cases


@define(eq=False)
class Trials:
    """The candidates of one search, numbered as they are added, and their results so far."""

    learner: Learner
    axes: tuple[Axis, ...]
    cases: Cases
    splits: Splits
    metric: Metric
    context: Context
    points: list[Point] = field(factory=list)
    _results: dict[tuple[int, int], Trial] = field(factory=dict)
    _swept: dict[int, dict[int, _Swept]] = field(factory=dict)

    def add(self, points: Sequence[Point]) -> range:
        self.points += points
        return range(len(self.points) - len(points), len(self.points))

    def candidates(self, numbers: Sequence[int]) -> Iterator[Learner]:
        """Each is made from the one before, so that the two share the configs that are equal."""
        learner, last = self.learner, (None,) * len(self.axes)
        for turn, point in enumerate(map(self.points.__getitem__, numbers)):
            moves = zip(self.axes, point, last, strict=True)
            changes = {axis.path: new for axis, new, old in moves if new is not old or not turn}
            learner, last = learner.with_options(changes), point
            yield learner

    def run(self, numbers: Sequence[int], positions: Sequence[int] | None = None) -> None:
        """Try some candidates on the splits at `positions`, or on all."""
        tolerant = execution_of(self.context).on_error != "stop"
        named = list(zip(map(self._name, numbers), self.candidates(numbers), strict=True))
        by_split = run_splits(
            _try_split,
            (named, self.metric, tolerant),
            self.cases,
            self.splits,
            self.context,
            name="Tuning split {}",
            progress="Tuning",
            tolerant=tolerant,
            positions=positions,
        )
        for position, trials in by_split.items():
            for number, trial in zip(numbers, trials, strict=True):
                if isinstance(trial, _Swept):
                    self._swept.setdefault(number, {})[position] = trial
                elif trial:
                    self._results[number, position] = trial
        for number in filter(self._swept.__contains__, numbers):
            self._settle(number)

    def _settle(self, number: int) -> None:
        """Score a candidate's splits so far, at the one value that they choose together."""
        swept = self._swept[number]
        sweeps = [each.sweep for each in swept.values()]
        value = sweeps[0].choose(sweeps)
        with gather_warnings() as notices:
            for position, (option, sweep, validation) in swept.items():
                prediction = sweep.at(value).predict(validation.x)
                scores = _scores(self.metric, validation.outcome, prediction)
                self._results[number, position] = Trial(scores, {option: value})
        notices.relay(skip=(DataWarning,))

    def _name(self, number: int) -> str | None:
        chosen = zip(self.axes, self.points[number], strict=True)
        options = ", ".join(f"{axis.name}={value!r}" for axis, value in chosen)
        return f"The candidate {options}" if options else None

    def values(self, metric: str) -> Floats:
        """A row per candidate, and a column for each split on which any has the metric."""
        values = np.full((len(self.points), len(self.splits)), math.nan)
        for place, trial in self._results.items():
            values[place] = trial.scores[metric]
        return values[:, ~np.isnan(values).all(axis=0)]

    def scores(self, aggregate: Aggregate) -> dict[str, Floats]:
        """Each candidate's metrics. One that lacks a metric on some split has no value for it."""
        if not self._results:
            raise FitError('Every candidate failed in tuning. Run with on_error="stop" to see why.')
        scores = {}
        for name in next(iter(self._results.values())).scores:
            values = self.values(name)
            complete = ~np.isnan(values).any(axis=1) & (values.shape[1] > 0)
            rows = zip(values.tolist(), complete, strict=True)
            scores[name] = np.array([aggregate(row) if ok else math.nan for row, ok in rows])
            if name == self.metric.name:
                spread = values.std(axis=1, ddof=1) if values.shape[1] > 1 else None
                scores[f"{name}_sd"] = scores[name] * np.nan if spread is None else spread
        return scores

    def found(self, number: int, aggregate: Aggregate) -> dict[str, Any]:
        """What a candidate found for itself, over its splits."""
        trials = (self._results.get((number, position)) for position in range(len(self.splits)))
        found = [trial.found for trial in trials if trial]
        names = found[0] if found else {}
        values = {name: aggregate([own[name] for own in found]) for name in names}
        return {name: round(v) if isinstance(names[name], int) else v for name, v in values.items()}


def _try_split(
    shared: tuple[list[tuple[str | None, Learner]], Metric, bool],
    training: Cases,
    validation: Cases,
    context: Context,
) -> list[Trial | _Swept | None]:
    candidates, metric, tolerant = shared
    context = evolve(context, validation=validation, learned=WeakKeyDictionary())
    trials: list[Trial | _Swept | None] = []
    with gather_warnings() as notices:
        for name, learner in candidates:
            try:
                with failures_named(name):
                    trials.append(_try(learner, metric, training, validation, context))
            except PyrtemisError as error:
                if not tolerant:
                    raise
                warn(FitWarning, "Tuning passed over candidates that failed. {}", [str(error)])
                trials.append(None)
    # What a validation row lacked or held says nothing about the model that the caller gets.
    notices.relay(skip=(DataWarning,))
    return trials


def _try(
    learner: Learner, metric: Metric, training: Cases, validation: Cases, context: Context
) -> Trial | _Swept:
    context.check_cancelled()
    fitted = learner.fitted(training, context)
    x, found = fitted.validation or validation.x, fitted.model.found()
    for option, value in found.items():
        if isinstance(value, Sweep):
            return _Swept(option, value, validation.with_x(x))
    return Trial(_scores(metric, validation.outcome, fitted.model.finish(x)), found)


def _scores(metric: Metric, y: Outcome, prediction: Prediction) -> dict[str, float]:
    rows = Scoring.of(y, prediction)
    others = [name for name in y.printed_metrics if name != metric.name]
    return {metric.name: metric.score(rows)} | measured(rows, others, None).scores
