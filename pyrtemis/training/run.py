"""The way from checked tables to a finished model."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from attrs import evolve, frozen

from pyrtemis.audit.evidence import held_out_evidence, resampled_evidence
from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, quoted
from pyrtemis.core.records import NamedList
from pyrtemis.execution.configs import AutoExecutionConfig, ExecutionConfig
from pyrtemis.execution.tasks import failures_named, one_blas_thread, run_tasks
from pyrtemis.metrics.results import Metrics, evaluate
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import (
    Dataset,
    Truth,
    check_groups_apart,
    held_out_set,
    split_cases,
    training_set,
)
from pyrtemis.training.pipeline import Pipeline, Recipe, fit_pipeline
from pyrtemis.training.resampled import ClassificationRes, RegressionRes, SupervisedRes
from pyrtemis.training.results import Classification, Regression, Scored, Supervised
from pyrtemis.tuning.grid import GridSearch, GridSearchConfig
from pyrtemis.tuning.search import tune


@frozen(eq=False)
class Job:
    """One call of `train()`, checked. `config` has its defaults filled in, and can be saved."""

    config: SuperConfig
    execution: ExecutionConfig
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
    execution, recipe = config.execution_config or AutoExecutionConfig(), config.recipe()
    groups = config.group_column()
    training = training_set(
        x,
        weights=config.weights if weights is None else weights,
        groups=groups,
        positive_class=config.positive_class,
        seed=execution["seed"],
    )
    _check_learner(recipe, training.cases)
    others = {}
    for sample, frame in held_out.items():
        others[sample] = held_out_set(frame, training.cases, groups, f"dat_{sample}")
    if groups is not None and held_out:
        check_groups_apart({"x": x} | {f"dat_{k}": frame for k, frame in held_out.items()}, groups)
    config = evolve(
        config,
        hyperparameters=recipe.learner,
        tuner_config=(config.tuner_config or GridSearchConfig()) if recipe.needs_tuning() else None,
        execution_config=execution.recorded(),
    )
    if not recipe.steps.keys() - {"preprocessor"}:
        n_fits = recipe.learner.fits_at_once(training.cases.x)
        execution = execution if n_fits is None else execution.at_most(n_fits)
    return Job(config, execution, training, others)


def _check_learner(recipe: Recipe, cases: Cases) -> None:
    learner, y = recipe.learner, cases.outcome
    if cases.n_classes > 2 and not learner.multiclass:
        raise DataError(
            f"{learner.algorithm} takes at most two classes, but the outcome {y.name!r} has "
            f"{cases.n_classes} ({quoted(y.levels, 4)}). Use setup_GLMNET() or setup_Ranger(), "
            "or move the real outcome to the last column with set_outcome()."
        )
    if cases.n_classes and cases.weights is not None and learner["ifw"] is not False:
        raise ConfigError(
            "weights cannot be combined with ifw=True, which sets weights of its own. "
            f"Use {learner.setup_name()}(ifw=False)."
        )


def run(job: Job) -> Supervised | SupervisedRes:
    """The finished model, with the evidence for its review."""
    model, cases, given = fit_and_test(job), job.training.cases, job.config.preprocessor_config
    if isinstance(model, SupervisedRes):
        return evolve(model, evidence=resampled_evidence(cases, model.outer_resampler, given))
    held_out = [dataset.cases for dataset in job.held_out.values()]
    return evolve(model, evidence=held_out_evidence(cases, held_out, given))


def fit_and_test(job: Job) -> Supervised | SupervisedRes:
    config, cases = job.config, job.training.cases
    if config.outer_resampling_config is not None:
        return _run_resampled(job, config.outer_resampling_config)
    held_out = {sample: dataset.cases for sample, dataset in job.held_out.items()}
    with one_blas_thread(), failures_named(None):
        fit = _fit(config, job.execution, config.verbosity, cases, held_out)
    datasets = {"training": job.training, **job.held_out}
    return _model(config, fit, {sample: (each.truth, None) for sample, each in datasets.items()})


def _run_resampled(job: Job, outer: ResamplerConfig) -> SupervisedRes:
    config, cases, truth = job.config, job.training.cases, job.training.truth
    # After set_seed, an unseeded resampler draws from R's stream, as in R.
    seed = None if stream(None).is_seeded else cases.seed_for("outer splits")
    splits = split_cases(outer, cases, seed)
    names = splits.resamples.keys()
    fits = run_tasks(
        job.execution,
        _fit_resample,
        (config, cases, splits),
        names,
        table=cases.x,
        progress="Outer resamples" if config.verbosity > 0 else None,
        tolerant=job.execution.on_error == "continue",
    )
    models = []
    for i, fit in fits.items():
        rows = {"training": (truth, splits.resamples[i]), "test": (truth, splits.held_out(i))}
        models.append((names[i], _model(config, fit, rows)))
    kind = ClassificationRes if cases.n_classes else RegressionRes
    return kind(config, splits, NamedList.of(models))


@frozen(eq=False)
class _Fit:
    """What comes back from a worker: no rows, only each sample's predictions and metrics."""

    pipeline: Pipeline
    tuner: GridSearch | None
    results: dict[str, tuple[Floats, Metrics]]


def _fit_resample(
    shared: tuple[SuperConfig, Cases, Resampler], position: int, n_threads: int
) -> _Fit:
    config, cases, splits = shared
    test = cases.take(splits.held_out(position), position)
    execution = config["execution_config"].inside_task(n_threads)
    training = cases.take(splits.resamples[position], position)
    training = training.with_x(evolve(training.x, disposable=True))
    return _fit(config, execution, 0, training, {"test": test})


def _fit(
    config: SuperConfig,
    execution: ExecutionConfig,
    verbosity: int,
    training: Cases,
    held_out: dict[str, Cases],
) -> _Fit:
    """Tune and fit on `training`. The rows in `held_out` are only predicted and scored."""
    recipe, tuner = config.recipe(), None
    if config.tuner_config is not None:
        recipe, tuner = tune(recipe, training, config.tuner_config, execution, verbosity)
    pipeline, fitted = fit_pipeline(recipe, training, execution.n_threads())
    results = {"training": (fitted, evaluate(training.outcome, fitted, "Training"))}
    for sample, cases in held_out.items():
        predictions = pipeline.predict(cases.x)
        results[sample] = predictions, evaluate(cases.outcome, predictions, sample.title())
    return _Fit(pipeline, tuner, results)


def _model(
    config: SuperConfig, fit: _Fit, rows: Mapping[str, tuple[Truth, Ints | None]]
) -> Supervised:
    samples = {sample: Scored(*rows[sample], *result) for sample, result in fit.results.items()}
    kind = Classification if samples["training"].truth.y.levels else Regression
    return kind(config, fit.pipeline, fit.tuner, samples)
