"""A search in which Optuna proposes each candidate from the results of those before it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.errors import needs_extra
from pyrtemis.core.options import flag, integer, option
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import SharedSetting
from pyrtemis.tuning.space import Axis, Point
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import TunerConfig, own_options_second

MAX_TRIALS = 10_000
_RANDOM_TRIALS = 10


def _optuna() -> Any:
    with needs_extra("optuna", "setup_OptunaSearch()"):
        import optuna
    return optuna


@contextmanager
def _only_warnings() -> Iterator[None]:
    logging = _optuna().logging
    before = logging.get_verbosity()
    logging.set_verbosity(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.set_verbosity(before)


_quiet = SharedSetting(_only_warnings)


@stored("OptunaSearchConfig")
@frozen(field_transformer=own_options_second)
class OptunaSearchConfig(TunerConfig):
    """Searches `tune_range` and `tune_over` by Optuna's TPE sampler. Needs the `optuna` extra."""

    n_trials: int = option(
        50,
        "The candidates to propose, the first 10 at random. One that comes again is not refitted.",
        integer(1, MAX_TRIALS),
    )
    prune: bool = option(
        True,
        "After the random ones, drop a candidate that is worse on the first fifth of the splits "
        "than the median of those that ran on all.",
        flag,
    )

    def check(self, axes: Sequence[Axis]) -> None:
        _optuna()

    def search(self, trials: Trials) -> None:
        optuna = _optuna()
        seed = trials.context.seed_for("candidates")
        with _quiet():
            study = optuna.create_study(
                sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
                pruner=optuna.pruners.MedianPruner(n_startup_trials=_RANDOM_TRIALS),
            )
        first, numbers = trials.rounds()[0], dict[tuple[Any, ...], int]()

        def propose() -> tuple[Any, int]:
            trial = study.ask()
            point = _suggested(trial, trials.axes)
            if (key := tuple(trial.params.items())) not in numbers:
                [numbers[key]] = trials.add([point])
            return trial, numbers[key]

        # The random ones depend on no result, so they run together, and share their steps.
        n_random = min(self.n_trials, _RANDOM_TRIALS)
        for size in [n_random] + [1] * (self.n_trials - n_random):
            proposed = [propose() for _ in range(size)]
            may_prune = self.prune and size == 1
            trials.run(sorted({number for _, number in proposed}), first if may_prune else None)
            for trial, number in proposed:
                if not math.isnan(early := trials.loss(number, first)):
                    trial.report(early, step=0)
                if may_prune and trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                else:
                    trials.run([number])
                    study.tell(trial, np.nan_to_num(trials.loss(number), nan=math.inf))

    def describe(self) -> str:
        return "Optuna search"


def _suggested(trial: Any, axes: Sequence[Axis]) -> Point:
    point: Point = {}
    for axis in (axis for axis in axes if axis.applies_to(point)):
        name, values = repr(axis.path), axis.values
        if span := axis.range:
            suggest = trial.suggest_int if isinstance(span.low, int) else trial.suggest_float
            point[axis.path] = suggest(name, span.low, span.high, log=span.log)
        elif all(type(value) in (int, float) for value in values):
            # By rank, so that a good value speaks for its neighbours.
            point[axis.path] = sorted(values)[trial.suggest_int(name, 0, len(values) - 1)]
        else:
            point[axis.path] = values[trial.suggest_categorical(name, range(len(values)))]
    return point


setup_OptunaSearch = OptunaSearchConfig
