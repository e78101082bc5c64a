"""A model from `train()`, single or resampled."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.composing.pipeline import Pipeline, PipelineModel
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, quoted
from pyrtemis.data.columns import DISCRETE, FACTORS, TIMES, Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.ensembles.stacking import StackModel
from pyrtemis.files.configs.verbs import config_to_json
from pyrtemis.outcomes.cases import Cases
from pyrtemis.parity.ensembles import LINEAR, REPEATABLE, check_r_can_stack, spelled_out
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.folds import (
    check_r_can_split,
    fold_parts,
    id_columns,
    is_repeatable,
    known_of_folds,
)
from pyrtemis.parity.job import (
    ARITHMETIC,
    EXACT,
    FITTED,
    ROUNDING,
    RJob,
    not_the_same,
    refuse_arguments,
    sizes_of,
    text_part,
)
from pyrtemis.parity.known_of_fits import known_of_fit
from pyrtemis.parity.preprocessors import RANDOM_FILLS, config_json, fills_at_random, learned_parts
from pyrtemis.resampling.configs import CustomConfig
from pyrtemis.resampling.context import Context
from pyrtemis.steps.decomposition.pca import PrincipalComponents
from pyrtemis.training.calibrated import CalibratedClassification, CalibratedClassificationRes
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.data import held_out_set, training_set
from pyrtemis.training.exposure import algorithms_in
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.training.verbs import coef
from pyrtemis.tuning.variants import HyperparametersSet

_OTHER_SEEDS = 3
_TOLERANCES = {
    "folds": EXACT,
    "preprocessing": ARITHMETIC,
    "components": FITTED,
    "coefficients": FITTED,
    "predictions": FITTED,
    "metrics": FITTED,
    "printed text": EXACT,
}


@frozen(eq=False)
class _RFit:
    """One fitted model, as R would have it from options that are already chosen, and its rows."""

    name: str
    model: Supervised
    training: Cases
    test: Cases | None
    position: tuple[int, ...] = ()


def model_job(
    mod: Supervised | SupervisedRes, frame: pd.DataFrame, test: pd.DataFrame | None, weights: Any
) -> RJob:
    if isinstance(mod, CalibratedClassification | CalibratedClassificationRes):
        raise ConfigError(
            "R is not asked to calibrate. Compare the model within: mod.uncalibrated."
        )
    _check_r_has(mod.config)
    cases = _training_cases(mod, frame, weights)
    # rtemis pastes the outcome's name into a formula, where it would run as code.
    outcome = "outcome"
    while outcome in frame:
        outcome += "0"
    request = {
        "package": "rtemis",
        "job": "train",
        "seed": mod.config["execution_config"].seed,
        "weights": None if cases.weights is None else cases.weights.tolist(),
        "x": table_json(_columns(mod.config, cases, outcome)),
    }
    job = RJob(request, {}, dict(_TOLERANCES), [], [])
    if isinstance(mod, SupervisedRes):
        refuse_arguments("a resampled model, which makes its own test sets", dat_test=test)
        fits = _add_resampled(job, mod, cases, outcome)
    else:
        fits = [_add_single(job, mod, cases, test, outcome)]
    for fit in fits:
        check_r_can_stack(fit.model.hyperparameters, fit.training, is_resample=bool(fit.position))
    _check_weights(fits[0])
    _check_formula_names(fits, cases.x)
    for fit in fits:
        job.parts.update(_fit_parts(fit.name, fit.model))
        job.known.extend(known_of_fit(fit.model, fit.training, fit.test))
    _add_caveats(job, mod.config, cases, fits)
    return job


def _add_single(
    job: RJob, mod: Supervised, cases: Cases, test: pd.DataFrame | None, outcome: str
) -> _RFit:
    if mod.config.outer_resampling_config is not None:
        raise ConfigError("This is the model of one resample. Compare the resampled model.")
    if (test is None) == ("test" in mod.samples):
        raise ConfigError(
            "The model was tested on dat_test. Pass that table again, as dat_test=."
            if test is None
            else "The model was trained without dat_test. Leave it out, or train with it."
        )
    held_out = None if test is None else held_out_set(test, cases, None, "dat_test").cases
    if held_out is not None:
        _check_rows("dat_test", mod, mod.samples["test"], held_out)
        columns = _columns(mod.config, held_out, outcome, like=cases.x)
        job.request["dat_test"] = table_json(columns)
    _check_rows("x", mod, mod.samples["training"], cases)
    samples = {name: scored for name, scored in mod.samples.items() if name != "validation"}
    if samples.keys() != mod.samples.keys():
        job.notes.append("The validation rows are not compared.")
    job.request["configs"] = [_options_json(mod, cases.x)]
    fit = _RFit(
        "",
        evolve(_untuned(mod), samples=samples, metrics={k: mod.metrics[k] for k in samples}),
        cases,
        held_out,
    )
    job.parts.update(text_part("", fit.model))
    return fit


def _add_resampled(job: RJob, mod: SupervisedRes, cases: Cases, outcome: str) -> list[_RFit]:
    folds, fits = mod.outer_resampler, []
    if lost := sorted({*folds.resamples.keys()} - {*mod.models.keys()}):
        raise ConfigError(f"The resamples {quoted(lost)} failed. Compare a model that lost none.")
    for at, (name, model) in enumerate(mod.models.items()):
        training, test = map(cases.take, folds.splits[at])
        _check_rows("x", model, model.samples["training"], training)
        _check_rows("x", model, model.samples["test"], test)
        fits.append(_RFit(name, _untuned(model), training, test, (at,)))
    config = folds.config
    if is_repeatable(folds) and config.id_column == mod.config.group_column():
        strata: Column = cases.outcome
        if config.strata_column == strata.name:
            config = evolve(config, stratify_var=outcome)  # type: ignore[call-arg]
        elif config.strata_column is not None:
            strata = cases.x[config.strata_column]
        job.request["x"][-1:-1] = table_json(id_columns(config.id_column, cases.groups))
        job.parts.update(fold_parts(folds))
        job.known.extend(known_of_folds(folds, strata, cases.groups))
    else:
        config = CustomConfig(folds.resamples)
        del job.tolerances["folds"]
        cause = "rtemis has no groups=" if is_repeatable(folds) else "they had no seed"
        cause = cause if folds.config.repeats == 1 else "rtemis has no n_repeats"
        job.notes.append(f"R was given our folds, since {cause}.")
    job.request["resampler"] = config_to_json(config)
    if mod.tuner_config is not None:
        job.request["configs"] = {fit.name: _options_json(fit.model, cases.x) for fit in fits}
        for fit in fits:
            job.parts.update(text_part(fit.name, fit.model))
        return fits
    job.request["configs"] = [_options_json(mod.models[0], cases.x)]
    job.parts.update(text_part("", evolve(mod, outer_resampler=evolve(folds, config=config))))
    for sample, metrics in ("training", mod.metrics_training), ("test", mod.metrics_test):
        job.parts[Place("metrics", "mean", sample)] = metrics.mean_metrics
        job.parts[Place("metrics", "sd", sample)] = metrics.sd_metrics
        if metrics.sd_metrics.between(0, 1e-12, inclusive="neither").any():
            job.known.append(ROUNDING)
    return fits


def _untuned(model: Supervised) -> Supervised:
    predictor = evolve(model.predictor, model=model.predictor.layers_of(PipelineModel)[-1])
    return evolve(model, predictor=predictor)


def _pipeline(model: Supervised) -> Pipeline:
    """The steps and the learner, with any values that tuning chose."""
    [fitted] = model.predictor.layers_of(PipelineModel)
    return Pipeline(fitted.configs, fitted.learner)


def _check_r_has(config: SuperConfig) -> None:
    if (name := config.time_column()) is not None:
        raise ConfigError(
            "rtemis has no order_by, so R cannot repeat this model. Compare a model without it, "
            f"and without the column {name!r}."
        )
    check_r_can_split(config.outer_resampling_config)
    for name in "treatment_config", "selection_config":
        if config[name] is not None:
            raise ConfigError(
                f"rtemis has no {name}, so R cannot repeat this model. Compare a model without it; "
                "treatments can be compared alone, as a plan from pyrtemis.vtreat."
            )
    if config.followup:
        raise ConfigError(
            "rtemis has no survival models, so R cannot repeat this one. Compare summary() with "
            "that of survival::coxph(), or coef() with glmnet's."
        )
    if config.exposure or any(
        getattr(each, "given_family", None) for each in algorithms_in(config.pipeline())
    ):
        raise ConfigError(
            "rtemis has no exposure, and no family for GLM or LightGBM, so R cannot repeat this "
            "model. Compare coef() with that of R's glm() or glmnet(), with offset=log(exposure)."
        )
    for name in "calibration_config", "threshold":
        if config[name] is not None:
            raise ConfigError(
                f"rtemis's train() has no {name}, so R cannot repeat this model. Compare a model "
                "without it: the learner within is the same."
            )
    if (tuner := config.tuner_config) is not None and tuner.type != "GridSearch":
        raise ConfigError(
            f"rtemis has no {tuner.setup_name()}(), so R cannot repeat this model. Compare one "
            "with the options that it chose, which are the model's `hyperparameters`."
        )
    learner = config.pipeline().learner
    if isinstance(learner, HyperparametersSet):
        raise ConfigError(
            "R cannot repeat the choice from a list of setups. Compare a model with the one that "
            "was chosen, which is the model's `hyperparameters`."
        )
    if learner.algorithm == "LightCART":
        raise ConfigError(
            "R cannot repeat this model: rtemis's LightCART goes only a tenth of the way to each "
            "leaf's mean. Compare setup_LightGBM(force_nrounds=1, learning_rate=1) instead."
        )
    is_ours = type(learner).__module__.startswith(("pyrtemis.learners", "pyrtemis.ensembles"))
    if learner.algorithm in ("BoostedTrees", "Sklearn") or not is_ours:
        what = "a scikit-learn estimator" if learner.algorithm == "Sklearn" else "this learner"
        raise ConfigError(f"R cannot run {what}. Compare one of rtemis's learners.")


def _training_cases(mod: Supervised | SupervisedRes, frame: pd.DataFrame, weights: Any) -> Cases:
    config = mod.config
    cases = training_set(
        frame,
        weights=config.weights if weights is None else weights,
        groups=config.group_column(),
        positive_class=config.positive_class,
    ).cases
    first = mod.models[0] if isinstance(mod, SupervisedRes) else mod
    trained, truth = first.predictor.schema, first.samples["training"].truth.y
    if [(f.name, f.kind) for f in cases.x.schema] != [(f.name, f.kind) for f in trained]:
        expected = quoted(f"{field.name} ({field.kind})" for field in trained)
        raise not_the_same("x", f"its features were {expected}")
    if cases.n_rows != len(truth):
        raise not_the_same("x", f"it has {cases.n_rows:,} rows, not {len(truth):,}")
    if dates := [column.name for column in cases.x.of_kind(TIMES)]:
        raise DataTypeError(
            f"rtemis refuses dates as features ({quoted(dates)}), so R cannot repeat this model. "
            "Turn them into numbers or factors before train()."
        )
    return cases


def _close(ours: Floats, recorded: Floats) -> bool:
    return np.allclose(ours, recorded, ARITHMETIC, ARITHMETIC, equal_nan=True)


def _check_rows(argument: str, model: Supervised, scored: Scored, cases: Cases) -> None:
    y = cases.outcome
    if y.levels != scored.y.levels or not np.array_equal(y.values, scored.y.values):
        raise not_the_same(argument, f"its outcome {y.name!r} is not the model's")
    if not _close(model.predictor.predict(cases.x).values, scored.prediction.values):
        raise not_the_same(argument, "the model predicts other values from it")


def _check_weights(fit: _RFit) -> None:
    """A model keeps no weights, but only the right ones give the same model again."""
    context = Context((fit.model.config["execution_config"].seed, *fit.position))
    again = _pipeline(fit.model).fit(fit.training, context).predict(fit.training.x)
    if not _close(again.values, fit.model.samples["training"].prediction.values):
        raise DataError(
            "Fitting x again gives another model. If train() was given weights, pass the same "
            "ones as weights=; if not, leave them out, and check that x is the same table."
        )


def _check_formula_names(fits: list[_RFit], x: Table) -> None:
    """rtemis pastes the names of a GAM's features into a formula, where they would run as code."""
    if fits[0].model.algorithm != "GAM":
        return
    names = [*x.names, *(name for fit in fits for name in fit.model.xnames)]
    if (step := fits[0].model.preprocessor) is not None and step.config.one_hot:
        names += [level for column in x for level in column.levels]
        names.append(step.config.factorNA2missing_level)
    if unsafe := [name for name in dict.fromkeys(names) if not re.fullmatch(r"[\w.]+", name)]:
        raise DataError(
            f"rtemis would read {quoted(unsafe)} as R code in a GAM's formula. Rename them with "
            "letters, digits, dots and underscores only, and train again."
        )


def _columns(
    config: SuperConfig, cases: Cases, outcome: str, like: Table | None = None
) -> Iterator[Column]:
    """The table as rtemis takes it: numbers and factors, with the levels that training has."""
    as_numbers = config.preprocessor_config and config.preprocessor_config.logical2numeric
    for column in cases.x:
        if column.kind is Kind.LOGICAL and as_numbers:
            yield Column(Field(column.name), column.values)
        elif column.kind in DISCRETE:
            yield column.relevel((like or cases.x)[column.name].as_factor().field)
        else:
            yield column
    yield Column(evolve(cases.outcome.field, name=outcome), cases.outcome.values)


def _options_json(model: Supervised, x: Table) -> dict[str, Any]:
    recipe = _pipeline(model)
    options = {"hyperparameters": config_to_json(spelled_out(recipe.learner, model.outcome))}
    if model.preprocessor is not None:
        options["preprocessor_config"] = config_json(model.preprocessor.config, x.names)
    if model.decomposition is not None:
        options["decomposition_config"] = config_to_json(recipe.steps["decomposition"])
    return options


def _fit_parts(name: str, model: Supervised) -> Parts:
    parts = {} if model.preprocessor is None else learned_parts(name, model.preprocessor)
    if model.decomposition and isinstance(pca := model.decomposition.decom, PrincipalComponents):
        parts |= {Place("components", name, str(k)): axis for k, axis in pca.rotation.items()}
    if isinstance(stack := model.model, StackModel):
        for measure, values in stack.cv_risk.set_index("learner").items():
            parts[Place("coefficients", name, str(measure))] = values
    if model.algorithm in LINEAR:
        estimates = coef(model)
        sets = estimates.items() if estimates.ndim == 2 else [("estimates", estimates)]
        parts |= {Place("coefficients", name, label): values for label, values in sets}
    for sample, scored in model.samples.items():
        parts[Place("predictions", name, sample)] = pd.Series(scored.prediction.values.ravel())
        parts[Place("metrics", name, sample)] = pd.Series(scored.metrics.scores)
    return parts


def _spread_between_seeds(fit: _RFit) -> float:
    """The largest difference that a few other seeds make to a forest's predictions."""
    pipeline, largest = _pipeline(fit.model), 0.0
    rows = {"training": fit.training} | ({} if fit.test is None else {"test": fit.test})
    context = Context((fit.model.config["execution_config"].seed, *fit.position))
    for other in range(_OTHER_SEEDS):
        seed = context.seed_for(f"forest {other}")
        again = pipeline.with_options({("learner", "seed"): seed}).fit(fit.training, context)
        for sample, cases in rows.items():
            own = fit.model.samples[sample].prediction.values
            largest = max(largest, sizes_of(again.predict(cases.x).values, own).max())
    return largest


def _add_caveats(job: RJob, config: SuperConfig, cases: Cases, fits: list[_RFit]) -> None:
    """Say what R was spared, and judge no stage after a random or inexact one."""
    if converted := [column.name for column in cases.x.of_kind(DISCRETE - FACTORS)]:
        job.notes.append(
            f"rtemis refuses text and logicals, so R got {quoted(converted)} converted."
        )
    if config.tuner_config is not None:
        job.notes.append("R was given the options that tuning chose. The search is not compared.")
    algorithm, steps = config.pipeline().learner.algorithm, list(job.tolerances)
    if algorithm.endswith("SVM") and cases.outcome.levels:
        job.notes.append("rtemis can give an SVM's probabilities to the wrong classes.")
    if (
        algorithm == "LightRF"
        and cases.outcome.levels
        and config.pipeline().learner["objective"] is None
    ):
        job.notes.append(
            "LightRF averages class shares here, and log odds in R. Give an objective to get R's."
        )
    statistically = "agrees with R only statistically, so its results are shown and not judged."
    if config.preprocessor_config and fills_at_random(config.preprocessor_config):
        start, note = "preprocessing", RANDOM_FILLS
    elif (step := config.decomposition_config) and not step.traits.deterministic:
        start, note = "components", f"{step.algorithm} {statistically}"
    elif algorithm == "Ranger":
        spread = max(map(_spread_between_seeds, fits))
        job.tolerances["predictions"] = 2 * spread + FITTED
        start = "metrics"
        note = (
            f"A forest is random. Other seeds move its predictions by up to {spread:.2g}, and R's "
            "may differ by twice that. Its metrics are shown and not judged."
        )
    elif algorithm not in (*REPEATABLE, "SuperLearner", "ModalityStacking"):
        start, note = "coefficients", f"{algorithm} {statistically}"
    else:
        return
    job.tolerances.update(dict.fromkeys(steps[steps.index(start) :]))
    del job.tolerances["printed text"]
    job.notes.append(note)
