"""What was done, in the words of a paper, and what it takes to do it again."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd
from attrs import NOTHING, Factory, fields

from pyrtemis.assessing.wording import joined
from pyrtemis.core.config import Config
from pyrtemis.core.errors import counted
from pyrtemis.core.options import Candidates, SearchRange
from pyrtemis.core.release import VERSION
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import Study
from pyrtemis.training.resampled import SupervisedRes

_LIBRARIES = "numpy", "pandas", "scipy", "numba", "matplotlib"
_BACKENDS = {"Light": "lightgbm", "SVM": "scikit-learn", "Sklearn": "scikit-learn"}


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


def methods(study: Study) -> str:
    return " ".join([*_model(study), *_design(study), *_testing(study)])


def _model(study: Study) -> Iterator[str]:
    first, config = study.first, study.mod.config
    n_predictors = len(first.predictor.schema) - (config.exposure is not None)
    yield (
        f"A model was fitted to predict {target(study)} from {counted(n_predictors, 'predictor')}, "
        f"with pyrtemis {VERSION}."
    )
    learner = config.pipeline().learner
    options = _changed(learner)
    yield f"The learner was {first.hyperparameters.description}, {options or 'at its defaults'}."
    sentences = [telling.sentence for telling in first.predictor.told()]
    if sentences:
        yield from sentences
        yield "All of that was estimated on training cases alone, anew for each fit."
    if first.tuner is not None and first is study.mod:
        chosen = (f"{k} = {_value(v)}" for k, v in first.tuner.best_hyperparameters.items())
        yield f"Tuning chose {joined(list(chosen))}."
    if learner.balances_classes():
        yield "Cases were weighted so that the classes counted equally."
    if config.threshold is not None and first is study.mod:
        yield f"A case is labelled positive from a probability of {first['threshold']:.4g}."
    elif config.threshold is None and len(study.y.levels) == 2:
        yield "Labels follow the learner's default threshold."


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
    if groups := config.group_column():
        yield f"Rows with the same {groups} were kept together in every split."
    if time := config.time_column():
        yield f"Every split was tested on later rows than it was trained on, by {time}."
    if config.weights or (training is not None and training.truth.weights is not None):
        yield "Case weights entered the fits; the metrics count each case once."
    if training is not None and training.truth.estimated_steps:
        yield "Some values had been estimated on the whole table beforehand; see the review."


def _testing(study: Study) -> Iterator[str]:
    tested = study.tested
    if isinstance(tested, SupervisedRes):
        how = "pooled" if tested.is_pooled else "the mean over them, or for calibration pooled"
        yield (
            f"The whole procedure was tested using {tested.outer_resampler.describe()}, and each "
            f"estimate is {how}."
        )
        if study.has_rows:
            yield "Its 95% intervals allow for shared training cases (Nadeau and Bengio, 2003)."
        if tested is not study.mod:
            yield "It was then run once more, for the final model."
    elif study.is_tested:
        yield "The model was tested once, on cases that it had not seen."
    else:
        yield "The model had no test sample."
    if study.externals:
        yield f"Unchanged, it was tested on {counted(len(study.externals), 'external table')}."
    if isinstance(study.y, HorizonOutcome):
        yield "Measures at the horizon are weighted for censoring (Graf and others, 1999)."


def reproduction_section(study: Study) -> Iterator[Block]:
    algorithm = study.mod.algorithm
    names = [*_LIBRARIES, *{name for key, name in _BACKENDS.items() if key in algorithm}]
    rows = {"pyrtemis": VERSION, "Python": platform.python_version()}
    rows |= {name: version(name) for name in names}
    config = study.tested.config
    seeds = {"execution_config": 0} | dict(_seeds(config, ()))
    rows |= {f"Seed of {name}": str(seed) for name, seed in seeds.items()}
    table = pd.DataFrame({"Item": list(rows), "Value": list(rows.values())})
    note = "The versions are those that wrote this report. Any other draw follows the first seed."
    yield Listing("Versions and seeds", table, note=note)


def _seeds(config: Config, path: tuple[object, ...]) -> Iterator[tuple[str, int]]:
    if (seed := getattr(config, "seed", None)) is not None:
        yield ".".join(map(str, path)), seed
    for own, part in Config.parts(config).items():
        yield from _seeds(part, (*path, *own))
