"""The permutation test: a whole procedure, rerun on outcomes that were shuffled."""

import math
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.assessing.held_out import over_resamples
from pyrtemis.assessing.wording import figure, metric_name, span
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.notices import gather_warnings
from pyrtemis.core.records import Record
from pyrtemis.data.digests import row_digests
from pyrtemis.data.frames import positions_of
from pyrtemis.execution.blas import one_blas_thread
from pyrtemis.execution.splits import context_within, execution_of, run_splits
from pyrtemis.execution.tasks import failures_named, run_tasks
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.catalog import chosen_metric
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import LOOCVConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.groups import Groups
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import Dataset
from pyrtemis.training.predictor import Predictor
from pyrtemis.training.run import Job, outer_splits, prepare

MAX_PERMUTATIONS = 1_000_000
_ROUNDING = 1e-12


@frozen(eq=False)
class PermutationTest(Record):
    """The result of `permutation_test()`.

    `observed` is the test `metric` on the real outcomes, and `null` holds it for each shuffle.
    `shuffled` says how: among `rows`, among whole `groups`, or `within groups`. `weighted` says
    whether the test rows' case weights counted.
    """

    metric: str
    observed: float
    null: Floats
    shuffled: str
    maximize: bool
    weighted: bool = False

    @property
    def n_as_good(self) -> int:
        """The shuffles that did at least as well. To be safe, one whose metric is NA counts too."""
        gains = (self.null - self.observed) * (1 if self.maximize else -1)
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
            f"<PermutationTest of {'weighted ' * self.weighted}test {metric_name(self.metric)}>\n"
            f"Observed: {figure(self.observed)}\n"
            f"Shuffled: {null}\n"
            f" p-value: {figure(self.p_value)} ({self.n_as_good:,} of "
            f"{counted(len(self.null), 'shuffle')} {how} did as well)"
        )


def prepare_shuffles(config: SuperConfig, frames: dict[str, pd.DataFrame], weights: Any) -> Job:
    """As `prepare`, but the test rows need their groups too, as they will be shuffled."""
    if (name := config.time_column()) is not None:
        raise ConfigError(
            f"Rows in the order of {name!r} cannot be shuffled: neighbours in time are alike, so "
            "the p-value would be too small. Use review(), which compares with a baseline."
        )
    if config.outer_resampling_config is None and "test" not in frames:
        raise ConfigError(
            "permutation_test() compares test results. "
            "Give it outer_resampling_config=setup_KFold(), or dat_test."
        )
    if config.outdir is not None:
        raise ConfigError("permutation_test() saves no model. Leave out outdir.")
    held_out = {"test": frames["test"]} if "test" in frames else {}
    job = prepare(config, frames["training"], held_out, weights)
    if held_out and (name := config.group_column()) is not None:
        positions_of(frames["test"], [name], "dat_test")
    return job


def run_shuffles(job: Job, n_permutations: int, given: Any) -> PermutationTest:
    cases, execution = job.training.cases, execution_of(job.context)
    metric = chosen_metric(given, cases.outcome)
    if math.isnan(observed := _score(job, metric)):
        raise DataError(
            f"Test {metric_name(metric.name)} is NA on the real outcomes, so there is nothing to "
            "test. Choose another metric; review() of the trained model says why."
        )
    null = run_tasks(
        execution,
        _rerun,
        # The recorded execution config holds no client, so it can be sent to workers.
        (evolve(job, context=evolve(job.context, execution=execution.recorded())), metric),
        [f"Permutation {number}" for number in range(1, n_permutations + 1)],
        table=cases.x,
        progress="Permutations" if job.config.verbosity > 0 else None,
        tolerant=execution.on_error == "continue",
    )
    values = np.array([null.get(position, math.nan) for position in range(n_permutations)])
    weighted = job.held_out.get("test", job.training).truth.weights is not None
    return PermutationTest(
        *(metric.name, observed, values, _unit(cases.weighing()), metric.maximize),
        weighted and metric.takes_weights,
    )


def _score(job: Job, metric: Metric) -> float:
    """The test metric as `performance()` estimates it, with no work on anything else."""
    cases, context, shared = job.training.cases, job.context, (job.learner, metric)
    if (outer := job.config.outer_resampling_config) is None:
        with one_blas_thread(), failures_named(None):
            return metric.score(_tested(shared, cases, _declared(job.held_out["test"]), context))
    splits, tolerant = outer_splits(job, outer), execution_of(context).on_error == "continue"
    parts = [*run_splits(_tested, shared, cases, splits, context, tolerant=tolerant).values()]
    is_pooled = isinstance(outer, LOOCVConfig) or all(len(split.test) == 1 for split in splits)
    folds = [] if is_pooled else [part for part in parts if len(part.y)]
    return over_resamples(metric, folds, lambda: Scoring.joined(parts))


def _declared(dataset: Dataset) -> Cases:
    """A test table's cases have neither, since no fit may read them."""
    return evolve(dataset.cases, groups=dataset.truth.groups, weights=dataset.truth.weights)


def _tested(
    shared: tuple[Learner, Metric], training: Cases, test: Cases, context: Context
) -> Scoring:
    learner, metric = shared
    model = learner.fit(training, context.for_scoring())
    predictor = Predictor(test.outcome, test.x.schema, model)
    prediction = predictor.checked(predictor.predict(test.x), test.x)
    weights = test.weights if metric.takes_weights else None
    rows = Scoring.of(test.outcome, prediction, weights)
    return rows if rows.weights is None else rows.take(np.flatnonzero(rows.weights))


def _rerun(shared: tuple[Job, Metric], position: int, n_threads: int) -> float:
    job, metric = shared
    context = context_within(job.context, position, n_threads)
    random = np.random.default_rng(context.seed_for("shuffle"))
    outer: Any = job.config.outer_resampling_config
    if getattr(outer, "seed", 0) is None:
        # It could draw from R's stream, which is another in each worker.
        outer = evolve(outer, seed=context.seed_for("outer splits"))
    rerun = Job(
        evolve(job.config, outer_resampling_config=outer),
        job.learner,
        context,
        _shuffled(job.training, random),
        {sample: _shuffled(dataset, random) for sample, dataset in job.held_out.items()},
    )
    # A warning about shuffled outcomes says nothing of the real ones.
    with gather_warnings():
        return _score(rerun, metric)


def _unit(cases: Cases) -> str:
    """What can be exchanged when features and outcome are unrelated."""
    if cases.groups is None:
        return "rows"
    is_of_groups = _is_constant(cases.outcome.identities, cases) or _moves_features(cases)
    return "groups" if is_of_groups else "within groups"


def _is_constant(values: Array, cases: Cases) -> bool:
    groups = Groups.of(np.asarray(cases.groups))
    return bool((values == values[groups.first_rows][groups.of_row]).all())


def _moves_features(cases: Cases) -> bool:
    """If only the outcome varies within groups, shuffling there would change nothing to learn."""
    if cases.groups is None or _is_constant(cases.outcome.identities, cases):
        return False
    return _is_constant(row_digests(cases.x), cases)


def _shuffled(dataset: Dataset, random: np.random.Generator) -> Dataset:
    cases, donors = _declared(dataset), np.arange(dataset.cases.n_rows)
    # A row of weight 0 keeps its outcome, which must shape nothing.
    rows = donors.copy() if cases.weights is None else np.flatnonzero(cases.weights)
    donors[rows] = rows[_donors(cases.weighing(), random)]
    if _moves_features(cases.weighing()):
        x, y, weights = cases.x.take(donors), cases.outcome, cases.weights
    else:
        x, y, weights = cases.x, cases.outcome.take(donors), _reweighed(cases, donors)
    shuffled = evolve(cases, x=y.placed_in(x), y=y, weights=weights)
    return Dataset(shuffled, evolve(dataset.truth, y=y, weights=weights))


def _reweighed(cases: Cases, donors: Ints) -> Floats | None:
    """The mean weight of a class, or of a number, moves with it. The rest stays with the row.

    If weights that follow the outcome stayed behind, only the real outcomes would be weighted so,
    and they would stand out from the shuffles with no signal at all.
    """
    weights, classes = cases.weights, cases.outcome.strata
    if weights is None:
        return None
    means = pd.Series(weights).where(weights > 0).groupby(classes.values).transform("mean")
    usual = means.fillna(1).to_numpy()
    reweighed: Floats = weights / usual * usual[donors]
    return reweighed


def _donors(cases: Cases, random: np.random.Generator) -> Ints:
    """For each row, the row whose outcome, or features, it gets."""
    if cases.groups is None:
        return random.permutation(cases.n_rows)
    groups = Groups.of(cases.groups)
    if _unit(cases) == "groups":
        return random.permutation(groups.first_rows)[groups.of_row]
    donors = np.empty(cases.n_rows, dtype=np.intp)
    in_order = np.argsort(groups.of_row, kind="stable")
    donors[in_order] = np.lexsort((random.random(cases.n_rows), groups.of_row))
    return donors
