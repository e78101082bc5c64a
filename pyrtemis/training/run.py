"""The way from checked tables to a finished model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.audit.evidence import (
    held_out_drift,
    held_out_evidence,
    resampled_drift,
    resampled_evidence,
)
from pyrtemis.base_r.random import stream
from pyrtemis.composing.wrapper import Wrapper
from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.notices import DataWarning, gather_warnings
from pyrtemis.core.records import NamedList
from pyrtemis.data.dtypes import label_of
from pyrtemis.data.expectations import Expectations, watching
from pyrtemis.execution.blas import one_blas_thread
from pyrtemis.execution.configs import AutoExecutionConfig
from pyrtemis.execution.splits import execution_of, run_splits
from pyrtemis.execution.tasks import failures_named
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.metrics.results import Metrics, measure
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.reading import warn_if_like_classes
from pyrtemis.resampling.configs import LOOCVConfig, ResamplerConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.resampling.splits import Splits
from pyrtemis.resampling.splitter import split_cases
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import (
    Dataset,
    Truth,
    check_groups_apart,
    held_out_set,
    n_not_later,
    training_set,
)
from pyrtemis.training.exposure import algorithms_in, as_rates, has_log_link
from pyrtemis.training.predictor import Predictor
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.tuning.grid import GridSearchConfig


@frozen(eq=False)
class Job:
    """One call of `train()`, checked. `config` has its defaults filled in, and can be saved."""

    config: SuperConfig
    learner: Learner
    """The whole procedure."""
    context: Context
    training: Dataset
    held_out: dict[str, Dataset]
    """The `validation` and `test` sets that were given."""


def prepare(
    config: SuperConfig, x: pd.DataFrame, held_out: dict[str, pd.DataFrame], weights: Any
) -> Job:
    if held_out and config.outer_resampling_config is not None:
        raise ConfigError(
            "Outer resampling makes its own test sets, so it cannot be combined with "
            "dat_validation or dat_test. Leave out one or the other."
        )
    config = config.with_exclusions_named(x.columns.tolist())
    execution, groups = config.execution_config or AutoExecutionConfig(), config.group_column()
    weights = config.weights if weights is None else weights
    order_by = config.time_column()
    training = training_set(
        x,
        weights=weights,
        groups=groups,
        positive_class=config.positive_class,
        exposure=config.exposure,
        followup=config.followup,
        horizon=config.horizon,
        order_by=order_by,
    )
    learner = config.procedure()
    learner.check(training.cases)
    # An exposure or a log link says that 0 and 1 are meant as counts.
    if config.exposure is None and not any(map(has_log_link, algorithms_in(learner))):
        warn_if_like_classes(training.cases.outcome)
    others = {
        k: held_out_set(v, training.cases, groups, f"dat_{k}", config.weights, order_by=order_by)
        for k, v in held_out.items()
    }
    for sample, dataset in others.items():
        if n_early := n_not_later(dataset.truth, training.truth.times):
            raise DataError(
                f"dat_{sample} has {counted(n_early, 'row')} whose {order_by!r} is not after the "
                "last in x, so the model would be tested on its own past. Split the table at one "
                "time or, to test on another source, use evaluate()."
            )
    if groups is not None and held_out:
        check_groups_apart({"x": x} | {f"dat_{k}": frame for k, frame in held_out.items()}, groups)
    config = evolve(
        config,
        hyperparameters=config.hyperparameters or config.pipeline().learner,
        tuner_config=(config.tuner_config or GridSearchConfig()) if _is_tuned(learner) else None,
        execution_config=execution.recorded(),
    )
    if (n_fits := learner.fits_at_once(training.cases.x)) is not None:
        execution = execution.at_most(n_fits)
    seed = (execution.seed or 0,)
    context = Context(seed, execution.n_threads(), None, execution, config.verbosity)
    return Job(config, learner, context, training, others)


def _is_tuned(learner: Learner) -> bool:
    """Whether it holds a tuner, as a search does, and an ensemble that tunes its entries."""
    has_tuner = learner.options().get("tuner_config") is not None
    return has_tuner or (isinstance(learner, Wrapper) and _is_tuned(learner.inner))


def run(job: Job) -> Supervised | SupervisedRes:
    """The finished model, with the evidence for its review."""
    model, given, exposure = fit_and_test(job), job.config.preprocessor_config, job.config.exposure
    # An exposure may all but give the count away, and is no leak.
    cases = as_rates(job.training.cases, exposure)
    if isinstance(model, SupervisedRes):
        tests = [(np.asarray(m.samples["test"].rows), m.predictor.predict) for m in model.models]
        drift = resampled_drift(job.training.cases, model.outer_resampler, tests)
        evidence = resampled_evidence(cases, model.outer_resampler, given)
        return evolve(model, evidence=evolve(evidence, drift=drift))
    held_out = [dataset.cases for dataset in job.held_out.values()]
    drift = held_out_drift(job.training.cases, held_out, model.predictor.predict)
    evidence = held_out_evidence(cases, [as_rates(each, exposure) for each in held_out], given)
    return evolve(model, evidence=evolve(evidence, drift=drift))


def fit_and_test(job: Job) -> Supervised | SupervisedRes:
    if job.config.outer_resampling_config is not None:
        return _run_resampled(job, job.config.outer_resampling_config)
    with one_blas_thread(), failures_named(None):
        fit = _fit(job.learner, job.training.cases, job.context)
        expected = _expected(job, [fit])
        for sample, dataset in job.held_out.items():
            with watching(expected, dataset.cases.x, split_from=job.training.cases.n_rows):
                fit.score(sample, dataset.cases)
    datasets = {"training": job.training, **job.held_out}
    return fit.model(job.config, expected, {k: (each.truth, None) for k, each in datasets.items()})


def outer_splits(job: Job, outer: ResamplerConfig) -> Splits:
    # After set_seed, an unseeded resampler draws from R's stream, as in R.
    seed = None if stream(None).is_seeded else job.context.seed_for("outer splits")
    return split_cases(outer, job.training.cases, seed)


def _run_resampled(job: Job, outer: ResamplerConfig) -> SupervisedRes:
    cases, truth = job.training.cases, job.training.truth
    splits = outer_splits(job, outer)
    if isinstance(outer, LOOCVConfig) and truth.group_ids is not None:
        names = tuple(map(label_of, truth.group_ids))
        splits = evolve(splits, training=NamedList(names, splits.training.values()))
    fits = run_splits(
        _fit_split,
        job.learner,
        cases,
        splits,
        job.context,
        progress="Outer resamples",
        tolerant=execution_of(job.context).on_error == "continue",
    )
    expected, models = _expected(job, fits.values()), []
    for position, fit in fits.items():
        train, test = splits[position]
        rows = {"training": (truth, train), "test": (truth, test)}
        models.append((splits.names[position], fit.model(job.config, expected, rows)))
    kind: type[SupervisedRes] = _of_type(SupervisedRes, truth.y.type)
    return kind(job.config, Resampler(outer, splits), NamedList.of(models))


@frozen(eq=False)
class _Fit:
    """What comes back from a worker: no rows, only each sample's predictions and metrics."""

    predictor: Predictor
    results: dict[str, tuple[Prediction, Metrics]]

    def score(self, sample: str, cases: Cases, prediction: Prediction | None = None) -> None:
        prediction = self.predictor.predict(cases.x) if prediction is None else prediction
        self.results[sample] = prediction, measure(cases.outcome, prediction, sample.title())

    def model(
        self,
        config: SuperConfig,
        expected: Expectations,
        rows: Mapping[str, tuple[Truth, Ints | None]],
    ) -> Supervised:
        samples = {name: Scored(*rows[name], *result) for name, result in self.results.items()}
        metrics = {name: scored.metrics for name, scored in samples.items()}
        kind: type[Supervised] = _of_type(Supervised, self.predictor.outcome.type)
        return kind(config, self.predictor, metrics, expected, samples)


def _of_type(base: Any, type: str) -> Any:
    # attrs makes each class anew, and the first may linger.
    return next(kind for kind in reversed(base.__subclasses__()) if kind.type == type)


def _expected(job: Job, fits: Iterable[_Fit]) -> Expectations:
    ignored = set.intersection(*(fit.predictor.model.ignored() for fit in fits))
    return Expectations.learn(job.training.cases.x, ignored)


def _fit_split(learner: Learner, training: Cases, test: Cases, context: Context) -> _Fit:
    fit = _fit(learner, training, context)
    fit.score("test", test)
    return fit


def _fit(learner: Learner, training: Cases, context: Context) -> _Fit:
    """No held-out row is among the arguments."""
    fitted = learner.fitted(training, context)
    schema = training.x.schema.without_dictionaries()
    fit = _Fit(Predictor(training.outcome.without_rows(), schema, fitted.model), {})
    fit.score("training", training, _training_prediction(fit.predictor, fitted, training))
    return fit


def _training_prediction(predictor: Predictor, fitted: Fitted, cases: Cases) -> Prediction:
    """From the rows as the learner got them, which may be cross-fitted, and those of weight 0."""
    prediction = predictor.checked(fitted.model.finish(fitted.training), fitted.training)
    if cases.weights is None or cases.weights.all():
        return prediction
    with gather_warnings() as notices:
        idle = predictor.predict(cases.x.take(np.flatnonzero(cases.weights == 0)))
    notices.relay(skip=(DataWarning,))
    order = np.argsort(cases.weights == 0, kind="stable")
    return Prediction.joined([prediction, idle]).take(order.argsort())
