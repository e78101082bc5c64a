"""What was done, in the words of a paper, and what it takes to do it again."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd
from attrs import NOTHING, Factory, fields

from pyrtemis.assessing.sections import n_predictors
from pyrtemis.assessing.wording import joined, metric_name, percent
from pyrtemis.core.config import Config
from pyrtemis.core.errors import counted
from pyrtemis.core.options import Candidates, SearchRange
from pyrtemis.core.release import VERSION
from pyrtemis.data.columns import DISCRETE
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import Study, first_of
from pyrtemis.resampling.configs import KFoldConfig, RollingOriginConfig
from pyrtemis.training.calibrated import CalibratedClassification, CalibratedClassificationRes
from pyrtemis.training.data import n_not_later
from pyrtemis.training.exposure import algorithms_in
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised

_LIBRARIES = "numpy", "pandas", "scipy", "numba", "matplotlib"
_BACKENDS = {"Light": "lightgbm", "SVM": "scikit-learn", "Sklearn": "scikit-learn"}
_REGRESSIONS = {
    "gaussian": "linear",
    "binomial": "logistic",
    "poisson": "Poisson",
    "quasipoisson": "quasi-Poisson",
    "cox": "Cox",
}
_PENALTIES = {0.0: "a ridge", 1.0: "a lasso"}


def target(study: Study) -> str:
    """What is predicted, as it follows "to predict"."""
    y = study.y
    if isinstance(y, HorizonOutcome):
        return f"the risk of {y.event} by {y.followup} = {y.horizon:g}"
    if isinstance(y, SurvivalOutcome):
        return f"the time to {y.event}"
    if len(y.levels) == 2:
        return f"the probability of {y.name} = {y.levels[1]}"
    return f"{y.name}, which has {len(y.levels):,} classes," if y.levels else y.name


def learner_name(mod: Supervised | SupervisedRes) -> str:
    """A regression goes by its family and its penalty, which "GLM" does not tell."""
    learner, y = mod.config.pipeline().learner, mod.outcome
    if learner.algorithm not in ("GLM", "GLMNET", "Cox"):
        return learner.description
    usual = "multinomial" if len(y.levels) > 2 else "binomial" if y.levels else "gaussian"
    fitted = first_of(mod).hyperparameters
    family = "cox" if mod.config.followup else getattr(fitted, "family", None) or usual
    name = f"{_REGRESSIONS.get(family, family)} regression"
    if learner.algorithm != "GLMNET":
        return name
    alpha = getattr(learner, "alpha", None)
    penalty = _PENALTIES.get(alpha) if isinstance(alpha, int | float) else None
    return f"{name} under {penalty or 'an elastic net'} penalty"


def in_brief(mod: Supervised | SupervisedRes) -> str:
    """Another model's learner, its steps, and what was done around them."""
    config, pipeline = mod.config, mod.config.pipeline()
    steps = list(map(_value, pipeline.steps.values()))
    options = _changed(pipeline.learner) or "at its defaults"
    after = f", after {joined(steps)}" if steps else ""
    around = {"calibration": config.calibration_config, "threshold": config.threshold}
    more = "".join(f"; {k} = {_value(v)}" for k, v in around.items() if v is not None)
    return f"{learner_name(mod)}, {options}{after}{more}"


def in_plain_words(text: str) -> str:
    """rtemis calls folds independent, which they are not: they share their training cases."""
    return text.replace(" independent folds", "-fold cross-validation")


def methods(study: Study) -> str:
    return " ".join([*_model(study), *_design(study), *_testing(study)])


def _model(study: Study) -> Iterator[str]:
    first, config = study.first, study.mod.config
    features = counted(n_predictors(first), "predictor")
    yield f"A model was fitted to predict {target(study)} from {features}, with pyrtemis {VERSION}."
    learner = config.pipeline().learner
    options = _changed(learner)
    yield f"The learner was {learner_name(study.mod)}, {options or 'at its defaults'}."
    sentences = study.mod.sentences()
    n_steps = len(config.pipeline().steps)
    yield from sentences[:n_steps]
    has_levels = any(field.kind in DISCRETE for field in first.predictor.schema.fields)
    if has_levels and config.treatment_config and config.treatment_config.codes is None:
        yield (
            "Treatments code a categorical predictor by indicators of its levels, or by each "
            "level's smoothed effect on the outcome or its rank."
        )
    yield from _gaps(study)
    # `calibrate()` adds its stage last, and from other cases.
    afterwards = [sentences.pop()] if isinstance(first, CalibratedClassification) else []
    yield from sentences[n_steps:]
    yield from _tuning(study)
    # An exposure is told of too, but not estimated.
    if len(sentences) > bool(config.exposure):
        yield "All of that was estimated on training cases alone, anew for each fit."
    yield from afterwards
    if afterwards or isinstance(study.tested, CalibratedClassificationRes):
        yield "The calibrator that was tested was fitted after training, by calibrate()."
    if first.tuner is not None and first is study.mod:
        chosen = (f"{k} = {_value(v)}" for k, v in first.tuner.best_hyperparameters.items())
        yield f"Tuning chose {joined(list(chosen))}."
    if study.is_balanced:
        yield "Cases were weighted so that the classes counted equally."
    if len(study.y.levels) == 2 and (first is study.mod or config.threshold is None):
        yield f"A case is labelled positive from a probability of {first['threshold']:.4g}."


def _tuning(study: Study) -> Iterator[str]:
    if (search := study.first.tuner) is None:
        return
    config, inner = study.mod.config, search.tuner_config.resampler_config
    if config.time_column():
        yield "Tuning used splits of the training cases."
    else:
        # There are no more folds than groups.
        most = "up to " * bool(config.group_column() and isinstance(inner, KFoldConfig))
        splits = f"{getattr(inner, 'n_resamples', None) or ''} {inner.noun}".strip()
        repeats = f"{inner.repeats} repeats of " * (inner.repeats > 1)
        yield f"Tuning used {repeats}{most}{in_plain_words(splits)} within the training cases."
    if search.axes and not search.reason:
        yield f"It judged its candidates by {metric_name(search.metric)}."
    rule = getattr(study.first.hyperparameters, "which_lambda_cv", None)
    found = search.grid.keys() - {axis.name for axis in search.axes}
    if "nrounds" in found:
        yield "The number of rounds was the mean of those splits' best, by early stopping."
    if rule and "lambda_" in found:
        near = "within one standard error of" if rule == "lambda.1se" else "with"
        yield f"Lambda was the largest {near} the least held-out deviance."


def _gaps(study: Study) -> Iterator[str]:
    """What became of missing values, unless the table is known to have none."""
    if study.cases is not None and not any(column.is_missing().any() for column in study.cases.x):
        return
    preprocessor = study.mod.config.preprocessor_config
    treatments = study.mod.config.treatment_config
    if preprocessor is not None and preprocessor.impute:
        how = preprocessor.impute_type
        if how == "meanMode":
            whole = preprocessor.impute_discrete.removeprefix("get_")
            how = (
                f"the {preprocessor.impute_continuous.removeprefix('get_')} of a column of "
                f"decimals, the {whole} of one of integers, and the commonest level of any other"
            )
        yield f"Any missing value was imputed once, by {how}."
    elif treatments is not None:
        fill = "its column's mean" if treatments.fill is None else _value(treatments.fill)
        yield f"Any missing number was replaced by {fill}, and a missing level taken as a level."
    elif study.cases is not None and preprocessor is None:
        yield "Missing values were passed to the learner as they were."


def _changed(config: Config) -> str:
    """The options that are not at their defaults."""
    changed = []
    for spec in fields(type(config)):
        value, default = getattr(config, spec.name), spec.default
        is_derived = default is NOTHING or isinstance(default, Factory)  # type: ignore[arg-type]
        if is_derived or repr(value) != repr(default):
            changed.append(f"{spec.name} = {_value(value)}".replace("= tuned", "tuned", 1))
    return f"with {joined(changed)}" if changed else ""


def _value(value: object) -> str:
    if isinstance(value, Config):
        own = _changed(value)
        return value.setup_name().removeprefix("setup_") + (own and f" ({own})")
    if isinstance(value, Candidates | SearchRange):
        return (
            f"tuned {'over' if isinstance(value, Candidates) else 'within'} {_value(value.values)}"
        )
    if isinstance(value, dict):
        value = [f"{name}: {_value(each)}" for name, each in value.items()]
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _design(study: Study) -> Iterator[str]:
    config, training = study.mod.config, study.first.samples.get("training")
    test = first_of(study.tested).samples.get("test")
    if (groups := config.group_column()) and test is not None and test.truth.groups is None:
        yield f"The training cases were grouped by {groups}, but the test cases came without it."
    elif groups:
        yield f"Rows with the same {groups} were kept together in every split and interval."
    if (time := config.time_column()) and test is not None and test.truth.times is None:
        yield f"The training cases were ordered by {time}, but the test cases came without it."
    elif time and test is not None and _is_early(test, training):
        yield f"By {time}, some test cases were no later than the training cases."
    elif time:
        yield f"Every split was tested on later rows than it was trained on, by {time}."
    if study.has_weights:
        if test is not None and test.truth.weights is not None:
            yield "Case weights entered the fits, and the test metrics, intervals and curves."
        else:
            yield "Case weights entered the fits; the metrics count each case once."
    if training is not None and training.truth.estimated_steps:
        yield "Some values had been estimated on the whole table beforehand; see the review."


def _is_early(test: Scored, training: Scored | None) -> bool:
    """Only `evaluate()` allows it."""
    if training is None or test.rows is not None or training.rows is not None:
        return False
    return n_not_later(test.truth, training.truth.times) > 0


def _testing(study: Study) -> Iterator[str]:
    tested = study.tested
    if isinstance(tested, SupervisedRes):
        design = in_plain_words(tested.outer_resampler.describe())
        if study.leaves_out_groups:
            design += f", of one {tested.config.group_column()} each"
        yield f"The whole procedure was tested using {design}."
        yield from _splitting(tested)
        if tested.is_pooled:
            yield "Each estimate is from all test predictions together."
        elif study.has_rows:
            yield "An estimate is the mean over the resamples."
            is_one_risk = study.y.has_risks and len(study.y.levels) <= 2
            yield (
                "Measures of calibration, and any that a resample lacks, are"
                if is_one_risk
                else "Any that a resample lacks is"
            ) + " from all test predictions together."
        else:
            yield "An estimate is the mean over the resamples."
        if study.has_rows:
            yield "The 95% intervals allow for shared training cases (Nadeau and Bengio, 2003)."
        if tested is not study.mod:
            n_cases = counted(int(study.first.census.counts.sum()), "case")
            which = "all cases" if study.window is None else f"the latest {n_cases}"
            yield f"The procedure was then run on {which}, for the final model."
    elif study.is_tested:
        yield "The model was tested once, on cases that it had not seen."
    else:
        yield "The model had no test sample."
    if study.externals:
        tables = counted(len(study.externals), "external table")
        yield f"The model was tested, unchanged, on {tables}."
    if isinstance(study.y, HorizonOutcome):
        yield "Measures at the horizon are weighted for censoring (Graf and others, 1999)."


def _splitting(tested: SupervisedRes) -> Iterator[str]:
    """What the name of a design leaves out."""
    config = tested.outer_resampler.config
    if isinstance(config, RollingOriginConfig):
        unit = f"in days, or in the units of a numeric {config.order_by}"
        if config.window is not None:
            yield f"Each was trained on only the latest span of {config.window:g} ({unit})."
        if config.gap:
            yield f"A span of {config.gap:g} was left unused before each test ({unit})."
    elif share := getattr(config, "train_p", None):
        yield f"Each drew on {percent(share)} of the cases for training."


def reproduction_section(study: Study) -> Iterator[Block]:
    used = " ".join(each.algorithm for each in algorithms_in(study.mod.config.pipeline()))
    names = [*_LIBRARIES, *(name for key, name in _BACKENDS.items() if key in used)]
    rows = {"pyrtemis": VERSION, "Python": platform.python_version()}
    rows |= {name: version(name) for name in names}
    config = study.tested.config
    seeds = {"execution_config": 0} | dict(_seeds(config, ()))
    rows |= {f"Seed of {name}": str(seed) for name, seed in seeds.items()}
    table = pd.DataFrame({"Item": list(rows), "Value": list(rows.values())})
    note = "The versions are those that wrote this report. Any other draw follows the first seed."
    yield Listing("Versions and seeds", table, note=note)
    options = study.first.hyperparameters.options() if study.first is study.mod else {}
    # The methods tell of `ifw`, which is all that a plain regression has.
    if options := {k: _value(v) for k, v in options.items() if v is not None and k != "ifw"}:
        table = pd.DataFrame({"Option": list(options), "Value": list(options.values())})
        note = "Defaults are included, but for those that follow the data."
        yield Listing("The learner's options", table, note=note)


def _seeds(config: Config, path: tuple[object, ...]) -> Iterator[tuple[str, int]]:
    if (seed := getattr(config, "seed", None)) is not None:
        yield ".".join(map(str, path)), seed
    for own, part in Config.parts(config).items():
        yield from _seeds(part, (*path, *own))
