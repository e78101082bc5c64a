"""Grid search: score every candidate on splits of the training rows, and keep the best."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import FitError, PyrtemisError
from pyrtemis.core.notices import DataWarning, FitWarning, gather_warnings, warn
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.execution.tasks import failures_named, run_tasks
from pyrtemis.metrics.results import chosen_metric, evaluate
from pyrtemis.metrics.scores import HIGHER_IS_BETTER
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.training.data import split_cases
from pyrtemis.training.pipeline import Recipe, fit_learner
from pyrtemis.tuning.grid import GridSearch, GridSearchConfig
from pyrtemis.tuning.space import Axis, axes_of, expand, grid_columns


@frozen(eq=False)
class _Search:
    """What every split's task needs."""

    candidates: list[Recipe]
    axes: tuple[Axis, ...]
    cases: Cases
    splits: Resampler
    tolerant: bool

    def name(self, candidate: Recipe) -> str | None:
        options = ", ".join(f"{axis.name}={axis.value_in(candidate)!r}" for axis in self.axes)
        return f"The candidate {options}" if options else None


@frozen
class _Trial:
    """One candidate's result on one split."""

    scores: dict[str, float]
    found: dict[str, float]


def tune(
    recipe: Recipe,
    cases: Cases,
    config: GridSearchConfig,
    execution: ExecutionConfig,
    verbosity: int,
) -> tuple[Recipe, GridSearch]:
    """The best candidate, with every option fixed, and the record of the search."""
    metric = chosen_metric(config.metric, cases.outcome)
    maximize = HIGHER_IS_BETTER[metric] if config.maximize is None else config.maximize
    axes, candidates = axes_of(recipe), _drawn(expand(recipe), config, cases)
    splits = split_cases(config.resampler_config, cases, cases.seed_for("tuning splits"))
    tolerant = execution.on_error != "stop"
    by_split = run_tasks(
        execution,
        _try_split,
        _Search(candidates, axes, cases, splits, tolerant),
        [f"Tuning split {name}" for name in splits.resamples.keys()],  # noqa: SIM118
        table=cases.x,
        progress="Tuning" if verbosity > 0 else None,
        tolerant=tolerant,
    )
    trials = list(zip(*by_split.values(), strict=True))
    scores = _aggregate_scores(trials, metric, config)
    best = _best(scores[metric], metric, maximize, len(candidates))
    found = [_aggregate_found(own, config) for own in trials]
    grid = grid_columns(axes, candidates)
    names = dict.fromkeys(name for own in found for name in own if name not in grid)
    grid |= {name: tuple(own.get(name) for own in found) for name in names}
    winner = candidates[best]
    winner = Recipe(winner.steps, evolve(winner.learner, **found[best]))
    return winner, GridSearch(config, metric, maximize, axes, grid, scores, best)


def _drawn(candidates: list[Recipe], config: GridSearchConfig, cases: Cases) -> list[Recipe]:
    if config.randomize_p is None:
        return candidates
    size = max(round(config.randomize_p * len(candidates)), 1)
    chosen = stream(cases.seed_for("candidates")).sample_int(len(candidates), size)
    return [candidates[i] for i in sorted(chosen)]


def _try_split(search: _Search, position: int, n_threads: int) -> list[_Trial | None]:
    training = search.cases.take(search.splits.resamples[position], position)
    validation = search.cases.take(search.splits.held_out(position), position)
    stages = list(search.candidates[0].steps)
    with gather_warnings() as notices:
        trials = list(_try(search, search.candidates, stages, training, validation, n_threads))
    # What a validation row lacked or held says nothing about the model that the caller gets.
    notices.relay(skip=(DataWarning,))
    return trials


def _try(
    search: _Search,
    candidates: Sequence[Recipe],
    stages: list[str],
    training: Cases,
    validation: Cases,
    n_threads: int,
) -> Iterator[_Trial | None]:
    """Fit the first stage once for each run of candidates that share it, then go on to the rest."""
    for _, run in groupby(candidates, lambda c: id(c.steps[stages[0]] if stages else c)):
        sharing = list(run)
        try:
            with failures_named(search.name(sharing[0])):
                if not stages:
                    model = fit_learner(sharing[0].learner, training, validation, n_threads)
                    metrics = evaluate(validation.outcome, model.predict(validation.x), None)
                    yield _Trial(metrics.scores, model.found())
                    continue
                step, x = sharing[0].steps[stages[0]].learn(training)
                rows = training.with_x(x), validation.with_x(step.apply(validation.x))
        except PyrtemisError as error:
            if not search.tolerant:
                raise
            warn(FitWarning, "Tuning passed over candidates that failed. {}", [str(error)])
            yield from [None] * len(sharing)
        else:
            yield from _try(search, sharing, stages[1:], *rows, n_threads)


def _aggregate_scores(
    trials: list[tuple[_Trial | None, ...]], metric: str, config: GridSearchConfig
) -> dict[str, Floats]:
    """Candidates are compared on the same splits: all but those where no candidate has a value."""
    example = next((trial for own in trials for trial in own if trial), None)
    if example is None:
        raise FitError('Every candidate failed in tuning. Run with on_error="stop" to see why.')
    aggregate, scores = config.aggregate, {}
    for name in sorted(example.scores, key=lambda name: name != metric):
        values = np.array([[t.scores[name] if t else math.nan for t in own] for own in trials])
        values = values[:, ~np.isnan(values).all(axis=0)]
        complete = ~np.isnan(values).any(axis=1) & (values.shape[1] > 0)
        rows = zip(values.tolist(), complete, strict=True)
        scores[name] = np.array([aggregate(row) if ok else math.nan for row, ok in rows])
        if name == metric:
            spread = values.std(axis=1, ddof=1) if values.shape[1] > 1 else scores[name] * np.nan
            scores[f"{metric}_sd"] = spread
    return scores


def _aggregate_found(trials: tuple[_Trial | None, ...], config: GridSearchConfig) -> dict[str, Any]:
    found = [trial.found for trial in trials if trial]
    names = found[0] if found else {}
    values = {name: config.aggregate([own[name] for own in found]) for name in names}
    return {name: round(v) if isinstance(found[0][name], int) else v for name, v in values.items()}


def _best(scores: Floats, metric: str, maximize: bool, n_candidates: int) -> int:
    if n_candidates == 1:
        return 0
    if np.isnan(scores).all():
        raise FitError(
            f"No candidate has a {metric} on every tuning split, as a class is missing or never "
            "predicted there. Use fewer splits, or another metric in setup_GridSearch()."
        )
    return int(np.nanargmax(scores) if maximize else np.nanargmin(scores))
