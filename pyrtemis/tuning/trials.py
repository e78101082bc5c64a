"""What all tuners share: trying a candidate on a split, and comparing the candidates tried."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from attrs import define, evolve, field, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import FitError, PyrtemisError
from pyrtemis.core.notices import DataWarning, FitWarning, gather_warnings, warn
from pyrtemis.execution.splits import context_within, execution_of
from pyrtemis.execution.tasks import failures_named, run_tasks
from pyrtemis.learners.base import Learner
from pyrtemis.learners.sweep import Sweep
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.results import measured
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits
from pyrtemis.tuning.space import Axis, Point

Aggregate = Callable[[list[float]], float]

_ROUNDS = 5


class Trial(NamedTuple):
    """One candidate on one split: its metrics, and the options that it found for itself."""

    scores: dict[str, float]
    found: dict[str, Any]


class _Entrant(NamedTuple):
    name: str | None
    learner: Learner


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
    aggregate: Aggregate
    context: Context
    points: list[Point] = field(factory=list)
    candidates: list[_Entrant] = field(factory=list)
    _results: list[dict[int, Trial | None]] = field(factory=list)
    """For each candidate, by the position of the split. None is a failure."""
    _swept: dict[int, dict[int, _Swept]] = field(factory=dict)
    _scored: set[int] = field(factory=set)
    """The splits on which any candidate has the metric. The others are passed over."""

    def add(self, points: Sequence[Point]) -> range:
        """Each is made from the one before, so that the two share the configs that are equal."""
        for point in points:
            learner, last = self.learner, Point()
            if self.points:
                learner, last = self.candidates[-1].learner, self.points[-1]
            changes = {at: new for at, new in point.items() if last.get(at, ...) is not new}
            self.candidates.append(_Entrant(self._name(point), learner.with_options(changes)))
            self.points.append(point)
            self._results.append({})
        return range(len(self.points) - len(points), len(self.points))

    def rounds(self) -> list[range]:
        """The splits' positions in up to five parts, which interleave, as rows may be sorted."""
        n_splits = len(self.splits)
        return [range(first, n_splits, _ROUNDS) for first in range(min(_ROUNDS, n_splits))]

    def run(self, numbers: Sequence[int], positions: Sequence[int] | None = None) -> None:
        """Try some candidates on the splits at `positions`, or on all, that they have not had."""
        execution, own = execution_of(self.context), self._results
        positions = positions or range(len(self.splits))
        # On few splits the candidates are shared out too, to fill as many workers as all would.
        n_shares = max(min(self.context.n_threads, len(self.splits)) // len(positions), 1)
        tasks = [
            (position, share.tolist())
            for position in positions
            for share in np.array_split([k for k in numbers if position not in own[k]], n_shares)
            if len(share)
        ]
        if not tasks:
            return
        named = {number: self.candidates[number] for number in numbers}
        tolerant = execution.on_error != "stop"
        # The recorded config holds no client, so it can be sent to workers.
        context = Context(self.context.seed, execution=execution.recorded())
        results = run_tasks(
            execution,
            _Round(tasks, named, self.metric, tolerant).run,
            (self.cases, self.splits, context),
            [f"Tuning split {self.splits.names[position]}" for position, _ in tasks],
            table=self.cases.x,
            progress="Tuning" if self.context.verbosity > 0 else None,
            tolerant=tolerant,
        )
        for i, trials in results.items():
            position, share = tasks[i]
            for number, trial in zip(share, trials, strict=True):
                if isinstance(trial, _Swept):
                    self._swept.setdefault(number, {})[position] = trial
                else:
                    self._record(number, position, trial)
        for number in filter(self._swept.__contains__, numbers):
            self._settle(number)

    def _record(self, number: int, position: int, trial: Trial | None) -> None:
        self._results[number][position] = trial
        if trial and not math.isnan(trial.scores[self.metric.name]):
            self._scored.add(position)

    def _settle(self, number: int) -> None:
        """Score a candidate's splits so far, at the one value that they choose together."""
        swept = dict(sorted(self._swept[number].items()))
        sweeps = [each.sweep for each in swept.values()]
        value = sweeps[0].choose(sweeps)
        with gather_warnings() as notices:
            for position, (option, sweep, validation) in swept.items():
                prediction = sweep.at(value).predict(validation.x)
                scores = _scores(self.metric, validation, prediction)
                self._record(number, position, Trial(scores, {option: value}))
        notices.relay(skip=(DataWarning,))

    def _name(self, point: Point) -> str | None:
        options = ", ".join(f"{a.name}={point[a.path]!r}" for a in self.axes if a.path in point)
        return f"The candidate {options}" if options else None

    def _values(self, metric: str, numbers: Sequence[int], positions: Sequence[int]) -> Floats:
        rows = ([self._results[number].get(at) for at in positions] for number in numbers)
        return np.array([[each.scores[metric] if each else math.nan for each in r] for r in rows])

    def losses(self, positions: Sequence[int] | None = None) -> Floats:
        """The metric, negated if higher is better, by candidate and split. NaN if it is lacking."""
        everyone = range(len(self.points))
        return self._sign * self._values(self.metric.name, everyone, self._judging(positions))

    def _judging(self, positions: Sequence[int] | None) -> list[int]:
        return sorted(self._scored.intersection(positions or self._scored))

    def aggregated_losses(self, losses: Floats) -> Floats:
        return self._sign * self._aggregated(self._sign * losses)

    def loss(self, number: int, positions: Sequence[int] | None = None) -> float:
        """One candidate's loss over the splits at `positions`, or over all."""
        values = self._values(self.metric.name, [number], self._judging(positions))
        [score] = self._aggregated(values)
        return self._sign * float(score)

    @property
    def _sign(self) -> int:
        return -1 if self.metric.maximize else 1

    def _aggregated(self, values: Floats) -> Floats:
        complete = ~np.isnan(values).any(axis=1) & (values.shape[1] > 0)
        rows = zip(values.tolist(), complete, strict=True)
        return np.array([self.aggregate(row) if ok else math.nan for row, ok in rows])

    def any_trial(self) -> Trial:
        for trial in (trial for own in self._results for trial in own.values() if trial):
            return trial
        raise FitError(
            "Every candidate failed in tuning. To see why, pass "
            'execution_config=setup_SerialExecution(on_error="stop").'
        )

    def scores(self) -> dict[str, Floats]:
        """Each candidate's metrics. One that lacks a metric on some split has no value for it."""
        scores, n_splits = {}, np.array([len(own) for own in self._results])
        for name in self.any_trial().scores:
            values = self._values(name, range(len(self.points)), range(len(self.splits)))
            values = values[:, ~np.isnan(values).all(axis=0)]
            scores[name] = self._aggregated(values)
            if name == self.metric.name:
                with np.errstate(invalid="ignore"):  # A deviance can be infinite.
                    spread = values.std(axis=1, ddof=1) if values.shape[1] > 1 else None
                scores[f"{name}_sd"] = scores[name] * np.nan if spread is None else spread
        return scores | ({"n_splits": n_splits} if np.ptp(n_splits) else {})

    def found(self, number: int) -> dict[str, Any]:
        """What a candidate found for itself, over its splits."""
        found = [trial.found for _, trial in sorted(self._results[number].items()) if trial]
        names = found[0] if found else {}
        values = {name: self.aggregate([own[name] for own in found]) for name in names}
        return {name: round(v) if isinstance(names[name], int) else v for name, v in values.items()}


@frozen(eq=False)
class _Round:
    """Work for workers. A task is a split's position, and the candidates to try on it."""

    tasks: list[tuple[int, list[int]]]
    candidates: dict[int, _Entrant]
    metric: Metric
    tolerant: bool

    def run(
        self, shared: tuple[Cases, Splits, Context], i: int, n_threads: int
    ) -> list[Trial | _Swept | None]:
        (cases, splits, context), (position, numbers) = shared, self.tasks[i]
        training, validation = map(cases.take, splits[position])
        context = context_within(context, position, n_threads)
        context = evolve(context, validation=validation, learned=WeakKeyDictionary())
        trials: list[Trial | _Swept | None] = []
        with gather_warnings() as notices:
            for name, learner in map(self.candidates.__getitem__, numbers):
                try:
                    with failures_named(name):
                        trials.append(_try(learner, self.metric, training, validation, context))
                except PyrtemisError as error:
                    if not self.tolerant:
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
    return Trial(_scores(metric, validation, fitted.model.finish(x)), found)


def _scores(metric: Metric, cases: Cases, prediction: Prediction) -> dict[str, float]:
    """Under the fit's weights. By other ones, the candidate that heeds them least would win."""
    rows = Scoring.of(cases.outcome, prediction, cases.weights if metric.takes_weights else None)
    others = [name for name in rows.y.printed_metrics if name != metric.name]
    return {metric.name: metric.score(rows)} | measured(rows, others, None).scores
