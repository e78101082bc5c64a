"""The permutation test: a whole procedure, rerun on outcomes that were shuffled."""

import math
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.assessing.assessment import scores_of
from pyrtemis.assessing.wording import figure, metric_name, span
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.notices import gather_warnings
from pyrtemis.core.records import Record
from pyrtemis.data.frames import positions_of
from pyrtemis.execution.tasks import run_tasks
from pyrtemis.metrics.results import chosen_metric
from pyrtemis.metrics.scores import HIGHER_IS_BETTER
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.groups import Groups
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import Dataset
from pyrtemis.training.run import Job, fit_and_test, prepare

MAX_PERMUTATIONS = 1_000_000
_ROUNDING = 1e-12


@frozen(eq=False)
class PermutationTest(Record):
    """The result of `permutation_test()`.

    `observed` is the test `metric` on the real outcomes, and `null` holds it for each shuffle.
    `shuffled` says how: among `rows`, among whole `groups`, or `within groups`.
    """

    metric: str
    observed: float
    null: Floats
    shuffled: str

    @property
    def n_as_good(self) -> int:
        """The shuffles that did at least as well. To be safe, one whose metric is NA counts too."""
        gains = (self.null - self.observed) * (1 if HIGHER_IS_BETTER[self.metric] else -1)
        return int(np.count_nonzero(~(gains < -_ROUNDING * abs(self.observed))))

    @property
    def p_value(self) -> float:
        """(1 + `n_as_good`) / (1 + the number of shuffles)."""
        return (1 + self.n_as_good) / (1 + len(self.null))

    def __str__(self) -> str:
        defined = self.null[~np.isnan(self.null)]
        null = "NA"
        if len(defined):
            null = f"mean {figure(defined.mean())}, from {span(defined.min(), defined.max())}"
        if 0 < len(defined) < len(self.null):
            null += f"; NA in {len(self.null) - len(defined):,}"
        how = self.shuffled if self.shuffled == "within groups" else f"among {self.shuffled}"
        return (
            f"<PermutationTest of test {metric_name(self.metric)}>\n"
            f"Observed: {figure(self.observed)}\n"
            f"Shuffled: {null}\n"
            f" p-value: {figure(self.p_value)} ({self.n_as_good:,} of "
            f"{counted(len(self.null), 'shuffle')} {how} did as well)"
        )


def prepare_shuffles(config: SuperConfig, frames: dict[str, pd.DataFrame], weights: Any) -> Job:
    """As `prepare`, but the test rows get their groups too, as they will be shuffled."""
    if config.outer_resampling_config is None and "test" not in frames:
        raise ConfigError(
            "permutation_test() compares test results. "
            "Give it outer_resampling_config=setup_KFold(), or dat_test."
        )
    if config.outdir is not None:
        raise ConfigError("permutation_test() saves no model. Leave out outdir.")
    held_out = {"test": frames["test"]} if "test" in frames else {}
    job = prepare(config, frames["training"], held_out, weights)
    if not held_out or (name := config.group_column()) is None:
        return job
    positions_of(frames["test"], [name], "dat_test")
    test = job.held_out["test"]
    grouped = evolve(test.cases, groups=test.truth.groups)
    return evolve(job, held_out={"test": Dataset(grouped, test.truth)})


def run_shuffles(job: Job, n_permutations: int, metric: str | None) -> PermutationTest:
    config, cases = job.config, job.training.cases
    metric = chosen_metric(metric, cases.outcome)
    observed = _checked_score(scores_of(fit_and_test(job), "test"), metric)
    # The recorded execution config holds no client, so it can be sent to workers.
    quiet = evolve(job, config=evolve(config, verbosity=0), execution=config["execution_config"])
    null = run_tasks(
        job.execution,
        _rerun,
        (quiet, metric),
        [f"Permutation {number}" for number in range(1, n_permutations + 1)],
        table=cases.x,
        progress="Permutations" if config.verbosity > 0 else None,
        tolerant=job.execution.on_error == "continue",
    )
    values = np.array([null.get(position, math.nan) for position in range(n_permutations)])
    return PermutationTest(metric, observed, values, _unit(cases))


def _checked_score(scores: dict[str, float], metric: str) -> float:
    if math.isnan(scores[metric]):
        raise DataError(
            f"Test {metric_name(metric)} is NA on the real outcomes, so there is nothing to test. "
            "Choose another metric; review() of the trained model says why."
        )
    return scores[metric]


def _rerun(shared: tuple[Job, str], position: int, n_threads: int) -> float:
    job, metric = shared
    config, cases = job.config, job.training.cases
    cases = evolve(cases, seed=(*cases.seed, position))
    random = np.random.default_rng(cases.seed_for("shuffle"))
    outer: Any = config.outer_resampling_config
    if getattr(outer, "seed", 0) is None:
        # It would draw from R's stream, which is another in each worker.
        outer = evolve(outer, seed=cases.seed_for("outer splits"))
    rerun = Job(
        evolve(config, outer_resampling_config=outer),
        job.execution.inside_task(n_threads),
        _shuffled(Dataset(cases, job.training.truth), random),
        {sample: _shuffled(dataset, random) for sample, dataset in job.held_out.items()},
    )
    # A warning about shuffled outcomes says nothing of the real ones.
    with gather_warnings():
        return scores_of(fit_and_test(rerun), "test")[metric]


def _unit(cases: Cases) -> str:
    """What can be exchanged when features and outcome are unrelated."""
    if cases.groups is None:
        return "rows"
    groups, y = Groups.of(cases.groups), cases.outcome.values
    return "groups" if (y == y[groups.first_rows][groups.of_row]).all() else "within groups"


def _shuffled(dataset: Dataset, random: np.random.Generator) -> Dataset:
    y = dataset.cases.outcome.take(_donors(dataset.cases, random))
    return Dataset(evolve(dataset.cases, y=y), evolve(dataset.truth, y=y))


def _donors(cases: Cases, random: np.random.Generator) -> Ints:
    """For each row, the row whose outcome it gets."""
    if cases.groups is None:
        return random.permutation(cases.n_rows)
    groups = Groups.of(cases.groups)
    if _unit(cases) == "groups":
        return random.permutation(groups.first_rows)[groups.of_row]
    donors = np.empty(cases.n_rows, dtype=np.intp)
    in_order = np.argsort(groups.of_row, kind="stable")
    donors[in_order] = np.lexsort((random.random(cases.n_rows), groups.of_row))
    return donors
