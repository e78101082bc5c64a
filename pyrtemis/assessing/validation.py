"""The bootstrap's estimate of optimism (Efron, 1983; Harrell, Lee and Mark, 1996)."""

from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.assessing.performance import headed
from pyrtemis.core.arrays import Floats
from pyrtemis.core.notices import DataWarning, FitWarning, SeparationWarning, gather_warnings, warn
from pyrtemis.execution.blas import one_blas_thread
from pyrtemis.execution.splits import execution_of, run_splits
from pyrtemis.execution.tasks import failures_named
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.catalog import chosen_metric, reported_metrics
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import BootstrapConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits
from pyrtemis.resampling.splitter import split_cases
from pyrtemis.training.run import Job

_MEMORIZED = 0.5
"""A learner whose loss on its own rows is under this share of that on others has memorized them."""


def optimism(job: Job, n_bootstraps: int, given: Any) -> pd.DataFrame:
    cases, context = job.training.cases.weighing(), job.context
    y = cases.outcome
    metrics = reported_metrics(given, y)
    loss = chosen_metric(y.loss_metric, y)
    with one_blas_thread(), failures_named(None):
        whole = Scoring.of(y, job.learner.fit(cases, context).predict(cases.x), cases.weights)
    apparent = np.array([metric.score(whole) for metric in metrics])
    splits = split_cases(BootstrapConfig(n_resamples=n_bootstraps), cases, context.seed_for("boot"))
    results = run_splits(
        _rerun,
        (job.learner, cases, splits, [*metrics, loss]),
        cases,
        splits,
        context,
        progress="Bootstraps",
        tolerant=execution_of(context).on_error == "continue",
    )
    own, on_all, left_out = (pd.DataFrame(part) for part in zip(*results.values(), strict=True))
    inside, outside, best = loss.score(whole), left_out.iloc[:, -1].mean(), loss.maximize
    if abs(best - inside) < _MEMORIZED * abs(best - outside):
        warn(
            FitWarning,
            f"{job.learner.algorithm} fits its own rows too closely for this bootstrap, whose "
            f"samples share most of them: {loss.label} is {inside:.3g} on them, and {outside:.3g} "
            "on rows left out. The corrected values are still too good. Use "
            "train(outer_resampling_config=setup_KFold(n_repeats=5)) instead.",
        )
    # A sample in which a metric has no value is left out of its mean, as in R's rms.
    gap = (own - on_all).mean().to_numpy()[:-1]
    return pd.DataFrame(
        np.column_stack([apparent, gap, apparent - gap]),
        pd.Index([metric.name for metric in metrics], name="metric"),
        headed(["apparent", "optimism", "corrected"], cases.weights),
    )


def _rerun(
    shared: tuple[Learner, Cases, Splits, list[Metric]], drawn: Cases, _: Cases, context: Context
) -> tuple[Floats, ...]:
    """One sample's metrics on its own rows, on all rows, and on those that it left out."""
    learner, cases, splits, metrics = shared
    with gather_warnings() as notices:
        prediction = learner.fit(drawn, context.for_scoring()).predict(cases.x)
    # What one sample lacked or separated says nothing about the model that the caller gets.
    notices.relay(skip=(DataWarning, SeparationWarning))
    train, test = splits[context.seed[-1]]
    parts = train, np.arange(cases.n_rows), test
    whole = Scoring(cases.outcome, prediction, cases.weights)
    scorings = (Scoring.of(own.y, own.prediction, own.weights) for own in map(whole.take, parts))
    return tuple(np.array([metric.score(each) for metric in metrics]) for each in scorings)
